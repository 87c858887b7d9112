// Package transition checks and carries out the steps that change a cluster's phase.
package transition

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/base/wait"
	"kraftbridge/internal/bridge/api"
	"kraftbridge/internal/ops/cluster"
	"kraftbridge/phases"
)

const (
	// leaderPatience outlasts an election.
	leaderPatience  = 20 * time.Second
	recheckInterval = time.Second
	pollInterval    = 200 * time.Millisecond
)

// Options says how to run a transition.
type Options struct {
	DryRun bool
	// Wait is how long failed checks are run again.
	Wait time.Duration
	// Checked is shown the final checks. Unless this is a dry run or they failed, its error stops the transition.
	Checked func(*Outcome) error
	// Progress is told of each step, and of what holds it up.
	Progress func(line string)
}

// Outcome is what came of a transition.
type Outcome struct {
	phases.Plan
	ClusterID string       `json:"cluster_id"`
	Phase     phases.Phase `json:"phase"`
	DryRun    bool         `json:"dry_run"`
	// Refused means that a check failed and nothing was changed.
	Refused bool `json:"refused"`
	// Differences are what a repair overwrites.
	Differences []api.Difference `json:"differences,omitempty"`
	// Dump is the file that holds ZooKeeper as it was before.
	Dump    string      `json:"dump,omitempty"`
	Exports api.Exports `json:"exports,omitempty"`
	// AtRisk is what a forced rollback may lose.
	AtRisk []string `json:"at_risk,omitempty"`
	// Notes are things to know that stop nothing.
	Notes []string `json:"notes,omitempty"`
	// Apache means that it was not the bridge's.
	Apache bool `json:"-"`
}

// Check evaluates until the checks pass or the wait is over, shows the result, and reports whether to go on.
func (o Options) Check(ctx context.Context, outcome *Outcome, evaluate func() error) (bool, error) {
	return o.check(ctx, outcome, time.Now().Add(o.Wait), evaluate)
}

func (o Options) check(ctx context.Context, outcome *Outcome, deadline time.Time, evaluate func() error) (bool, error) {
	waiting := wait.Options{Patience: time.Until(deadline), Every: recheckInterval, Progress: func(obstacle string) { o.Progress("waiting: " + obstacle) }}
	err := wait.Until(ctx, waiting, func() (string, error) {
		if err := evaluate(); err != nil || outcome.Ready() {
			return "", err
		}
		return problem.Summary(outcome.Problems()), nil
	})
	if err != nil && !errors.As(err, new(wait.Expired)) {
		return false, err
	}
	outcome.DryRun, outcome.Refused = o.DryRun, !outcome.Ready()
	err = o.Checked(outcome)
	return err == nil && !outcome.Refused && !o.DryRun, err
}

// Run has the leader check and begin a transition, and follows it.
func (b Bridge) Run(ctx context.Context, transition phases.Transition, o Options) (*Outcome, error) {
	q, outcome, deadline := b.Quorum, &Outcome{}, time.Now().Add(o.Wait)
	request := api.Request{Op: api.OpPlan, Transition: transition}
	for {
		proceed, err := o.check(ctx, outcome, deadline, func() error {
			response, err := plan(ctx, q, outcome, request, deadline, o.Progress)
			request.Changes = response.Changes
			return err
		})
		if !proceed {
			return outcome, err
		}
		begin := api.Request{Op: api.OpBegin, Transition: transition, ClusterID: outcome.ClusterID, Changes: request.Changes}
		checked := outcome.Plan
		if _, err := command(ctx, q, outcome, begin); err != nil {
			return outcome, err
		}
		if outcome.Ready() {
			err := follow(ctx, q, outcome, begin, o.Progress)
			outcome.Plan = checked
			return outcome, err
		}
		// Something changed between the checks and the start, which was refused. Check again.
	}
}

// plan asks for the checks. It waits out silence, since no controller answers between a handover's export and stock's start.
func plan(ctx context.Context, q *cluster.Quorum, outcome *Outcome, request api.Request, deadline time.Time, progress func(string)) (response api.Response, err error) {
	waiting := wait.Options{Patience: time.Until(deadline), Every: pollInterval, Progress: func(string) { progress("waiting: no controller answers") }}
	err = wait.Retry(ctx, waiting, func() (again bool, err error) {
		response, err = command(ctx, q, outcome, request)
		return errors.Is(err, cluster.ErrSilent), err
	})
	if errors.Is(err, cluster.ErrSilent) && request.Transition == phases.Handover {
		err = fmt.Errorf("%w\nIf an earlier handover got as far as the export, start the stock controllers or wait for them; `migrator status --zookeeper ...` gives the phase", err)
	}
	return response, err
}

