//go:build kafka

package testenv

import (
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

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

func TestEveryToolIsFound(t *testing.T) {
	for _, version := range []string{"3.9.2", "4.4.0"} {
		kafka := ReleaseForTest(t, version)
		for name := range toolClasses {
			_, err := kafka.toolClass(name)
			require.NoError(t, err)
		}
	}
}

func TestDistributionNeedsNoMaven(t *testing.T) {
	dir, cached := filepath.Join(t.TempDir(), "kafka 3.9"), ReleaseForTest(t, "3.9.2")
	_, err := Distribution(dir)
	require.ErrorContains(t, err, "has no libs/")

	require.NoError(t, os.Mkdir(dir, 0o700))
	require.NoError(t, os.Symlink(cached.libs, filepath.Join(dir, "libs")))
	t.Setenv("PATH", "")
	kafka, err := Distribution(dir)
	require.NoError(t, err)
	require.Equal(t, "3.9.2", kafka.Version)
	id, err := ForTest(t).Tool(testContext(t), kafka, "storage", "random-uuid")
	require.NoError(t, err)
	require.Regexp(t, `^[\w-]{22}\n$`, id)
}

func TestAlteredCacheIsRefused(t *testing.T) {
	cached, home := ReleaseForTest(t, "3.9.2"), t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("XDG_CACHE_HOME", home)
	cache, err := cacheDir("kafka")
	require.NoError(t, err)
	libs := filepath.Join(cache, "3.9.2")
	require.NoError(t, os.CopyFS(libs, os.DirFS(cached.libs)))
	require.NoError(t, os.Truncate(filepath.Join(libs, "kafka-clients-3.9.2.jar"), 100))
	_, err = Resolve(t.Context(), "3.9.2", io.Discard)
	require.ErrorContains(t, err, "kafka-clients-3.9.2.jar has SHA-256")
	require.ErrorContains(t, err, "remove "+libs)
}
