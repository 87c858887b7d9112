//go:build kafka && long

package scenarios

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/rehearsal"
	"kraftbridge/internal/test/realtest"
	"kraftbridge/testenv"
)

const (
	forcedElections = 20
	zooKeeperOutage = time.Minute
)

// The log is compacted all the time, so brokers and nodes catch up from snapshots, and stock starts on one.
func TestFaultsInEveryPhase(t *testing.T) {
	c := faulty{
		cluster:     open(t, rehearsal.Options{ControllerProperties: testenv.Properties{"metadata.log.max.record.bytes.between.snapshots": "4096"}}),
		producerIDs: map[int64]bool{},
	}
	c.must(t, "mirror", func(ctx context.Context, t *testing.T) {
		require.NoError(t, c.StartTraffic(ctx))
		require.NoError(t, c.StartBridge(ctx))
		require.NoError(t, c.Roll(ctx, rehearsal.StepMirror, c.Brokers[0]))
	})
	c.must(t, "a wiped quorum harms no broker", c.wipeQuorum)
	c.must(t, "take over", func(ctx context.Context, t *testing.T) {
		require.NoError(t, c.Roll(ctx, rehearsal.StepMirror, c.Brokers...))
		c.drawProducerIDs(ctx, t)
		require.NoError(t, c.Takeover(ctx))
	})
	c.must(t, "a paused leader wakes", c.pauseLeader)
	c.must(t, "forced elections and ISR changes", c.forceElections)
	c.must(t, "after a rollback ZooKeeper's controller elects and grows ISRs", c.rollBackInPlace)
	c.must(t, "ZooKeeper is away and a broker fails", c.loseZooKeeper)
	c.must(t, "a snapshot is a KRaft broker's first image", c.startOnSnapshots)
	c.must(t, "a node that missed the handover joins stock", c.handOverWithoutOneNode)
	c.must(t, "audit", c.audit)
}

type faulty struct {
	*cluster
	producerIDs map[int64]bool
}

// drawProducerIDs takes an id from each broker. One that has restarted starts on a new block.
func (c faulty) drawProducerIDs(ctx context.Context, t *testing.T) {
	for _, b := range c.Brokers {
		var id int64
		c.await(ctx, t, "a producer id", func() error {
			response, err := kmsg.NewPtrInitProducerIDRequest().RequestWith(ctx, c.client.Broker(b.ID))
			if err != nil {
				return err
			}
			id = response.ProducerID
			return kerr.ErrorForCode(response.ErrorCode)
		})
		require.False(t, c.producerIDs[id], "producer id %d was issued twice", id)
		c.producerIDs[id] = true
	}
}

func (c faulty) wipeQuorum(ctx context.Context, t *testing.T) {
	for _, n := range c.Nodes {
		n.Kill()
		require.NoError(t, os.RemoveAll(n.Dir))
	}
	for _, n := range c.Nodes {
		require.NoError(t, c.StartNode(n))
	}
	_, err := c.AwaitStatus(ctx, func(s rehearsal.Status) error {
		if !strings.Contains(strings.Join(s.Waiting, "\n"), "broker 1: holds the metadata log of an earlier quorum") {
			return fmt.Errorf("status does not name broker 1: %q", s.Waiting)
		}
		return nil
	})
	require.NoError(t, err)
	require.NoError(t, c.AwaitHealthy(ctx))
	require.NoError(t, c.AwaitTraffic(ctx))
}

func (c faulty) pauseLeader(ctx context.Context, t *testing.T) {
	old, err := c.Leader(ctx)
	require.NoError(t, err)
	require.NoError(t, old.Signal(syscall.SIGSTOP))
	successor, err := c.AwaitStatus(ctx, rehearsal.HasLeader, func(s rehearsal.Status) error {
		if s.LeaderID == old.ID {
			return errors.New("the paused node is still named")
		}
		return nil
	})
	require.NoError(t, err)
	require.NoError(t, old.Signal(syscall.SIGCONT))
	require.NoError(t, old.AwaitLog(ctx, fmt.Sprintf("leader=%d", successor.LeaderID)))
	require.NoError(t, c.AwaitTraffic(ctx))
	require.NoError(t, c.Verify(ctx))
}

