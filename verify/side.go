package verify

import "kraftbridge/metadata"

// Store is the kind of place that an Image was read from.
type Store int

// The stores.
const (
	Log       Store = iota // a KRaft metadata log, which holds everything
	ZooKeeper              // znodes, live or dumped
	Broker                 // what brokers tell their clients
)

// Aspects is a set of the parts of metadata that not every view holds. Every
// view holds topics, with their partitions' replicas, leaders and ISRs.
type Aspects uint32

// The aspects.
const (
	Features Aspects = 1 << iota
	Registrations
	TopicIDs
	LeaderEpochs
	PartitionEpochs
	RecoveryStates
	Reassignments
	Directories
	EligibleLeaders
	TopicConfigs
	BrokerConfigs
	OtherConfigs
	Passwords    // the configs that ZooKeeper holds encrypted
	SecretValues // a view without them has Withheld in their place
	Quotas
	Credentials
	CredentialKeys
	ACLs
	Tokens
	ProducerIDs
	RetiredConfigs // the configs of message formats and timestamps that Kafka 4 no longer has
	allAspects     = 1<<iota - 1
)

var aspectNames = []string{
	"feature levels", "registrations", "topic ids", "leader epochs", "partition epochs", "leader recovery states",
	"reassignments", "log directories", "eligible leader replicas", "topic configs", "broker configs",
	"client-metrics and group configs", "password configs", "values of secret configs", "quotas", "SCRAM credentials", "SCRAM salts and keys",
	"ACLs", "delegation tokens", "producer ids",
	"message.format.version, message.downconversion.enable and message.timestamp.difference.max.ms",
}

// Names lists the aspects in words.
func (a Aspects) Names() []string {
	var names []string
	for i, name := range aspectNames {
		if a.has(1 << i) {
			names = append(names, name)
		}
	}
	return names
}

func (a Aspects) has(aspect Aspects) bool { return a&aspect != 0 }

// Lacks returns what no view of this store can hold.
func (s Store) Lacks() Aspects {
	const onlyInLogs = Features | Registrations | Directories | EligibleLeaders | OtherConfigs
	switch s {
	case ZooKeeper:
		return onlyInLogs
	case Broker:
		return onlyInLogs | PartitionEpochs | RecoveryStates | Reassignments | SecretValues | CredentialKeys | Tokens | ProducerIDs
	}
	return 0
}

// Side is an Image, and how much of the cluster it can speak for.
type Side struct {
	Store Store
	Image *metadata.Image
	// Lacks is what this view does not hold although its store could.
	Lacks Aspects
	// Omits, if set, reports the single resources that the view could not read.
	Omits func(metadata.Key) bool
}

func (s Side) holds() Aspects { return allAspects &^ s.Store.Lacks() &^ s.Lacks }

func (s Side) omits(key metadata.Key) bool { return s.Omits != nil && s.Omits(key) }
