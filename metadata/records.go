package metadata

// Record is a pointer to one of this package's ...Record structs.
type Record interface {
	// Type is the number that Kafka frames the record with.
	Type() RecordType
}

// RecordType is a record's number in Kafka's metadata log.
type RecordType int16

// Special values of record fields.
const (
	NoLeader       int32 = -1
	NoLeaderChange int32 = -2

	Recovered        int8 = 0
	Recovering       int8 = 1
	NoRecoveryChange int8 = -1

	Fence   int8 = 1
	Unfence int8 = -1
)

// Endpoint is one listener of a broker or controller.
type Endpoint struct {
	Name             string
	Host             string
	Port             uint16
	SecurityProtocol int16
}

// Feature is the range of levels that a node supports for a feature.
type Feature struct {
	Name     string
	Min, Max int16
}

// EntityPart is one component of a quota's entity. A nil Name is the default.
type EntityPart struct {
	Type string
	Name *string
}

// NewPartitionChange returns a change of the partition that alters no field.
func NewPartitionChange(topic UUID, partition int32) *PartitionChangeRecord {
	return &PartitionChangeRecord{TopicID: topic, PartitionID: partition, Leader: NoLeaderChange, LeaderRecoveryState: NoRecoveryChange}
}

// RegisterBrokerRecord registers a broker, or replaces its registration.
type RegisterBrokerRecord struct {
	BrokerID             int32
	IsMigratingZkBroker  bool
	IncarnationID        UUID
	BrokerEpoch          int64
	Endpoints            []Endpoint
	Features             []Feature
	Rack                 *string
	Fenced               bool
	InControlledShutdown bool
	LogDirs              []UUID
	CordonedLogDirs      []UUID
}

// UnregisterBrokerRecord removes a broker's registration.
type UnregisterBrokerRecord struct {
	BrokerID    int32
	BrokerEpoch int64
}

// TopicRecord creates a topic.
type TopicRecord struct {
	Name    string
	TopicID UUID
}

// PartitionRecord creates a partition or replaces it, epochs included.
type PartitionRecord struct {
	PartitionID            int32
	TopicID                UUID
	Replicas               []int32
	ISR                    []int32
	RemovingReplicas       []int32
	AddingReplicas         []int32
	Leader                 int32
	LeaderEpoch            int32
	PartitionEpoch         int32
	Directories            []UUID // empty means DirectoryMigrating for every replica
	LeaderRecoveryState    int8
	EligibleLeaderReplicas []int32
	LastKnownELR           []int32
}

// ConfigRecord sets one config key, or removes it if Value is nil.
type ConfigRecord struct {
	ResourceType ConfigType
	ResourceName string
	Name         string
	Value        *string
}

// PartitionChangeRecord adds one to a partition's epoch and changes its fields.
// A nil slice means unchanged. Start from [NewPartitionChange], since the zero
// value elects broker 0.
type PartitionChangeRecord struct {
	PartitionID            int32
	TopicID                UUID
	ISR                    []int32
	Leader                 int32 // any value but NoLeaderChange adds one to the leader epoch
	Replicas               []int32
	RemovingReplicas       []int32
	AddingReplicas         []int32
	LeaderRecoveryState    int8
	EligibleLeaderReplicas []int32
	LastKnownELR           []int32
	Directories            []UUID
}

// FenceBrokerRecord is the old form of a fencing [BrokerRegistrationChangeRecord].
type FenceBrokerRecord struct {
	BrokerID    int32
	BrokerEpoch int64
}

// UnfenceBrokerRecord is the old form of an unfencing [BrokerRegistrationChangeRecord].
type UnfenceBrokerRecord struct {
	BrokerID    int32
	BrokerEpoch int64
}

// RemoveTopicRecord removes a topic with its partitions and configs.
type RemoveTopicRecord struct {
	TopicID UUID
}

// DelegationTokenRecord creates or renews a delegation token.
type DelegationTokenRecord struct {
	Owner               string
	Requester           string
	Renewers            []string
	IssueTimestamp      int64
	MaxTimestamp        int64
	ExpirationTimestamp int64
	TokenID             string
}

// UserScramCredentialRecord sets a user's credential for one mechanism.
type UserScramCredentialRecord struct {
	Name       string
	Mechanism  Mechanism
	Salt       []byte
	StoredKey  []byte
	ServerKey  []byte
	Iterations int32
}

// FeatureLevelRecord sets a feature's level; 0 removes it.
type FeatureLevelRecord struct {
	Name  string
	Level int16
}

