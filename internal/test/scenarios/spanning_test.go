//go:build kafka && long

package scenarios

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/rehearsal"
	"kraftbridge/zktree"
)

const (
	spreadTopic      = "spread"
	spreadPartitions = 12
)

// movedRecords take minutes to copy at a crawl.
var movedRecords = payload{label: "moved", count: 200, size: 100 << 10}

// Brokers have two log directories. Work that the ZooKeeper controller began is unfinished at the takeover, and then disks fail.
func TestWorkThatSpansTheTakeover(t *testing.T) {
	c := open(t, rehearsal.Options{LogDirs: 2, BrokerProperties: promptDeletes})
	written := []payload{{label: "zookeeper", count: 10}}
	c.must(t, "mirror", func(ctx context.Context, t *testing.T) {
		var assignment [][]int32
		for i := range int32(spreadPartitions) {
			assignment = append(assignment, []int32{1 + i%3, 1 + (i+1)%3, 1 + (i+2)%3})
		}
		c.createAssigned(ctx, t, spreadTopic, nil, assignment...)
		c.fill(ctx, t, spreadTopic, spreadPartitions, written[0])
		c.mirror(ctx, t)
	})
	c.must(t, "begin a reassignment and a deletion", c.beginSlowWork)

	var changes *churn
	c.must(t, "take over under a stream of changes", func(ctx context.Context, t *testing.T) {
		changes = c.startChurn(ctx, t)
		changes.awaitProgress(ctx, t)
		require.NoError(t, readZnode(ctx, t, c.session(ctx, t), "/admin/delete_topics/doomed").Err, "the deletion is still pending")
		_, err := c.Operate(ctx, "takeover", "--wait", "30s") // the lab's Takeover would wait for the reassignment
		require.NoError(t, err)
		changes.awaitProgress(ctx, t)
		changes.stop()
	})
	c.verified(t, "the reassignment goes on and ends", c.finishReassignment)
	c.verified(t, "every acknowledged change is kept", changes.requireKept)
	c.verified(t, "the deletion is finished", c.deletionIsFinished)

	writeMore := func(ctx context.Context, t *testing.T, label string) {
		written = append(written, payload{label: label, count: 10})
		c.fill(ctx, t, spreadTopic, spreadPartitions, written[len(written)-1])
		c.requireRecords(ctx, t, spreadTopic, spreadPartitions, written...)
	}
	c.verified(t, "a disk of a ZooKeeper-mode broker fails", func(ctx context.Context, t *testing.T) {
		b := c.broker(2)
		failDisk(t, b)
		require.Error(t, b.Wait(ctx), "with the migration flag, Kafka halts")
		b.Kill() // tells the lab that this end was expected
		require.NoError(t, c.AwaitHealthy(ctx))
		writeMore(ctx, t, "halted")
		tree := c.session(ctx, t)
		c.await(ctx, t, "its old session to expire, before which Kafka does not start", func() error {
			return unless(readZnode(ctx, t, tree, "/brokers/ids/2").Err != nil, "its znode is still there")
		})
		require.NoError(t, os.Remove(b.LogDirs[1])) // the broker makes it anew, as on an empty disk
		require.NoError(t, c.StartBroker(ctx, b))
	})
	c.must(t, "roll two brokers", func(ctx context.Context, t *testing.T) {
		require.NoError(t, c.Roll(ctx, rehearsal.StepKRaft, c.Brokers[1:3]...))
	})
	c.verified(t, "a disk of a KRaft broker fails", func(ctx context.Context, t *testing.T) {
		b := c.broker(3)
		c.awaitOffline(ctx, t, b, failDisk(t, b))
		writeMore(ctx, t, "degraded")
		b.LogDirs = b.LogDirs[:1]
		b.Properties["log.dirs"] = b.LogDirs[0]
		require.NoError(t, c.RestartBroker(ctx, b))
		require.Len(t, replicaDirs(b, spreadTopic), spreadPartitions)
	})
	c.verified(t, "a new KRaft broker joins and takes a replica", func(ctx context.Context, t *testing.T) {
		b, err := c.AddBroker(ctx, rehearsal.StepMirror, rehearsal.StepKRaft)
		require.NoError(t, err)
		c.reassign(ctx, t, "moved", int32(b.ID))
		c.awaitReplicas(ctx, t, "moved", []int32{int32(b.ID)})
		c.requireRecords(ctx, t, "moved", 1, movedRecords)
	})
	c.must(t, "hand over", func(ctx context.Context, t *testing.T) {
		require.NoError(t, c.Roll(ctx, rehearsal.StepKRaft, c.Brokers[0]))
		require.NoError(t, c.Handover(ctx))
	})
	c.step(t, "nothing is lost", func(ctx context.Context, t *testing.T) {
		writeMore(ctx, t, "stock")
		changes.requireKept(ctx, t)
		strays, _, err := c.Strays()
		require.NoError(t, err)
		for _, stray := range strays {
			require.Contains(t, stray, "doomed-0.", "only a deletion that a broker missed may leave one")
		}
	})
}

