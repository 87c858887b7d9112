//go:build kafka && long

package scenarios

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/rehearsal"
)

const (
	leaderThrottledRate       = "leader.replication.throttled.rate"
	followerThrottledRate     = "follower.replication.throttled.rate"
	leaderThrottledReplicas   = "leader.replication.throttled.replicas"
	followerThrottledReplicas = "follower.replication.throttled.replicas"

	// crawl lets about one fetch through every ten seconds.
	crawl = "10000"

	// Broker 4 has come and gone by the time that broker 5 joins.
	spareBroker  = 5
	drainedTopic = "drained"
	// othersThrottle is set by someone else, and must outlast every drain.
	othersThrottle = "99:1"
)

var (
	drainedAssignment = [][]int32{{1, spareBroker}, {2, spareBroker}, {3, spareBroker}, {spareBroker, 1}}
	drainedRecords    = payload{label: drainedTopic, count: 80, size: 100 << 10}
)

func (c *cluster) drainArgs(broker int, args ...string) []string {
	return append([]string{"drain", strconv.Itoa(broker), "--bootstrap-server", c.broker(1).Addr}, args...)
}

func (c *cluster) drain(ctx context.Context, t *testing.T, broker, wantCode int, args ...string) string {
	t.Helper()
	out, err := c.Migrator(ctx, c.drainArgs(broker, args...)...)
	require.Equal(t, wantCode, exitCode(err), "%s%v", out, err)
	t.Logf("drain %d %s\n%s", broker, strings.Join(args, " "), out)
	return out
}

// awaitDrained waits until a topic has its replication factors without a broker, and no throttle of the drain's is left.
func (c *cluster) awaitDrained(ctx context.Context, t *testing.T, broker int32, topic string, before ...[]int32) {
	t.Helper()
	c.onEveryBroker(ctx, t, "the assignment", func(b *rehearsal.Broker) error {
		found, err := c.describe(ctx, b.ID, topic)
		return errors.Join(err, unless(slices.EqualFunc(found.Partitions, before, func(p kmsg.MetadataResponseTopicPartition, old []int32) bool {
			return len(p.Replicas) == len(old) && len(p.ISR) == len(old) && !slices.Contains(p.Replicas, broker)
		}), "it is %v", found.Partitions))
	})
	c.awaitUnthrottled(ctx, t, topic)
}

func (c *cluster) awaitUnthrottled(ctx context.Context, t *testing.T, topic string) {
	t.Helper()
	c.awaitTopicConfig(ctx, t, topic, followerThrottledReplicas, "")
	for _, b := range c.RunningBrokers() {
		c.awaitBrokerConfig(ctx, t, b.ID, followerThrottledRate, "")
	}
}

// drainBeforeTakeover drains under the ZooKeeper controller. One partition has no other copy.
func (c *cluster) drainBeforeTakeover(ctx context.Context, t *testing.T) {
	b, err := c.AddBroker(ctx)
	require.NoError(t, err)
	id, records := int32(b.ID), payload{label: "left", count: 10}
	assignment := [][]int32{{id, 1}, {2, id}}
	c.createAssigned(ctx, t, "left", nil, assignment...)
	c.createAssigned(ctx, t, "lost", nil, []int32{id})
	c.fill(ctx, t, "left", len(assignment), records)
	require.NoError(t, b.Stop(ctx))
	c.soon(ctx, t, "the takeover's refusal", func() error {
		out, err := c.Operate(ctx, "takeover", "--dry-run")
		return unless(exitCode(err) == 3 && strings.Contains(out, fmt.Sprintf("migrator drain %d", id)), "it says %s", out)
	})

	require.Contains(t, c.drain(ctx, t, b.ID, 3, "--throttle", "50000000"), "lost-0: has no leader")
	c.awaitDrained(ctx, t, id, "left", assignment...)
	c.requireRecords(ctx, t, "left", len(assignment), records)

	// The ZooKeeper controller cannot finish this deletion without the broker, so it is left to the takeover.
	c.beginDeletion(ctx, t, "lost")
	c.awaitUnknown(ctx, t, "lost")
	require.Contains(t, c.drain(ctx, t, b.ID, 0), "is not running and holds no replicas")
}

