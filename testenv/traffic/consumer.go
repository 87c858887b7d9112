package traffic

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"kraftbridge/testenv"
)

const (
	consumeInterval = 200 * time.Millisecond
	pollTimeout     = time.Second
)

// commitIdleGroup commits once for a group that never runs. Nothing would write these offsets again if they were lost.
func (t *Traffic) commitIdleGroup(ctx context.Context, admin *kadm.Client) error {
	var offsets kadm.Offsets
	t.history.promises = map[position]promise{}
	for index := range int32(partitions) {
		at := int64(index) + 1
		offsets.AddOffset(t.plainTopic(), index, at, -1)
		t.history.promises[position{t.idleGroup(), partition{t.plainTopic(), index}}] = promise{at, at}
	}
	return testenv.Await(ctx, "a first offset commit", func() error {
		return admin.CommitAllOffsets(ctx, t.idleGroup(), offsets)
	})
}

// consume outlasts the producers, to receive all that they were promised.
func (t *Traffic) consume(ctx context.Context) error {
	cl, err := t.newClient(kgo.WithContext(ctx), kgo.ConsumerGroup(t.activeGroup()), kgo.ConsumeTopics(t.recordTopics()...),
		kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()), kgo.DisableAutoCommit(), kgo.HeartbeatInterval(time.Second))
	if err != nil {
		return err
	}
	defer cl.Close()
	for {
		t.pace(ctx, consumeInterval)
		if t.drained() {
			return nil
		}
		err := t.consumer.retry(ctx, "records and their commit", func() error {
			if t.drained() {
				return nil
			}
			return t.pollAndCommit(ctx, cl)
		})
		if err != nil {
			return err
		}
	}
}

// drained reports whether the producers have ended and the consumer has reached their last acknowledged records.
func (t *Traffic) drained() bool {
	if !t.producer.isFinished() || !t.transactor.isFinished() {
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	next := map[partition]int64{}
	for _, d := range t.history.deliveries {
		next[d.partition] = d.offset + 1
	}
	return !slices.ContainsFunc(t.history.writes, func(w write) bool {
		return w.fate == acknowledged && w.offset >= next[w.partition]
	})
}

func (t *Traffic) pollAndCommit(ctx context.Context, cl *kgo.Client) error {
	poll, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	fetches := cl.PollFetches(poll)
	records := fetches.Records()
	if len(records) == 0 {
		return errors.Join(errors.New("no records came"), fetches.Err())
	}
	next := map[position]int64{}
	t.record(func(h *history) {
		for _, r := range records {
			e := entryOf(r)
			h.deliveries = append(h.deliveries, e)
			next[position{t.activeGroup(), e.partition}] = e.offset + 1
		}
	})

	// Read before each commit: the commit would hide that the one before it was lost.
	readings, err := t.readOffsets(ctx, kadm.NewClient(cl), t.activeGroup())
	if err != nil {
		return err
	}
	err = cl.CommitRecords(ctx, records...)
	t.record(func(h *history) {
		h.readings = append(h.readings, readings...)
		h.noteCommit(next, err == nil)
	})
	return err
}

func (h *history) noteCommit(offsets map[position]int64, acknowledged bool) {
	for pos, offset := range offsets {
		p, ok := h.promises[pos]
		if !ok {
			p.acknowledged = -1
		}
		p.attempted = max(p.attempted, offset)
		if acknowledged {
			p.acknowledged = offset
		}
		h.promises[pos] = p
	}
	if acknowledged {
		h.commits++
	}
}

// readOffsets asks the coordinator for every offset of a group that was promised.
func (t *Traffic) readOffsets(ctx context.Context, admin *kadm.Client, group string) ([]reading, error) {
	var promises map[position]promise
	t.record(func(h *history) { promises = maps.Clone(h.promises) })
	offsets, err := fetchOffsets(ctx, admin, group)
	if err != nil {
		return nil, err
	}
	var readings []reading
	for _, topic := range t.recordTopics() {
		for index := range int32(partitions) {
			pos := position{group, partition{topic, index}}
			p, ok := promises[pos]
			if !ok {
				continue
			}
			r := reading{pos, p, -1}
			if o, ok := offsets.Lookup(topic, index); ok {
				r.got = o.At
			}
			readings = append(readings, r)
		}
	}
	return readings, nil
}

// fetchOffsets takes a group that the coordinator does not know for one with no offsets. It asks for stable
// offsets, as consumers do: otherwise a new Kafka 4 coordinator answers as of its high watermark, which may lag.
func fetchOffsets(ctx context.Context, admin *kadm.Client, group string) (kadm.OffsetResponses, error) {
	offsets, err := admin.FetchOffsets(kadm.RequireStable(ctx), group)
	switch {
	case errors.Is(err, kerr.GroupIDNotFound):
		return nil, nil
	case err != nil:
		return nil, err
	}
	return offsets, offsets.Error()
}
