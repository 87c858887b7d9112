package rehearsal

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// MaxPartitions bounds Plan.Partitions: every broker holds each of them, in a heap of 768 MiB.
	MaxPartitions = 10_000
	bulkPerTopic  = 100
	// bulkTimeout is what each added partition adds to the time that a step may take.
	bulkTimeout = 60 * time.Millisecond
)

// AddPartitions creates topics with count partitions in all, each with a replica on every broker and one record.
func (l *Lab) AddPartitions(ctx context.Context, count int) error {
	cl, err := l.Client(kgo.RecordPartitioner(kgo.ManualPartitioner()))
	if err != nil {
		return err
	}
	defer cl.Close()
	for made := 0; made < count; made += bulkPerTopic {
		topic, size := fmt.Sprint("bulk-", made/bulkPerTopic), min(bulkPerTopic, count-made)
		if _, err := kadm.NewClient(cl).CreateTopic(ctx, int32(size), initialBrokers, nil, topic); err != nil {
			return fmt.Errorf("create topic %s: %w", topic, err)
		}
	}
	if err := l.AwaitHealthy(ctx); err != nil {
		return err
	}
	records := make([]*kgo.Record, count)
	for i := range records {
		records[i] = &kgo.Record{Topic: fmt.Sprint("bulk-", i/bulkPerTopic), Partition: int32(i % bulkPerTopic), Value: []byte("first")}
	}
	return doing("write to the added partitions", cl.ProduceSync(ctx, records...).FirstErr())
}

// stepTimeout grows with the cluster, since a broker opens and closes every log in a restart.
func (p Plan) stepTimeout() time.Duration {
	return stepTimeout + time.Duration(p.Partitions)*bulkTimeout
}
