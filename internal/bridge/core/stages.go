package core

import (
	"fmt"
	"slices"
	"time"

	"kraftbridge/phases"
)

// stage is how far this leader has come in the committed transition. It is not durable: every stage can be
// repeated, so a new leader starts from the first one of the phase and transition that it finds.
type stage string

const (
	idle stage = ""

	// A takeover, in mirror.
	deposing   stage = "deposing"    // replacing /controller, with the old controller's epoch left in force
	awaiting   stage = "awaiting"    // until the old controller has resigned
	overdue    stage = "overdue"     // committing that it has not
	claiming   stage = "claiming"    // raising the controller epoch
	catchingUp stage = "catching up" // reading what was written up to the claim
	caughtUp   stage = "caught up"   // committing dual-write

	// A takeover, in dual-write.
	mending    stage = "mending"    // electing leaders where the old controller had yet to
	announcing stage = "announcing" // until every broker has its full state
	adopting   stage = "adopting"   // until what brokers had in hand has landed
	tidying    stage = "tidying"
	tidied     stage = "tidied" // committing the end

	// A rollback.
	draining  stage = "draining"  // until ZooKeeper and the brokers have the whole log
	releasing stage = "releasing" // from here on nothing is written to ZooKeeper or sent to a broker
	rereading stage = "rereading" // the mirror must not start from a view that lacks our own last writes
	released  stage = "released"  // committing mirror

	// A handover.
	marking stage = "marking"
	sealing stage = "sealing" // nothing is decided but the seal
)

// stages gives the step of the plan that each stage belongs to, and its legal moves. One with none ends by a commit.
var stages = map[stage]struct {
	step string
	next []stage
}{
	idle: {"", []stage{deposing, mending, draining, marking}},

	deposing:   {"depose", []stage{awaiting}},
	awaiting:   {"depose", []stage{claiming, overdue}},
	overdue:    {"depose", []stage{claiming}},
	claiming:   {"claim", []stage{catchingUp, deposing}},
	catchingUp: {"catch-up", []stage{caughtUp}},
	caughtUp:   {"catch-up", nil},

	mending:    {"announce", []stage{announcing}},
	announcing: {"announce", []stage{adopting}},
	adopting:   {"adopt", []stage{tidying}},
	tidying:    {"tidy", []stage{tidied}},
	tidied:     {"tidy", nil},

	draining:  {"drain", []stage{releasing}},
	releasing: {"release", []stage{rereading}},
	rereading: {"release", []stage{released}},
	released:  {"release", nil},

	marking: {"mark", []stage{sealing}},
	sealing: {"seal", nil},
}

func firstStage(at control) stage {
	switch {
	case at.Transition == phases.Takeover && at.Phase == phases.Mirror: // guards: takeover-begins
		return deposing
	case at.Transition == phases.Takeover:
		return mending
	case at.Transition == phases.Rollback:
		return draining
	case at.Transition == phases.Handover:
		return marking
	}
	return idle
}

// progress is the current stage, and what it has under way.
type progress struct {
	stage stage
	since time.Time
	drain *drainState

	old oldController
	// adoptedAt is the end of the last adoption.
	adoptedAt int64
}

func (c *Core) at(stages ...stage) bool { return slices.Contains(stages, c.leader.progress.stage) }

// lettingGo reports whether a rollback has ended all writing to ZooKeeper and to brokers.
func (c *Core) lettingGo() bool { return c.at(releasing, rereading, released) }

func (c *Core) step() string { return stages[c.leader.progress.stage].step }

func (c *Core) move(to stage) {
	p := &c.leader.progress
	if !slices.Contains(stages[p.stage].next, to) {
		panic(fmt.Sprintf("no move from stage %q to %q", p.stage, to))
	}
	if step := stages[to].step; step != c.step() {
		c.logStep(c.transition(), step)
	}
	c.cfg.Log.Debug().Str("stage", string(to)).Msg("a stage begins")
	p.stage, p.since, p.drain = to, c.now, &drainState{}
}

// runThenMove starts the stage's task. Its end moves nothing if the transition was given up meanwhile.
func (c *Core) runThenMove(task Task, to stage, note func(TaskDone)) {
	from := c.leader.progress.stage
	c.run(task, func(e TaskDone) {
		if !c.at(from) {
			return
		}
		if note != nil {
			note(e)
		}
		c.move(to)
	})
}

// logStep comes before the step's first effect, so the log of a node that died says how far it can have come.
func (c *Core) logStep(transition phases.Transition, step string) {
	c.cfg.Log.Info().Str("transition", string(transition)).Str("step", step).Msg("a step begins")
}

// driveTransition does the transition's work outside the log, as far as it can go now.
func (c *Core) driveTransition() {
	if first := firstStage(c.ledger.Control); c.at(idle) && first != idle {
		c.move(first)
	}
	for from := idle; !c.at(from); {
		from = c.leader.progress.stage
		switch c.transition() {
		case phases.Takeover: // guards: takeover-is-driven
			c.driveTakeover()
		case phases.Rollback:
			c.driveRollback()
		case phases.Handover:
			c.driveHandover()
		default:
		}
	}
}

// decideTransition puts the transition's next durable step into the proposal.
func (c *Core) decideTransition(p *proposal) {
	switch lost := c.leader.owner.lost; {
	case c.at(idle):
	case c.transition() == phases.Rollback:
		c.decideRollback(p)
	case c.at(sealing):
		c.decideSeal(p)
	case lost != nil:
		p.control.Failure, p.control.GivenUp = string(c.transition())+": "+lost.Error(), c.transition()
		p.control.Transition = phases.None
	case c.transition() == phases.Takeover: // guards: takeover-is-decided
		c.decideTakeover(p)
	}
}

// movedOn follows a committed change of phase or transition.
func (c *Core) movedOn(before control) {
	l := c.leader
	l.progress, l.owner.blindDrain = progress{}, &drainState{}
	if before.Phase != c.phase() || before.Transition == phases.Takeover {
		l.verifier.reset()
	}
	if c.phase() == phases.Mirror && before.Transition != phases.None {
		l.owner = owner{task: l.owner.task, then: l.owner.then, blindDrain: &drainState{}}
		l.mirror.expectAll(c.ledger.image)
	}
	l.link.first = before.Phase == phases.Mirror && c.phase() == phases.DualWrite
	if before.Transition == phases.Rollback {
		c.logStep(phases.Rollback, "elect")
	}
	c.answerBegun()
}
