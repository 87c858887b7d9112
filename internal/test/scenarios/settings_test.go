//go:build kafka && long

package scenarios

import (
	"context"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"kraftbridge/internal/rehearsal"
	"kraftbridge/internal/test/realtest"
	"kraftbridge/testenv"
)

// A KRaft broker drops every dynamic setting if a thread count is over twice its file's.
func TestARollHaltsOnABrokerThatDropsItsDynamicSettings(t *testing.T) {
	c := &rolled{cluster: open(t, rehearsal.Options{
		BridgeNodes:      1,
		BrokerProperties: testenv.Properties{"log.initial.task.delay.ms": "30000"}, // Kafka's default, which the lab shortens
	})}
	var (
		careless atomic.Bool
		stop     func() error
		err      error
	)
	c.hook, stop, err = c.ServeHook(t.Context(), func(ctx context.Context, _ rehearsal.Step, b *rehearsal.Broker) error {
		if !careless.Swap(false) {
			return nil
		}
		defer func(whole testenv.Properties) { b.Properties = whole }(b.Properties.With()) // its file keeps the marks
		delete(b.Properties, "log.retention.ms")
		delete(b.Properties, "num.replica.fetchers")
		return realtest.Restart(ctx, b.Server)
	})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, stop()) })
	const dropped = "broker 1: log.retention.ms is 604800000, and the cluster's dynamic setting is -1"

	c.must(t, "old records are kept by a dynamic setting", func(ctx context.Context, t *testing.T) {
		for _, setting := range [][2]string{{"log.retention.ms", "-1"}, {"num.replica.fetchers", "2"}, {"num.replica.fetchers", "4"}} {
			require.NoError(t, c.SetDefault(ctx, setting[0], setting[1]))
		}
		_, err := c.admin.CreateTopic(ctx, 1, 3, nil, "old")
		require.NoError(t, err)
		var records []*kgo.Record
		for range 100 {
			records = append(records, &kgo.Record{Topic: "old", Timestamp: time.Now().AddDate(0, 0, -30)})
		}
		require.NoError(t, c.client.ProduceSync(ctx, records...).FirstErr())
		c.mirror(ctx, t)
		require.NoError(t, c.Takeover(ctx))
	})
	c.must(t, "a file without them halts the roll, and shuts the gates without a baseline", func(ctx context.Context, t *testing.T) {
		careless.Store(true)
		out := c.roll(ctx, t, 3, "kraft")
		require.Contains(t, out, "STOP BROKER 1 NOW")
		require.Contains(t, out, dropped)
		require.Contains(t, c.gate(ctx, t, 3, "after", "kraft", "1"), dropped)
		require.NoError(t, c.broker(1).Stop(ctx))
	})
	c.must(t, "another roll mends it, and no record is lost", func(ctx context.Context, t *testing.T) {
		require.Contains(t, c.roll(ctx, t, 0, "kraft", "--canary"), "no setting changed unplanned")
		require.FileExists(t, filepath.Join(c.broker(1).LogDirs[0], "old-0", "00000000000000000000.log"))
		starts, err := c.admin.ListStartOffsets(ctx, "old")
		require.NoError(t, err)
		require.NoError(t, starts.Error())
		require.Zero(t, starts["old"][0].Offset)
	})
	c.must(t, "the way back changes nothing", func(ctx context.Context, t *testing.T) {
		require.Contains(t, c.roll(ctx, t, 0, "rollback"), "no setting changed unplanned")
	})
}
