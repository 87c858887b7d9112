package rehearsal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"kraftbridge/testenv"
)

const (
	firstSegment = "00000000000000000000.log"
	magicAt      = 16
)

// checkStopped looks at the stopped brokers' disks, so that no case counts that did not come about.
func (h *hazards) checkStopped() error {
	var errs []error
	want := func(holds bool, what string) { errs = append(errs, unless(holds, "at the stop, %s", what)) }
	first, behind := h.lab.Brokers[0], h.lab.Brokers[laggard-1]
	old := segmentOf(first, oldTopic+"-0")
	want(len(old) > magicAt && old[magicAt] == 1, oldTopic+" was not in message format 1")
	for _, topic := range []string{laggedTopic, movingTopic} {
		want(len(segmentOf(behind, topic+"-0")) < len(segmentOf(first, topic+"-0")), topic+" had no replica that was behind")
	}
	want(segmentOf(first, shiftingTopic+"-0.*-future") != nil, shiftingTopic+" was not between log directories")
	for _, b := range h.lab.Brokers {
		for _, dir := range b.LogDirs {
			segments, _ := filepath.Glob(filepath.Join(dir, "*", firstSegment))
			want(len(segments) > 0, dir+" held no log")
		}
	}
	return errors.Join(errs...)
}

// segmentOf returns the first segment of a replica whose directory matches pattern, or nil.
func segmentOf(b *Broker, pattern string) []byte {
	for _, dir := range b.LogDirs {
		if paths, _ := filepath.Glob(filepath.Join(dir, pattern, firstSegment)); len(paths) > 0 {
			data, _ := os.ReadFile(paths[0])
			return data
		}
	}
	return nil
}

// guarantees may be tried once, in order: they end the transaction and the moves.
func (h *hazards) guarantees() []Guarantee {
	return []Guarantee{
		{"old message format", "its records read back at their offsets", func(ctx context.Context) error { return h.readsBack(ctx, oldTopic) }},
		{"compacted topic", "it has its gaps, and each key its last value", h.compactedHolds},
		{"deleted records", "the log starts where it did", func(ctx context.Context) error { return h.readsBack(ctx, trimmedTopic) }},
		{"open transaction", "it is still open; committed now, its records appear", h.transactionHolds},
		{"replica that lagged", "no record is lost, and unclean election is on again", h.laggedHolds},
		{"reassignment", "it is still under way, and ends once unthrottled", h.reassignmentHolds},
		{"two log directories", "a move between them goes on to its end", h.shiftHolds},
	}
}

// read returns a topic's records, up to the last that was written.
func (h *hazards) read(ctx context.Context, topic string, opts ...kgo.Opt) (records []written, err error) {
	cl, err := h.lab.Client(append(opts, kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: {0: kgo.NewOffset().AtStart()}}))...)
	if err != nil {
		return nil, err
	}
	defer cl.Close()
	last := h.written[topic][len(h.written[topic])-1].offset
	for len(records) == 0 || records[len(records)-1].offset < last {
		fetches := cl.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return nil, fmt.Errorf("read %s: %w, after %d records and before offset %d", topic, err, len(records), last)
		}
		for r := range fetches.RecordsAll() {
			records = append(records, written{r.Offset, string(r.Key), string(r.Value)})
		}
	}
	return records, nil
}

func (h *hazards) readsBack(ctx context.Context, topic string, opts ...kgo.Opt) error {
	records, err := h.read(ctx, topic, opts...)
	if err == nil && !slices.Equal(records, h.written[topic]) {
		return fmt.Errorf("%s has %d records from offset %d, which are not the %d that were written", topic, len(records), records[0].offset, len(h.written[topic]))
	}
	return err
}

func (h *hazards) compactedHolds(ctx context.Context) error {
	records, err := h.read(ctx, compactedTopic)
	all := h.written[compactedTopic]
	if err != nil || len(records) >= len(all) {
		return cmp.Or(err, errors.New("nothing is compacted away"))
	}
	foreign := slices.ContainsFunc(records, func(r written) bool { return !slices.Contains(all, r) })
	return cmp.Or(unless(!foreign, "a record is not the one that was written at its offset"),
		unless(slices.Equal(records[max(len(records)-compactedKeys, 0):], all[len(all)-compactedKeys:]), "a key has lost its last value"))
}

func (h *hazards) transactionHolds(ctx context.Context) error {
	cl, err := h.lab.Client(kgo.MaxVersions(kversion.V3_6_0())) // as the client that began it
	if err != nil {
		return err
	}
	defer cl.Close()
	stable, err := kadm.NewClient(cl).ListCommittedOffsets(ctx, openTxnTopic)
	if at, _ := stable.Lookup(openTxnTopic, 0); err != nil || at.Err != nil || at.Offset != 0 {
		return errors.Join(fmt.Errorf("the last stable offset is %d, not 0", at.Offset), err, at.Err)
	}
	end := kmsg.NewPtrEndTxnRequest()
	end.TransactionalID, end.ProducerID, end.ProducerEpoch, end.Commit = openTxnTopic, h.producerID, h.producerEpoch, true
	if err := h.lab.Await(ctx, "the commit", func() error {
		response, err := end.RequestWith(ctx, cl)
		if err == nil {
			err = kerr.ErrorForCode(response.ErrorCode)
		}
		return err
	}); err != nil {
		return err
	}
	return h.readsBack(ctx, openTxnTopic, kgo.FetchIsolationLevel(kgo.ReadCommitted()))
}

func (h *hazards) laggedHolds(ctx context.Context) error {
	return errors.Join(h.readsBack(ctx, laggedTopic), h.lab.WithAdmin(func(admin *kadm.Client) error {
		return h.lab.Await(ctx, uncleanKey, func() error { return shows(ctx, admin.DescribeTopicConfigs, laggedTopic, uncleanKey, "true") })
	}))
}

func (h *hazards) reassignmentHolds(ctx context.Context) error {
	return h.lab.WithAdmin(func(admin *kadm.Client) error {
		moving, err := admin.ListPartitionReassignments(ctx, kadm.TopicsSet{movingTopic: {0: {}}})
		if err != nil || !slices.Equal(moving[movingTopic][0].AddingReplicas, []int32{laggard}) {
			return errors.Join(fmt.Errorf("the reassignments are %v", moving), err)
		}
		if err := h.throttle(ctx, fullRate); err != nil {
			return err
		}
		return errors.Join(h.lab.Await(ctx, "the reassignment to end", func() error {
			topics, err := admin.ListTopics(ctx, movingTopic)
			replicas := topics[movingTopic].Partitions[0].Replicas
			return cmp.Or(err, unless(slices.Equal(replicas, []int32{1, laggard}), "the replicas are %v", replicas))
		}), h.readsBack(ctx, movingTopic))
	})
}

func (h *hazards) shiftHolds(ctx context.Context) error {
	return errors.Join(testenv.Await(ctx, "the move to "+h.shiftingTo, func() error {
		_, err := os.Stat(filepath.Join(h.shiftingTo, shiftingTopic+"-0"))
		return err
	}), h.readsBack(ctx, shiftingTopic))
}
