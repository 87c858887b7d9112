package roll

import (
	"context"
	"fmt"
	"slices"
	"time"

	"kraftbridge/phases"
)

// after is the gate after a restart. The leaders go back before the settle time, so that the offsets are
// the broker's own and the time is spent under its real load.
func (g *gates) after(ctx context.Context, baseline *Baseline) (compared int, err error) {
	if len(baseline.Lost) > 0 {
		return 0, lost(baseline)
	}
	id := baseline.Broker
	err = g.await(ctx, id, fmt.Sprintf("broker %d to rejoin", id), g.options.Timeout, func() ([]phases.Problem, error) {
		_, problems, err := g.well(ctx, id, false)
		return problems, err
	})
	if err != nil {
		return 0, err
	}
	if err := g.restoreLeaders(ctx, id); err != nil {
		return 0, err
	}
	if compared, err = g.compare(ctx, baseline); err != nil {
		return 0, err
	}
	g.sayf(Rejoined, id, "has rejoined with full ISRs and its leaders; watching it for %s", g.options.Settle)
	return compared, g.settle(ctx, id)
}

// well is why a broker is not yet a full member. Once it has been one, its silence is a [*Trouble] at once.
func (g *gates) well(ctx context.Context, id int32, rejoined bool) (*sight, []phases.Problem, error) {
	s, err := g.look(ctx, id)
	if err != nil {
		return nil, nil, err
	}
	switch b := s.broker(id); {
	case !b.answers() && rejoined:
		return nil, nil, &Trouble{fmt.Sprintf("broker %d failed after it had rejoined", id), []phases.Problem{
			brokerProblem(id, fmt.Sprintf("does not answer: %v", b.silence), "see its log"),
		}}
	case !b.answers() || !b.listed:
		return s, []phases.Problem{brokerProblem(id, "is not serving", "see its log")}, nil
	case !g.reached(b):
		return nil, nil, &Trouble{fmt.Sprintf("broker %d is not at step %s", id, g.step), []phases.Problem{
			brokerProblem(id, "runs "+b.describe(), "it must be stopped, and then started with the step's file and binaries"),
		}}
	}
	return s, slices.Concat(g.unregistered(s, id), absentees(s, -1), short(s, -1)), nil
}

func (g *gates) restoreLeaders(ctx context.Context, id int32) error {
	return g.await(ctx, id, fmt.Sprintf("broker %d to lead its partitions", id), g.options.Timeout, func() ([]phases.Problem, error) {
		s, problems, err := g.well(ctx, id, true)
		if err != nil || len(problems) > 0 {
			return problems, err
		}
		displaced := s.displaced(id)
		var f findings
		for _, p := range displaced {
			f.addf(p, "is led by broker %d", p.leader)
		}
		if len(displaced) > 0 && s.addresses[s.controller] != "" {
			err = g.kafka.elect(ctx, s.addresses[s.controller], displaced)
		}
		return f.list(), err
	})
}

// compare comes as early as it can, since new records hide lost ones.
func (g *gates) compare(ctx context.Context, baseline *Baseline) (compared int, err error) {
	if len(baseline.Ends) == 0 {
		return 0, nil
	}
	err = g.await(ctx, baseline.Broker, "the partitions' offsets", g.options.Timeout, func() ([]phases.Problem, error) {
		s, problems, err := g.well(ctx, baseline.Broker, true)
		if err != nil || len(problems) > 0 {
			return problems, err
		}
		partitions, former := baseline.surviving(&s.view)
		now, err := g.kafka.endOffsets(ctx, &s.view, partitions)
		if err != nil {
			return nil, err
		}
		compared = len(partitions)
		baseline.Lost, err = shrunk(partitions, former, now)
		return nil, err
	})
	if len(baseline.Lost) > 0 {
		return 0, lost(baseline)
	}
	return compared, err
}

func lost(baseline *Baseline) *Trouble {
	return &Trouble{fmt.Sprintf("records were lost in the restart of broker %d", baseline.Broker), append(slices.Clone(baseline.Lost),
		brokerProblem(baseline.Broker, "may have set logs aside", "keep any directory named *-stray in its log.dirs: it holds the records"))}
}

// settle waits until all has been well for the settle time on end.
func (g *gates) settle(ctx context.Context, id int32) error {
	since := time.Now()
	var relapse []phases.Problem
	return g.await(ctx, id, "the ISRs to stay full", g.options.Timeout+g.options.Settle, func() ([]phases.Problem, error) {
		asked := time.Now()
		_, problems, err := g.well(ctx, id, true)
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
