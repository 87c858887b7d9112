package roll

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/base/statefile"
	"kraftbridge/internal/base/wait"
	"kraftbridge/internal/bridge/api"
	"kraftbridge/internal/kafka/admin"
	"kraftbridge/internal/ops/roll/lease"
	"kraftbridge/internal/ops/transition"
	"kraftbridge/metadata"
)

const (
	pollInterval = 200 * time.Millisecond
	// A wait is reported once it has lasted firstReport, and then every reportInterval.
	firstReport    = 3 * time.Second
	reportInterval = 15 * time.Second
)

// gates watches one cluster on its way to a goal.
type gates struct {
	goal
	options  Options
	kafka    admin.Network
	status   func(context.Context) (*api.Status, error)
	progress func(Event)
	// nodes reaches those that grant the lease. It is nil if a roll is to take none.
	nodes func() lease.Ask
	// leaseWait is how long a lease can outlast its holder.
	leaseWait time.Duration

	servers   []string
	known     map[int32]string // each broker's last address
	clusterID string
	turn      int
	early     []int32 // the brokers that have rejoined while stopped ones were still down
	// inHand is what a roll's journal holds. The gates of some of these excuse the others, whose own are yet to come.
	inHand baselines
	// tiered holds the topics' settings that bear on tiering, as of the last gate before a restart. It may be nil.
	tiered *metadata.Image
}

func newGates(o Options, servers []string, progress func(Event)) (*gates, error) {
	if err := o.Check(); err != nil {
		return nil, err
	}
	o.Step, _ = ParseStep(string(o.Step))
	o.Stopped = maps.Clone(o.Stopped) // a roll strikes off those that it has started
	o.Timeout = cmp.Or(o.Timeout, DefaultTimeout)
	to, _ := o.target()
	if progress == nil {
		progress = func(Event) {}
	}
	return &gates{goal: goal{o.Step, to, o.To != ""}, options: o, servers: servers, known: map[int32]string{}, progress: progress, leaseWait: api.LeaseTerm + leaseSlack}, nil
}

func (c Cluster) connect(o Options, progress func(Event)) (g *gates, disconnect func(), err error) {
	if g, err = newGates(o, c.Servers, progress); err != nil {
		return nil, nil, err
	}
	if g.step.NeedsQuorum() && c.Quorum == nil {
		return nil, nil, fmt.Errorf("step %s depends on the phase: give the controllers' addresses", g.step)
	}
	if c.Quorum != nil {
		g.clusterID = c.Quorum.ClusterID
	}
	g.kafka, disconnect = admin.Pool(c.Dialer)
	if c.Controller == nil {
		c.Controller = transition.Bridge{Quorum: c.Quorum}
	}
	g.status = func(ctx context.Context) (*api.Status, error) {
		c.Quorum.ClusterID, c.Quorum.Of = g.clusterID, "each broker"
		return c.Controller.Status(ctx)
	}
	if c.Quorum != nil && !c.Leased {
		g.nodes = func() lease.Ask { return c.Controller.Lease(g.clusterID) }
	}
	return g, disconnect, nil
}

func (g *gates) sayf(kind Kind, broker int32, format string, args ...any) {
	g.progress(Event{kind, broker, fmt.Sprintf(format, args...)})
}

// await repeats check until it finds no problem. An error counts as a problem, unless it is one that no wait will end.
func (g *gates) await(ctx context.Context, broker int32, what string, limit time.Duration, check func() ([]problem.Problem, error)) error {
	var problems []problem.Problem
	report := time.Now().Add(firstReport)
	err := wait.Until(ctx, wait.Options{Patience: limit, Every: pollInterval}, func() (obstacle string, err error) {
		switch problems, err = check(); {
		case ctx.Err() != nil:
			return "", context.Cause(ctx)
		case errors.As(err, new(*Trouble)) || errors.Is(err, errDenied):
			return "", err
		case err != nil:
			problems = clusterProblem(err.Error(), "")
		case len(problems) == 0:
			return "", nil
		}
		if obstacle = fmt.Sprintf("waiting for %s (%s)", what, problems[0]); time.Now().After(report) {
			report = time.Now().Add(reportInterval)
			g.sayf(Waiting, broker, "%s", obstacle)
		}
		return obstacle, nil
	})
	if errors.As(err, new(wait.Expired)) {
		return &Trouble{fmt.Sprintf("waited %s for %s", limit, what), problems}
	}
	return err
}

