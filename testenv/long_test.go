//go:build kafka && long

package testenv

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEveryLockedReleaseRuns(t *testing.T) {
	for _, version := range Versions() {
		t.Run(version, func(t *testing.T) {
			env, kafka := ForTest(t), ReleaseForTest(t, version)
			ctx := testContext(t)
			broker, err := env.NewBroker(kafka, 1, nil)
			require.NoError(t, err)
			servers := []*Server{broker}
			if kafka.AtLeast(4, 0) {
				controller, err := env.NewController(kafka, 3000, nil)
				require.NoError(t, err)
				broker.Properties = broker.Properties.With(KRaftBroker(broker.ID, Voters(controller)))
				servers = append(servers, controller)
				id := NewClusterID()
				for _, s := range servers {
					require.NoError(t, s.Format(ctx, id))
				}
			} else {
				zk, err := env.StartZooKeeper(ctx, kafka, ZooKeeperOptions{})
				require.NoError(t, err)
				broker.Properties["zookeeper.connect"] = zk.Connect()
			}
			require.NoError(t, StartServers(ctx, servers...))
			out, err := env.Tool(ctx, kafka, "topics", "--bootstrap-server", broker.Addr, "--create", "--topic", "orders",
				"--partitions", "1", "--replication-factor", "1")
			require.NoError(t, err)
			require.Equal(t, "Created topic orders.", strings.TrimSpace(out))
		})
	}
}
