package traffic

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	produceInterval     = 50 * time.Millisecond // one record to each partition
	transactionInterval = 200 * time.Millisecond
	abortEvery          = 3
	transactionTimeout  = 30 * time.Second
)

// produce does not wait for answers, so that requests are in flight when a leader changes.
func (t *Traffic) produce(ctx context.Context) error {
	cl, err := t.newClient()
	if err != nil {
		return err
	}
	defer cl.Close()
	for t.pace(ctx, produceInterval) {
		for index := range int32(partitions) {
			var id int
			var record *kgo.Record
			t.record(func(h *history) { id, record = h.newRecord(partition{t.plainTopic(), index}, 0) })
			begun := time.Now()
			cl.Produce(ctx, record, func(r *kgo.Record, err error) {
				t.producer.observe(begun, err)
				if err == nil {
					t.record(func(h *history) { h.writes[id].offset, h.writes[id].fate = r.Offset, acknowledged })
				}
			})
		}
	}
	if err := cl.Flush(ctx); err != nil {
		return fmt.Errorf("%d records had no answer: %w", cl.BufferedProduceRecords(), err)
	}
	return nil
}

// transact replaces its client after any failure. The new one fences the old, which settles what that left open.
func (t *Traffic) transact(ctx context.Context) error {
	var cl *kgo.Client
	discard := func() {
		if cl != nil {
			cl.Close()
			cl = nil
		}
	}
	defer discard()
	number := 0
	attempt := func() (err error) {
		if cl == nil {
			cl, err = t.newClient(kgo.TransactionalID(t.cfg.Prefix), kgo.TransactionTimeout(transactionTimeout))
			if err != nil {
				return err
			}
		}
		number++
		if err = t.runTransaction(ctx, cl, number); err != nil {
			discard()
		}
		return err
	}
	for t.pace(ctx, transactionInterval) {
		if err := t.transactor.retry(ctx, "a transaction", attempt); err != nil {
			return err
		}
	}
	return nil
}

// runTransaction writes one record to each partition. Even a transaction that will abort reaches the log first.
func (t *Traffic) runTransaction(ctx context.Context, cl *kgo.Client, number int) error {
	if err := cl.BeginTransaction(); err != nil {
		return err
	}
	ids, records := make([]int, partitions), make([]*kgo.Record, partitions)
	t.record(func(h *history) {
		for i := range ids {
			ids[i], records[i] = h.newRecord(partition{t.transactionTopic(), int32(i)}, number)
			h.writes[ids[i]].fate = aborted
		}
	})
	if err := Produce(ctx, cl, records...); err != nil {
		return err
	}
	settle := func(f fate) {
		t.record(func(h *history) {
			for i, id := range ids {
				h.writes[id].offset, h.writes[id].fate = records[i].Offset, f
			}
		})
	}
	if number%abortEvery == 0 {
		settle(aborted)
		return cl.EndTransaction(ctx, kgo.TryAbort)
	}
	if err := cl.EndTransaction(ctx, kgo.TryCommit); err != nil {
		settle(unknown)
		return err
	}
	settle(acknowledged)
	return nil
}

// Produce is ProduceSync, except that it ends with ctx even while a request is in flight.
func Produce(ctx context.Context, cl *kgo.Client, records ...*kgo.Record) error {
	done := make(chan error, 1)
	go func() { done <- cl.ProduceSync(ctx, records...).FirstErr() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
