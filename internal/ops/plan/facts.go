package plan

import (
	"time"

	nodeconfig "kraftbridge/internal/bridge/config"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/internal/ops/cluster"
	"kraftbridge/internal/zk/census"
	"kraftbridge/zkreader"
)

// Facts is all that is known about a cluster. View and To are required.
type Facts struct {
	Source string    // where the znodes came from
	ReadAt time.Time // when; zero if a dump does not say
	To     release.Release
	// Cutover asks about the route with one stop, in place of the live one.
	Cutover bool
	// Apache asks about the live route with Apache's migration controller.
	Apache bool

	View   *zkreader.View
	Znodes Znodes
	// HadSecret says that some password.encoder.secret was tried on the View.
	HadSecret bool
	Census    *census.Census // nil for a dump

	// Brokers holds the files that were given and what running brokers said.
	Brokers []BrokerSettings
	// Silent says why brokers that were asked did not answer.
	Silent []string

	Controller         *nodeconfig.Config // nil if no file was given; partial if it has problems
	ControllerProblems []error

	Sited *Sited // nil without a driver

	Terms cluster.Terms
	// For the commands of the route; each may be empty.
	ZooKeeper, CommandConfig string
}

// Znodes is what matters of the tree beside the metadata that the View holds.
type Znodes struct {
	Top []string // the names below the root
	// FeatureVersion is the format of /feature: 0 if that is absent, empty or
	// disabled, and -1 if it cannot be read.
	FeatureVersion int
	GeneratedIDs   int32            // the version of /brokers/seqid
	Secured        bool             // not everyone may write Kafka's znodes
	Large          map[string]int   // bytes of the znodes above [Znodes.LargeAbove]
	StateEpochs    map[int32]string // one state znode for each controller_epoch that occurs
	OldConsumers   []census.Group
	// Limit is the largest request that the servers take and brokers can read back, or 0 if it is not known.
	Limit int
	// Unmeasured names the servers that Limit does not speak for.
	Unmeasured error
}

// LargeZnode is near enough to ZooKeeper's default limit that a znode may outgrow it.
const LargeZnode = 800 << 10

// BrokerSettings is one broker's static configuration.
type BrokerSettings struct {
	*props.Props
	ID int32 // -1 if the settings do not say
	// Release is that of a running broker's binaries. It is zero for a file.
	// A running broker does not tell secrets, or keys that Kafka does not define.
	Release release.Release
	Running bool
	// ConfluentKey is a setting that the running broker defines, and that only Confluent's commercial one does.
	ConfluentKey string
	// File is what the steps are tried on. A running broker's has [props.Masked] for each value that it does not tell.
	File *props.Document
}

// Flagged reports whether the broker has the migration flag.
func (b BrokerSettings) Flagged() bool { return config.Flagged(b.Props) }
