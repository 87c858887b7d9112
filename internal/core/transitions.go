package core

import (
	"slices"
	"time"

	"kraftbridge/metadata"
	"kraftbridge/phases"
)

// tellPatience is how long a rollback waits for a broker that does not answer.
// The next controller sends it the full state anyway.
const tellPatience = 10 * time.Second

// progress is how far this leader has come in the committed transition. Every
// step can be repeated, so a new leader starts from the first.
type progress struct {
	startedAt time.Time
	// step names the current one for status.
	step    string
	entered []string
	// ready means that the work outside the log is done and the next entry may say so.
	ready bool

	drain, blindDrain drainState
	draining          *drainState

	repaired   bool
	answeredAt time.Time
	// adoptedAt is the end of the last adoption.
	adoptedAt int64

	// releasing ends all writing to ZooKeeper and to brokers.
	releasing, released bool
	// frozen ends all decisions but the seal.
	frozen bool
}

// enter makes step the current one, and logs it the first time.
func (c *Core) enter(step string) {
	p := &c.leader.progress
	if p.step = step; !slices.Contains(p.entered, step) {
		p.entered = append(p.entered, step)
		c.logStep(c.transition(), step)
	}
}

// logStep comes before the step's first effect, so the log of a node that died says how far it can have come.
func (c *Core) logStep(transition phases.Transition, step string) {
	c.cfg.Log.Info().Str("transition", string(transition)).Str("step", step).Msg("a step begins")
}

type drainState struct {
	done    bool
	retryAt time.Time
}

// drain reports whether the view holds all that ZooKeeper held at the first call with this state.
func (c *Core) drain(state *drainState) bool {
	p := &c.leader.progress
	if !state.done && p.draining == nil && !c.now.Before(state.retryAt) {
		p.draining = state
		c.emit(Drain{})
	}
	return state.done && c.leader.mirror.view != nil
}

func (c *Core) drained(e Drained) {
	p := &c.leader.progress
	*p.draining = drainState{done: e.Err == nil && c.leader.mirror.problem == nil, retryAt: c.now.Add(retryDelay)}
	p.draining = nil
}

// movedOn follows a committed change of phase or transition.
func (c *Core) movedOn(before control) {
	l := c.leader
	next := progress{startedAt: c.now}
	if l.progress.draining != nil {
		next.draining = &drainState{} // its result is for the step that is over
	}
	l.progress = next
	if before.Phase != c.phase() || before.Transition == phases.Takeover {
		l.verifier.reset()
	}
	if c.phase() == phases.Mirror && before.Transition != phases.None {
		l.owner = owner{task: l.owner.task, then: l.owner.then}
		l.mirror.expectAll(c.ledger.image)
	}
	if before.Transition == phases.Rollback {
		c.logStep(phases.Rollback, "elect")
	}
	c.answerBegun()
}

// driveTransition does the transition's work outside the log.
func (c *Core) driveTransition() {
	p := &c.leader.progress
	if p.startedAt.IsZero() {
		p.startedAt = c.now
	}
	switch {
	case c.transition() == phases.Takeover && c.phase() == phases.Mirror:
		c.driveClaim()
	case c.transition() == phases.Takeover:
		c.driveAdoption()
	case c.transition() == phases.Rollback:
		c.driveRollback()
	case c.transition() == phases.Handover:
		c.driveHandover()
	}
}

// decideTransition puts the transition's next durable step into the proposal.
func (c *Core) decideTransition(p *proposal) {
	l := c.leader
	switch {
	case c.transition() == phases.None:
	case c.transition() == phases.Rollback:
		if l.progress.ready {
			p.control = control{Phase: phases.Mirror}
			c.record(p, &metadata.ZkMigrationStateRecord{State: metadata.MigrationPre})
		}
	case l.owner.lost != nil && !l.progress.frozen:
		p.control.Failure = string(c.transition()) + ": " + l.owner.lost.Error()
		p.control.Transition = phases.None
	case c.transition() == phases.Handover:
		if l.progress.ready {
			c.seal(p)
		}
	case c.phase() == phases.Mirror && !l.owner.claimed:
		if view := l.mirror.view; view != nil {
			p.control.ControllerEpoch = max(p.control.ControllerEpoch, view.ControllerEpoch+1)
		}
	case c.phase() == phases.Mirror:
		if l.progress.ready && l.mirror.lag() == 0 {
			p.control.Phase, p.control.ControllerEpoch = phases.DualWrite, l.owner.controllerEpoch
			c.record(p, &metadata.ZkMigrationStateRecord{State: metadata.MigrationDualWrite})
		}
	case !l.progress.repaired:
		l.progress.repaired = true
		l.controller.Takeover(p.tx, nil)
	case l.progress.ready && c.adoptionsWritten():
		p.control.Transition = phases.None
	}
}

