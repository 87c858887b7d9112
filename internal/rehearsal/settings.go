package rehearsal

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"kraftbridge/internal/kafka/effective"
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
	for _, setting := range [][2]string{{retentionKey, "-1"}, {fetchersKey, "2"}, {fetchersKey, "4"}} {
		if err := s.lab.SetDefault(ctx, setting[0], setting[1]); err != nil {
			return err
		}
	}
	cl, err := s.lab.Client()
	if err != nil {
		return err
	}
	defer cl.Close()
	if _, err := kadm.NewClient(cl).CreateTopic(ctx, 1, initialBrokers, nil, agedTopic); err != nil {
		return doing("create topic "+agedTopic, err)
	}
	records := make([]*kgo.Record, agedRecords)
	for i := range records {
		records[i] = &kgo.Record{Topic: agedTopic, Value: []byte("aged"), Timestamp: time.Now().Add(-recordAge)}
	}
	return doing("write old records", cl.ProduceSync(ctx, records...).FirstErr())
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
	cl, err := s.lab.Client()
	if err != nil {
		return err
	}
	defer cl.Close()
	return produce(ctx, cl, &kgo.Record{Topic: secretTopic, Timestamp: time.Now().Add(24 * time.Hour)})
}

// settingsHold compares a broker with itself under ZooKeeper, which [Lab.Seed] notes by calling this first.
func (s *Seeds) settingsHold(ctx context.Context, b *Broker) error {
	cl, err := newClient([]string{b.Addr}, s.lab.opts.ClientOptions...)
	if err != nil {
		return err
	}
	defer cl.Close()
	now, err := effective.Read(ctx, cl.SeedBrokers()[0].Request, int32(b.ID), []string{agedTopic})
	if err != nil {
		return err
	}
	if s.settings[b.ID] == nil {
		s.settings[b.ID] = now
	}
	for _, difference := range effective.Compare(s.settings[b.ID], now, effective.Dynamic{}) {
		err = errors.Join(err, errors.New(difference.String()))
	}
	return err
}
