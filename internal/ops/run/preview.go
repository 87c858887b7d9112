package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/ops/roll"
	"kraftbridge/internal/ops/roll/lease"
	"kraftbridge/internal/ops/route"
)

// previewWait bounds a dry run's wait for a check that fails just now.
const previewWait = 20 * time.Second

// preview refuses what a run would, as far as the cluster shows it today. It keeps no lock and no lease, and writes nothing.
func (r *run) preview(ctx context.Context) (*Report, error) {
	holder, err := probeLock(r.file.StateDir)
	if err != nil {
		return nil, err
	}
	if r.journal, err = peekJournal(r.path(journalName)); err != nil {
		return nil, err
	}
	obstacle, err := r.observe(ctx)
	if err = errors.Join(err, r.checkIdentity()); err != nil {
		return nil, err
	}
	if !r.facts.Led && !r.facts.Untouched && (!r.facts.Apache || !r.back) {
		return nil, errors.New(obstacle)
	}
	if err := r.probeLease(ctx, holder); err != nil {
		return nil, err
	}
	file := *r.file
	file.Wait = min(file.Wait, previewWait)
	r.file, r.journal = &file, &journal{} // the report is of this dry run alone
	if err = r.lookAhead(ctx); err == nil && r.facts.Driven {
		err = r.showChanges(ctx)
	}
	switch {
	case errors.As(err, new(refusal)):
		return r.report(Refused, err.Error()), nil
	case err != nil:
		return nil, err
	}
	return r.report(DryRun, "nothing was changed"), nil
}

// probeLease takes the lease and gives it back, unless that would take it from a hook that may still be at work. Nodes
// that grant none yet are no refusal, since a run waits for them.
func (r *run) probeLease(ctx context.Context, holder string) error {
	if !r.needsLease() || r.facts.InHand || r.facts.Apache { // that one would be a write to ZooKeeper
		return nil
	}
	probe := lease.New(r.controller.Lease(r.clusterID), holder, r.who)
	err := probe.Take(ctx)
	probe.Release(ctx)
	if errors.Is(err, lease.ErrHeld) {
		return err
	}
	return nil
}

// lookAhead does the steps that only read, and the checks of the first that acts. Of those after it, only the rolls can
// be judged today.
func (r *run) lookAhead(ctx context.Context) error {
	for {
		decision := route.Decide(r.facts, r.goal)
		switch decision.Verdict {
		case route.Halt:
			return refusal{errors.New(decision.Reason)}
		case route.Arrived, route.Unconfirmed:
			return nil
		}
		if err := r.admit(ctx); err != nil {
			return err
		}
		step := decision.Step // none while the run would wait
		if kind := step.Entry().Kind; kind != route.Check {
			if err := r.tryRolls(ctx, step); err != nil || kind != route.Transition {
				return err
			}
			return r.do(ctx, ctx, step)
		}
		if err := r.do(ctx, ctx, step); err != nil {
			return fmt.Errorf("%s: %w", step, err)
		}
		if r.facts.Done = append(r.facts.Done, step); step != route.Plan {
			defer func() {
				r.facts.Done = slices.DeleteFunc(r.facts.Done, func(done route.Step) bool { return done == step })
			}() // the run has it still to do
		}
	}
}

func (r *run) tryRolls(ctx context.Context, next route.Step) error {
	if r.facts.InHand {
		return nil // the run starts that broker before it judges anything
	}
	if !r.facts.Led {
		return r.record(Entry{Text: "not checked: the rolls' gates, which need the nodes"})
	}
	for _, step := range r.goal.Left(r.facts) {
		if step.Entry().Kind != route.Roll || !r.goal.Includes(step) {
			continue
		}
		err := r.awaitCheck(ctx, step, "gates", "every broker runs, and every topic can spare one", func() ([]problem.Problem, error) {
			return roll.Preview(ctx, r.forRoll(), r.rollOptions(step), step == next)
		})
		if err != nil {
			return fmt.Errorf("%s: %w", step, err)
		}
	}
	return nil
}