func (c *cluster) setReplicationRates(ctx context.Context, t *testing.T, rate string) {
	for _, b := range c.RunningBrokers() {
		require.NoError(t, c.alterConfigs(ctx, kmsg.ConfigResourceTypeBroker, fmt.Sprint(b.ID), map[string]string{leaderThrottledRate: rate, followerThrottledRate: rate}))
		c.awaitBrokerConfig(ctx, t, b.ID, followerThrottledRate, rate)
	}
}

// beginSlowWork leaves a deletion that waits for a stopped fourth broker, and a reassignment at a crawl.
func (c *cluster) beginSlowWork(ctx context.Context, t *testing.T) {
	absent, err := c.AddBroker(ctx, rehearsal.StepMirror)
	require.NoError(t, err)
	c.createAssigned(ctx, t, "doomed", nil, []int32{1, 2, int32(absent.ID)})
	c.fill(ctx, t, "doomed", 1, payload{label: "doomed", count: 10})
	require.NoError(t, absent.Stop(ctx))
	c.beginDeletion(ctx, t, "doomed")

	c.setReplicationRates(ctx, t, crawl)
	c.createAssigned(ctx, t, "moved", nil, []int32{1, 2})
	c.fill(ctx, t, "moved", 1, movedRecords)
	c.setTopicConfigs(ctx, t, "moved", map[string]string{leaderThrottledReplicas: "0:1,0:2", followerThrottledReplicas: "0:3"})
	c.reassign(ctx, t, "moved", 3, 2)
}

// beginDeletion leaves a marker that the ZooKeeper controller cannot act on yet.
func (c *cluster) beginDeletion(ctx context.Context, t *testing.T, topic string) {
	response, err := (&kmsg.DeleteTopicsRequest{
		TimeoutMillis: 100, TopicNames: []string{topic}, Topics: []kmsg.DeleteTopicsRequestTopic{{Topic: &topic}},
	}).RequestWith(ctx, c.client)
	require.NoError(t, err)
	require.Contains(t, []int16{0, kerr.RequestTimedOut.Code}, response.Topics[0].ErrorCode)
	require.NoError(t, readZnode(ctx, t, c.session(ctx, t), "/admin/delete_topics/"+topic).Err)
}

func (c *cluster) finishReassignment(ctx context.Context, t *testing.T) {
	moving, err := c.reassignments(ctx, "moved")
	require.NoError(t, err)
	require.Len(t, moving, 1, "the bridge has taken it over")
	require.Equal(t, []int32{3}, moving[0].AddingReplicas)
	require.Equal(t, []int32{1}, moving[0].RemovingReplicas)
	require.Len(t, replicaDirs(c.broker(1), "moved"), 1)

	c.setReplicationRates(ctx, t, "1000000000")
	c.awaitReplicas(ctx, t, "moved", []int32{3, 2})
	c.awaitOffDisk(ctx, t, c.broker(1), "moved")
	c.requireRecords(ctx, t, "moved", 1, movedRecords)
}

func (c *cluster) deletionIsFinished(ctx context.Context, t *testing.T) {
	c.awaitUnknown(ctx, t, "doomed")
	tree := c.session(ctx, t)
	for _, parent := range []string{"/admin/delete_topics/", "/brokers/topics/", "/config/topics/"} {
		require.ErrorIs(t, readZnode(ctx, t, tree, parent+"doomed").Err, zktree.ErrNoNode, parent)
	}
	for _, b := range c.RunningBrokers() {
		c.awaitOffDisk(ctx, t, b, "doomed")
	}
	absent := c.broker(4)
	require.Len(t, replicaDirs(absent, "doomed"), 1)
	require.NoError(t, c.StartBroker(ctx, absent))
	c.soon(ctx, t, "the returning broker to drop its replica", func() error { return unless(len(replicaDirs(absent, "doomed")) == 0, "it has it") })
	require.NoError(t, absent.Stop(ctx))
}

// failDisk puts a file in place of the broker's second directory, so that its next checkpoint fails.
// It returns the partitions of spreadTopic that were there.
func failDisk(t *testing.T, b *rehearsal.Broker) (lost []int32) {
	dir := b.LogDirs[1]
	for i := range int32(spreadPartitions) {
		if _, err := os.Stat(filepath.Join(dir, fmt.Sprintf("%s-%d", spreadTopic, i))); err == nil {
			lost = append(lost, i)
		}
	}
	require.NotEmpty(t, lost)
	require.Less(t, len(lost), spreadPartitions)
	require.NoError(t, os.Rename(dir, dir+".failed"))
	require.NoError(t, os.WriteFile(dir, nil, 0o600))
	return lost
}

// awaitOffline waits until a running broker has left the ISRs of the lost partitions, and only those.
func (c *cluster) awaitOffline(ctx context.Context, t *testing.T, failed *rehearsal.Broker, lost []int32) {
	id := int32(failed.ID)
	c.onEveryBroker(ctx, t, "the replicas of the failed disk to go offline", func(b *rehearsal.Broker) error {
		found, err := c.describe(ctx, b.ID, spreadTopic)
		for _, p := range found.Partitions {
			gone := slices.Contains(lost, p.Partition)
			err = errors.Join(err, unless(slices.Contains(p.ISR, id) != gone && p.Leader > 0 && (!gone || p.Leader != id),
				"partition %d has leader %d and ISR %v; the disk held %v", p.Partition, p.Leader, p.ISR, lost))
		}
		return err
	})
}
