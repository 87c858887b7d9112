package propagator

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"kraftbridge/internal/base/wait"
	"kraftbridge/internal/kafka/wire"
	"kraftbridge/metadata"
)

const (
	noController = -1
	// interregnum outlasts a broker's backoff of 50 ms, a new connection and an answer.
	interregnum = 500 * time.Millisecond
)

// sender delivers one broker's rounds.
type sender struct {
	config Config
	stop   context.CancelFunc
	wake   chan struct{}

	mu       sync.Mutex
	next     work
	deleting partitionSet
	// registration is the one that next is for, and interrupt ends the round under way.
	registration *metadata.RegisterBrokerRecord
	interrupt    context.CancelFunc

	// Owned by run.
	planner  *planner
	client   *wire.Client
	problems problems
	// anonymous is set until the broker may have heard the controller's id.
	anonymous bool
	progress  Progress
}

func startSender(ctx context.Context, config Config, pl *planner) *sender {
	config.Log = config.Log.With().Int32("broker", pl.broker).Logger()
	s := &sender{
		config: config, wake: make(chan struct{}, 1), deleting: partitionSet{}, interrupt: func() {},
		planner: pl, anonymous: config.First, progress: Progress{Broker: pl.broker},
	}
	ctx, s.stop = context.WithCancel(ctx)
	go s.run(ctx)
	return s
}

// offer merges an update into the next round.
func (s *sender) offer(t target, next *step, deleting []*metadata.Partition) {
	s.mu.Lock()
	defer s.mu.Unlock()
	old, now := s.registration, t.image.Broker(s.planner.broker)
	s.registration, s.next.target = now, t
	if old == nil || now.Fenced || now.BrokerEpoch != old.BrokerEpoch {
		s.next.restart, s.next.step = true, nil
		s.interrupt()
	}
	if next != nil && !s.next.restart {
		s.next.step = s.next.step.extend(next)
	}
	for _, p := range deleting {
		s.deleting.add(p)
	}
	wait.Wake(s.wake)
}

// take returns the waiting work, unless the broker is fenced.
func (s *sender) take(interrupt context.CancelFunc) (w work, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.registration.Fenced {
		return work{}, false
	}
	w, s.next, s.interrupt = s.next, work{target: s.next.target}, interrupt
	if len(s.deleting) > 0 {
		w.deleting, s.deleting = slices.Collect(maps.Values(s.deleting)), partitionSet{}
	}
	return w, true
}

func (s *sender) run(ctx context.Context) {
	defer s.reset()
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.wake:
		}
		round, interrupt := context.WithCancel(ctx)
		w, ok := s.take(interrupt)
		if !ok || w.restart {
			s.reset()
		}
		if ok {
			// A round fails only by being interrupted, and then a restart is waiting.
			_ = s.deliver(round, w)
		}
		interrupt()
	}
}

// reset forgets the connection and the problems of a broker that has gone.
func (s *sender) reset() {
	s.hangUp()
	s.problems = problems{}
	s.report(s.progress.Offset, nil)
}

func (s *sender) deliver(ctx context.Context, w work) error {
	r := s.planner.plan(w)
	d := delivery{sender: s, image: w.image, broker: w.image.Broker(s.planner.broker)}
	d.envelope = envelope{s.config.ControllerID, s.config.ControllerEpoch, d.broker.BrokerEpoch, w.roster}
	if s.anonymous {
		d.controllerID = noController
	}
	s.problems.forget(r.stopped)
	s.problems.forget(r.announced)

	updateMetadata := func(list topicList) *request { return d.updateMetadata(list, incremental) }
	if err := d.sendAll(ctx, r.deletions, updateMetadata); err != nil {
		return err
	}
	s.planner.gone = partitionSet{}
	if err := d.sendAll(ctx, r.stops, d.stopReplica); err != nil {
		return err
	}
	s.planner.stops = partitionSet{}
	if err := d.sendAll(ctx, r.metadata, updateMetadata); err != nil {
		return err
	}
	toldAt := time.Now()
	if err := d.announce(ctx, r); err != nil {
		return err
	}
	if s.anonymous {
		d.controllerID = s.config.ControllerID
		if err := d.introduce(ctx, toldAt); err != nil {
			return err
		}
	}
	s.report(w.offset, nil)
	if r.sweep {
		return d.sweep(ctx, r.metadata[0])
	}
	return nil
}

// introduce names the controller. A broker that first hears of a KRaft one closes its connections to the old, and never
// ends or repeats a request that is in flight on them. Told for a while that there is none, it has those answered by
// the old controller and keeps them queued.
func (d delivery) introduce(ctx context.Context, toldAt time.Time) error {
	if err := wait.For(ctx, interregnum-time.Since(toldAt)); err != nil {
		return err
	}
	d.anonymous = false
	return d.send(ctx, d.updateMetadata(topicList{}, incremental), nil)
}

// announce sends the round's LeaderAndIsr.
func (d delivery) announce(ctx context.Context, r round) error {
	if r.complete {
		if err := d.send(ctx, d.leaderAndISR(r.replicas[0], full), kerr.UnknownServerError); !errors.Is(err, kerr.UnknownServerError) {
			return err
		}
	}
	// A log without a topic id fails a full request. An incremental one gives it its id, if it has a partition.
	err := d.sendAll(ctx, r.replicas, func(list topicList) *request { return d.leaderAndISR(list, incremental) })
	if err != nil || !r.complete {
		return err
	}
	if err = d.send(ctx, d.leaderAndISR(r.replicas[0], full), kerr.UnknownServerError); errors.Is(err, kerr.UnknownServerError) {
		d.problems.strays, err = true, nil
	}
	return err
}

// sweep makes the broker drop topics that were deleted before this controller
// epoch, with their consumer offsets. It follows the incremental request because
// brokers mishandle a full one that has new partitions or a reused name.
func (d delivery) sweep(ctx context.Context, all topicList) error {
	err := d.send(ctx, d.updateMetadata(all, full), kerr.UnknownServerError)
	if errors.Is(err, kerr.UnknownServerError) {
		d.config.Log.Warn().Msg("the broker failed a full UpdateMetadata, and may list deleted topics until it restarts")
	} else if err != nil {
		return err
	}
	d.planner.swept = true
	d.report(d.progress.Offset, nil)
	return nil
}

// report publishes the broker's state if it is new. failure is why the current request is being retried.
func (s *sender) report(offset int64, failure error) {
	p := Progress{Broker: s.planner.broker, Offset: offset, Held: s.progress.Held, Problem: s.problems.String()}
	if failure != nil {
		p.Problem, p.Deposed = failure.Error(), errors.Is(failure, kerr.StaleControllerEpoch)
	} else {
		p.Held = len(s.planner.held)
	}
	if p == s.progress {
		return
	}
	if p.Problem != "" && s.progress.Problem == "" {
		s.config.Log.Warn().Str("problem", p.Problem).Msg("a ZooKeeper-mode broker is not taking its updates")
	}
	s.progress = p
	s.config.Notify(p)
}
