package core

import (
	"time"

	"kraftbridge/metadata"
	"kraftbridge/phases"
)

// tellPatience is how long a rollback waits for a broker that does not answer.
// The next controller sends it the full state anyway.
const tellPatience = 10 * time.Second

func (c *Core) driveRollback() {
	l := c.leader
	switch p := &l.progress; {
	case c.at(draining):
		told := len(c.unansweredBy(c.ledger.End)) == 0 || c.now.Sub(p.since) >= tellPatience
		if l.owner.lost != nil || l.owner.claimed && c.ledger.backlog.empty() && told {
			c.move(releasing)
			c.stopLink()
		}
	case c.at(releasing) && l.owner.lost != nil:
		c.move(rereading)
	case c.at(releasing):
		c.runThenMove(Task{Kind: TaskRelease}, rereading, nil)
	case c.at(rereading) && c.drain(p.drain):
		c.move(released)
	}
}

func (c *Core) decideRollback(p *proposal) {
	if c.at(released) {
		p.control = control{
			Phase: phases.Mirror, Interrupted: p.control.Interrupted, SwitchedAt: p.tx.NextOffset(),
			RolledBackAt: c.now.UnixMilli(),
		}
		c.record(p, &metadata.ZkMigrationStateRecord{State: metadata.MigrationPre})
	}
}
