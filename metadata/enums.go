package metadata

import "fmt"

// MigrationState says how far a cluster has moved away from ZooKeeper.
type MigrationState int8

// The states, with Kafka's numbering.
const (
	MigrationNone      MigrationState = 0
	MigrationDualWrite MigrationState = 1
	MigrationPre       MigrationState = 2
	MigrationDone      MigrationState = 3
)

// ConfigType is the kind of resource that a config belongs to.
type ConfigType int8

// The config types, with Kafka's numbering.
const (
	ConfigTopic         ConfigType = 2
	ConfigBroker        ConfigType = 4
	ConfigClientMetrics ConfigType = 16
	ConfigGroup         ConfigType = 32
)

var configTypeNames = map[ConfigType]string{ConfigTopic: "topic", ConfigBroker: "broker", ConfigClientMetrics: "client-metrics", ConfigGroup: "group"}

func (t ConfigType) String() string {
	if name, known := configTypeNames[t]; known {
		return name
	}
	return fmt.Sprintf("type-%d", int8(t))
}

// Mechanism is a SCRAM mechanism.
type Mechanism int8

// The mechanisms, with Kafka's numbering.
const (
	ScramSHA256 Mechanism = 1
	ScramSHA512 Mechanism = 2
)

func (m Mechanism) String() string {
	return enumName([]string{1: "SCRAM-SHA-256", 2: "SCRAM-SHA-512"}, int8(m))
}

// ResourceType is the kind of resource that an ACL guards.
type ResourceType int8

// The resource types, with Kafka's numbering.
const (
	ResourceTopic ResourceType = iota + 2
	ResourceGroup
	ResourceCluster
	ResourceTransactionalID
	ResourceDelegationToken
	ResourceUser
)

// String gives the name as ZooKeeper spells it.
func (t ResourceType) String() string {
	return enumName([]string{2: "Topic", "Group", "Cluster", "TransactionalId", "DelegationToken", "User"}, int8(t))
}

// PatternType says how an ACL's resource name is matched.
type PatternType int8

// The pattern types, with Kafka's numbering.
const (
	PatternLiteral  PatternType = 3
	PatternPrefixed PatternType = 4
)

func (t PatternType) String() string { return enumName([]string{3: "literal", "prefixed"}, int8(t)) }

// Operation is what an ACL allows or denies.
type Operation int8

// The operations, with Kafka's numbering.
const (
	OpAll Operation = iota + 2
	OpRead
	OpWrite
	OpCreate
	OpDelete
	OpAlter
	OpDescribe
	OpClusterAction
	OpDescribeConfigs
	OpAlterConfigs
	OpIdempotentWrite
	OpCreateTokens
	OpDescribeTokens
)

// String gives the name as ZooKeeper spells it.
func (o Operation) String() string {
	return enumName([]string{
		2: "All", "Read", "Write", "Create", "Delete", "Alter", "Describe", "ClusterAction",
		"DescribeConfigs", "AlterConfigs", "IdempotentWrite", "CreateTokens", "DescribeTokens",
	}, int8(o))
}

// Permission says whether an ACL allows or denies.
type Permission int8

// The permissions, with Kafka's numbering.
const (
	Deny  Permission = 2
	Allow Permission = 3
)

// String gives the name as ZooKeeper spells it.
func (p Permission) String() string { return enumName([]string{2: "Deny", "Allow"}, int8(p)) }

func enumName(names []string, value int8) string {
	if value < 0 || int(value) >= len(names) || names[value] == "" {
		return fmt.Sprintf("Unknown(%d)", value)
	}
	return names[value]
}
