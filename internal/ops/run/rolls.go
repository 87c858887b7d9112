package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/ops/roll"
)

var rollSteps = map[Step]roll.Step{RollUpgrade: roll.Upgrade, RollMirror: roll.Mirror, RollKRaft: roll.KRaft}

func (c *cluster) forRoll() roll.Cluster {
	return roll.Cluster{Dialer: c.brokers, Servers: c.file.Servers, Quorum: c.quorum, Leased: true}
}

func (c *cluster) rollOptions(step Step) roll.Options {
	f := c.file
	return roll.Options{
		Step: rollSteps[step], To: f.To.String(), Exempt: f.Exempt, Settle: f.Settle, Timeout: f.Timeout, Hook: f.Hook, StateDir: f.StateDir, Waivers: c.waivers,
	}
}

// roll is "migrator roll". It ends if the journal cannot be written, so that no restart goes unrecorded.
func (r *run) roll(ctx context.Context, step Step) error {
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

// awaitHealth keeps the controller from changing while an ISR is: a broker can drop a change that is in flight.
func (r *run) awaitHealth(ctx context.Context, step Step) error {
	return r.awaitCheck(ctx, step, "health", "every broker runs, and every ISR is full", func() ([]problem.Problem, error) {
		problems, err := roll.Health(ctx, r.forRoll(), r.clusterID)
		if err != nil {
			return []problem.Problem{{Subject: "brokers", Message: fmt.Sprint(err)}}, nil
		}
		return problems, nil
	})
}
