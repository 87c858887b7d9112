package roll

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/base/statefile"
	"kraftbridge/internal/kafka/admin"
)

// after is the gate after a restart. The settings come first, since wrong ones delete records. The leaders go back
// before the settle time, so that the offsets are the broker's own and the time is spent under its real load.
func (g *gates) after(ctx context.Context, group baselines) (c comparison, err error) {
	if err := losses(group); err != nil {
		return c, err
	}
	brokers, unchecked := group.ids(), group
	err = g.await(ctx, sole(brokers), named(brokers)+" to rejoin", g.options.Timeout, func() ([]problem.Problem, error) {
		s, err := g.look(ctx, brokers...)
		if err != nil {
			return nil, err
		}
		if unchecked, err = g.checkStarted(ctx, s, unchecked); err != nil {
			return nil, err
		}
		if err := g.misaimed(s); err != nil {
			return nil, err
		}
		return g.unwell(s, brokers, false)
	})
	if err != nil {
		return c, err
	}
	for _, baseline := range group {
		if baseline.Settings == nil {
			g.sayf(Warning, baseline.Broker, "its settings were not compared with those before the restart, of which there is no record")
		}
	}
	if err := g.restoreLeaders(ctx, brokers); err != nil {
		return c, err
	}
	if c, err = g.compare(ctx, group); err != nil {
		return c, err
	}
	for _, id := range brokers {
		g.sayf(Rejoined, id, "has rejoined with full ISRs and its leaders; watching it for %s", g.options.Settle)
	}
	if err := g.settle(ctx, brokers); err != nil {
		return c, err
	}
	// A broker may drop its dynamic settings at any later change of them.
	err = g.await(ctx, sole(brokers), "the settings", g.options.Timeout, func() (problems []problem.Problem, err error) {
		if c.last, problems, err = g.well(ctx, brokers); err != nil || len(problems) > 0 {
			return problems, err
		}
		return nil, g.checkSettings(ctx, c.last, group)
	})
	for _, id := range brokers {
		if err == nil && g.step == KRaft && c.last.broker(id).release == 0 {
			g.sayf(Warning, id, "does not tell its release, so see for yourself that it runs Kafka %s", g.to)
		}
	}
	return c, err
}

// well looks at brokers that have rejoined.
func (g *gates) well(ctx context.Context, brokers []int32) (*sight, []problem.Problem, error) {
	s, err := g.look(ctx, brokers...)
	if err != nil {
		return nil, nil, err
	}
	problems, err := g.unwell(s, brokers, true)
	return s, problems, err
}

// unwell is why the brokers, or the cluster with them, are not yet whole.
func (g *gates) unwell(s *sight, brokers []int32, rejoined bool) (problems []problem.Problem, err error) {
	for _, id := range brokers {
		own, trouble := g.unjoined(s, id, rejoined)
		problems, err = append(problems, own...), joined(err, trouble)
	}
	if err != nil || len(problems) > 0 {
		return problems, err
	}
	for _, id := range brokers {
		problems = append(problems, g.unregistered(s, id)...)
	}
	down := g.excused(s, brokers)
	return slices.Concat(slices.Compact(problems), absentees(s, down...), short(s, nil, down...)), nil
}

// unjoined is why a broker does not yet serve at the step. Once it has, its silence is a [*Trouble] at once.
func (g *gates) unjoined(s *sight, id int32, rejoined bool) ([]problem.Problem, error) {
	switch b := s.broker(id); {
	case !b.answers() && rejoined:
		return nil, &Trouble{fmt.Sprintf("broker %d failed after it had rejoined", id), []problem.Problem{
			problem.OfBroker(id, fmt.Sprintf("does not answer: %v", b.silence), "see its log"),
		}}
	case !b.answers() || !b.listed:
		return []problem.Problem{problem.OfBroker(id, "is not serving", "see its log")}, nil
	case g.offTarget(b):
		return nil, &Trouble{fmt.Sprintf("broker %d does not run the target, Kafka %s", id, g.to), []problem.Problem{
			problem.OfBroker(id, "runs "+b.describe(), "it must be stopped, and then started with the target's binaries"),
		}}
	case !g.reached(b):
		return nil, &Trouble{fmt.Sprintf("broker %d is not at step %s", id, g.step), []problem.Problem{
			problem.OfBroker(id, "runs "+b.describe(), "it must be stopped, and then started with the step's file and binaries"),
		}}
	}
	return nil, nil
}

// excused lists those whose absence does not shut the gate after the brokers.
func (g *gates) excused(s *sight, brokers []int32) []int32 {
	return slices.Concat(without(g.inHand.ids(), brokers), g.unstarted(s))
}

// unstarted lists the stopped brokers that are still down. Only the gate after a restart excuses them, so the gate
// before one keeps every running broker running until they are back.
func (g *gates) unstarted(s *sight) (down []int32) {
	for _, b := range s.brokers {
		if g.options.Stopped[b.ID] != "" && !b.listed && !b.answers() {
			down = append(down, b.ID)
		}
	}
	return down
}

