//go:build kafka && long

package scenarios

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"kraftbridge/internal/rehearsal"
)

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
