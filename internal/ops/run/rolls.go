package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/ops/clusterfile"
	"kraftbridge/internal/ops/roll"
	"kraftbridge/internal/ops/route"
)

func (c *reached) forRoll() roll.Cluster {
	return roll.Cluster{Dialer: c.brokers, Servers: c.file.Servers, Quorum: c.quorum, Controller: c.controller, Leased: true}
}

func (r *run) rollOptions(step route.Step) roll.Options {
	f, o := r.file, r.options
	options := roll.Options{
		Step: roll.Step(step.Config()), To: f.To.String(), Exempt: f.Exempt, Settle: f.Settle, Timeout: f.Timeout, ByRack: f.ByRack,
		Hook: r.hook, StateDir: f.StateDir, Waivers: r.waivers, Terms: clusterfile.Terms,
		Until: o.RollUntil, Pause: o.Pause, PauseFile: o.PauseFile, Stopped: o.Stopped,
	}
	if step == route.Takeover {
		options.Step, options.TakeOver = roll.Mirror, true
	}
	if o.Canary {
		options.Limit = 1
	}
	return options
}

// roll is "migrator roll". It ends if the journal cannot be written, so that no restart goes unrecorded.
func (r *run) roll(ctx context.Context, step route.Step) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	result, err := roll.Run(ctx, r.forRoll(), r.rollOptions(step), func(e roll.Event) {
		if e.Kind == roll.Restarting && r.facts.Driven {
			e.Message = "restarting it through the " + r.file.Driver + " driver"
		}
		if e.Kind == roll.Waiting || e.Kind == roll.Rejoined {
			r.say(step, e.String())
		} else if err := r.record(Entry{Step: step, Text: e.String()}); err != nil {
			cancel(err)
		}
	})
	summary := "every broker is at the step, and each restart passed its gates"
	if trouble, halted := errors.AsType[*roll.Trouble](err); halted {
		return r.judge(Entry{Step: step}, "gates", summary, append([]problem.Problem{{Subject: "halted", Message: trouble.Reason}}, trouble.Problems...))
	}
	if err = cmp.Or(err, context.Cause(ctx)); err != nil {
		return err
	}
	if len(result.Restarts) > 0 {
		if err := r.restartStay(); err != nil {
			return err
		}
	}
	switch {
	case result.Outcome == roll.Stopped:
		return stopped(fmt.Sprintf("%s, with all well and brokers %v left", result.Reason, result.Remaining))
	case r.options.Canary && len(result.Restarts) > 0 && step != route.Takeover:
		return stopped("the canary was the last broker of this roll, and all is well")
	case result.Outcome == roll.Done && result.Reason != "":
		summary = "each restart passed its gates; " + result.Reason
	}
	return r.judge(Entry{Step: step}, "gates", summary, nil)
}

// awaitHealth keeps a cluster that is already short of replicas from also going without a controller.
func (r *run) awaitHealth(ctx context.Context, step route.Step) error {
	return r.awaitCheck(ctx, step, "health", "every broker runs, and every ISR is full", func() ([]problem.Problem, error) {
		problems, err := roll.Health(ctx, r.forRoll(), r.clusterID)
		if err != nil {
			return []problem.Problem{{Subject: "brokers", Message: fmt.Sprint(err)}}, nil
		}
		return problems, nil
	})
}
