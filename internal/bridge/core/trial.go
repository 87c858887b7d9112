package core

import (
	"errors"
	"time"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/bridge/api"
	"kraftbridge/metadata"
	"kraftbridge/phases"
)

// trialValidity is how long a trial counts for a begin. It outlasts planValidity because a trial takes long, and tests nothing that the cluster changes.
const trialValidity = 10 * time.Minute

// Try has every node start its stock command on a copy of its log.
type Try struct{}

// Tried ends a Try.
type Tried struct{ Problems []problem.Problem }

// TrialWanted asks any node for a TrialCopy.
type TrialWanted struct{ ID uint64 }

// TrialCopy is the log as it would be exported now. It must follow every earlier Snapshot.
type TrialCopy struct {
	ID     uint64
	Export Export
	Image  *metadata.Image
	Err    error
}

func (Try) effect()        {}
func (Tried) outcome()     {}
func (TrialWanted) event() {}
func (TrialCopy) effect()  {}

func (c *Core) copyForTrial(e TrialWanted) {
	if c.phase() != phases.DualWrite || c.exported {
		c.emit(TrialCopy{ID: e.ID, Err: errors.New("the node's log is not in dual-write; it may still be catching up")})
		return
	}
	c.emit(TrialCopy{ID: e.ID, Export: c.ledger.export(), Image: c.ledger.image})
}

// addTrial counts a trial that began after cmd arrived, or for a begin, one that passed lately.
func (c *Core) addTrial(f *phases.Facts, cmd *command) {
	t, since := &c.leader.trial, cmd.since
	if cmd.Request.Op == api.OpBegin {
		since = since.Add(planValidity)
		if len(t.problems) == 0 {
			since = since.Add(-trialValidity)
		}
	}
	if f.TrialDue = t.at.IsZero() || t.at.Before(since); !f.TrialDue {
		f.Trial = t.problems
	}
}
