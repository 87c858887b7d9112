//go:build kafka && long

package scenarios

import (
	"context"
	"fmt"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"kraftbridge/internal/rehearsal"
	"kraftbridge/internal/test/realtest"
)

// The quorum is lost while ZooKeeper is far behind it and the brokers' modes are mixed.
func TestForcedRollback(t *testing.T) {
	c := forcing{faulty{cluster: open(t, rehearsal.Options{}), producerIDs: map[int64]bool{}}}
	c.must(t, "dual-write with a KRaft broker", func(ctx context.Context, t *testing.T) {
		require.NoError(t, c.StartTraffic(ctx))
		c.mirror(ctx, t)
		require.NoError(t, c.Takeover(ctx))
		require.NoError(t, c.Roll(ctx, rehearsal.StepKRaft, c.Brokers[0]))
		// The KRaft broker must lead something, so that its restart leaves ZooKeeper with the wrong leaders.
		_, err := c.admin.ElectLeaders(ctx, kadm.ElectPreferredReplica, nil)
		require.NoError(t, err)
		c.drawProducerIDs(ctx, t)
	})
	c.must(t, "the quorum moves on without ZooKeeper and is lost", c.loseQuorum)
	c.must(t, "force", c.force)
	c.must(t, "ZooKeeper's controller elects and grows ISRs", func(ctx context.Context, t *testing.T) {
		require.NoError(t, c.AwaitHealthy(ctx))
		require.NoError(t, c.AwaitTraffic(ctx))
		require.NoError(t, c.RestartBroker(ctx, c.Brokers[1]))
		c.drawProducerIDs(ctx, t)
	})
	c.must(t, "audit", c.audit)
}

// No broker has a session with ZooKeeper, and every connection needs a login.
func TestForcedRollbackOfASecuredClusterInKRaftMode(t *testing.T) {
	c := forcing{faulty{cluster: open(t, rehearsal.Options{Security: rehearsal.SCRAM}), producerIDs: map[int64]bool{}}}
	c.must(t, "dual-write", func(ctx context.Context, t *testing.T) {
		require.NoError(t, c.StartTraffic(ctx))
		c.mirror(ctx, t)
		require.NoError(t, c.Takeover(ctx))
	})
	c.must(t, "every broker in KRaft mode", func(ctx context.Context, t *testing.T) {
		require.NoError(t, c.Roll(ctx, rehearsal.StepKRaft, c.Brokers...))
		c.drawProducerIDs(ctx, t)
	})
	c.must(t, "force", func(ctx context.Context, t *testing.T) {
		t.Cleanup(c.Traffic.HoldCreations())
		for _, n := range c.Nodes {
			n.Kill()
		}
		out, err := c.forceRollback(ctx, "--confirm", c.ClusterID, "--timeout", "10s")
		require.Equal(t, 1, exitCode(err), out)
		require.Contains(t, out, "waiting for brokers [1 2 3]")
		require.NotContains(t, out, "no running leader confirms")
		for _, b := range c.Brokers {
			require.NoError(t, c.Configure(ctx, b, rehearsal.StepRollback))
			b.Kill()
			require.NoError(t, b.Start())
		}
		out, err = c.forceRollback(ctx, "--confirm", c.ClusterID)
		require.NoError(t, err, out)
		require.Contains(t, out, "is the controller")
	})
	c.must(t, "ZooKeeper's controller elects and grows ISRs", func(ctx context.Context, t *testing.T) {
		require.NoError(t, c.AwaitHealthy(ctx))
		require.NoError(t, c.AwaitTraffic(ctx))
		c.drawProducerIDs(ctx, t)
	})
	c.must(t, "audit", c.audit)
}

type forcing struct{ faulty }

func (c forcing) forceRollback(ctx context.Context, args ...string) (string, error) {
	return c.Operate(ctx, "rollback", slices.Concat([]string{"--force", "--zookeeper", c.Connect()}, c.BrokerFlags(), args)...)
}

func (c forcing) loseQuorum(ctx context.Context, t *testing.T) {
	release := c.Traffic.HoldCreations()
	t.Cleanup(release)
	require.NoError(t, c.CreateTopic(ctx, "every-broker-has-this"))
	// The next entry records that ZooKeeper has the topic. A leader that does not know that holds it back until ZooKeeper returns.
	altered, err := c.admin.AlterTopicConfigs(ctx, []kadm.AlterConfig{{Name: "retention.ms", Value: new("-1")}}, "every-broker-has-this")
	require.NoError(t, err)
	require.NoError(t, altered[0].Err)
	realtest.KillZooKeeper(c.ZooKeeper)
	// Leaders and ISRs change twice, and a new leader takes a controller epoch that ZooKeeper never sees.
	leader, err := c.Leader(ctx)
	require.NoError(t, err)
	leader.Kill()
	_, err = c.Leader(ctx)
	require.NoError(t, err)
	kraft := c.Brokers[0]
	require.NoError(t, kraft.Stop(ctx))
	require.NoError(t, kraft.Start())
	require.NoError(t, kraft.AwaitReady(ctx))
	require.NoError(t, c.AwaitHealthy(ctx))

	survivor, err := c.Leader(ctx)
	require.NoError(t, err)
	require.NoError(t, survivor.Signal(syscall.SIGSTOP))
	for _, n := range c.Nodes {
		if n != survivor {
			n.Kill()
		}
	}
	require.NoError(t, c.ZooKeeper.Start(ctx))
	out, err := c.forceRollback(ctx, "--confirm", c.ClusterID)
	require.Equal(t, 3, exitCode(err), out)
	require.Contains(t, out, survivor.Addr+": accepts connections")
	survivor.Kill()
	for _, n := range c.Nodes {
		require.NoError(t, os.RemoveAll(n.Dir))
	}
}

// The first run is cut short while it waits, so the second has only what the first wrote of the KRaft broker's partitions.
func (c forcing) force(ctx context.Context, t *testing.T) {
	out, err := c.forceRollback(ctx, "--confirm", c.ClusterID, "--timeout", (3 * time.Second).String())
	t.Log(out, err)
	require.Equal(t, 1, exitCode(err))
	require.Contains(t, out, "What may be lost")
	require.NotContains(t, out, "no running leader confirms")
	require.Regexp(t, `; [1-9]\d* were stale in ZooKeeper`, out)
	kraft := c.Brokers[0]
	require.Contains(t, out, fmt.Sprintf("waiting for brokers [%d]", kraft.ID))

	require.NoError(t, c.Configure(ctx, kraft, rehearsal.StepRollback))
	kraft.Kill() // with no controller it cannot shut down cleanly
	require.NoError(t, kraft.Start())
	out, err = c.forceRollback(ctx, "--confirm", c.ClusterID)
	t.Log(out)
	require.NoError(t, err)
	require.Contains(t, out, "is the controller")
	require.NoError(t, kraft.AwaitReady(ctx))
	out, err = c.forceRollback(ctx)
	require.NoError(t, err)
	require.Contains(t, out, "is the controller", "a run after the release still checks its outcome")
}
