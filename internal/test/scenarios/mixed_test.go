//go:build kafka && long

package scenarios

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/rehearsal"
	"kraftbridge/testenv"
)

// promptDeletes makes brokers remove within seconds what they would keep for a minute.
var promptDeletes = testenv.Properties{
	"log.segment.delete.delay.ms": "500", "log.initial.task.delay.ms": "500", "log.retention.check.interval.ms": "1000",
}

// The cluster stays in dual-write with brokers 1 and 2 in ZooKeeper mode and broker 3 in KRaft mode, and is used as usual.
func TestLivingOnTheBridge(t *testing.T) {
	properties, newPlugin := promptDeletes.With(tieredStorage(t)), fetchPlugin(t, pluginFor42)
	c := open(t, rehearsal.Options{BridgeNodes: 1, BrokerProperties: properties})
	first := c.Brokers[:3:3]
	rollToKRaft := func(ctx context.Context, t *testing.T, brokers ...*rehearsal.Broker) {
		for _, b := range brokers {
			b.Properties[pluginPathKey] = newPlugin
		}
		require.NoError(t, c.Roll(ctx, rehearsal.StepKRaft, brokers...))
	}
	c.step(t, "a topic is tiered under ZooKeeper", func(ctx context.Context, t *testing.T) { c.createTiered(ctx, t, "tiered-before", 1, 2, 3) })
	c.must(t, "mirror", c.mirror)
	c.must(t, "takeover points to drain for a dead broker", c.drainBeforeTakeover)
	c.must(t, "take over and roll one broker", func(ctx context.Context, t *testing.T) {
		require.NoError(t, c.Takeover(ctx))
		rollToKRaft(ctx, t, first[2])
	})

	c.verified(t, "each broker forwards", c.eachBrokerForwards)
	c.verified(t, "a new SCRAM password", c.livePassword)
	c.verified(t, "new ACLs, and one of three removed", c.liveACLs)
	c.verified(t, "a new quota", c.liveQuota)
	c.verified(t, "a new topic config", c.liveTopicConfig)
	c.verified(t, "a new token", c.liveToken)

	c.verified(t, "kafka-topics", c.topicsTool)
	c.verified(t, "kafka-configs", c.configsTool)
	c.verified(t, "kafka-acls", c.aclsTool)
	c.verified(t, "kafka-reassign-partitions", c.reassignTool)
	c.verified(t, "kafka-leader-election", c.electionTool)
	c.verified(t, "kafka-delegation-tokens", c.tokensTool)
	c.verified(t, "kafka-features", c.featuresTool)
	c.verified(t, "kafka-metadata-quorum", c.quorumTool)
	c.verified(t, "kafka-cluster", c.clusterTool)

	c.verified(t, "tiered topics are read, created and altered", c.tieredTopics)
	c.verified(t, "a topic is recreated while a ZooKeeper-mode replica is down", c.recreateWithout(first[1]))
	c.verified(t, "a topic is recreated while a KRaft replica is down", c.recreateWithout(first[2]))
	c.must(t, "a broker joins in ZooKeeper mode and is rolled", func(ctx context.Context, t *testing.T) {
		b, err := c.AddBroker(ctx, rehearsal.StepMirror)
		require.NoError(t, err)
		require.Equal(t, spareBroker, b.ID)
		c.loadSpareBroker(ctx, t)
		rollToKRaft(ctx, t, b)
	})
	c.verified(t, "a drain is refused", c.drainRefused)
	c.verified(t, "a drain is interrupted and cancelled", c.drainCancelled)
	c.verified(t, "a drain is resumed", c.drainResumed)
	c.verified(t, "a dead broker is drained and unregistered", c.drainDead)

	c.verified(t, "a repair tells ZooKeeper-mode brokers", c.repairNotifies)
	c.must(t, "roll the other brokers", func(ctx context.Context, t *testing.T) { rollToKRaft(ctx, t, first[:2]...) })
	c.foreignWrites(t)
	c.step(t, "hand over", func(ctx context.Context, t *testing.T) {
		require.NoError(t, c.Handover(ctx))
		c.requireRecords(ctx, t, "tiered-before", 1, tieredRecords)
	})
}

func (c *cluster) eachBrokerForwards(ctx context.Context, t *testing.T) {
	tree := c.session(ctx, t)
	// A request to one broker is not retried, and the shared client's connections date from before the rolls.
	client, err := c.Client()
	require.NoError(t, err)
	defer client.Close()
	for _, b := range c.RunningBrokers() {
		topic, request := fmt.Sprintf("through.%d", b.ID), kmsg.NewPtrCreateTopicsRequest()
		request.Topics = []kmsg.CreateTopicsRequestTopic{{Topic: topic, NumPartitions: 1, ReplicationFactor: 3}}
		response, err := request.RequestWith(ctx, client.Broker(b.ID))
		require.NoError(t, err)
		require.NoError(t, kerr.ErrorForCode(response.Topics[0].ErrorCode), topic)
		require.NoError(t, readZnode(ctx, t, tree, "/brokers/topics/"+topic).Err, "an acknowledged change is in ZooKeeper")
	}
}

// recreateWithout has a broker miss both the deletion and the creation, and return with the old topic's log.
func (c *cluster) recreateWithout(absent *rehearsal.Broker) stepFunc {
	return func(ctx context.Context, t *testing.T) {
		topic, replicas := fmt.Sprintf("reborn%d", absent.ID), []int32{1, 2, 3}
		old, fresh := payload{label: "old", count: 20}, payload{label: "fresh", count: 5}
		c.createAssigned(ctx, t, topic, map[string]string{"retention.ms": "86400000"}, replicas)
		c.fill(ctx, t, topic, 1, old)
		dir := filepath.Join(absent.LogDirs[0], topic+"-0")
		require.Contains(t, string(readSegments(t, dir)), "old-19.")
		oldID, err := os.ReadFile(filepath.Join(dir, "partition.metadata"))
		require.NoError(t, err)

		require.NoError(t, absent.Stop(ctx))
		c.deleteTopic(ctx, t, topic)
		c.createAssigned(ctx, t, topic, nil, replicas)
		c.fill(ctx, t, topic, 1, fresh)
		require.NoError(t, c.StartBroker(ctx, absent))

		held := string(readSegments(t, dir))
		require.Equal(t, fresh.count, strings.Count(held, "fresh-"))
		require.NotContains(t, held, "old-")
		newID, err := os.ReadFile(filepath.Join(dir, "partition.metadata"))
		require.NoError(t, err)
		require.NotEqual(t, string(oldID), string(newID))
		c.awaitTopicConfig(ctx, t, topic, "retention.ms", "")
		c.requireRecords(ctx, t, topic, 1, fresh)
	}
}
