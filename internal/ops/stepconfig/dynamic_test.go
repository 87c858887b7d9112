package stepconfig

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/metadata"
)

// clusterWith makes an Image of "BROKER KEY=VALUE" lines, in which * stands for the cluster's defaults.
func clusterWith(t *testing.T, lines ...string) *metadata.Image {
	var records []metadata.Record
	for _, line := range lines {
		broker, setting, _ := strings.Cut(line, " ")
		key, value, _ := strings.Cut(setting, "=")
		records = append(records, &metadata.ConfigRecord{ResourceType: metadata.ConfigBroker, ResourceName: strings.Trim(broker, "*"), Name: key, Value: &value})
	}
	image, err := metadata.Replay(records...)
	require.NoError(t, err)
	return image
}

func TestDynamicValuesGoIntoTheFileAndOutAgain(t *testing.T) {
	const original = plain + "log.retention.hours=24\nnum.io.threads=8\n# the end\n"
	cluster := clusterWith(t,
		"* log.retention.ms=-1", "* num.replica.fetchers=4", "* num.io.threads=16", "1 num.io.threads=32", "2 background.threads=20",
		"1 listener.name.tls.ssl.keystore.password=caf\u00e9\nnode.id=7", "* log.message.timestamp.difference.max.ms=5000",
		"1 leader.replication.throttled.rate=1000", "* num.partitions=9", "1 ssl.keystore.location=/ignored")
	for name, route := range map[string]struct {
		forth, back []func(Broker) (*Result, error)
	}{
		"live":    {[]func(Broker) (*Result, error){Mirror, KRaft}, []func(Broker) (*Result, error){Rollback, ZooKeeper}},
		"cutover": {[]func(Broker) (*Result, error){Cutover}, []func(Broker) (*Result, error){ZooKeeper}},
	} {
		t.Run(name, func(t *testing.T) {
			b := brokerOf(t, original, original, "")
			b.Cluster = cluster
			for _, step := range route.forth {
				require.False(t, b.File.Unresolved().Has("log.retention.ms"), "a ZooKeeper-mode broker reads its dynamic settings first")
				b = after(t, b, step)
			}
			requireSettings(t, b.File, map[string]string{
				"log.retention.ms": "-1", "num.replica.fetchers": "4", "num.io.threads": "32", "node.id": "1",
				"listener.name.tls.ssl.keystore.password": "caf\u00e9\nnode.id=7",
				"log.message.timestamp.after.max.ms":      "5000", "log.message.timestamp.before.max.ms": "5000",

				"log.message.timestamp.difference.max.ms": "absent", "background.threads": "absent",
				"leader.replication.throttled.rate": "absent", "num.partitions": "absent", "ssl.keystore.location": "absent",
			})
			require.Empty(t, Stale(b.File, 1, cluster))
			for _, step := range route.back {
				b = after(t, b, step)
				require.False(t, b.File.Unresolved().Has("log.retention.ms"))
			}
			require.Equal(t, original, string(b.File.Bytes()))
		})
	}
}

func TestAChangeSinceTheStepIsFoundAndMended(t *testing.T) {
	const original = plain + "log.retention.ms=1000000\n"
	b := brokerOf(t, original, original, "")
	b.Cluster = clusterWith(t, "* log.retention.ms=5", "* num.replica.fetchers=2", "* log.message.timestamp.difference.max.ms=1", "* compression.type=lz4")
	b = after(t, b, KRaft)
	b.File.Set("num.network.threads", "5") // the operator's own, which stays

	b.Cluster = clusterWith(t, "* num.replica.fetchers=8", "1 log.cleanup.policy=compact", "* log.message.timestamp.difference.max.ms=2", "* compression.type=lz4")
	require.Equal(t, []string{"log.cleanup.policy", "log.message.timestamp.difference.max.ms", "log.retention.ms", "num.replica.fetchers"}, Stale(b.File, 1, b.Cluster))
	require.Empty(t, Stale(parsed(t, original), 1, b.Cluster))

	b = after(t, b, KRaft)
	require.Empty(t, Stale(b.File, 1, b.Cluster))
	requireSettings(t, b.File, map[string]string{
		"log.retention.ms": "1000000", "num.replica.fetchers": "8", "log.cleanup.policy": "compact", "num.network.threads": "5",
		"log.message.timestamp.after.max.ms": "2",
	})
	require.Equal(t, original+"num.network.threads=5\n", string(after(t, after(t, b, Rollback), ZooKeeper).File.Bytes()))
}

func TestAKeyStoreThatIsOnlyDynamicReachesTheControllerListener(t *testing.T) {
	const (
		original = plain + "listeners=IN://:9092\nlistener.security.protocol.map=IN:SSL\ninter.broker.listener.name=IN\n"
		own      = "listener.name.in.ssl.keystore.location"
		copied   = "listener.name.controller.ssl.keystore.location"
	)
	b := brokerOf(t, original, original+"\nssl.keystore.location=/node.jks", "")
	b.Cluster = clusterWith(t, "1 "+own+"=/first.p12")
	b = after(t, b, Mirror)
	requireSettings(t, b.File, map[string]string{own: "absent", copied: "/first.p12"})
	b.Cluster = clusterWith(t, "1 "+own+"=/rotated.p12")
	b = after(t, b, KRaft)
	requireSettings(t, b.File, map[string]string{own: "/rotated.p12", copied: "/rotated.p12"})
	b = after(t, b, Rollback)
	requireSettings(t, b.File, map[string]string{own: "absent", copied: "/rotated.p12"})
	require.Equal(t, original, string(after(t, b, ZooKeeper).File.Bytes()))
}
