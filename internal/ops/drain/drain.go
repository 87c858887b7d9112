package drain

import (
	"context"
	"fmt"
	"slices"
)

// Options describes a drain.
type Options struct {
	Broker   int32
	MaxMoves int
	// Throttle is in bytes per second. With 0, the drain keeps the rate of an interrupted one, if there is any.
	Throttle int64
	// AnyRack lets a partition end on fewer racks than it has.
	AnyRack bool
	DryRun  bool
	// Progress gets a line when something worth telling happens.
	Progress func(line string)
}

// Outcome is how a drain ended.
type Outcome string

// The outcomes.
const (
	Drained   Outcome = "drained"
	Planned   Outcome = "planned"
	Refused   Outcome = "refused"
	Stuck     Outcome = "stuck"
	Cancelled Outcome = "cancelled"
)

// Result is what a drain did, or would do. No list is nil.
type Result struct {
	Broker  int32   `json:"broker"`
	Running bool    `json:"running"`
	Outcome Outcome `json:"outcome"`
	DryRun  bool    `json:"dry_run"`
	// Moves were started, taken up or cancelled; in a dry run, they would be.
	Moves []Move `json:"moves"`
	// Remaining counts the replicas that are still assigned to the broker.
	Remaining int       `json:"remaining"`
	Problems  []Problem `json:"problems"`
	// Unlisted are topics that an emptied broker has logs of, and that the metadata did not show.
	Unlisted []string `json:"unlisted_topics"`
	Notes    []string `json:"notes"`
}

// Run empties the broker. After an error, moves that have started carry on, and another Run takes them up.
func Run(ctx context.Context, api Admin, o Options) (*Result, error) {
	r := newRun(api, o)
	c, err := r.read(ctx, nil)
	if err != nil {
		return nil, err
	}
	plan := newPlan(c, o.Broker, o.AnyRack)
	r.noteRacks(c, plan)
	switch {
	case len(plan.Refusals) > 0:
		return r.end(c, Refused, plan.Refusals), nil
	case o.DryRun:
		r.result.Moves = append(r.result.Moves, slices.Concat(plan.Moving, plan.Moves)...)
		return r.end(c, Planned, plan.Stuck), nil
	}
	if err := r.beginThrottle(ctx, c, plan); err != nil {
		return nil, err
	}
	// An earlier run's moves may end before the first poll, and would then go uncounted.
	if err := r.track(ctx, c, plan.Moving); err != nil {
		return nil, err
	}
	r.queue = plan.Moves
	if err := r.repeat(ctx, r.step); err != nil {
		return nil, fmt.Errorf("%w\nMoves that have started carry on, with their throttles. Run the command again to resume, or with --cancel", err)
	}
	return r.result, nil
}

// Cancel stops the reassignments that take a replica off the broker, and removes their throttles. Finished moves stay.
func Cancel(ctx context.Context, api Admin, o Options) (*Result, error) {
	r := newRun(api, o)
	c, err := r.read(ctx, nil)
	if err != nil {
		return nil, err
	}
	r.result.Moves = append(r.result.Moves, underway(c, o.Broker).Moving...)
	if o.DryRun {
		return r.end(c, Cancelled, nil), nil
	}
	return r.result, r.repeat(ctx, func(ctx context.Context) (bool, error) {
		c, err := r.read(ctx, nil)
		if err != nil {
			return false, err
		}
		moves := underway(c, o.Broker).Moving
		if len(moves) == 0 {
			r.end(c, Cancelled, nil)
			return true, r.endThrottle(ctx, c)
		}
		for i := range moves {
			moves[i].To = nil
		}
		return false, api.Reassign(ctx, moves)
	})
}
