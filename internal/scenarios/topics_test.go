//go:build kafka && long

package scenarios

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/rehearsal"
	"kraftbridge/internal/zkconn"
	"kraftbridge/zktree"
)

// spreadTime is ample for a change to reach every broker.
const spreadTime = 30 * time.Second

// soon is await for something that needs no restart.
func (c *cluster) soon(ctx context.Context, t *testing.T, what string, check func() error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(ctx, spreadTime)
	defer cancel()
	c.await(ctx, t, what, check)
}

func unless(holds bool, format string, args ...any) error {
	if holds {
		return nil
	}
	return fmt.Errorf(format, args...)
}

func (c *cluster) broker(id int) *rehearsal.Broker { return c.Brokers[id-1] }

func (c *cluster) runningBrokers() []*rehearsal.Broker {
	return slices.DeleteFunc(slices.Clone(c.Brokers), func(b *rehearsal.Broker) bool { return !b.Running() })
}

// createAssigned creates a topic with one list of replicas for each partition, and waits until every broker shows it.
func (c *cluster) createAssigned(ctx context.Context, t *testing.T, topic string, configs map[string]string, assignment ...[]int32) {
	t.Helper()
	create := kmsg.CreateTopicsRequestTopic{Topic: topic, NumPartitions: -1, ReplicationFactor: -1}
	for i, replicas := range assignment {
		create.ReplicaAssignment = append(create.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: int32(i), Replicas: replicas})
	}
	for name, value := range configs {
		create.Configs = append(create.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value})
	}
	request := kmsg.NewPtrCreateTopicsRequest()
	request.Topics = append(request.Topics, create)
	response, err := request.RequestWith(ctx, c.client)
	require.NoError(t, err)
	require.NoError(t, kerr.ErrorForCode(response.Topics[0].ErrorCode), topic)
	c.awaitReplicas(ctx, t, topic, assignment...)
}

// describe returns what one broker says of a topic's partitions, in order.
func (c *cluster) describe(ctx context.Context, broker int, topic string) (kmsg.MetadataResponseTopic, error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &topic}}
	response, err := request.RequestWith(ctx, c.client.Broker(broker))
	if err != nil {
		return kmsg.MetadataResponseTopic{}, err
	}
	found := response.Topics[0]
	slices.SortFunc(found.Partitions, func(a, b kmsg.MetadataResponseTopicPartition) int { return int(a.Partition - b.Partition) })
	return found, kerr.ErrorForCode(found.ErrorCode)
}

// onEveryBroker waits until check passes for each running broker.
func (c *cluster) onEveryBroker(ctx context.Context, t *testing.T, what string, check func(*rehearsal.Broker) error) {
	t.Helper()
	for _, b := range c.runningBrokers() {
		c.soon(ctx, t, fmt.Sprintf("%s on broker %d", what, b.ID), func() error { return check(b) })
	}
}

func (c *cluster) awaitReplicas(ctx context.Context, t *testing.T, topic string, want ...[]int32) {
	t.Helper()
	c.onEveryBroker(ctx, t, "the assignment of "+topic, func(b *rehearsal.Broker) error {
		found, err := c.describe(ctx, b.ID, topic)
		var got [][]int32
		for _, p := range found.Partitions {
			got = append(got, p.Replicas)
		}
		return errors.Join(err, unless(slices.EqualFunc(got, want, slices.Equal), "it is %v, not %v", got, want))
	})
}

func (c *cluster) deleteTopic(ctx context.Context, t *testing.T, topic string) {
	t.Helper()
	_, err := c.admin.DeleteTopic(ctx, topic)
	require.NoError(t, err)
	c.awaitUnknown(ctx, t, topic)
}

func (c *cluster) awaitUnknown(ctx context.Context, t *testing.T, topic string) {
	t.Helper()
	c.onEveryBroker(ctx, t, "the end of "+topic, func(b *rehearsal.Broker) error {
		_, err := c.describe(ctx, b.ID, topic)
		return unless(errors.Is(err, kerr.UnknownTopicOrPartition), "the answer is %v", err)
	})
}

