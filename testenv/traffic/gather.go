package traffic

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"kraftbridge/testenv"
	"kraftbridge/testenv/each"
)

// settleTimeout is how long the brokers' metadata may take to show the last changes to topics.
const settleTimeout = 15 * time.Second

// Audit stops the traffic if it still runs, reads everything back with new clients, and judges it. An error means
// that the cluster could not be read; what the audit found wrong is in the report. Audit may be repeated.
func (t *Traffic) Audit(ctx context.Context) (Report, error) {
	t.Stop(ctx)
	e, err := t.gather(ctx)
	if err != nil {
		return Report{}, fmt.Errorf("audit: %w", err)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.history.clients = each.Map(t.meters(), (*meter).result)
	return judge(&t.history, e), nil
}

func (t *Traffic) gather(ctx context.Context) (e evidence, err error) {
	cl, err := t.newClient(kgo.KeepControlRecords())
	if err != nil {
		return e, err
	}
	defer cl.Close()
	admin := kadm.NewClient(cl)
	if e.topics, err = t.readTopics(ctx, admin); err != nil {
		return e, err
	}
	for _, topic := range t.recordTopics() {
		if _, exists := e.topics[topic]; !exists {
			continue
		}
		log, err := readLog(ctx, cl, topic)
		if err != nil {
			return e, err
		}
		e.log = append(e.log, log...)
	}
	err = each.Do([]string{t.activeGroup(), t.idleGroup()}, func(group string) error {
		return testenv.Await(ctx, "the offsets of group "+group, func() error {
			readings, err := t.readOffsets(ctx, admin, group)
			e.readings = append(e.readings, readings...)
			return err
		})
	})
	return e, err
}

// readTopics gives metadata a bounded time to agree with the history, and returns the last view that it got.
func (t *Traffic) readTopics(ctx context.Context, admin *kadm.Client) (topics map[string]bool, err error) {
	var want map[string]topicState
	t.record(func(h *history) { want = maps.Clone(h.topics) })
	deadline := time.Now().Add(settleTimeout)
	err = testenv.Await(ctx, "the list of topics", func() error {
		details, err := admin.ListTopics(ctx)
		if err != nil {
			return err
		}
		ends, _ := admin.ListEndOffsets(ctx, details.Names()...) // a leader that does not answer is left out
		topics = map[string]bool{}
		for name := range details {
			end, ok := ends.Lookup(name, 0)
			topics[name] = ok && end.Err == nil
		}
		var f findings
		if f.checkTopics(want, topics); len(f) > 0 && time.Now().Before(deadline) {
			return errors.New(f[0].Examples[0])
		}
		return nil
	})
	return topics, err
}

// readLog reads a topic up to its present end. Transaction markers are fetched too, since one may be the last record.
func readLog(ctx context.Context, cl *kgo.Client, topic string) ([]entry, error) {
	unread, err := nonEmptyEnds(ctx, kadm.NewClient(cl), topic)
	if err != nil {
		return nil, err
	}
	cl.AddConsumeTopics(topic)
	defer cl.PurgeTopicsFromConsuming(topic)
	var log []entry
	for len(unread) > 0 {
		fetches := cl.PollFetches(ctx)
		if ctx.Err() != nil {
			return nil, fmt.Errorf("partitions %v of %s could not be read to the end; a transaction may hang: %w",
				slices.Sorted(maps.Keys(unread)), topic, context.Cause(ctx))
		}
		for r := range fetches.RecordsAll() {
			if !r.Attrs.IsControl() {
				log = append(log, entryOf(r))
			}
			if r.Offset+1 >= unread[r.Partition] {
				delete(unread, r.Partition)
			}
		}
	}
	return log, nil
}

func nonEmptyEnds(ctx context.Context, admin *kadm.Client, topic string) (map[int32]int64, error) {
	result := map[int32]int64{}
	return result, testenv.Await(ctx, "the offsets of "+topic, func() error {
		starts, err1 := admin.ListStartOffsets(ctx, topic)
		ends, err2 := admin.ListEndOffsets(ctx, topic)
		if err := errors.Join(err1, err2, starts.Error(), ends.Error()); err != nil {
			return err
		}
		for index, end := range ends[topic] {
			if end.Offset > starts[topic][index].Offset {
				result[index] = end.Offset
			}
		}
		return nil
	})
}
