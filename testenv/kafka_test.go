//go:build kafka

package testenv

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func testContext(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func TestZooKeeperBrokerKeepsATopicAcrossAKill(t *testing.T) {
	ctx, env, kafka := testContext(t), ForTest(t), ReleaseForTest(t, "3.9.2")
	zk, err := env.StartZooKeeper(ctx, kafka, ZooKeeperOptions{})
	require.NoError(t, err)
	broker, err := env.NewBroker(kafka, 1, Properties{"zookeeper.connect": zk.Connect() + "/kafka"})
	require.NoError(t, err)
	require.NoError(t, StartServers(ctx, broker))
	_, err = env.Tool(ctx, kafka, "topics", "--bootstrap-server", broker.Addr, "--create", "--topic", "orders")
	require.NoError(t, err)

	zk.Kill()
	require.NoError(t, zk.Start(ctx))
	require.NoError(t, broker.Restart(ctx))

	_, err = env.Tool(ctx, kafka, "topics", "--bootstrap-server", broker.Addr, "--create", "--topic", "orders")
	require.ErrorContains(t, err, "already exists")
}

func TestStockControllerIsFormattedAndLeads(t *testing.T) {
	ctx, env, kafka := testContext(t), ForTest(t), ReleaseForTest(t, "4.4.0")
	controller, err := env.NewController(kafka, 3000, nil)
	require.NoError(t, err)
	require.ErrorContains(t, StartServers(ctx, controller), "meta.properties", "an exit is reported with its log")

	id := NewClusterID()
	require.NoError(t, controller.Format(ctx, id))
	require.NoError(t, StartServers(ctx, controller))
	out, err := env.Tool(ctx, kafka, "metadata-quorum", "--bootstrap-controller", controller.Addr, "describe", "--status")
	require.NoError(t, err)
	require.Contains(t, out, id)
	require.Regexp(t, `LeaderId:\s+3000`, out)
}

func TestEnsembleReplacesItsLeader(t *testing.T) {
	ctx := testContext(t)
	zk, err := ForTest(t).StartZooKeeper(ctx, ReleaseForTest(t, "3.9.2"), ZooKeeperOptions{Nodes: 3})
	require.NoError(t, err)
	awaitLeader := func() (leader *ZooKeeperNode) {
		require.Eventually(t, func() bool {
			for _, n := range zk.Nodes {
				if mode, _ := n.Mode(); mode == "leader" {
					leader = n
					return true
				}
			}
			return false
		}, time.Minute, pollInterval)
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
