package roll

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"
)

const (
	// glanceInterval is how often the brokers whose hooks have ended are looked at while other hooks run.
	glanceInterval = time.Second
	// followPatience is how long a group waits for its controller's gate, before that is left to a turn of its own.
	followPatience = 10 * time.Second
)

// restart takes as many of the candidates as can go together through both gates. The brokers in back have been
// restarted already, and share the gate after. If a hook fails, the other brokers still go through that gate.
func (r *roller) restart(ctx context.Context, candidates []int32, back baselines) error {
	asked, most := time.Now(), len(candidates)
	if r.options.Limit > 0 {
		most = r.options.Limit - len(r.result.Restarts)
	}
	open, err := r.before(ctx, candidates, most, r.options.Timeout)
	if err != nil {
		return err
	}
	s := open.sight
	if r.endsDowngrade(s) {
		r.sayf(Warning, open.brokers[0], "this restart raises the protocol version; after it there is no way back to older binaries")
	}
	// Nothing holds back the start of a broker that is down. After a pause, what the gate saw is old.
	if s.broker(open.brokers[0]).answers() {
		if held, err := r.hold(ctx); held {
			return err
		}
	}
	if says := open.explain(s); r.options.ByRack && says != "" {
		r.sayf(Grouped, -1, "%s", says)
	}
	if err := r.takeInHand(ctx, open); err != nil {
		return err
	}
	begun := time.Now()
	started, failure := r.runHooks(ctx, open.baselines, back)
	if failure == nil && len(open.controller) > 0 {
		started, failure = r.follow(ctx, open.controller, started)
	}
	if len(started) == 0 || failure != nil && ctx.Err() != nil {
		return failure
	}
	return joined(failure, r.finish(ctx, started, begun, asked))
}

// follow restarts ZooKeeper's controller once the other hooks of its group have ended, if its own gate is open. If not,
// its next turn says why.
func (r *roller) follow(ctx context.Context, controller []int32, started baselines) (baselines, error) {
	open, shut := r.before(ctx, controller, 1, min(followPatience, r.options.Timeout))
	if shut == nil && !r.paused() && !r.late() {
		if err := r.takeInHand(ctx, open); err != nil {
			return nil, err
		}
		return r.runHooks(ctx, open.baselines, started)
	}
	return started, nil
}

// takeInHand writes the journal, which comes before any hook.
func (r *roller) takeInHand(ctx context.Context, open *opening) error {
	for _, b := range open.baselines {
		r.warnOfUnseen(ctx, open.sight, open.sight.broker(b.Broker))
	}
	if err := r.mayAct(ctx); err != nil {
		return err
	}
	for _, b := range open.baselines {
		r.inHand = r.inHand.with(b)
		b.Host = cmp.Or(r.options.Stopped[b.Broker], b.Host)
	}
	return r.state.save(r.inHand)
}

// runHooks runs the group's hooks at the same time, each to its end. It returns the brokers for the gate after: those
// in back, and those whose hook has succeeded. Wrong settings delete records, so they are looked for without waiting
// for the slowest hook, and then there is no broker to return.
func (r *roller) runHooks(ctx context.Context, group, back baselines) (started baselines, failure error) {
	type end struct {
		of  *Baseline
		err error
	}
	r.acted = true
	ended, hook, goal := make(chan end, len(group)), r.hook, r.goal
	for _, b := range group {
		log := r.state.hookLog()
		if len(group) > 1 {
			log = r.state.hookLogOf(b.Broker)
		}
		r.sayf(Restarting, b.Broker, "running the hook for step %s on %s", r.step, b.Host)
		go func() { ended <- end{b, hook.run(ctx, goal, b, log, r.options.Timeout)} }()
	}
	failures, unchecked := map[int32]error{}, slices.Clone(back)
	var changed error
	for running := len(group); running > 0; {
		select {
		case e := <-ended:
			if running--; e.err == nil {
				unchecked = append(unchecked, e.of)
				continue
			}
			failures[e.of.Broker] = e.err
			if trouble, ok := errors.AsType[*Trouble](e.err); ok && len(group)+len(back) > 1 {
				r.sayf(Warning, -1, "%s; the roll halts once the others of its group have finished", trouble.Reason)
			}
		case <-time.After(glanceInterval):
			var found error
			unchecked, found = r.glance(ctx, unchecked)
			changed = joined(changed, found)
		}
	}
	started = slices.Clone(back)
	for _, b := range group {
		if failure = joined(failure, failures[b.Broker]); failures[b.Broker] == nil {
			started = append(started, b)
		}
	}
	if changed != nil {
		_, found := r.glance(ctx, unchecked)
		return nil, joined(changed, found, failure, r.state.save(r.inHand))
	}
	return started, failure
}

// glance says at once which brokers have started on changed settings. A look that fails is left to the gate after.
func (r *roller) glance(ctx context.Context, group baselines) (unchecked baselines, changed error) {
	if len(group) == 0 {
		return nil, nil
	}
	s, err := r.look(ctx, group.ids()...)
	if unchecked = group; err == nil {
		unchecked, err = r.checkStarted(ctx, s, group)
	}
	if trouble, ok := errors.AsType[*Trouble](err); ok && s != nil {
		r.sayf(Warning, -1, "%s", trouble.Reason)
		return unchecked.where(func(b *Baseline) bool { return !b.hasChanged() }), trouble
	}
	return unchecked, nil
}

// finish is the gate after. asked is when the gate before began, or zero if that was an earlier roll's.
func (r *roller) finish(ctx context.Context, group baselines, begun, asked time.Time) error {
	r.acted = true
	c, err := r.after(ctx, group)
	if err := r.release(group, err, c.rest); err != nil {
		return err
	}
	if !asked.IsZero() {
		r.pace = pace{r.pace.groups + 1, r.pace.spent + time.Since(asked)}
	}
	seconds := math.Round(time.Since(begun).Seconds()*10) / 10
	for i, b := range group {
		id, rest := b.Broker, "settings were not compared"
		if b.Settings != nil {
			rest = "no setting changed unplanned"
		}
		if i == len(group)-1 {
			rest += "; " + r.howFar(ctx, c.last)
		}
		delete(r.options.Stopped, id) // if it goes down again, that is trouble
		r.result.Restarts = append(r.result.Restarts, Restart{id, seconds, c.compared[id], b.SettingCount()})
		r.result.Remaining = slices.DeleteFunc(r.result.Remaining, func(other int32) bool { return other == id })
		r.sayf(Passed, id, "is at step %s after %.1f s; no offset fell in %d partitions, and %s", r.step, seconds, c.compared[id], rest)
	}
	r.resumeAt = time.Now().Add(r.options.Pause)
	return nil
}

// release takes the group out of the journal if it has passed, and keeps a loss or changed settings there. With
// offsets that are yet to be compared, the broker that they wait for is in hand next.
func (r *roller) release(group baselines, verdict error, rest baselines) error {
	if trouble, ok := errors.AsType[*Trouble](verdict); ok && slices.ContainsFunc(group, (*Baseline).hasLost) {
		return errors.Join(trouble.kept(r.state.journal()), r.state.save(r.inHand))
	}
	if slices.ContainsFunc(group, (*Baseline).hasChanged) {
		return errors.Join(verdict, r.state.save(r.inHand))
	}
	if verdict != nil {
		return verdict
	}
	r.inHand = r.inHand.except(group.ids()...)
	for _, b := range rest {
		r.inHand = r.inHand.with(b)
	}
	return r.state.save(r.inHand)
}
