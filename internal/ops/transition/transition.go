package transition

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"kraftbridge/internal/base/wait"
	"kraftbridge/internal/bridge/api"
	"kraftbridge/internal/bridge/api/apiclient"
	"kraftbridge/phases"
)

const (
	// leaderPatience outlasts an election.
	leaderPatience  = 20 * time.Second
	recheckInterval = time.Second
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

// ResultLabels show a check's result.
var ResultLabels = map[phases.Result]string{phases.Passed: "ok", phases.Failed: "FAILED", phases.NotRun: "not run"}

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
}

// check evaluates until the checks pass or the wait is over, shows the result, and reports whether to go on.
func (o Options) check(ctx context.Context, outcome *Outcome, deadline time.Time, evaluate func() error) (bool, error) {
	for shown := ""; ; {
		if err := evaluate(); err != nil {
			return false, err
		}
		if outcome.Ready() || !time.Now().Before(deadline) {
			break
		}
		if problems := outcome.Problems(); len(problems) > 0 && problems[0].String() != shown {
			shown = problems[0].String()
			o.Progress("waiting: " + shown)
		}
		if err := wait.For(ctx, recheckInterval); err != nil {
			return false, err
		}
	}
	outcome.DryRun, outcome.Refused = o.DryRun, !outcome.Ready()
	err := o.Checked(outcome)
	return err == nil && !outcome.Refused && !o.DryRun, err
}

// Run checks and carries out a transition of the bridge, or sees an interrupted one through.
func (q *Quorum) Run(ctx context.Context, transition phases.Transition, o Options) (*Outcome, error) {
	outcome, deadline := &Outcome{}, time.Now().Add(o.Wait)
	request := api.Request{Op: api.OpPlan, Transition: transition}
	for {
		proceed, err := o.check(ctx, outcome, deadline, func() error {
			response, err := q.plan(ctx, outcome, request, deadline, o.Progress)
			request.Changes = response.Changes
			return err
		})
		if !proceed {
			return outcome, err
		}
		begin := api.Request{Op: api.OpBegin, Transition: transition, ClusterID: outcome.ClusterID, Changes: request.Changes}
		checked := outcome.Plan
		if _, err := q.command(ctx, outcome, begin); err != nil {
			return outcome, err
		}
		if outcome.Ready() {
			err := q.follow(ctx, outcome, begin, o.Progress)
			outcome.Plan = checked
			return outcome, err
		}
		// Something changed between the checks and the start, which was refused. Check again.
	}
}

// plan asks for the checks. It waits out silence, since no controller answers between a handover's export and stock's start.
func (q *Quorum) plan(ctx context.Context, outcome *Outcome, request api.Request, deadline time.Time, progress func(string)) (api.Response, error) {
	for first := true; ; first = false {
		response, err := q.command(ctx, outcome, request)
		switch over := !time.Now().Before(deadline); {
		case !errors.Is(err, errSilent), over && request.Transition != phases.Handover:
			return response, err
		case over:
			return response, fmt.Errorf("%w\nIf an earlier handover got as far as the export, start the stock controllers or wait for them; `migrator status --zookeeper ...` gives the phase", err)
		case first:
			progress("waiting: no controller answers")
		}
		if ended := wait.For(ctx, pollInterval); ended != nil {
			return response, errors.Join(err, ended)
		}
	}
}

// command sends a request to the leader, whoever that is by then, and notes the answer in outcome.
func (q *Quorum) command(ctx context.Context, outcome *Outcome, request api.Request) (api.Response, error) {
	for deadline, seen := time.Now().Add(leaderPatience), outcome.ClusterID != ""; ; {
		s := q.survey(ctx)
		var err error
		switch {
		case s.mixed != nil:
			return api.Response{}, s.mixed
		case len(s.stock) > 0:
			if !seen { // no bridge has answered, so these may be Apache's own migration
				_, err = q.Status(ctx, nil)
			}
			outcome.Phase, outcome.Plan = phases.HandedOver, phases.NewPlan(request.Transition, phases.Facts{Phase: phases.HandedOver})
			return api.Response{}, err
		case s.status == nil && !seen:
			return api.Response{}, s.silence()
		case s.status == nil:
			err = s.silence()
		case s.status.Outdated:
			return api.Response{}, errors.New(strings.Join(s.status.Waiting, "; "))
		case !s.leads():
			seen, err = true, errors.New(strings.Join(s.status.Waiting, "; "))
		default:
			var response api.Response
			if response, err = apiclient.Call(ctx, q.Dialer, s.address, request); err == nil {
				outcome.note(response)
				return response, nil
			}
			if errors.As(err, new(*api.Error)) && !errors.Is(err, kerr.NotController) {
				return response, err
			}
		}
		if time.Now().After(deadline) {
			return api.Response{}, err
		}
		if err := wait.For(ctx, pollInterval); err != nil {
			return api.Response{}, err
		}
	}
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
func (q *Quorum) follow(ctx context.Context, outcome *Outcome, begin api.Request, progress func(string)) error {
	shown := map[string]bool{}
	show := func(lines ...string) {
		for _, line := range lines {
			if !shown[line] {
				shown[line] = true
				progress(line)
			}
		}
	}
	for begin.Transition != phases.Repair && outcome.Exports == nil {
		s := q.survey(ctx)
		switch status := s.status; {
		case s.mixed != nil:
			return s.mixed
		case len(s.stock) > 0:
			outcome.Phase = phases.HandedOver
			return nil
		case begin.Transition == phases.Handover && (status == nil || status.Failure == ""):
			if status != nil {
				show(status.Waiting...)
			}
			if _, err := q.command(ctx, outcome, begin); err != nil {
				return fmt.Errorf("the handover has begun, but its end was not seen; `migrator status --zookeeper ...` says where it stands: %w", err)
			}
			if !outcome.Ready() {
				return fmt.Errorf("the handover was given up, and the phase is %s; `migrator status` says why", outcome.Phase)
			}
			outcome.Phase = phases.HandedOver
			continue
		case status == nil:
			show("no node answers")
		case status.Outdated:
			return errors.New(strings.Join(status.Waiting, "; "))
		case !s.leads() || status.Transition == begin.Transition:
			show(status.Waiting...)
		// A takeover that loses its claim late is given up in the phase that it leads to.
		case status.Phase != begin.Transition.Target(), status.GivenUp == begin.Transition:
			return fmt.Errorf("the %s was given up, and the phase is %s: %s", begin.Transition, status.Phase, status.Failure)
		case begin.Transition == phases.Rollback && status.ZooKeeperController < 0:
			show("waiting for a broker to become controller")
		default:
			if outcome.Phase = status.Phase; begin.Transition == phases.Rollback {
				show(fmt.Sprintf("broker %d is the controller", status.ZooKeeperController))
			}
			for _, alarm := range status.Alarms {
				outcome.Notes = append(outcome.Notes, alarm.Sentence())
			}
			return nil
		}
		if err := wait.For(ctx, pollInterval); err != nil {
			return fmt.Errorf("stopped waiting, but the %s carries on; run the command again to see it finish: %w", begin.Transition, err)
		}
	}
	if outcome.Exports != nil {
		outcome.Phase = phases.HandedOver
	}
	return nil
}
