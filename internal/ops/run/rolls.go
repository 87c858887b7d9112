package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/ops/roll"
	"kraftbridge/internal/ops/route"
)

func (c *reached) forRoll() roll.Cluster {
	return roll.Cluster{Dialer: c.brokers, Servers: c.file.Servers, Quorum: c.quorum, Leased: true}
}

func (c *reached) rollOptions(step route.Step) roll.Options {
	f := c.file
	return roll.Options{
		Step: roll.Step(step.Config()), To: f.To.String(), Exempt: f.Exempt, Settle: f.Settle, Timeout: f.Timeout, Hook: f.Hook, StateDir: f.StateDir, Waivers: c.waivers, Terms: fileTerms,
	}
}

// roll is "migrator roll". It ends if the journal cannot be written, so that no restart goes unrecorded.
func (r *run) roll(ctx context.Context, step route.Step) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	_, err := roll.Run(ctx, r.forRoll(), r.rollOptions(step), func(e roll.Event) {
		if e.Kind == roll.Waiting || e.Kind == roll.Rejoined {
			r.say(step, e.String())
		} else if err := r.record(Entry{Step: step, Text: e.String()}); err != nil {
			cancel(err)
		}
	})
	const name, summary = "gates", "every broker is at the step, and each restart passed its gates"
	trouble, halted := errors.AsType[*roll.Trouble](err)
	if !halted {
		if err = cmp.Or(err, context.Cause(ctx)); err != nil {
			return err
		}
		return r.judge(Entry{Step: step}, name, summary, nil)
	}
	return r.judge(Entry{Step: step}, name, summary, append([]problem.Problem{{Subject: "halted", Message: trouble.Reason}}, trouble.Problems...))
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