func (c *cluster) loadSpareBroker(ctx context.Context, t *testing.T) {
	c.createAssigned(ctx, t, drainedTopic, map[string]string{leaderThrottledReplicas: othersThrottle}, drainedAssignment...)
	c.fill(ctx, t, drainedTopic, len(drainedAssignment), drainedRecords)
	require.NoError(t, c.alterConfigs(ctx, kmsg.ConfigResourceTypeBroker, "2", map[string]string{leaderThrottledRate: "70000000"}))
	c.awaitBrokerConfig(ctx, t, 2, leaderThrottledRate, "70000000")
}

func (c *cluster) awaitOthersThrottles(ctx context.Context, t *testing.T) {
	t.Helper()
	c.awaitTopicConfig(ctx, t, drainedTopic, leaderThrottledReplicas, othersThrottle)
	c.awaitBrokerConfig(ctx, t, 2, leaderThrottledRate, "70000000")
	c.awaitBrokerConfig(ctx, t, 1, leaderThrottledRate, "")
}

func (c *cluster) drainRefused(ctx context.Context, t *testing.T) {
	c.createAssigned(ctx, t, "everywhere", nil, []int32{1, 2, 3, spareBroker})
	require.Contains(t, c.drain(ctx, t, spareBroker, 3), "everywhere-0: has 4 replicas")
	c.deleteTopic(ctx, t, "everywhere")
	require.Contains(t, c.drain(ctx, t, spareBroker, 0, "--dry-run"), "drained-3: [5 1] -> [")
	c.awaitReplicas(ctx, t, drainedTopic, drainedAssignment...)
}

// interruptedDrain leaves two partitions on their way, too slowly to arrive.
func (c *cluster) interruptedDrain(ctx context.Context, t *testing.T, signal os.Signal) {
	p, err := c.Env.Start("drain", append([]string{*migrator}, c.drainArgs(spareBroker, "--max-moves", "2", "--throttle", crawl)...)...)
	require.NoError(t, err)
	defer p.Kill()
	require.NoError(t, p.AwaitLog(ctx, "0 moved, 2 moving, 2 to start"))
	require.NoError(t, p.Signal(signal))
	require.Error(t, p.Wait(ctx))
	moving, err := c.reassignments(ctx, drainedTopic)
	require.NoError(t, err)
	require.Len(t, moving, 2)
}

func (c *cluster) drainCancelled(ctx context.Context, t *testing.T) {
	c.interruptedDrain(ctx, t, os.Interrupt)
	require.Contains(t, c.drain(ctx, t, spareBroker, 0, "--cancel"), "2 moves were cancelled")
	c.awaitReplicas(ctx, t, drainedTopic, drainedAssignment...)
	c.awaitUnthrottled(ctx, t, drainedTopic)
	c.awaitOthersThrottles(ctx, t)
}

func (c *cluster) drainResumed(ctx context.Context, t *testing.T) {
	c.interruptedDrain(ctx, t, os.Kill)
	require.Contains(t, c.drain(ctx, t, spareBroker, 0, "--throttle", "50000000"), "holds no replicas; 4 were moved")
	c.awaitDrained(ctx, t, spareBroker, drainedTopic, drainedAssignment...)
	c.awaitOthersThrottles(ctx, t)
	c.awaitOffDisk(ctx, t, c.broker(spareBroker), drainedTopic)
	c.requireRecords(ctx, t, drainedTopic, len(drainedAssignment), drainedRecords)
}

func (c *cluster) drainDead(ctx context.Context, t *testing.T) {
	assignment, records := [][]int32{{spareBroker, 1}, {3, spareBroker}}, payload{label: "orphaned", count: 10}
	c.createAssigned(ctx, t, "orphaned", nil, assignment...)
	c.fill(ctx, t, "orphaned", len(assignment), records)
	require.NoError(t, c.broker(spareBroker).Stop(ctx))
	require.NoError(t, c.AwaitHealthy(ctx))
	out := c.drain(ctx, t, spareBroker, 0)
	c.awaitDrained(ctx, t, spareBroker, "orphaned", assignment...)
	c.requireRecords(ctx, t, "orphaned", len(assignment), records)

	advice := fmt.Sprintf("unregister --id %d --bootstrap-controller", spareBroker)
	require.Contains(t, out, advice)
	c.bareTool(ctx, t, "cluster", advice, c.Controllers())
	_, err := c.AwaitStatus(ctx, func(s rehearsal.Status) error {
		return unless(!slices.ContainsFunc(s.Brokers, func(b rehearsal.BrokerStatus) bool { return b.ID == spareBroker }), "the broker is still listed")
	})
	require.NoError(t, err)
}
