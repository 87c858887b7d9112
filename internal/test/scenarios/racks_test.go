//go:build kafka && long

package scenarios

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/rehearsal"
	"kraftbridge/testenv"
)

// askingHook leaves the restart to the test, since one goroutine drives a lab. It ends with the test's directory.
const askingHook = `touch "$0/asked-$2"; while test -e "$0/asked-$2"; do sleep 0.2; done`

// racked is a cluster with brokers 1 and 4 in rack a, 2 in b, and 3 in c.
type racked struct {
	*cluster
	asks string // the hook's directory
	roll *testenv.Process
}

func TestRollByRack(t *testing.T) {
	c := &racked{cluster: open(t, rehearsal.Options{BridgeNodes: 1, BrokerProperties: testenv.Properties{"broker.rack": "a"}}), asks: t.TempDir()}
	c.must(t, "four brokers in three racks mirror", func(ctx context.Context, t *testing.T) {
		c.broker(2).Properties["broker.rack"], c.broker(3).Properties["broker.rack"] = "b", "c"
		c.mirror(ctx, t)
		_, err := c.AddBroker(ctx, rehearsal.StepMirror)
		require.NoError(t, err)
	})
	c.must(t, "the bridge takes over under traffic", func(ctx context.Context, t *testing.T) {
		_, err := c.admin.CreateTopic(ctx, 4, 3, map[string]*string{"min.insync.replicas": new("2")}, "racked")
		require.NoError(t, err)
		require.NoError(t, c.StartTraffic(ctx))
		require.NoError(t, c.Takeover(ctx))
	})

	var err error
	c.roll, err = c.Env.Start("roll", slices.Concat(
		[]string{*migrator, "roll", "kraft", "--by", "rack", "--state-dir", c.Env.Dir, "--settle", "1s", "--timeout", stepTimeout.String()},
		c.RollFlags(), []string{"--", "sh", "-c", askingHook, c.asks})...)
	require.NoError(t, err)
	t.Cleanup(func() {
		log, _ := c.roll.Log()
		t.Log(log)
	})
	c.must(t, "both brokers of rack a are down together", func(ctx context.Context, t *testing.T) { c.restart(ctx, t, 1, 4) })
	c.must(t, "rack b follows", func(ctx context.Context, t *testing.T) { c.restart(ctx, t, 2) })
	c.must(t, "rack c follows", func(ctx context.Context, t *testing.T) { c.restart(ctx, t, 3) })
	c.must(t, "the roll ends, and no acknowledged record is lost", func(ctx context.Context, t *testing.T) {
		require.NoError(t, c.roll.Wait(ctx))
		log, err := c.roll.Log()
		require.NoError(t, err)
		for _, says := range []string{`brokers 1, 4 of rack "a" go together`, "2 of 4 brokers done, about ", "this roll restarted 4"} {
			require.Contains(t, log, says)
		}
		require.NoError(t, c.AwaitTraffic(ctx))
		c.audit(ctx, t)
	})
}

func (c *racked) ask(id int) string { return filepath.Join(c.asks, fmt.Sprint("asked-", id)) }

func (c *racked) asked() (brokers []int) {
	for _, b := range c.Brokers {
		if _, err := os.Stat(c.ask(b.ID)); err == nil {
			brokers = append(brokers, b.ID)
		}
	}
	return brokers
}

// restart does the hooks' work, once those of exactly these brokers run at the same time.
func (c *racked) restart(ctx context.Context, t *testing.T, group ...int) {
	c.await(ctx, t, fmt.Sprint("the hooks of brokers ", group), func() error {
		if err := c.roll.Exited(); err != nil {
			return err
		}
		return unless(slices.Equal(c.asked(), group), "those of %v run", c.asked())
	})
	var servers []*testenv.Server
	for _, id := range group {
		require.NoError(t, c.broker(id).Stop(ctx))
		require.NoError(t, c.Configure(ctx, c.broker(id), rehearsal.StepKRaft))
		servers = append(servers, c.broker(id).Server)
	}
	c.writeWithout(ctx, t, group)
	require.NoError(t, testenv.StartServers(ctx, servers...))
	require.Equal(t, group, c.asked(), "no other rack's hook has begun")
	for _, id := range group {
		require.NoError(t, os.Remove(c.ask(id)))
	}
}

// writeWithout sees that the cluster lacks the whole group, and that every partition takes an acks=all write.
func (c *racked) writeWithout(ctx context.Context, t *testing.T, group []int) {
	client, err := c.Client(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.RequiredAcks(kgo.AllISRAcks()))
	require.NoError(t, err)
	defer client.Close()
	c.await(ctx, t, fmt.Sprint("the cluster to lack brokers ", group), func() error {
		m, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, client)
		if err != nil {
			return err
		}
		listed := slices.ContainsFunc(m.Brokers, func(b kmsg.MetadataResponseBroker) bool { return slices.Contains(group, int(b.NodeID)) })
		return unless(!listed && len(m.Brokers) == len(c.Brokers)-len(group), "it has %v", m.Brokers)
	})
	for partition := range int32(4) {
		require.NoError(t, client.ProduceSync(ctx, &kgo.Record{Topic: "racked", Partition: partition}).FirstErr())
	}
}