// ClientQuotaRecord sets or removes one quota of an entity.
type ClientQuotaRecord struct {
	Entity []EntityPart
	Key    string
	Value  float64
	Remove bool
}

// ProducerIDsRecord hands out the producer ids below NextProducerID.
type ProducerIDsRecord struct {
	BrokerID       int32
	BrokerEpoch    int64
	NextProducerID int64
}

// BrokerRegistrationChangeRecord changes a registration. Zero and empty mean unchanged.
type BrokerRegistrationChangeRecord struct {
	BrokerID             int32
	BrokerEpoch          int64
	Fenced               int8 // Fence or Unfence
	InControlledShutdown int8 // 1 enters it
	LogDirs              []UUID
	CordonedLogDirs      []UUID // nil means unchanged, empty means none
}

// AccessControlEntryRecord adds an ACL.
type AccessControlEntryRecord struct {
	ID           UUID
	ResourceType ResourceType
	ResourceName string
	PatternType  PatternType
	Principal    string
	Host         string
	Operation    Operation
	Permission   Permission
}

// RemoveAccessControlEntryRecord removes an ACL.
type RemoveAccessControlEntryRecord struct {
	ID UUID
}

// NoOpRecord only advances the log.
type NoOpRecord struct{}

// ZkMigrationStateRecord sets the migration state.
type ZkMigrationStateRecord struct {
	State MigrationState
}

// RemoveUserScramCredentialRecord removes a user's credential for one mechanism.
type RemoveUserScramCredentialRecord struct {
	Name      string
	Mechanism Mechanism
}

// BeginTransactionRecord opens a run of records that apply together or not at all.
type BeginTransactionRecord struct {
	Name *string
}

// EndTransactionRecord commits the open transaction.
type EndTransactionRecord struct{}

// AbortTransactionRecord discards the open transaction.
type AbortTransactionRecord struct {
	Reason *string
}

// RemoveDelegationTokenRecord removes a delegation token.
type RemoveDelegationTokenRecord struct {
	TokenID string
}

// RegisterControllerRecord registers a controller, or replaces its registration.
type RegisterControllerRecord struct {
	ControllerID     int32
	IncarnationID    UUID
	ZkMigrationReady bool
	Endpoints        []Endpoint
	Features         []Feature
}

// ClearELRRecord clears the eligible leader replicas of a topic, or of all if TopicName is empty.
type ClearELRRecord struct {
	TopicName string
}

// UnregisterControllerRecord removes a controller's registration.
type UnregisterControllerRecord struct {
	ControllerID int32
}

func (*RegisterBrokerRecord) Type() RecordType            { return 0 }
func (*UnregisterBrokerRecord) Type() RecordType          { return 1 }
func (*TopicRecord) Type() RecordType                     { return 2 }
func (*PartitionRecord) Type() RecordType                 { return 3 }
func (*ConfigRecord) Type() RecordType                    { return 4 }
func (*PartitionChangeRecord) Type() RecordType           { return 5 }
func (*FenceBrokerRecord) Type() RecordType               { return 7 }
func (*UnfenceBrokerRecord) Type() RecordType             { return 8 }
func (*RemoveTopicRecord) Type() RecordType               { return 9 }
func (*DelegationTokenRecord) Type() RecordType           { return 10 }
func (*UserScramCredentialRecord) Type() RecordType       { return 11 }
func (*FeatureLevelRecord) Type() RecordType              { return 12 }
func (*ClientQuotaRecord) Type() RecordType               { return 14 }
func (*ProducerIDsRecord) Type() RecordType               { return 15 }
func (*BrokerRegistrationChangeRecord) Type() RecordType  { return 17 }
func (*AccessControlEntryRecord) Type() RecordType        { return 18 }
func (*RemoveAccessControlEntryRecord) Type() RecordType  { return 19 }
func (*NoOpRecord) Type() RecordType                      { return 20 }
func (*ZkMigrationStateRecord) Type() RecordType          { return 21 }
func (*RemoveUserScramCredentialRecord) Type() RecordType { return 22 }
func (*BeginTransactionRecord) Type() RecordType          { return 23 }
func (*EndTransactionRecord) Type() RecordType            { return 24 }
func (*AbortTransactionRecord) Type() RecordType          { return 25 }
func (*RemoveDelegationTokenRecord) Type() RecordType     { return 26 }
func (*RegisterControllerRecord) Type() RecordType        { return 27 }
func (*ClearELRRecord) Type() RecordType                  { return 28 }
func (*UnregisterControllerRecord) Type() RecordType      { return 29 }