// ownConfigs returns the configs that one broker says are set on a topic, or on itself.
func (c *cluster) ownConfigs(ctx context.Context, broker int, kind kmsg.ConfigResourceType, name string) (map[string]string, error) {
	request := kmsg.NewPtrDescribeConfigsRequest()
	request.Resources = []kmsg.DescribeConfigsRequestResource{{ResourceType: kind, ResourceName: name}}
	response, err := request.RequestWith(ctx, c.client.Broker(broker))
	if err != nil {
		return nil, err
	}
	own := map[string]string{}
	for _, config := range response.Resources[0].Configs {
		if config.Value != nil && (config.Source == kmsg.ConfigSourceDynamicTopicConfig || config.Source == kmsg.ConfigSourceDynamicBrokerConfig) {
			own[config.Name] = *config.Value
		}
	}
	return own, kerr.ErrorForCode(response.Resources[0].ErrorCode)
}

func (c *cluster) awaitTopicConfig(ctx context.Context, t *testing.T, topic, key, want string) {
	t.Helper()
	c.onEveryBroker(ctx, t, key+" of "+topic, func(b *rehearsal.Broker) error {
		own, err := c.ownConfigs(ctx, b.ID, kmsg.ConfigResourceTypeTopic, topic)
		return errors.Join(err, unless(own[key] == want, "it is %q, not %q", own[key], want))
	})
}

func (c *cluster) awaitBrokerConfig(ctx context.Context, t *testing.T, broker int, key, want string) {
	t.Helper()
	c.soon(ctx, t, fmt.Sprintf("%s of broker %d", key, broker), func() error {
		own, err := c.ownConfigs(ctx, broker, kmsg.ConfigResourceTypeBroker, fmt.Sprint(broker))
		return errors.Join(err, unless(own[key] == want, "it is %q, not %q", own[key], want))
	})
}

// alterConfigs sets configs, or deletes those whose value is empty.
func (c *cluster) alterConfigs(ctx context.Context, kind kmsg.ConfigResourceType, name string, values map[string]string) error {
	resource := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kind, ResourceName: name}
	for key, value := range values {
		config := kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: key, Value: &value}
		if value == "" {
			config.Op = kmsg.IncrementalAlterConfigOpDelete
		}
		resource.Configs = append(resource.Configs, config)
	}
	response, err := (&kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{resource}}).RequestWith(ctx, c.client)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(response.Resources[0].ErrorCode)
}

func (c *cluster) setTopicConfigs(ctx context.Context, t *testing.T, topic string, values map[string]string) {
	t.Helper()
	require.NoError(t, c.alterConfigs(ctx, kmsg.ConfigResourceTypeTopic, topic, values))
	for key, value := range values {
		c.awaitTopicConfig(ctx, t, topic, key, value)
	}
}

// payload is the records of one partition: count of them, each of size bytes, that start with the label and their number.
type payload struct {
	label       string
	count, size int
}

func (p payload) value(i int) []byte {
	head := fmt.Appendf(nil, "%s-%d.", p.label, i)
	return append(head, bytes.Repeat([]byte{' '}, max(0, p.size-len(head)))...)
}

// fill writes with acks=all, and uncompressed so that the data has its size on the wire and can be found on disk.
func (c *cluster) fill(ctx context.Context, t *testing.T, topic string, partitions int, p payload) {
	t.Helper()
	client, err := c.Client(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.ProducerBatchMaxBytes(256<<10), kgo.UnknownTopicRetries(-1))
	require.NoError(t, err)
	defer client.Close()
	var records []*kgo.Record
	for partition := range partitions {
		for i := range p.count {
			records = append(records, &kgo.Record{Topic: topic, Partition: int32(partition), Value: p.value(i)})
		}
	}
	require.NoError(t, client.ProduceSync(ctx, records...).FirstErr())
}

