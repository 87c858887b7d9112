package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/base/wait"
	"kraftbridge/internal/ops/route"
	"kraftbridge/phases"
)

const pollInterval = 250 * time.Millisecond

// say shows progress that is not worth a place in the report.
func (r *run) say(step route.Step, text string) {
	fmt.Fprintf(r.options.Progress, "%s  %s\n", now().Format(time.TimeOnly), line(step, text))
}

// record shows an entry and puts it in the journal.
func (r *run) record(entry Entry) error {
	if entry.Text != "" {
		r.say(entry.Step, entry.Text)
	}
	for _, check := range entry.Checks {
		r.say(entry.Step, check.Result.Label()+": "+check.Summary)
		for _, problem := range problemLines(check.Problems) {
			fmt.Fprintf(r.options.Progress, "            %s\n", problem)
		}
	}
	if err := r.journal.add(r.stamp(entry)); err != nil {
		return fmt.Errorf("the journal cannot be written: %w", err)
	}
	return nil
}

func (r *run) stamp(entry Entry) Entry {
	entry.Time, entry.Who, entry.ClusterID, entry.Phase = cmp.Or(entry.Time, now()), cmp.Or(entry.Who, r.who), r.clusterID, cmp.Or(entry.Phase, r.facts.Phase)
	return entry
}

// judge records a check of run's own, and refuses if it has problems.
func (r *run) judge(entry Entry, name, summary string, problems []problem.Problem) error {
	entry.Checks = append(entry.Checks, phases.NewCheck(name, summary, problems))
	if err := r.record(entry); err != nil || len(problems) == 0 {
		return err
	}
	return refuse(problems)
}

func refuse(problems []problem.Problem) error { return refusal{errors.New(problem.Summary(problems))} }

// await looks until there is no obstacle, and shows each new one.
func (r *run) await(ctx context.Context, look func() (obstacle string, err error)) error {
	err := wait.Until(ctx, wait.Options{Patience: r.file.Wait, Every: pollInterval, Progress: func(obstacle string) { r.say("", "waiting: "+obstacle) }}, look)
	if errors.As(err, new(wait.Expired)) {
		return fmt.Errorf("waited for as long as wait.ms allows: %w", err)
	}
	return cmp.Or(context.Cause(ctx), err)
}

// awaitCheck is judge, once the check passes or the wait is over.
func (r *run) awaitCheck(ctx context.Context, step route.Step, name, summary string, look func() ([]problem.Problem, error)) error {
	var problems []problem.Problem
	err := r.await(ctx, func() (_ string, err error) {
		if problems, err = look(); len(problems) > 0 {
			return problems[0].String(), err
		}
		return "", err
	})
	if err != nil && !errors.As(err, new(wait.Expired)) {
		return err
	}
	return r.judge(Entry{Step: step}, name, summary, problems)
}
