//go:build kafka && long

package testenv_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/test/realtest"
	"kraftbridge/testenv"
)

func TestEveryLockedReleaseRuns(t *testing.T) {
	for _, version := range testenv.Versions() {
		t.Run(version, func(t *testing.T) {
			env, kafka := realtest.Env(t), realtest.Release(t, version)
			ctx := testContext(t)
			broker, err := env.NewBroker(kafka, 1, nil)
			require.NoError(t, err)
			servers := []*testenv.Server{broker}
			if kafka.AtLeast(4, 0) {
				controller, err := realtest.NewController(env, kafka, 3000, nil)
				require.NoError(t, err)
				broker.Properties = broker.Properties.With(realtest.KRaftBroker(broker.ID, realtest.Voters(controller)))
				servers = append(servers, controller)
				id := realtest.NewClusterID()
				for _, s := range servers {
					require.NoError(t, s.Format(ctx, id))
				}
			} else {
				zk, err := env.StartZooKeeper(ctx, kafka, testenv.ZooKeeperOptions{})
				require.NoError(t, err)
				broker.Properties["zookeeper.connect"] = zk.Connect()
			}
			require.NoError(t, testenv.StartServers(ctx, servers...))
			out, err := env.Tool(ctx, kafka, "topics", "--bootstrap-server", broker.Addr, "--create", "--topic", "orders",
				"--partitions", "1", "--replication-factor", "1")
			require.NoError(t, err)
			require.Equal(t, "Created topic orders.", strings.TrimSpace(out))
		})
	}
}
