package roll

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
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
	inHand *Baseline // what the journal holds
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
	r.hook = hook{argv: argv, controllers: controllers, waivers: g.options.Waivers, log: r.state.hookLog()}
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
	if r.inHand != nil {
		r.sayf(Warning, r.inHand.Broker, "an earlier roll did not finish with it, as %s records", r.state.journal())
	}
	for r.result.Outcome == "" && err == nil {
		if r.inHand != nil {
			err = r.resume(ctx)
		} else {
			err = r.advance(ctx)
		}
	}
	return err
}

// resume sees through the broker that an earlier roll left in hand, whatever that roll's step was. One that still
// answers in its old mode stays in hand, since it may be on its way down.
func (r *roller) resume(ctx context.Context) error {
	id := r.inHand.Broker
	s, _, err := r.survey(ctx, id)
	if err != nil {
		return err
	}
	if r.reached(s.broker(id)) || len(r.inHand.Lost) > 0 {
		if mend, err := r.stillChanged(ctx, s); err != nil {
			return err
		} else if !mend {
			return r.finish(ctx, time.Now())
		}
	}
	if down := r.unstarted(s); len(down) > 0 && s.broker(id).listed {
		return r.startAside(ctx, down[0])
	}
	return r.restart(ctx, id, cmp.Or(r.options.Stopped[id], r.inHand.Host))
}

// stillChanged reports whether the broker in hand still runs on settings that halted the last roll. Only another
// restart mends those.
func (r *roller) stillChanged(ctx context.Context, s *sight) (bool, error) {
	if len(r.inHand.Changed) == 0 || len(r.inHand.Lost) > 0 {
		return false, nil
	}
	differences, err := r.lasting(ctx, s, s.broker(r.inHand.Broker), r.inHand.Settings)
	for _, d := range differences {
		r.sayf(Warning, r.inHand.Broker, "%s", d)
	}
	return len(differences) > 0, err
}

// startAside starts a stopped broker while the one in hand runs, and cannot be spared without it. The journal stays
// with the one in hand: a broker that is down has no offsets to keep.
func (r *roller) startAside(ctx context.Context, id int32) error {
	s, baseline, err := r.before(ctx, id)
	if err != nil || s.broker(id).listed {
		return err
	}
	r.warnOfProtocol(s, id)
	if err := r.mayAct(ctx); err != nil {
		return err
	}
	baseline.Host = r.options.Stopped[id]
	begun := time.Now()
	if err := r.runHook(ctx, baseline); err != nil {
		return err
	}
	if _, err := r.after(ctx, baseline); err != nil {
		return err
	}
	r.passed(baseline, begun, 0)
	return nil
}

func (r *roller) advance(ctx context.Context) error {
	next, err := r.next(ctx)
	switch {
	case err != nil:
		return err
	case next == nil:
		r.result.Outcome = Done
		return nil
	case next.answers() && r.due():
		return nil
	}
	return r.restart(ctx, next.ID, cmp.Or(r.options.Stopped[next.ID], next.Host))
}

// next returns the broker whose turn it is, or nil if none is left. It waits for any broker that is down and is not
// this roll's to start.
func (r *roller) next(ctx context.Context) (first *Broker, err error) {
	err = r.await(ctx, -1, "every broker to run", r.options.Timeout, func() ([]problem.Problem, error) {
		s, err := r.look(ctx, -1)
		if err != nil {
			return nil, err
		}
		if problems, err := r.fit(s); problems != nil || err != nil {
			return problems, err
		}
		pending := r.pending(s)
		if r.result.Remaining = ids(pending); len(pending) == 0 {
			first = nil
			return nil, nil
		}
		if _, err := r.spareable(ctx, s, r.result.Remaining); err != nil {
			return nil, err
		}
		if first = &pending[0]; !first.answers() && r.options.Stopped[first.ID] == "" {
			return absentees(s), nil
		}
		return nil, nil
	})
	return first, err
}

