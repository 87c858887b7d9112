package rehearsal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"kraftbridge/internal/kafka/admin"
	"kraftbridge/internal/kafka/effective"
	"kraftbridge/testenv/each"
)

const (
	// agedTopic has records that only the cluster's dynamic retention keeps: the brokers' files would delete them.
	agedTopic   = "aged"
	agedRecords = 100
	recordAge   = 30 * 24 * time.Hour

	retentionKey = "log.retention.ms"
	fetchersKey  = "num.replica.fetchers"
)

// promptRetention has a broker delete what it would within seconds of its start, so that a rehearsal sees it.
var promptRetention = map[string]string{"log.initial.task.delay.ms": "1000", "log.retention.check.interval.ms": "2000"}

// makeAged sets dynamic defaults that a KRaft broker would drop as a whole, since four fetchers are over twice its
// file's one, and writes records that depend on them.
func (s *Seeds) makeAged(ctx context.Context) error {
	settings := [][2]string{{retentionKey, "-1"}, {fetchersKey, "2"}, {fetchersKey, "4"}}
	records := make([]*kgo.Record, agedRecords)
	for i := range records {
		records[i] = &kgo.Record{Topic: agedTopic, Value: []byte("aged"), Timestamp: time.Now().Add(-recordAge)}
	}
	return inOrder(ctx, over(settings, func(setting [2]string) error { return s.lab.SetDefault(ctx, setting[0], setting[1]) }),
		s.lab.newTopic(agedTopic, 1), s.lab.write("write old records", records))
}

// agedHolds reads every replica's size too, since a follower deletes by its own settings and then says nothing.
func (s *Seeds) agedHolds(ctx context.Context) error {
	return s.lab.WithAdmin(func(admin *kadm.Client) error {
		starts, startErr := admin.ListStartOffsets(ctx, agedTopic)
		ends, endErr := admin.ListEndOffsets(ctx, agedTopic)
		dirs, dirsErr := admin.DescribeAllLogDirs(ctx, kadm.TopicsSet{agedTopic: {0: {}}})
		if err := errors.Join(startErr, endErr, dirsErr, starts.Error(), ends.Error()); err != nil {
			return err
		}
		if kept := ends[agedTopic][0].Offset - starts[agedTopic][0].Offset; kept != agedRecords {
			return fmt.Errorf("%d of %d old records are left", kept, agedRecords)
		}
		holders := 0
		for _, ofBroker := range dirs {
			if ofBroker.Size() > 0 {
				holders++
			}
		}
		return unless(holders >= min(initialBrokers, len(dirs)), "only %d replicas still have the old records", holders)
	})
}

func (s *Seeds) futureHolds(ctx context.Context) error {
	return s.lab.withClient(func(cl *kgo.Client) error {
		return produce(ctx, cl, &kgo.Record{Topic: secretTopic, Timestamp: time.Now().Add(24 * time.Hour)})
	})
}

// settingsHold compares a broker with itself under ZooKeeper, which [Lab.Seed] notes by calling this first.
func (s *Seeds) settingsHold(ctx context.Context, b *Broker) error {
	return s.lab.withBroker(b, func(ask admin.Client) error {
		now, err := effective.Read(ctx, ask, int32(b.ID), []string{agedTopic})
		if err != nil {
			return err
		}
		s.settings[b.ID] = cmp.Or(s.settings[b.ID], now)
		return each.Try(effective.Compare(s.settings[b.ID], now, effective.Dynamic{}), func(d effective.Difference) error { return errors.New(d.String()) })
	})
}
