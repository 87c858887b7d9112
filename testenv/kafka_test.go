//go:build kafka

package testenv_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/test/realtest"
	"kraftbridge/testenv"
)

func testContext(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func TestZooKeeperBrokerKeepsATopicAcrossAKill(t *testing.T) {
	ctx, env, kafka := testContext(t), realtest.Env(t), realtest.Release(t, "3.9.2")
	zk, err := env.StartZooKeeper(ctx, kafka, testenv.ZooKeeperOptions{})
	require.NoError(t, err)
	broker, err := env.NewBroker(kafka, 1, testenv.Properties{"zookeeper.connect": zk.Connect() + "/kafka"})
	require.NoError(t, err)
	require.NoError(t, testenv.StartServers(ctx, broker))
	_, err = env.Tool(ctx, kafka, "topics", "--bootstrap-server", broker.Addr, "--create", "--topic", "orders")
	require.NoError(t, err)

	realtest.KillZooKeeper(zk)
	require.NoError(t, zk.Start(ctx))
	require.NoError(t, realtest.Restart(ctx, broker))

	_, err = env.Tool(ctx, kafka, "topics", "--bootstrap-server", broker.Addr, "--create", "--topic", "orders")
	require.ErrorContains(t, err, "already exists")
}

func TestStockControllerIsFormattedAndLeads(t *testing.T) {
	ctx, env, kafka := testContext(t), realtest.Env(t), realtest.Release(t, "4.4.0")
	controller, err := realtest.NewController(env, kafka, 3000, nil)
	require.NoError(t, err)
	require.ErrorContains(t, testenv.StartServers(ctx, controller), "meta.properties", "an exit is reported with its log")

	id := realtest.NewClusterID()
	require.NoError(t, controller.Format(ctx, id))
	require.NoError(t, testenv.StartServers(ctx, controller))
	out, err := env.Tool(ctx, kafka, "metadata-quorum", "--bootstrap-controller", controller.Addr, "describe", "--status")
	require.NoError(t, err)
	require.Contains(t, out, id)
	require.Regexp(t, `LeaderId:\s+3000`, out)
}

func TestEnsembleReplacesItsLeader(t *testing.T) {
	ctx := testContext(t)
	zk, err := realtest.Env(t).StartZooKeeper(ctx, realtest.Release(t, "3.9.2"), testenv.ZooKeeperOptions{Nodes: 3})
	require.NoError(t, err)
	awaitLeader := func() (leader *testenv.ZooKeeperNode) {
		require.Eventually(t, func() bool {
			for _, n := range zk.Nodes {
				if mode, _ := n.Mode(); mode == "leader" {
					leader = n
					return true
				}
			}
			return false
		}, time.Minute, 50*time.Millisecond)
		return leader
	}
	first := awaitLeader()
	first.Kill()
	require.NotSame(t, first, awaitLeader())
	require.NoError(t, zk.Start(ctx))
	mode, err := first.Mode()
	require.NoError(t, err)
	require.Equal(t, "follower", mode)
}

func TestDistributionNeedsNoMaven(t *testing.T) {
	dir, cached := filepath.Join(t.TempDir(), "kafka 3.9"), realtest.Release(t, "3.9.2")
	_, err := testenv.Distribution(dir)
	require.ErrorContains(t, err, "has no libs/")

	require.NoError(t, os.Mkdir(dir, 0o700))
	require.NoError(t, os.Symlink(cached.Libs(), filepath.Join(dir, "libs")))
	t.Setenv("PATH", "")
	kafka, err := testenv.Distribution(dir)
	require.NoError(t, err)
	require.Equal(t, "3.9.2", kafka.Version)
	id, err := realtest.Env(t).Tool(testContext(t), kafka, "storage", "random-uuid")
	require.NoError(t, err)
	require.Regexp(t, `^[\w-]{22}\n$`, id)
}