// due reports whether the roll is to stop before another broker, and if so ends it.
func (r *roller) due() bool {
	switch o := r.options; {
	case o.Limit > 0 && len(r.result.Restarts) >= o.Limit:
		r.result.Reason = "the limit of brokers is reached"
	case !o.Until.IsZero() && !time.Now().Before(o.Until):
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
		switch _, err := os.Lstat(r.options.PauseFile); {
		case r.due():
			held = true
		case r.options.PauseFile != "" && !errors.Is(err, fs.ErrNotExist):
			held, why = true, "while "+r.options.PauseFile+" exists"
		case time.Now().Before(r.resumeAt):
			held, why = true, "until "+r.resumeAt.Format(time.TimeOnly)
		}
		return why, nil
	})
	return held, err
}

// restart takes one broker through both gates. The journal is written before the hook starts.
func (r *roller) restart(ctx context.Context, id int32, host string) error {
	s, baseline, err := r.before(ctx, id)
	if err != nil {
		return err
	}
	r.warnOfProtocol(s, id)
	// Nothing holds back the start of a broker that is down. After a pause, what the gate saw is old.
	if s.broker(id).answers() {
		if held, err := r.hold(ctx); held {
			return err
		}
	}
	if r.inHand != nil {
		baseline.keep(r.inHand)
	}
	r.warnOfUnseen(ctx, s, s.broker(id))
	if err := r.mayAct(ctx); err != nil {
		return err
	}
	baseline.Host = host
	if err := baseline.Write(r.state.journal()); err != nil {
		return err
	}
	begun := time.Now()
	r.inHand = baseline
	if err := r.runHook(ctx, baseline); err != nil {
		return err
	}
	return r.finish(ctx, begun)
}

func (r *roller) warnOfProtocol(s *sight, id int32) {
	if r.endsDowngrade(s) {
		r.sayf(Warning, id, "this restart raises the protocol version; after it there is no way back to older binaries")
	}
}

func (r *roller) runHook(ctx context.Context, b *Baseline) error {
	r.acted = true
	r.sayf(Restarting, b.Broker, "running the hook for step %s on %s", r.step, b.Host)
	return r.hook.run(ctx, r.goal, b, r.options.Timeout)
}

func (r *roller) finish(ctx context.Context, begun time.Time) error {
	baseline := r.inHand
	r.acted = true
	c, err := r.after(ctx, r.inHand)
	if err := r.release(err, c.rest); err != nil {
		return err
	}
	r.passed(baseline, begun, c.compared)
	return nil
}

func (r *roller) passed(baseline *Baseline, begun time.Time, compared int) {
	id, settings := baseline.Broker, "settings were not compared"
	if baseline.Settings != nil {
		settings = "no setting changed unplanned"
	}
	delete(r.options.Stopped, id) // if it goes down again, that is trouble
	r.resumeAt = time.Now().Add(r.options.Pause)
	seconds := math.Round(time.Since(begun).Seconds()*10) / 10
	r.result.Restarts = append(r.result.Restarts, Restart{id, seconds, compared, baseline.SettingCount()})
	r.result.Remaining = slices.DeleteFunc(r.result.Remaining, func(other int32) bool { return other == id })
	r.sayf(Passed, id, "is at step %s after %.1f s; no offset fell in %d partitions, and %s", r.step, seconds, compared, settings)
}

// release empties the journal if the broker in hand has passed, and keeps a loss or changed settings in it. With
// offsets that are yet to be compared, the broker that they wait for is in hand next.
func (r *roller) release(verdict error, rest *Baseline) error {
	if trouble, ok := errors.AsType[*Trouble](verdict); ok && len(r.inHand.Lost) > 0 {
		return errors.Join(trouble.kept(r.state.journal()), r.inHand.Write(r.state.journal()))
	}
	if len(r.inHand.Changed) > 0 {
		return errors.Join(verdict, r.inHand.Write(r.state.journal()))
	}
	if verdict != nil {
		return verdict
	}
	if r.inHand = rest; rest != nil {
		return rest.Write(r.state.journal())
	}
	return os.Remove(r.state.journal())
}
