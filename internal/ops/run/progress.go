package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/base/wait"
	"kraftbridge/internal/ops/transition"
	"kraftbridge/phases"
)

const (
	pollInterval = 250 * time.Millisecond
	// reminder is how often a wait is shown while only its details change.
	reminder = 30 * time.Second
)

// errWaited is wrapped by the error of a wait that ran out.
var errWaited = errors.New("waited for as long as wait.ms allows")

// inFileTerms makes a remedy name the run file's key in place of another command's flag.
var inFileTerms = strings.NewReplacer(
	"pass --ignore-clients", "set decommission.ignore.clients=true", "(--exempt)", "(roll.exempt.topics)",
	"--bootstrap-controller", "bootstrap.controllers", "--bootstrap-server", "bootstrap.servers", "--command-config", "command.config",
	"--controller-config", "plan.controller.config", "--broker-config", "plan.broker.configs")

// say shows progress that is not worth a place in the report.
func (r *run) say(step Step, text string) {
	fmt.Fprintf(r.options.Progress, "%s  %s\n", now().Format(time.TimeOnly), line(step, text))
}

// record shows an entry and puts it in the journal.
func (r *run) record(entry Entry) error {
	if entry.Text != "" {
		r.say(entry.Step, entry.Text)
	}
	for _, check := range entry.Checks {
		for i, problem := range check.Problems {
			check.Problems[i].Remedy = inFileTerms.Replace(problem.Remedy)
		}
		r.say(entry.Step, transition.ResultLabels[check.Result]+": "+check.Summary)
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
	check := phases.Check{Name: name, Summary: summary, Result: phases.Passed, Problems: append([]problem.Problem{}, problems...)}
	if len(problems) > 0 {
		check.Result = phases.Failed
	}
	entry.Checks = append(entry.Checks, check)
	if err := r.record(entry); err != nil || len(problems) == 0 {
		return err
	}
	return refuse(problems)
}

func refuse(problems []problem.Problem) error {
	text := "a check could not be run"
	if len(problems) > 0 {
		text = problems[0].String()
	}
	if len(problems) > 1 {
		text += fmt.Sprintf(" (and %d more)", len(problems)-1)
	}
	return refusal{errors.New(text)}
}

// await looks until there is no obstacle, and shows each new one. It rests as long as a look took, to spare a large cluster.
func (r *run) await(ctx context.Context, look func() (obstacle string, err error)) error {
	var subject string
	var shown time.Time
	for deadline := time.Now().Add(r.file.Wait); ; {
		begun := time.Now()
		obstacle, err := look()
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err != nil || obstacle == "":
			return err
		case !time.Now().Before(deadline):
			return fmt.Errorf("%w: %s", errWaited, obstacle)
		}
		if head, _, _ := strings.Cut(obstacle, ": "); head != subject || time.Since(shown) >= reminder {
			subject, shown = head, time.Now()
			r.say("", "waiting: "+obstacle)
		}
		if err := wait.For(ctx, max(pollInterval, time.Since(begun))); err != nil {
			return err
		}
	}
}

// awaitCheck is judge, once the check passes or the wait is over.
func (r *run) awaitCheck(ctx context.Context, step Step, name, summary string, look func() ([]problem.Problem, error)) error {
	var problems []problem.Problem
	err := r.await(ctx, func() (_ string, err error) {
		if problems, err = look(); len(problems) > 0 {
			return problems[0].String(), err
		}
		return "", err
	})
	if err != nil && !errors.Is(err, errWaited) {
		return err
	}
	return r.judge(Entry{Step: step}, name, summary, problems)
}