// restoreLeaders also serves the brokers that passed while others were down: some of their partitions had no leader.
func (g *gates) restoreLeaders(ctx context.Context, group []int32) error {
	brokers := slices.Concat(g.early, group)
	return g.await(ctx, sole(group), "the preferred leaders to return to "+named(group), g.options.Timeout, func() ([]problem.Problem, error) {
		s, problems, err := g.well(ctx, group)
		if err != nil || len(problems) > 0 {
			return problems, err
		}
		if g.early = nil; len(g.excused(s, group)) > 0 {
			g.early = brokers
		}
		var f findings
		var displaced []admin.TopicPartition
		for _, p := range s.displaced(brokers) {
			f.addf(p, "is led by broker %d", p.Leader)
			displaced = append(displaced, p.TopicPartition)
		}
		if controller := s.Addresses[s.Controller]; controller != "" {
			if err := g.at(controller).ElectPreferred(ctx, displaced, answerTimeout); err != nil {
				return nil, fmt.Errorf("elect leaders: %w", explained(err))
			}
		}
		return f.list(), nil
	})
}

// comparison is what came of a group's baselines.
type comparison struct {
	compared map[int32]int
	// rest has the ends that cannot be read yet, each as the baseline of a broker that they wait for.
	rest baselines
	last *sight // the look with which the gate opened
}

// compare comes as early as it can, since new records hide lost ones.
func (g *gates) compare(ctx context.Context, group baselines) (c comparison, err error) {
	brokers := group.ids()
	if group = group.where(func(b *Baseline) bool { return len(b.Ends) > 0 }); len(group) == 0 {
		return c, nil
	}
	err = g.await(ctx, sole(brokers), "the partitions' offsets", g.options.Timeout, func() ([]problem.Problem, error) {
		s, problems, err := g.well(ctx, brokers)
		if err != nil || len(problems) > 0 {
			return problems, err
		}
		c = comparison{compared: map[int32]int{}}
		down := g.excused(s, brokers)
		for _, baseline := range group {
			err = cmp.Or(err, g.compareOne(ctx, s, down, baseline, &c))
		}
		return nil, cmp.Or(losses(group), err)
	})
	return c, cmp.Or(losses(group), err)
}

// compareOne notes a loss in the baseline, and all else in c.
func (g *gates) compareOne(ctx context.Context, s *sight, down []int32, baseline *Baseline, c *comparison) error {
	readable, rest, err := g.postpone(ctx, s, down, baseline)
	if err != nil {
		return err
	}
	partitions, former := readable.surviving(&s.view)
	now, err := g.endOffsets(ctx, &s.view, partitions)
	if err != nil {
		return err
	}
	if c.compared[baseline.Broker] = len(partitions); rest != nil {
		c.rest = c.rest.with(rest)
	}
	baseline.Lost, err = shrunk(partitions, former, now)
	return err
}

// postpone splits off the partitions that lack a leader or min.insync.replicas until a stopped broker is back. The
// high watermark of the latter may stand at an old checkpoint, and would look like a loss.
func (g *gates) postpone(ctx context.Context, s *sight, down []int32, baseline *Baseline) (readable, rest *Baseline, err error) {
	if len(down) == 0 {
		return baseline, nil, nil
	}
	least, err := g.minISRs(ctx, s, down)
	if err != nil {
		return nil, nil, err
	}
	stalled := map[admin.TopicPartition]bool{}
	for _, p := range s.held(down...) {
		stalled[p.TopicPartition] = p.Leader < 0 || len(p.ISR) < least[p.Topic]
	}
	readable = &Baseline{}
	rest = &Baseline{Version: statefile.Version, ClusterID: s.ClusterID, Broker: down[0], Host: g.options.Stopped[down[0]]}
	for _, end := range baseline.Ends {
		if stalled[end.at()] {
			rest.Ends = append(rest.Ends, end)
		} else {
			readable.Ends = append(readable.Ends, end)
		}
	}
	if len(rest.Ends) == 0 {
		rest = nil
	}
	return readable, rest, nil
}

// losses is nil if none of the baselines records one.
func losses(group baselines) (err error) {
	for _, baseline := range group.where((*Baseline).hasLost) {
		err = joined(err, lost(baseline))
	}
	return err
}

func lost(baseline *Baseline) *Trouble {
	return &Trouble{fmt.Sprintf("records were lost in the restart of broker %d", baseline.Broker), append(slices.Clone(baseline.Lost),
		problem.OfBroker(baseline.Broker, "may have set logs aside", "keep any directory named *-stray in its log.dirs: it holds the records"))}
}

// settle waits until all has been well for the settle time on end.
func (g *gates) settle(ctx context.Context, brokers []int32) error {
	since := time.Now()
	var relapse []problem.Problem
	return g.await(ctx, sole(brokers), "the ISRs to stay full", g.options.Timeout+g.options.Settle, func() ([]problem.Problem, error) {
		asked := time.Now()
		_, problems, err := g.well(ctx, brokers)
		if err != nil || len(problems) > 0 {
			since, relapse = time.Now(), problems
			return problems, err
		}
		if left := g.options.Settle - asked.Sub(since); left > 0 {
			return append(clusterProblem(fmt.Sprintf("must stay well for another %s", left.Round(time.Second)), ""), relapse...), nil
		}
		return nil, nil
	})
}