// reach fails at once if nothing answers: before any restart, that is a wrong address and not a passing state.
func (g *gates) reach(ctx context.Context) (*sight, error) {
	s, err := g.look(ctx)
	if err != nil {
		return nil, err
	}
	return s, s.statusErr
}

// fit is why the step cannot be taken now, or with a [*Trouble], at all.
func (g *gates) fit(s *sight) ([]problem.Problem, error) {
	if problems := g.undecided(s); problems != nil {
		return problems, nil
	}
	if problems := g.wrong(s); problems != nil {
		return nil, &Trouble{fmt.Sprintf("%s is not the step for this cluster now", g.step), problems}
	}
	if err := g.misaimed(s); err != nil || len(g.pending(s)) == 0 {
		return nil, err
	}
	return nil, g.defects(s)
}

// survey returns the brokers that are not at the step, in the order in which to take them.
func (g *gates) survey(ctx context.Context, inHand ...int32) (s *sight, pending []Broker, err error) {
	err = g.await(ctx, -1, "the phase", g.options.Timeout, func() (_ []problem.Problem, err error) {
		if s, err = g.look(ctx, inHand...); err != nil {
			return nil, err
		}
		return g.fit(s)
	})
	if err != nil {
		return nil, nil, err
	}
	return s, g.pending(s), nil
}

// spareable refuses if any topic could never pass the gate before one of the brokers.
func (g *gates) spareable(ctx context.Context, s *sight, brokers []int32) (minISRs, error) {
	least, err := g.minISRs(ctx, s, brokers)
	if err != nil {
		return nil, err
	}
	if problems := least.hopeless(s, brokers, g.options); problems != nil {
		return nil, &Trouble{"some topics cannot spare a broker", problems}
	}
	return least, nil
}

// opening is an open gate before a restart.
type opening struct {
	group
	sight     *sight
	baselines baselines // of the group's brokers, without its controller
}

// mayStop is one try at the gate before a restart, for as many of the candidates as can go together. A broker that the
// cluster has already lost may always be restarted.
func (g *gates) mayStop(ctx context.Context, s *sight, candidates []int32, most int) (*opening, []problem.Problem, error) {
	problems, err := g.fit(s)
	if problems == nil && err == nil {
		problems = g.diverged(s)
	}
	if problems != nil || err != nil {
		return nil, problems, err
	}
	if s.apache() && slices.Contains(candidates, s.last) {
		return nil, nil, &Trouble{"Apache's controller begins by itself when the last broker registers",
			[]problem.Problem{problem.OfBroker(s.last, "is that broker", "run `migrator takeover`, which checks and saves ZooKeeper before it restarts it")}}
	}
	var least minISRs
	listed := s.broker(candidates[0]).listed
	if listed {
		if least, err = g.spareable(ctx, s, candidates); err != nil {
			return nil, nil, err
		}
	} else { // any other that has gone down since it was picked is not this roll's to start
		candidates = slices.DeleteFunc(slices.Clone(candidates), func(id int32) bool { return id != candidates[0] && !slices.Contains(g.inHand.ids(), id) })
	}
	open := &opening{group: g.choose(s, least, candidates, most), sight: s}
	for _, id := range open.brokers {
		open.baselines = append(open.baselines, &Baseline{Version: statefile.Version, ClusterID: s.ClusterID, Broker: id, Host: s.broker(id).Host, Step: g.step})
	}
	if !listed {
		return open, nil, nil
	}
	aside := without(g.inHand.ids(), open.brokers)
	gone := slices.DeleteFunc(slices.Clone(aside), func(id int32) bool { return s.broker(id).listed && s.broker(id).answers() })
	excused := slices.Concat(open.brokers, aside)
	if problems = slices.Concat(absentees(s, excused...), least.exposed(s, open.brokers, gone)); len(problems) == 0 {
		problems = short(s, excused, gone...)
	}
	if len(problems) > 0 {
		return nil, problems, nil
	}
	if err := g.checkMoved(ctx, s, excused); err != nil {
		return nil, nil, err
	}
	return open, nil, g.fill(ctx, s, open.baselines)
}

// fill reads the settings, and then the offsets, which age faster.
func (g *gates) fill(ctx context.Context, s *sight, group baselines) (err error) {
	for _, baseline := range group {
		if b := s.broker(baseline.Broker); b.answers() {
			if baseline.Settings, err = g.settings(ctx, s, b); err != nil {
				return err
			}
		}
	}
	brokers := group.ids()
	held := slices.DeleteFunc(s.held(brokers...), func(p admin.Partition) bool {
		return slices.Contains(brokers, p.Leader) && !s.broker(p.Leader).answers()
	})
	offsets, err := g.endOffsets(ctx, &s.view, held)
	for _, baseline := range group {
		baseline.record(s.held(baseline.Broker), offsets)
	}
	return err
}

