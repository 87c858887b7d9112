package compare

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rs/zerolog"

	"kraftbridge/internal/base/wait"
	"kraftbridge/internal/kafka/logclient"
	"kraftbridge/metadata"
	"kraftbridge/verify"
)

// DefaultSettle is how long a resource must stay quiet and different to count as diverged.
const DefaultSettle = 5 * time.Second

const (
	// The pause between looks is a tenth of the settling time, within these bounds.
	minPause = 10 * time.Millisecond
	maxPause = time.Second
	// outageLimit is how long a single comparison waits for a view that it has read before.
	outageLimit = 30 * time.Second
)

var errOtherCluster = errors.New("the views are of different clusters")

// Comparison is two open views.
type Comparison struct {
	sides   [2]side
	tracker *verify.Tracker
	log     zerolog.Logger

	pause    time.Duration
	lastTook time.Duration
	looks    int
}

type side struct {
	spec   Spec
	source source
	last   *look
	moved  metadata.Keys // not yet given to the tracker
}

// Open connects to both views. They stay open until ctx ends or Close.
func Open(ctx context.Context, left, right Spec, access Access, settle time.Duration) (*Comparison, error) {
	c := &Comparison{log: access.Log, pause: min(max(settle/10, minPause), maxPause)}
	for i, spec := range []Spec{left, right} {
		source, err := open(ctx, spec, access)
		if err != nil {
			c.Close()
			return nil, fmt.Errorf("%s: %w", spec, err)
		}
		c.sides[i] = side{spec: spec, source: source, moved: metadata.Keys{}}
		if spec.scheme == schemeDump {
			settle = 0 // a dump is a moment that has passed, so nothing is catching up with it
		}
	}
	if lag := c.mirrorLag(); lag > 0 && settle > 0 {
		settle += lag
		c.log.Info().Stringer("settle", settle).Msg("ZooKeeper is older than 3.6 and reports no changes, so the bridge follows it late; the settling time is longer")
	}
	c.tracker = verify.NewTracker(settle)
	return c, nil
}

// mirrorLag is how long a healthy bridge may stand still behind a ZooKeeper that it
// must poll: one interval until its next reading begins, and one for the reading.
func (c *Comparison) mirrorLag() time.Duration {
	for i, side := range c.sides {
		if z, is := side.source.(*zooKeeper); is && c.sides[1-i].spec.scheme == schemeController {
			return 2 * z.tail.PollInterval()
		}
	}
	return 0
}

// Close hangs up.
func (c *Comparison) Close() {
	for _, side := range c.sides {
		if side.source != nil {
			side.source.close()
		}
	}
}

// Once looks until every resource that differed at first has agreed, diverged
// or proved too restless to judge.
func (c *Comparison) Once(ctx context.Context) (*Report, error) {
	if err := c.observe(ctx); err != nil {
		return nil, err
	}
	if !c.tracker.Decided() {
		c.log.Info().Msg("the views differ; waiting to tell lag from divergence")
	}
	for lastSeen := time.Now(); !c.tracker.Decided(); {
		switch err := c.again(ctx); {
		case err == nil:
			lastSeen = time.Now()
		case ctx.Err() != nil:
			return nil, errors.New("interrupted before it could tell lag from divergence")
		case errors.Is(err, errOtherCluster) || time.Since(lastSeen) > outageLimit:
			return nil, err
		}
	}
	return c.report(), nil
}

// Watch emits what Once would return, then a Report whenever the verdict
// changes, and a last one when ctx ends. It outlasts views that are away, and
// fails if one is still away at the end.
func (c *Comparison) Watch(ctx context.Context, emit func(*Report) error) error {
	shown, err := c.Once(ctx)
	if err != nil {
		return err
	}
	if err := emit(shown); err != nil {
		return err
	}
	var outage error
	for {
		switch err := c.again(ctx); {
		case ctx.Err() != nil && outage != nil:
			return fmt.Errorf("the watch ended while a view could not be read: %w", outage)
		case ctx.Err() != nil:
			return emit(c.report())
		case errors.Is(err, errOtherCluster):
			return err
		case err != nil && outage == nil:
			c.log.Warn().Err(err).Msg("a view cannot be read; retrying")
			outage = err
		case err == nil && outage != nil:
			c.log.Info().Msg("both views can be read again")
			outage = nil
		}
		if report := c.report(); !report.sameVerdict(shown) {
			if err := emit(report); err != nil {
				return err
			}
			shown = report
		}
	}
}

// again rests at least as long as the last look took, to spare a large cluster.
func (c *Comparison) again(ctx context.Context) error {
	if err := wait.For(ctx, max(c.pause, c.lastTook)); err != nil {
		return err
	}
	return c.observe(ctx)
}

func (c *Comparison) observe(ctx context.Context) error {
	started := time.Now()
	looks, err := c.lookAtBoth(ctx)
	if err != nil {
		c.lastTook = maxPause
		c.tracker.Interrupt(time.Now())
		return err
	}
	var observations [2]verify.Observation
	for i, l := range looks {
		side := &c.sides[i]
		observations[i] = l.Observation
		observations[i].Moved, side.moved, side.last = side.moved, metadata.Keys{}, l
		if l.looseVersions && looks[1-i].Store == verify.Log {
			observations[i].Lacks |= verify.PartitionEpochs
		}
	}
	c.tracker.Observe(time.Now(), observations[0], observations[1])
	c.lastTook = time.Since(started)
	c.looks++
	return nil
}

func (c *Comparison) lookAtBoth(ctx context.Context) (looks [2]*look, err error) {
	for i := range looks {
		if looks[i], err = c.sides[i].look(ctx); err != nil {
			return looks, err
		}
	}
	for i, l := range looks {
		side, other := &c.sides[i], looks[1-i]
		// Controllers that do not tell their cluster id still refuse a wrong one.
		if controllers, is := side.source.(quorum); is && l.clusterID == "" && other.clusterID != "" {
			controllers.Expect(other.clusterID)
			if looks[i], err = side.look(ctx); err != nil {
				return looks, err
			}
		}
	}
	if left, right := looks[0].clusterID, looks[1].clusterID; left != right && left != "" && right != "" {
		return looks, fmt.Errorf("%w: %s is of %.40q and %s of %.40q; check the addresses, the chroot and the paths",
			errOtherCluster, c.sides[0].spec, left, c.sides[1].spec, right)
	}
	return looks, nil
}

func (s *side) look(ctx context.Context) (*look, error) {
	l, err := s.source.look(ctx)
	if errors.Is(err, logclient.ErrOtherCluster) {
		err = fmt.Errorf("%w: %w", errOtherCluster, err)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.spec, err)
	}
	s.moved.AddAll(l.Moved)
	return l, nil
}
