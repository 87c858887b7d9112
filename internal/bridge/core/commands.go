package core

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/bridge/api"
	"kraftbridge/metadata"
	"kraftbridge/phases"
)

const (
	// planValidity is how long a plan's costly checks count for the begin that follows it.
	planValidity = time.Minute
	maxCommands  = 16
)

// command is an operator's plan or begin that has not been answered.
type command struct {
	Command
	// since is the earliest start of a costly check that counts.
	since time.Time
	dump  string
	// approved is set while the command waits for a proposal, and proposed once it is in one.
	approved, proposed bool
	// A repair rewrites, then tidies.
	rewritten, tidied bool
	plan              phases.Plan
}

// probe is the last attempt of all nodes to reach what a controller needs.
type probe struct {
	running bool
	// at is the start of the last probe that ended.
	at, startedAt time.Time
	problems      []problem.Problem
}

func (p *probe) finish(problems []problem.Problem) {
	p.running, p.at, p.problems = false, p.startedAt, problems
}

func (c *Core) accept(e Command) {
	request := e.Request
	refuse := func(code *kerr.Error, format string, args ...any) {
		c.emit(Answer{ID: e.ID, Refusal: api.Errorf(code, format, args...)})
	}
	switch {
	case request.Op == api.OpStatus:
		c.emit(Answer{ID: e.ID, Response: api.Response{Status: c.status()}})
	case !request.Transition.Known() || request.Transition == phases.Decommission:
		refuse(kerr.InvalidRequest, "a node has no transition named %.40q", request.Transition)
	case request.Op == api.OpBegin && request.ClusterID != c.cfg.ClusterID:
		refuse(kerr.InconsistentClusterID, "this is cluster %s, not %.40q", c.cfg.ClusterID, request.ClusterID)
	case c.exported:
		plan := phases.NewPlan(request.Transition, phases.Facts{Phase: phases.HandedOver})
		c.emit(Answer{ID: e.ID, Response: api.Response{Plan: &plan, Status: c.status()}})
	case c.leader == nil || c.leader.controller == nil:
		refuse(kerr.NotController, notLeader)
	case len(c.leader.commands) >= maxCommands:
		refuse(kerr.RequestTimedOut, "%d commands are already waiting; try again", maxCommands)
	default:
		since := c.now
		if request.Op == api.OpBegin && request.Transition != phases.Repair {
			since = since.Add(-planValidity)
		}
		c.leader.commands = append(c.leader.commands, &command{Command: e, since: since})
	}
}

// driveCommands checks each command anew, so that none begins on stale facts.
func (c *Core) driveCommands() {
	c.leader.commands = slices.DeleteFunc(c.leader.commands, func(cmd *command) bool {
		if cmd.proposed {
			return false
		}
		cmd.approved = false
		facts := c.facts(cmd.since)
		c.addTrial(&facts, cmd)
		cmd.plan = phases.NewPlan(cmd.Request.Transition, facts)
		switch {
		case cmd.plan.Has(phases.Failed), cmd.plan.Done, cmd.plan.Underway:
		case cmd.plan.Has(phases.NotRun):
			c.gather(cmd, facts)
			return false
		case cmd.Request.Op == api.OpPlan:
		case cmd.Request.Transition == phases.Repair:
			return c.driveRepair(cmd)
		case cmd.Request.Transition == phases.Takeover && cmd.dump == "":
			if c.idle() {
				c.logStep(phases.Takeover, "dump")
				c.run(Task{Kind: TaskDump}, func(e TaskDone) { cmd.dump = e.Path })
			}
			return false
		default:
			cmd.approved = true
			return false
		}
		c.answer(cmd, false)
		return true
	})
}

