package verify_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"kraftbridge/internal/test/metadatatest"
	"kraftbridge/metadata"
	. "kraftbridge/verify"
)

var ordersID = metadata.UUID{1}

func with(image *metadata.Image, records ...metadata.Record) *metadata.Image {
	return metadatatest.Apply(image, records...).After
}

func config(kind metadata.ConfigType, resource, name, value string) metadata.Record {
	return &metadata.ConfigRecord{ResourceType: kind, ResourceName: resource, Name: name, Value: &value}
}

func partition(change func(*metadata.PartitionRecord)) metadata.Record {
	record := &metadata.PartitionRecord{TopicID: ordersID, Replicas: []int32{1, 2}, ISR: []int32{1, 2}, Leader: 1}
	change(record)
	return record
}

var base = with(metadata.Empty(),
	&metadata.TopicRecord{Name: "orders", TopicID: ordersID},
	partition(func(*metadata.PartitionRecord) {}),
	config(metadata.ConfigTopic, "orders", "retention.ms", "1"),
)

func lines(differences []Difference) (texts []string) {
	for _, difference := range differences {
		texts = append(texts, difference.String())
	}
	return texts
}

func TestCompareIsSymmetricAndNeedsOnlyADeltasKeys(t *testing.T) {
	options := metadatatest.Options{Level: 33}
	rapid.Check(t, func(t *rapid.T) {
		left := metadatatest.Images(options).Draw(t, "image")
		delta := metadatatest.Apply(left, metadatatest.Changes(left, options).Draw(t, "changes")...)
		l, r := Side{Image: left}, Side{Image: delta.After}
		require.Empty(t, Compare(r, r, nil))
		found := Compare(l, r, nil)
		require.ElementsMatch(t, found, Compare(l, r, delta.Keys), "the keys of a Delta suffice")

		mirrored := Compare(r, l, nil)
		for i, d := range mirrored {
			d.Left, d.Right = d.Right, d.Left
			d.Kind = map[Kind]Kind{Missing: Extra, Extra: Missing, Different: Different}[d.Kind]
			mirrored[i] = d
		}
		require.ElementsMatch(t, found, mirrored)
	})
}

func TestWhatOnlyALogHolds(t *testing.T) {
	for want, record := range map[string]metadata.Record{
		"features: group.version: only on the right (1)":    &metadata.FeatureLevelRecord{Name: "group.version", Level: 1},
		"features: migrating: false on the left, true":      &metadata.ZkMigrationStateRecord{State: metadata.MigrationDualWrite},
		"features: controller 9: only on the right":         &metadata.RegisterControllerRecord{ControllerID: 9},
		"broker 1: only on the right":                       &metadata.RegisterBrokerRecord{BrokerID: 1},
		"config of client-metrics all: interval.ms: only":   config(metadata.ConfigClientMetrics, "all", "interval.ms", "1"),
		"partition orders-0: directories: [] on the left":   partition(func(p *metadata.PartitionRecord) { p.Directories = []metadata.UUID{{1}, {2}} }),
		"partition orders-0: eligible_leader_replicas: [] ": partition(func(p *metadata.PartitionRecord) { p.EligibleLeaderReplicas = []int32{2} }),
	} {
		changed := with(base, record)
		found := Compare(Side{Image: base}, Side{Image: changed}, nil)
		require.Len(t, found, 1, want)
		require.Contains(t, found[0].String(), want)
		require.Empty(t, AgainstZooKeeper(base, changed, nil), want)
	}
}

func TestOrderCountsOnlyForReplicas(t *testing.T) {
	require.Empty(t, AgainstZooKeeper(base, with(base, partition(func(p *metadata.PartitionRecord) { p.ISR = []int32{2, 1} })), nil))
	require.Equal(t, []string{"partition orders-0: replicas: [1 2] on the left, [2 1] on the right"},
		lines(AgainstZooKeeper(base, with(base, partition(func(p *metadata.PartitionRecord) { p.Replicas = []int32{2, 1} })), nil)))
}

func TestOnlyZooKeepersProducerIDsMayBeAhead(t *testing.T) {
	ahead := with(base, &metadata.ProducerIDsRecord{NextProducerID: 1000})
	require.Empty(t, AgainstZooKeeper(ahead, base, nil))
	require.Len(t, AgainstZooKeeper(base, ahead, nil), 1)
	require.Len(t, Compare(Side{Store: ZooKeeper, Image: ahead}, Side{Store: ZooKeeper, Image: base}, nil), 1)
}

func TestKeysBoundTheComparison(t *testing.T) {
	gone := with(base, &metadata.RemoveTopicRecord{TopicID: ordersID})
	require.Equal(t, []string{"topic orders: only on the left (partitions: 1)"}, lines(AgainstZooKeeper(base, gone, nil)))
	require.Empty(t, AgainstZooKeeper(base, gone, metadata.Keys{}))
	for _, key := range []metadata.Key{metadata.PartitionKey{Topic: "orders"}, metadata.ConfigResource{Type: metadata.ConfigTopic, Name: "orders"}} {
		found := AgainstZooKeeper(base, gone, metadata.Keys{key: {}})
		require.Len(t, found, 1)
		require.Equal(t, key, found[0].Key)
	}
	omits := func(key metadata.Key) bool { return key == metadata.TopicKey("orders") }
	require.Empty(t, Compare(Side{Image: base}, Side{Image: gone, Omits: omits}, nil))
}

func TestSecretsAreComparedButNeverShown(t *testing.T) {
	names := []string{"ssl.key.password", "listener.name.a.plain.sasl.jaas.config", "ssl.keystore.key", "rsm.config.aws.secret.access.key", "plugin.api.Token",
		"plugin.private.key.pem", "registry.user.info"}
	holding := func(secret string) *metadata.Image {
		image := with(base, &metadata.UserScramCredentialRecord{Name: "app", Mechanism: metadata.ScramSHA256, StoredKey: []byte(secret)})
		for _, name := range names {
			image = with(image, config(metadata.ConfigBroker, "1", name, secret))
		}
		return image
	}
	for _, left := range []*metadata.Image{base, holding("hunter2")} {
		found := AgainstZooKeeper(left, holding("hunter3"), nil)
		require.Len(t, found, len(names)+1)
		text, err := json.Marshal(found)
		require.NoError(t, err)
		require.NotContains(t, string(text), "hunter")
		require.NotContains(t, string(text), fmt.Sprintf("%x", "hunter"))
	}
}

func TestABrokerShowsParsedValuesAndNoSecrets(t *testing.T) {
	differs := func(name, stored, shown string) bool {
		log, broker := with(base, config(metadata.ConfigBroker, "1", name, stored)), with(base, config(metadata.ConfigBroker, "1", name, shown))
		require.NotEmpty(t, AgainstZooKeeper(log, broker, nil), "between stores the text counts")
		return len(Compare(Side{Image: log}, Side{Store: Broker, Image: broker}, nil)) > 0
	}
	require.False(t, differs("log.cleanup.policy", "compact, delete", "compact,delete"))
	require.False(t, differs("ratio", ".50", "0.5"))
	require.False(t, differs("flag", "TRUE", "true"))
	require.False(t, differs("ssl.key.password", "hunter2", Withheld))
	require.True(t, differs("bytes", "9223372036854775807", "9223372036854775806"))
}
