package rehearsal

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The topics of the hard cases, each of one partition.
const (
	oldTopic       = "hard-old-format"
	compactedTopic = "hard-compacted"
	trimmedTopic   = "hard-trimmed"
	openTxnTopic   = "hard-transaction"
	laggedTopic    = "hard-lagged"
	movingTopic    = "hard-reassigned"
	shiftingTopic  = "hard-between-dirs"
)

const (
	hazardTimeout = 45 * time.Second
	hazardRecords = 50
	compactedKeys = 5
	trimmedTo     = 7
	// A throttled move copies a megabyte every eleven seconds, so these last for minutes.
	bulkRecords, bulkBytes = 20, 900 << 10
	slowRate, fullRate     = "1", "1000000000" // bytes a second

	laggard    = 3 // the broker that stops early, and that movingTopic is moving to
	uncleanKey = "unclean.leader.election.enable"
)

// hazards are the states of a log that a cutover could mishandle.
type hazards struct {
	lab     *Lab
	written map[string][]written
	// The producer of the open transaction.
	producerID    int64
	producerEpoch int16
	shiftingTo    string
}

// written is a record that was acknowledged.
type written struct {
	offset     int64
	key, value string
}

func (h *hazards) create(ctx context.Context, topic string, replicas []int32, configs map[string]string) error {
	t := kmsg.CreateTopicsRequestTopic{Topic: topic, NumPartitions: -1, ReplicationFactor: -1}
	t.ReplicaAssignment = []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: replicas}}
	for name, value := range configs {
		t.Configs = append(t.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value})
	}
	request := kmsg.NewPtrCreateTopicsRequest()
	request.Topics = append(request.Topics, t)
	return h.lab.withClient(func(cl *kgo.Client) error {
		response, err := request.RequestWith(ctx, cl)
		if err == nil {
			err = kerr.ErrorForCode(response.Topics[0].ErrorCode)
		}
		return doing("create topic "+topic, err)
	})
}

// write adds n records with a client of its own.
func (h *hazards) write(ctx context.Context, topic string, n, size int, opts ...kgo.Opt) error {
	return h.lab.withClient(func(cl *kgo.Client) error { return h.writeWith(ctx, cl, topic, n, size) }, append(opts, kgo.UnknownTopicRetries(-1))...)
}

func (h *hazards) writeWith(ctx context.Context, cl *kgo.Client, topic string, n, size int) error {
	records := make([]*kgo.Record, n)
	for i := range records {
		records[i] = &kgo.Record{Topic: topic, Key: []byte(strconv.Itoa(i % compactedKeys)), Value: make([]byte, size)}
		rand.Read(records[i].Value)
	}
	if err := cl.ProduceSync(ctx, records...).FirstErr(); err != nil {
		return doing("write to "+topic, err)
	}
	for _, r := range records {
		h.written[topic] = append(h.written[topic], written{r.Offset, string(r.Key), string(r.Value)})
	}
	return nil
}

// writeOldFormat ends on a compressed message, whose offset is that of its last record.
func (h *hazards) writeOldFormat(ctx context.Context) error {
	if err := h.create(ctx, oldTopic, []int32{1, 2, 3}, map[string]string{"message.format.version": "0.10.2"}); err != nil {
		return err
	}
	return errors.Join(h.writeOld(ctx, kgo.NoCompression()), h.writeOld(ctx, kgo.GzipCompression()))
}

func (h *hazards) writeOld(ctx context.Context, codec kgo.CompressionCodec) error {
	return h.write(ctx, oldTopic, hazardRecords, 8, kgo.DisableIdempotentWrite(), kgo.ProducerBatchCompression(codec))
}

// throttleMoves comes before Seed, whose wait for a later setting shows that every broker has applied these.
// A ZooKeeper-mode broker ignores a list of throttled replicas that a topic is created with.
func (h *hazards) throttleMoves(ctx context.Context) error {
	if err := errors.Join(h.create(ctx, movingTopic, []int32{1, 2}, nil), h.throttle(ctx, slowRate), h.lab.AwaitHealthy(ctx)); err != nil {
		return err
	}
	return h.lab.Await(ctx, "a throttle on "+movingTopic, func() error {
		return h.lab.setOnTopic(ctx, "follower.replication.throttled.replicas", fmt.Sprintf("0:%d", laggard), movingTopic)
	})
}

