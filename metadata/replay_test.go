package metadata_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/test/metadatatest"
	. "kraftbridge/metadata"
)

var (
	ordersID     = UUID{1}
	ordersConfig = ConfigResource{Type: ConfigTopic, Name: "orders"}
)

func readACL(id UUID, principal string) *AccessControlEntryRecord {
	return &AccessControlEntryRecord{
		ID: id, ResourceType: ResourceTopic, PatternType: PatternLiteral, ResourceName: "orders",
		Principal: principal, Host: "*", Operation: OpRead, Permission: Allow,
	}
}

func smallCluster() *Image {
	return metadatatest.Apply(Empty(),
		&RegisterBrokerRecord{BrokerID: 1, BrokerEpoch: 10, Fenced: true},
		&TopicRecord{Name: "orders", TopicID: ordersID},
		&PartitionRecord{TopicID: ordersID, Replicas: []int32{1, 2}, ISR: []int32{1, 2}, Leader: 1, LeaderEpoch: 3, PartitionEpoch: 5},
		&ConfigRecord{ResourceType: ConfigTopic, ResourceName: "orders", Name: "retention.ms", Value: new("1")},
		&ProducerIDsRecord{NextProducerID: 1000},
		readACL(UUID{9}, "User:alice"),
	).After
}

func records(image *Image) []Record { return slices.Collect(image.Records()) }

func TestReplayRefusesWhatKafkaWould(t *testing.T) {
	wrongDirectories := NewPartitionChange(ordersID, 0)
	wrongDirectories.Directories = []UUID{{7}}
	for record, want := range map[Record]string{
		&TopicRecord{Name: "orders", TopicID: UUID{2}}: "already exists",
		&TopicRecord{Name: "other", TopicID: ordersID}: "has the id of",
		&RemoveTopicRecord{TopicID: UUID{2}}:           "no topic has id",
		&PartitionRecord{TopicID: UUID{2}}:             "unknown topic id",
		NewPartitionChange(ordersID, 1):                "no partition 1",
		wrongDirectories:                               "1 directories for 2 replicas",
		&ClearELRRecord{TopicName: "other"}:            "no topic is named",

		&UnregisterBrokerRecord{BrokerID: 1, BrokerEpoch: 9}:                                    "no registration",
		&FenceBrokerRecord{BrokerID: 2, BrokerEpoch: 10}:                                        "no registration",
		&UnfenceBrokerRecord{BrokerID: 1, BrokerEpoch: 11}:                                      "no registration",
		&BrokerRegistrationChangeRecord{BrokerID: 1}:                                            "no registration",
		&BrokerRegistrationChangeRecord{BrokerID: 1, BrokerEpoch: 10, Fenced: 2}:                "not a change",
		&BrokerRegistrationChangeRecord{BrokerID: 1, BrokerEpoch: 10, InControlledShutdown: -1}: "not a change",
		&ProducerIDsRecord{NextProducerID: 1000}:                                                "not above",

		readACL(UUID{9}, "User:bob"):                                            "is taken",
		readACL(UUID{8}, "User:alice"):                                          "repeats",
		&RemoveAccessControlEntryRecord{ID: UUID{8}}:                            "no ACL",
		&RemoveUserScramCredentialRecord{Name: "alice", Mechanism: ScramSHA256}: "has no SCRAM-SHA-256",
		&ConfigRecord{ResourceType: ConfigBroker, ResourceName: "<default>"}:    "not a broker id",
		&ClientQuotaRecord{}:                                                    "is empty",
		&ClientQuotaRecord{Entity: []EntityPart{{Type: "group"}}}:               "unknown quota entity",
		&EndTransactionRecord{}:                                                 "no transaction",
		&AbortTransactionRecord{}:                                               "no transaction",
	} {
		builder := smallCluster().Edit()
		require.ErrorContains(t, builder.Replay(record), want, "%#v", record)
		delta := builder.Delta()
		require.Empty(t, delta.Keys)
		require.Equal(t, records(delta.Before), records(delta.After))
	}
	require.ErrorContains(t, Empty().Edit().Replay(&BeginTransactionRecord{}, &BeginTransactionRecord{}), "already open")
}

func TestEpochs(t *testing.T) {
	shrink, reelect := NewPartitionChange(ordersID, 0), NewPartitionChange(ordersID, 0)
	shrink.ISR, reelect.Leader = []int32{1}, 1

	image := metadatatest.Apply(smallCluster(), shrink).After
	p := image.Partition(ordersID, 0)
	require.Equal(t, []int32{3, 6}, []int32{p.LeaderEpoch, p.PartitionEpoch})

	image = metadatatest.Apply(image, reelect).After
	p = image.Partition(ordersID, 0)
	require.Equal(t, []int32{4, 7}, []int32{p.LeaderEpoch, p.PartitionEpoch}, "naming the same leader counts")
	require.Equal(t, []int32{1}, p.ISR)

	image = metadatatest.Apply(image, &PartitionRecord{TopicID: ordersID, Replicas: []int32{3}, LeaderEpoch: 40}).After
	require.EqualValues(t, 40, image.Partition(ordersID, 0).LeaderEpoch)
	require.Equal(t, 1, image.PartitionCountOf("orders"))
	require.Equal(t, []int32{3}, image.ReplicaHolders())
}

func TestRemovingATopicRemovesAllOfIt(t *testing.T) {
	delta := metadatatest.Apply(smallCluster(), &RemoveTopicRecord{TopicID: ordersID})
	require.Equal(t, []Key{TopicKey("orders"), ordersConfig}, delta.Keys.Sorted())
	require.Nil(t, delta.After.Config(ordersConfig))
	require.Zero(t, delta.After.PartitionCount())
	require.Empty(t, delta.After.ReplicaHolders())
}

func TestATransactionShowsOnlyOnceItEnds(t *testing.T) {
	for end, shown := range map[Record]bool{&EndTransactionRecord{}: true, &AbortTransactionRecord{}: false} {
		builder := Empty().Edit()
		require.NoError(t, builder.Replay(&ProducerIDsRecord{NextProducerID: 1}, &BeginTransactionRecord{}, &TopicRecord{Name: "t", TopicID: ordersID}))
		first := builder.Delta()
		require.EqualValues(t, 1, first.After.NextProducerID())
		require.Nil(t, first.After.Topic("t"))
		require.NotNil(t, builder.View().Topic("t"))

		require.NoError(t, builder.Replay(end))
		second := builder.Delta()
		require.Equal(t, shown, second.After.Topic("t") != nil)
		require.True(t, second.Keys.Covers(TopicKey("t")))
		require.Nil(t, first.After.Topic("t"))
	}
}