// requireRecords reads each partition from offset 0, where it must hold the payloads in order.
func (c *cluster) requireRecords(ctx context.Context, t *testing.T, topic string, partitions int, payloads ...payload) {
	t.Helper()
	var want [][]byte
	for _, p := range payloads {
		for i := range p.count {
			want = append(want, p.value(i))
		}
	}
	client, err := c.Client(kgo.ConsumeTopics(topic), kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()), kgo.FetchMaxWait(time.Second))
	require.NoError(t, err)
	defer client.Close()
	next := make([]int, partitions)
	for slices.Min(next) < len(want) {
		fetches := client.PollFetches(ctx)
		require.NoError(t, ctx.Err(), "read %v of %d records of %s", next, len(want), topic)
		for _, r := range fetches.Records() {
			i := next[r.Partition]
			require.True(t, i < len(want) && bytes.Equal(want[i], r.Value), "record %d of %s-%d is %.30q", i, topic, r.Partition, r.Value)
			next[r.Partition]++
		}
	}
}

// replicaDirs lists a broker's live directories of a topic. Kafka renames one before it deletes it.
func replicaDirs(b *rehearsal.Broker, topic string) (dirs []string) {
	return slices.DeleteFunc(topicDirs(b, topic), func(dir string) bool { return strings.Contains(filepath.Base(dir), ".") })
}

// topicDirs also lists those that are set aside, or about to be deleted.
func topicDirs(b *rehearsal.Broker, topic string) (dirs []string) {
	for _, dir := range b.LogDirs {
		found, _ := filepath.Glob(filepath.Join(dir, topic+"-[0-9]*")) // fails only for a bad pattern
		dirs = append(dirs, found...)
	}
	return dirs
}

// awaitOffDisk needs brokers with a short log.segment.delete.delay.ms.
func (c *cluster) awaitOffDisk(ctx context.Context, t *testing.T, b *rehearsal.Broker, topic string) {
	t.Helper()
	c.await(ctx, t, fmt.Sprintf("broker %d to delete %s", b.ID, topic), func() error {
		dirs := topicDirs(b, topic)
		return unless(len(dirs) == 0, "it has %v", dirs)
	})
}

func readSegments(t *testing.T, dir string) (data []byte) {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(dir, "*.log"))
	require.NoError(t, err)
	for _, file := range files {
		segment, err := os.ReadFile(file)
		require.NoError(t, err)
		data = append(data, segment...)
	}
	return data
}

// reassignments lists the partitions of a topic that are being reassigned.
func (c *cluster) reassignments(ctx context.Context, topic string) ([]kmsg.ListPartitionReassignmentsResponseTopicPartition, error) {
	response, err := kmsg.NewPtrListPartitionReassignmentsRequest().RequestWith(ctx, c.client)
	if err != nil {
		return nil, err
	}
	for _, listed := range response.Topics {
		if listed.Topic == topic {
			return listed.Partitions, nil
		}
	}
	return nil, kerr.ErrorForCode(response.ErrorCode)
}

func (c *cluster) reassign(ctx context.Context, t *testing.T, topic string, replicas ...int32) {
	t.Helper()
	results, err := c.admin.AlterPartitionAssignments(ctx, kadm.AlterPartitionAssignmentsReq{topic: {0: replicas}})
	require.NoError(t, errors.Join(err, results.Error()))
}

// session is a client of the cluster's ZooKeeper, as any other program might have.
func (c *cluster) session(ctx context.Context, t *testing.T) *zkconn.Conn {
	t.Helper()
	conn, err := zkconn.Connect(ctx, c.Connect(), nil, zerolog.Nop())
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func readZnode(ctx context.Context, t *testing.T, tree zktree.Reader, path string) zktree.Node {
	t.Helper()
	nodes, err := tree.Get(ctx, path)
	require.NoError(t, err)
	return nodes[0]
}

// verified is a step after which ZooKeeper and the log must agree.
func (c *cluster) verified(t *testing.T, name string, run stepFunc) {
	t.Helper()
	c.step(t, name, func(ctx context.Context, t *testing.T) {
		run(ctx, t)
		require.NoError(t, c.Verify(ctx))
	})
}