// gather starts the costly checks.
func (c *Core) gather(cmd *command, facts phases.Facts) {
	v, p := &c.leader.verifier, &c.leader.probe
	if v.wantedAt.Before(cmd.since) {
		v.wantedAt = cmd.since
	}
	if cmd.Request.Transition == phases.Takeover && !p.running && p.at.Before(cmd.since) {
		p.running, p.startedAt = true, c.now
		c.emit(Probe{})
	}
	if t := &c.leader.trial; cmd.Request.Transition == phases.Handover && facts.TrialDue && !t.running {
		t.running, t.startedAt = true, c.now
		c.emit(Try{})
	}
}

// beginCommand commits the first approved transition. Its checks ran on the state that p starts from.
func (c *Core) beginCommand(p *proposal) {
	i := slices.IndexFunc(c.leader.commands, func(cmd *command) bool { return cmd.approved && !cmd.proposed })
	if i < 0 || !p.control.samePlace(c.ledger.Control) {
		return
	}
	cmd := c.leader.commands[i]
	cmd.proposed, p.control.Transition, p.control.GivenUp, p.control.Failure = true, cmd.Request.Transition, phases.None, ""
	c.cfg.Log.Info().Str("transition", string(cmd.Request.Transition)).Str("principal", cmd.Principal).Msg("a transition begins")
}

func (c *Core) answerBegun() {
	c.leader.commands = slices.DeleteFunc(c.leader.commands, func(cmd *command) bool {
		if cmd.proposed {
			c.answer(cmd, true)
		}
		return cmd.proposed
	})
}

func (c *Core) answer(cmd *command, begun bool) {
	response := api.Response{Plan: &cmd.plan, Begun: begun, Dump: cmd.dump, Status: c.status()}
	if cmd.Request.Transition == phases.Repair {
		response.Changes = c.repairDigest()
	}
	c.emit(Answer{ID: cmd.ID, Response: response})
}

func (c *Core) failCommand(cmd *command, err error) {
	c.emit(Answer{ID: cmd.ID, Refusal: api.Errorf(kerr.UnknownServerError, "%v", err)})
}

func (c *Core) failCommands(transition phases.Transition, err error) {
	c.leader.commands = slices.DeleteFunc(c.leader.commands, func(cmd *command) bool {
		failed := cmd.Request.Op == api.OpBegin && cmd.Request.Transition == transition
		if failed {
			c.failCommand(cmd, err)
		}
		return failed
	})
}

// driveRepair overwrites the differences that the operator was shown, and reports whether cmd is answered.
func (c *Core) driveRepair(cmd *command) bool {
	l, b := c.leader, &c.ledger.backlog
	switch {
	case cmd.tidied:
		l.owner.overwritten = nil
		c.answer(cmd, true)
		return true
	case !c.idle() || !l.owner.claimed || b.blind():
	case cmd.rewritten:
		c.run(Task{Kind: TaskTidy, Image: c.ledger.image}, func(TaskDone) { cmd.tidied = true })
	case cmd.Request.Changes != c.repairDigest():
		c.failCommand(cmd, errors.New("nothing was changed, because the differences are no longer those that were shown; run repair again"))
		return true
	default:
		keys := c.leader.verifier.repairKeys()
		c.cfg.Log.Info().Str("principal", cmd.Principal).Int("resources", len(keys)).Msg("repairing ZooKeeper from the log")
		c.write(&metadata.Delta{Before: l.mirror.view.Image, After: b.base(c.ledger.image), Keys: keys}, b.written, func() {
			cmd.rewritten = true
			l.verifier.suspects.AddAll(keys)
		})
	}
	return false
}

// repairDigest identifies what a repair would overwrite.
func (c *Core) repairDigest() string {
	digest := sha256.New()
	for _, key := range c.leader.verifier.divergentKeys().Sorted() {
		fmt.Fprintln(digest, key, c.leader.verifier.divergent[key])
	}
	for _, f := range c.leader.verifier.foreign {
		fmt.Fprintln(digest, f.Path)
	}
	return hex.EncodeToString(digest.Sum(nil))
}