// command sends a request to the leader, whoever that is by then, and notes the answer in outcome.
func command(ctx context.Context, q *cluster.Quorum, outcome *Outcome, request api.Request) (response api.Response, err error) {
	seen := outcome.ClusterID != ""
	err = wait.Retry(ctx, wait.Options{Patience: leaderPatience, Every: pollInterval}, func() (again bool, err error) {
		s, err := q.Ask(ctx)
		switch {
		case err != nil:
			return false, err
		case len(s.Stock) > 0:
			if !seen { // no bridge has answered, so these may be Apache's own migration
				_, err = q.Status(ctx, nil)
			}
			outcome.Phase, outcome.Plan = phases.HandedOver, phases.NewPlan(request.Transition, phases.Facts{Phase: phases.HandedOver})
			return false, err
		case s.Status == nil:
			return seen, s.Silence()
		case s.Status.Outdated, !s.Leads():
			seen = true
			return !s.Status.Outdated, errors.New(strings.Join(s.Status.Waiting, "; "))
		}
		if response, err = q.Call(ctx, s.Address, request); err == nil {
			outcome.note(response)
		}
		return !errors.As(err, new(*api.Error)) || errors.Is(err, kerr.NotController), err
	})
	return response, err
}

func (o *Outcome) note(response api.Response) {
	o.Plan, o.ClusterID, o.Phase, o.Exports = *response.Plan, response.Status.ClusterID, response.Status.Phase, response.Exports
	if response.Dump != "" {
		o.Dump = fmt.Sprintf("%s on node %d", response.Dump, response.Status.NodeID)
	}
	if o.Transition == phases.Repair && !response.Begun {
		o.Differences, o.Notes = response.Status.Verifier.Differences, nil
		if more := response.Status.Verifier.Divergent - len(o.Differences); more > 0 {
			o.Notes = []string{fmt.Sprintf("%d more differences will be overwritten; `migrator verify` lists them all", more)}
		}
	}
}

// follow waits for the end of a transition that has begun. The quorum carries on without it.
func follow(ctx context.Context, q *cluster.Quorum, outcome *Outcome, begin api.Request, progress func(string)) error {
	t, shown := begin.Transition, map[string]bool{}
	show := func(lines ...string) (obstacle string, _ error) {
		for _, line := range lines {
			if !shown[line] {
				shown[line] = true
				progress(line)
			}
		}
		return "it is under way", nil
	}
	err := wait.Until(ctx, wait.Options{Patience: wait.Forever, Every: pollInterval}, func() (string, error) {
		if t == phases.Repair {
			return "", nil
		}
		if outcome.Exports != nil {
			outcome.Phase = phases.HandedOver
			return "", nil
		}
		s, err := q.Ask(ctx)
		switch status := s.Status; {
		case err != nil:
			return "", err
		case len(s.Stock) > 0:
			outcome.Phase = phases.HandedOver
			return "", nil
		case t == phases.Handover && (status == nil || status.GivenUp == phases.None):
			if status != nil {
				_, _ = show(status.Waiting...)
			}
			if _, err := command(ctx, q, outcome, begin); err != nil {
				return "", fmt.Errorf("the handover has begun, but its end was not seen; `migrator status --zookeeper ...` says where it stands: %w", err)
			}
			if !outcome.Ready() {
				return "", fmt.Errorf("the handover was given up, and the phase is %s; `migrator status` says why", outcome.Phase)
			}
			return show()
		case status == nil:
			return show("no node answers")
		case status.Outdated:
			return "", errors.New(strings.Join(status.Waiting, "; "))
		case !s.Leads() || status.Transition == t:
			return show(status.Waiting...)
		// A takeover that loses its claim late is given up in the phase that it leads to.
		case status.Phase != t.Target(), status.GivenUp == t:
			return "", fmt.Errorf("the %s was given up, and the phase is %s: %s", t, status.Phase, status.Failure)
		case t == phases.Rollback && status.ZooKeeperController < 0:
			return show("waiting for a broker to become controller")
		case t == phases.Rollback:
			progress(fmt.Sprintf("broker %d is the controller", status.ZooKeeperController))
		}
		outcome.Phase, outcome.Notes = s.Status.Phase, append(outcome.Notes, problem.Sentences(s.Status.Alarms)...)
		return "", nil
	})
	if err != nil && errors.Is(err, context.Cause(ctx)) {
		return fmt.Errorf("stopped waiting, but the %s carries on; run the command again to see it finish: %w", t, err)
	}
	return err
}
