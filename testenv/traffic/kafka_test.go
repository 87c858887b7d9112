//go:build kafka

package traffic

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

// The audit passes across a broker's restart. Then the same history is audited against brokers whose disks have lost
// one partition and all committed offsets; that cluster looks healthy, and the audit must not.
func TestAuditFailsWhenDataIsReallyLost(t *testing.T) {
	env, kafka := realtest.Env(t), realtest.Release(t, "3.9.2")
	ctx, cancel := context.WithTimeout(t.Context(), 8*time.Minute)
	defer cancel()
	zk, err := env.StartZooKeeper(ctx, kafka, testenv.ZooKeeperOptions{})
	require.NoError(t, err)
	var brokers []*testenv.Server
	var cfg Config
	for id := range replicas {
		b, err := env.NewBroker(kafka, id, testenv.Properties{
			"zookeeper.connect":                        zk.Connect(),
			"offsets.topic.replication.factor":         "3",
			"transaction.state.log.replication.factor": "3",
			"controlled.shutdown.max.retries":          "1",
			"controlled.shutdown.retry.backoff.ms":     "100",
			"controller.socket.timeout.ms":             "5000",
		})
		require.NoError(t, err)
		brokers, cfg.Brokers = append(brokers, b), append(cfg.Brokers, b.Addr)
	}
	require.NoError(t, testenv.StartServers(ctx, brokers...))

	load, err := Start(ctx, cfg)
	require.NoError(t, err)
	defer load.Stop(ctx)
	require.NoError(t, realtest.Restart(ctx, brokers[0]))
	require.NoError(t, load.AwaitProgress(ctx))
	require.NoError(t, load.AwaitLoad(ctx))
	clean, err := load.Audit(ctx)
	require.NoError(t, err)
	require.NoError(t, clean.Err())
	t.Logf("%+v", clean)

	for _, b := range brokers {
		require.NoError(t, b.Stop(ctx))
		doomed, err := filepath.Glob(filepath.Join(b.Dir, "__consumer_offsets-*"))
		require.NoError(t, err)
		for _, dir := range append(doomed, filepath.Join(b.Dir, "traffic-idempotent-0")) {
			require.DirExists(t, dir)
			require.NoError(t, os.RemoveAll(dir))
		}
	}
	require.NoError(t, testenv.StartServers(ctx, brokers...))

	damaged, err := load.Audit(ctx)
	require.NoError(t, err)
	require.Equal(t, []Kind{Lost, OffsetLost}, kinds(damaged), damaged.Err())
	wiped := 0
	for _, w := range load.history.writes {
		if w.fate == acknowledged && w.partition == (partition{"traffic-idempotent", 0}) {
			wiped++
		}
	}
	require.Equal(t, wiped, damaged.Violations[0].Count)
}
