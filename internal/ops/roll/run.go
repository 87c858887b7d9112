package roll

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/base/wait"
	"kraftbridge/internal/ops/roll/lease"
)

// Run takes every broker to the step, and may be run again after any end. It returns a result with every error but one
// from before it reached the cluster; the error of a refusal or a halt is a [*Trouble]. progress may be nil.
func Run(ctx context.Context, c Cluster, o Options, progress func(Event)) (*Result, error) {
	g, disconnect, err := c.connect(o, progress)
	if err != nil {
		return nil, err
	}
	defer disconnect()
	var controllers []string
	if c.Quorum != nil {
		controllers = slices.Clone(c.Quorum.Addresses)
	}
	return g.roll(ctx, controllers)
}

// roller is one roll.
type roller struct {
	*gates
	state  state
	hook   hook
	lease  *lease.Lease // nil if this roll takes none
	result *Result
	pace   pace
	acted  bool
	// resumeAt is the end of the pause after the last broker.
	resumeAt time.Time
}

func (g *gates) roll(ctx context.Context, controllers []string) (*Result, error) {
	argv, err := findHook(g.options.Hook)
	if err != nil {
		return nil, err
	}
	s, err := g.reach(ctx)
	if err != nil {
		return nil, err
	}
	r := &roller{gates: g, result: &Result{
		Step: g.step, ClusterID: s.ClusterID, Restarts: []Restart{}, Remaining: ids(g.pending(s)), Problems: []problem.Problem{},
	}}
	if r.state, err = openState(g.options.StateDir, s.ClusterID); err != nil {
		return nil, err
	}
	r.hook = hook{argv: argv, controllers: controllers, waivers: g.options.Waivers}
	if s.status != nil {
		r.hook.level = s.status.MetadataVersion
	}
	if err = r.alone(ctx, r.loop); err != nil {
		r.result.Outcome, r.result.Reason = Refused, err.Error()
		if r.acted {
			r.result.Outcome = Halted
		}
		if trouble, ok := errors.AsType[*Trouble](err); ok {
			r.result.Reason, r.result.Problems = trouble.Reason, trouble.Problems
		}
	}
	return r.result, err
}

func (r *roller) loop(ctx context.Context) (err error) {
	if r.inHand, err = r.state.inHand(); err != nil {
		return fmt.Errorf("%w; see that every broker runs, and delete the file", err)
	}
	for _, id := range r.inHand.ids() {
		r.sayf(Warning, id, "an earlier roll did not finish with it, as %s records", r.state.journal())
	}
	for r.result.Outcome == "" && err == nil {
		if len(r.inHand) > 0 {
			err = r.resume(ctx)
		} else {
			err = r.advance(ctx)
		}
	}
	return err
}

// resume takes the next step with the brokers that an earlier roll left in hand, whatever that roll's step was, and
// whether or not it went by rack. One that still answers in its old mode stays in hand, since it may be on its way down.
func (r *roller) resume(ctx context.Context) error {
	s, _, err := r.survey(ctx, r.inHand.ids()...)
	if err != nil {
		return err
	}
	if lost := r.inHand.where((*Baseline).hasLost); len(lost) > 0 {
		return r.finish(ctx, lost, time.Now(), time.Time{})
	}
	back := r.inHand.where(func(b *Baseline) bool { return r.reached(s.broker(b.Broker)) })
	mend, err := r.stillChanged(ctx, s, back)
	if err != nil {
		return err
	}
	back = back.except(mend...)
	var down, silent, running []int32
	for _, id := range slices.Concat(mend, ids(r.pending(s))) {
		switch b := s.broker(id); {
		case !slices.Contains(r.inHand.ids(), id):
		case !b.listed:
			down = append(down, id)
		case !b.answers():
			silent = append(silent, id)
		default:
			running = append(running, id)
		}
	}
	switch stopped := r.unstarted(s); {
	case len(down) > 0:
		return r.restart(ctx, r.atOnce(down), back)
	case len(back) > 0:
		return r.finish(ctx, back, time.Now(), time.Time{})
	case len(stopped) > 0: // a running broker cannot be spared without them
		return r.restart(ctx, stopped[:1], nil)
	case len(silent) > 0:
		return r.restart(ctx, silent[:1], nil)
	case len(mend) > 0: // no other is to move until these are right
		return r.restart(ctx, r.atOnce(mend), nil)
	}
	return r.restart(ctx, r.atOnce(running), nil)
}