func (c faulty) forceElections(ctx context.Context, t *testing.T) {
	for i := range forcedElections {
		leader, err := c.Leader(ctx)
		require.NoError(t, err)
		leader.Kill()
		require.NoError(t, c.RestartNode(ctx, leader))
		if i%10 == 5 {
			require.NoError(t, c.RestartBroker(ctx, c.Brokers[i/10]))
		}
	}
	c.drawProducerIDs(ctx, t)
	require.NoError(t, c.Verify(ctx))
}

// No broker is restarted between the last write-back and the elections that rest on it.
func (c faulty) rollBackInPlace(ctx context.Context, t *testing.T) {
	require.NoError(t, c.Rollback(ctx))
	require.NoError(t, c.RestartBroker(ctx, c.Brokers[2]))
	c.drawProducerIDs(ctx, t)
	require.NoError(t, c.Verify(ctx))
	require.NoError(t, c.Takeover(ctx))
}

func (c faulty) loseZooKeeper(ctx context.Context, t *testing.T) {
	// A ZooKeeper-mode broker that is making a log reads its config, and under any controller hangs until it can.
	release := c.Traffic.HoldCreations()
	defer release()
	require.NoError(t, c.CreateTopic(ctx, "every-broker-has-this"))
	realtest.KillZooKeeper(c.ZooKeeper)
	c.await(ctx, t, "the bridge to notice", func() error {
		out, err := c.Operate(ctx, "status")
		return unless(exitCode(err) == 3 && strings.Contains(out, "the connection to ZooKeeper was lost"), "%s %v", out, err)
	})
	release()
	back := time.After(zooKeeperOutage)
	c.Brokers[0].Kill()
	require.NoError(t, c.AwaitHealthy(ctx), "every partition gets a live leader")
	_, err := c.admin.CreateTopic(ctx, 1, 2, nil, "refused")
	require.Error(t, err)
	for waiting := true; waiting; {
		select {
		case <-back:
			waiting = false
		case <-time.After(5 * time.Second):
			require.NoError(t, c.AwaitHealthy(ctx), "no broker hangs")
		}
	}
	require.NoError(t, c.ZooKeeper.Start(ctx))
	// Its old session outlives the outage, and so would its znode; in KRaft mode it needs neither.
	require.NoError(t, c.Configure(ctx, c.Brokers[0], rehearsal.StepKRaft))
	require.NoError(t, c.StartBroker(ctx, c.Brokers[0]))
	require.NoError(t, c.Verify(ctx))
}

func (c faulty) startOnSnapshots(ctx context.Context, t *testing.T) {
	for _, b := range c.Brokers[1:] {
		require.NoError(t, c.Configure(ctx, b, rehearsal.StepKRaft))
		require.NoError(t, b.Stop(ctx))
		metadataLog := filepath.Join(b.LogDirs[0], "__cluster_metadata-0")
		require.NoError(t, os.RemoveAll(metadataLog))
		require.NoError(t, c.StartBroker(ctx, b))
		snapshots, _ := filepath.Glob(filepath.Join(metadataLog, "*.checkpoint"))
		require.NotEmpty(t, snapshots)
	}
	c.drawProducerIDs(ctx, t)
}

func (c faulty) handOverWithoutOneNode(ctx context.Context, t *testing.T) {
	absent, err := c.KillLeader(ctx)
	require.NoError(t, err)
	require.NoError(t, c.Handover(ctx))
	require.NoFileExists(t, filepath.Join(absent.Dir, "meta.properties"), "stock cannot start there yet")
	require.NoError(t, c.StartNode(absent))
	require.NoError(t, absent.AwaitLog(ctx, testenv.KRaftStarted))

	// Without the leader, a majority needs the node that came late.
	leader, err := c.Leader(ctx)
	require.NoError(t, err)
	require.NoError(t, leader.Stop(ctx))
	require.NoError(t, c.AwaitTraffic(ctx))
}