// driveClaim starts the gap in which the cluster has no controller, so it first lets slow work end.
// The epoch that it may claim is committed first, which a deposed leader cannot do.
func (c *Core) driveClaim() {
	l := c.leader
	switch {
	case l.owner.claimed:
		c.enter("catch-up")
		l.progress.ready = c.drain(&l.progress.drain)
	case l.owner.lost == nil && l.mirror.view != nil && l.mirror.view.ControllerEpoch < c.ledger.Control.ControllerEpoch &&
		l.mirror.lag() < proposalRecords && l.verifier.running == nil:
		c.run(Task{Kind: TaskTakeover, ControllerEpoch: c.ledger.Control.ControllerEpoch}, c.claimed)
		fallthrough
	default:
		c.enter("claim")
	}
}

// driveAdoption ends the time in which brokers write to ZooKeeper themselves:
// once all have heard of the new controller, what they had in hand gets a grace
// period to land, and a last drain takes it in.
func (c *Core) driveAdoption() {
	p := &c.leader.progress
	if p.answeredAt.IsZero() {
		c.enter("announce")
		if c.leader.link.controllerEpoch == 0 || len(c.unansweredBy(1)) > 0 {
			return
		}
		p.answeredAt = c.now
		c.cfg.Log.Info().Msg("every broker has its full state")
	}
	c.enter("adopt")
	if c.now.Sub(p.answeredAt) < c.cfg.AdoptGrace || !c.drain(&p.drain) {
		return
	}
	c.enter("tidy")
	if !p.ready && c.leader.owner.claimed && c.adoptionsWritten() {
		c.run(Task{Kind: TaskTidy, Image: c.ledger.image}, func(TaskDone) { p.ready = true })
	}
}

// adoptionsWritten reports whether no adopted change is left to write back. Outside
// the takeover, writing one back could undo a later write to the same znode.
func (c *Core) adoptionsWritten() bool {
	return c.leader.mirror.lag() == 0 && c.ledger.backlog.written >= c.leader.progress.adoptedAt
}

func (c *Core) driveRollback() {
	l := c.leader
	p := &l.progress
	if !p.releasing {
		c.enter("drain")
		told := len(c.unansweredBy(c.ledger.End)) == 0 || c.now.Sub(p.startedAt) >= tellPatience
		p.releasing = l.owner.lost != nil || l.owner.claimed && c.ledger.backlog.empty() && told
	}
	if !p.releasing {
		return
	}
	c.enter("release")
	c.stopLink()
	if !p.released && l.owner.lost == nil {
		c.run(Task{Kind: TaskRelease}, func(TaskDone) { p.released = true })
		return
	}
	// The mirror must not start from a view that lacks our own last writes.
	p.ready = c.drain(&p.drain)
}

func (c *Core) driveHandover() {
	l := c.leader
	p := &l.progress
	if p.frozen = p.frozen || c.marked(); !p.frozen {
		c.enter("mark")
		if l.owner.claimed {
			c.run(Task{Kind: TaskMark}, func(TaskDone) { p.frozen = true })
		}
		return
	}
	c.enter("seal")
	p.ready = !l.proposing && (c.ledger.backlog.empty() || c.zooKeeperBehind())
}

// marked reports whether ZooKeeper is seen to bear this log's mark of the handover.
func (c *Core) marked() bool {
	view := c.leader.mirror.view
	return view != nil && view.Owner == c.founding.LogID && view.OwnerPhase == string(phases.HandedOver)
}

// seal ends the log as stock controllers need it. The checks have shown that
// any ZooKeeper-mode registration left is of a stopped broker with no replica.
func (c *Core) seal(p *proposal) {
	for broker := range c.ledger.image.Brokers() {
		if broker.IsMigratingZkBroker {
			c.record(p, &metadata.UnregisterBrokerRecord{BrokerID: broker.BrokerID, BrokerEpoch: broker.BrokerEpoch})
		}
	}
	c.record(p, &metadata.ZkMigrationStateRecord{State: metadata.MigrationDone})
	p.control = control{Phase: phases.HandedOver}
}