// atOnce is those of the brokers whose hooks the operator lets run at the same time.
func (r *roller) atOnce(brokers []int32) []int32 {
	if r.options.ByRack {
		return brokers
	}
	return brokers[:1]
}

// stillChanged lists those of the brokers that still run on settings that halted the last roll. Only another restart
// mends those. That roll may have halted before it had seen all of its group.
func (r *roller) stillChanged(ctx context.Context, s *sight, back baselines) (mend []int32, err error) {
	if !slices.ContainsFunc(r.inHand, (*Baseline).hasChanged) {
		return nil, nil
	}
	for _, b := range back {
		differences, err := r.changes(ctx, s, b)
		if err != nil {
			return nil, err
		}
		for _, d := range differences {
			r.sayf(Warning, b.Broker, "%s", d)
		}
	}
	return back.where((*Baseline).hasChanged).ids(), nil
}

func (r *roller) advance(ctx context.Context) error {
	s, candidates, err := r.next(ctx)
	switch {
	case err != nil:
		return err
	case len(candidates) == 0:
		if r.result.Outcome = Done; s.apache() && s.last >= 0 {
			r.result.Reason = fmt.Sprintf("broker %d is left to `migrator takeover`, since Apache's controller begins by itself when it registers", s.last)
		}
		return nil
	case s.broker(candidates[0]).answers() && r.due():
		return nil
	}
	return r.restart(ctx, candidates, nil)
}

// next returns the brokers whose turn it is, or none if none is left. It waits for any broker that is down and is not
// this roll's to start.
func (r *roller) next(ctx context.Context) (s *sight, candidates []int32, err error) {
	err = r.await(ctx, -1, "every broker to run", r.options.Timeout, func() (_ []problem.Problem, err error) {
		if s, err = r.look(ctx); err != nil {
			return nil, err
		}
		if problems, err := r.fit(s); problems != nil || err != nil {
			return problems, err
		}
		pending := r.pending(s)
		if r.result.Remaining = ids(pending); len(pending) == 0 {
			return nil, nil
		}
		if _, err := r.spareable(ctx, s, r.result.Remaining); err != nil {
			return nil, err
		}
		if first := pending[0]; !first.answers() && r.options.Stopped[first.ID] == "" {
			return absentees(s), nil
		}
		candidates = r.candidates(s, pending, r.options.ByRack)
		return nil, nil
	})
	return s, candidates, err
}

// due reports whether the roll is to stop before another broker, and if so ends it.
func (r *roller) due() bool {
	switch o := r.options; {
	case o.Limit > 0 && len(r.result.Restarts) >= o.Limit:
		r.result.Reason = "the limit of brokers is reached"
	case r.late():
		r.result.Reason = "it is past " + o.Until.Format(time.RFC3339)
	default:
		return false
	}
	r.result.Outcome = Stopped
	return true
}

// hold waits out a pause, and reports whether the roll was held back by one or is due to stop.
func (r *roller) hold(ctx context.Context) (held bool, err error) {
	say := func(why string) { r.sayf(Waiting, -1, "paused %s", why) }
	err = wait.Until(ctx, wait.Options{Patience: wait.Forever, Every: pollInterval, Progress: say}, func() (why string, _ error) {
		switch {
		case r.due():
			held = true
		case r.paused():
			held, why = true, "while "+r.options.PauseFile+" exists"
		case time.Now().Before(r.resumeAt):
			held, why = true, "until "+r.resumeAt.Format(time.TimeOnly)
		}
		return why, nil
	})
	return held, err
}

func (r *roller) late() bool { return !r.options.Until.IsZero() && !time.Now().Before(r.options.Until) }

func (r *roller) paused() bool {
	_, err := os.Lstat(r.options.PauseFile)
	return r.options.PauseFile != "" && !errors.Is(err, fs.ErrNotExist)
}