// before waits until the first candidate may be stopped, with those others that can go along, up to most in all.
func (g *gates) before(ctx context.Context, candidates []int32, most int, limit time.Duration) (open *opening, err error) {
	g.tiered = nil
	err = g.await(ctx, sole(candidates), "the cluster to be able to spare "+named(candidates), limit, func() (problems []problem.Problem, _ error) {
		s, err := g.look(ctx, candidates...)
		if err != nil {
			return nil, err
		}
		open, problems, err = g.mayStop(ctx, s, candidates, most)
		return problems, err
	})
	return open, err
}

// warnOfUnseen only warns, since a topic that is being deleted looks the same.
func (g *gates) warnOfUnseen(ctx context.Context, s *sight, b Broker) {
	if !b.answers() {
		return
	}
	switch topics, err := g.unseenTopics(ctx, &s.view, b.address); {
	case err != nil:
		g.sayf(Warning, b.ID, "cannot tell whether every topic is shown to this principal: %v", err)
	case len(topics) > 0:
		g.sayf(Warning, b.ID, "has logs that the gates do not cover, of topics being deleted or hidden from this principal: %s (%d in all)", topics[0], len(topics))
	}
}

func ids(brokers []Broker) []int32 {
	list := []int32{}
	for _, b := range brokers {
		list = append(list, b.ID)
	}
	return list
}

// Next lists the brokers that are not at the step, in the order in which [Run] would take them. It returns a
// [*Trouble] if the step is wrong for the phase, or a topic can never pass.
func Next(ctx context.Context, c Cluster, o Options, progress func(Event)) ([]Broker, error) {
	g, disconnect, err := c.connect(o, progress)
	if err != nil {
		return nil, err
	}
	defer disconnect()
	if _, err := g.reach(ctx); err != nil {
		return nil, err
	}
	s, pending, err := g.survey(ctx)
	if err == nil {
		_, err = g.spareable(ctx, s, ids(pending))
	}
	return pending, err
}

// Before waits until a broker may be stopped, and returns what [After] compares with.
func Before(ctx context.Context, c Cluster, o Options, broker int32, progress func(Event)) (*Baseline, error) {
	g, disconnect, err := c.connect(o, progress)
	if err != nil {
		return nil, err
	}
	defer disconnect()
	s, err := g.reach(ctx)
	if err != nil {
		return nil, err
	}
	if !slices.Contains(ids(s.brokers), broker) {
		return nil, fmt.Errorf("broker %d is not running and holds no replica: the cluster's brokers are %v", broker, ids(s.brokers))
	}
	open, err := g.before(ctx, []int32{broker}, 1, g.options.Timeout)
	if err != nil {
		return nil, err
	}
	g.warnOfUnseen(ctx, open.sight, open.sight.broker(broker))
	return open.baselines[0], nil
}

// After waits until a restarted broker is at the step and all has stayed well, restores its leaders, and compares
// settings and offsets with the baseline, which may be nil. A failed comparison is added to the baseline.
func After(ctx context.Context, c Cluster, o Options, broker int32, baseline *Baseline, progress func(Event)) (compared int, err error) {
	g, disconnect, err := c.connect(o, progress)
	if err != nil {
		return 0, err
	}
	defer disconnect()
	if baseline == nil {
		baseline = &Baseline{Broker: broker}
	} else if g.clusterID = baseline.ClusterID; baseline.Broker != broker {
		return 0, fmt.Errorf("the offsets were taken for broker %d, not %d", baseline.Broker, broker)
	}
	passed, err := g.after(ctx, baselines{baseline})
	if err == nil { // last, since the broker's own trouble is the more urgent
		err = g.defects(passed.last)
	}
	return passed.compared[broker], err
}

// Health looks once, and names the brokers that are down and the partitions that lack a leader or a full ISR.
func Health(ctx context.Context, c Cluster, clusterID string) ([]problem.Problem, error) {
	g, disconnect, err := c.connect(Options{Step: Upgrade}, nil) // the step that asks no quorum
	if err != nil {
		return nil, err
	}
	defer disconnect()
	g.clusterID, g.tiered = clusterID, metadata.Empty() // and it judges no release
	s, err := g.look(ctx)
	if err != nil {
		return nil, err
	}
	return slices.Concat(absentees(s), short(s, nil)), nil
}
