// Package apache runs a migration around Apache's own migration controller (KIP-866).
//
// That controller knows nothing of this program, so the command does the work that a bridge's leader would: it follows
// ZooKeeper and the log, judges, and has the controllers stopped and restarted. What a transition has begun is marked
// in ZooKeeper, and the rest is read from the controllers, so any command can see it through.
package apache

import (
	"context"
	"fmt"

	"kraftbridge/internal/bridge/api"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/internal/ops/cluster"
	"kraftbridge/internal/ops/plan/survey"
	"kraftbridge/internal/ops/roll/lease"
	"kraftbridge/internal/ops/transition"
	"kraftbridge/phases"
)

// Controller is a [transition.Controller]. One goroutine uses it.
type Controller struct {
	Quorum    *cluster.Quorum
	ZooKeeper cluster.ZooKeeper
	// Voters may be empty. It gives Quorum's addresses their ids before any controller runs.
	Voters []config.Voter
	// To is the release that the controllers end on, or zero if that is not known.
	To release.Release
	// Brokers, unless it is nil, is asked why a broker has not registered.
	Brokers *survey.Sources

	// Act does a step on a controller, and Flag restarts the last broker. Where one is nil, the operator is asked.
	Act  Act
	Flag func(context.Context) error
	// Dump is the file in which a takeover saves ZooKeeper.
	Dump string
	// Leased means that the caller holds the lease during a transition.
	Leased bool

	watch
}

// Status reads what has changed since the last call, and so is cheap to repeat.
func (c *Controller) Status(ctx context.Context) (*api.Status, error) {
	s, err := c.look(ctx)
	if err != nil {
		return nil, err
	}
	return s.status(), nil
}

// Run does a takeover, a rollback, a repair or a handover.
func (c *Controller) Run(ctx context.Context, t phases.Transition, o transition.Options) (outcome *transition.Outcome, err error) {
	outcome = &transition.Outcome{}
	var s *sight
	evaluate := func() (err error) {
		if s, err = c.settled(ctx); err == nil {
			*outcome = s.plan(t)
		}
		return err
	}
	if proceed, err := o.Check(ctx, outcome, evaluate); !proceed || outcome.Done && t != phases.Rollback {
		return outcome, err
	}
	work := func(ctx context.Context) error {
		// The operator may have taken long to answer, and the lease to come.
		if err := evaluate(); err != nil {
			return err
		} else if !outcome.Ready() {
			return fmt.Errorf("nothing was changed: %s", problemOf(outcome))
		}
		job := &job{c, outcome, o.Progress}
		return map[phases.Transition]func(context.Context, *sight) error{
			phases.Takeover: job.takeOver, phases.Rollback: job.rollBack, phases.Repair: job.repair, phases.Handover: job.handOver,
		}[t](ctx, s)
	}
	if c.Leased {
		return outcome, work(ctx)
	}
	return outcome, lease.Hold(ctx, c.Lease(""), string(t), o.Progress, work)
}

func problemOf(o *transition.Outcome) string {
	if problems := o.Problems(); len(problems) > 0 {
		return problems[0].Sentence()
	}
	return "the stores could not be compared"
}