// throttle sets the rate of the two moves.
func (h *hazards) throttle(ctx context.Context, rate string) error {
	return errors.Join(h.lab.setOnBrokers(ctx, "follower.replication.throttled.rate", rate, laggard),
		h.lab.setOnBrokers(ctx, "replica.alter.log.dirs.io.max.bytes.per.second", rate, 1))
}

func (h *hazards) make(ctx context.Context) error {
	all := []int32{laggard, 1, 2}
	err := errors.Join(
		h.create(ctx, compactedTopic, all, map[string]string{"cleanup.policy": "compact", "segment.ms": "100", "min.cleanable.dirty.ratio": "0.01"}),
		h.create(ctx, trimmedTopic, all, nil),
		h.create(ctx, openTxnTopic, all, nil),
		h.create(ctx, laggedTopic, all, map[string]string{uncleanKey: "true"}),
		h.create(ctx, shiftingTopic, []int32{1}, nil))
	if err != nil {
		return err
	}
	writeLagged := func(ctx context.Context) error { return h.write(ctx, laggedTopic, hazardRecords, 8) }
	return inOrder(ctx, h.lab.AwaitHealthy, h.trim, h.compact, h.openTransaction, h.beginMoves, writeLagged)
}

// trim puts the log's start inside its first segment, where only a checkpoint file knows of it.
func (h *hazards) trim(ctx context.Context) error {
	if err := h.write(ctx, trimmedTopic, hazardRecords, 8); err != nil {
		return err
	}
	h.written[trimmedTopic] = h.written[trimmedTopic][trimmedTo:]
	return h.lab.WithAdmin(func(admin *kadm.Client) error {
		results, err := admin.DeleteRecords(ctx, kadm.Offsets{trimmedTopic: {0: {Topic: trimmedTopic, At: trimmedTo}}})
		return doing("delete records", err, results.Error())
	})
}

func (h *hazards) compact(ctx context.Context) error {
	return h.lab.Await(ctx, "the log cleaner", func() error {
		if err := h.write(ctx, compactedTopic, 2*compactedKeys, 8); err != nil {
			return err
		}
		return h.compactedHolds(ctx)
	})
}

func (h *hazards) openTransaction(ctx context.Context) error {
	return h.lab.withClient(func(cl *kgo.Client) (err error) {
		if err := cl.BeginTransaction(); err != nil {
			return err
		}
		if err := h.writeWith(ctx, cl, openTxnTopic, hazardRecords, 8); err != nil {
			return err
		}
		h.producerID, h.producerEpoch, err = cl.ProducerID(ctx)
		return err
	}, kgo.TransactionalID(openTxnTopic), kgo.TransactionTimeout(15*time.Minute))
}

// beginMoves starts a reassignment to the laggard, and a move between broker 1's log directories.
func (h *hazards) beginMoves(ctx context.Context) error {
	if err := errors.Join(h.write(ctx, movingTopic, bulkRecords, bulkBytes), h.write(ctx, shiftingTopic, bulkRecords, bulkBytes)); err != nil {
		return err
	}
	for _, dir := range h.lab.Brokers[0].LogDirs {
		if _, err := os.Stat(filepath.Join(dir, shiftingTopic+"-0")); err != nil {
			h.shiftingTo = dir
		}
	}
	return h.lab.WithAdmin(func(admin *kadm.Client) error {
		reassigned, err := admin.AlterPartitionAssignments(ctx, kadm.AlterPartitionAssignmentsReq{movingTopic: {0: {1, laggard}}})
		shifted, shiftErr := admin.AlterBrokerReplicaLogDirs(ctx, 1, kadm.AlterReplicaLogDirsReq{h.shiftingTo: {shiftingTopic: {0: {}}}})
		return doing("begin the moves", err, reassigned.Error(), shiftErr, shifted[shiftingTopic][0].Err)
	})
}

// lag leaves the laggard behind in a topic with unclean election on, and in the one of the old format.
func (h *hazards) lag(ctx context.Context) error {
	if err := h.lab.Brokers[laggard-1].Stop(ctx); err != nil {
		return err
	}
	return errors.Join(h.write(ctx, laggedTopic, hazardRecords, 8), h.writeOld(ctx, kgo.GzipCompression()))
}
