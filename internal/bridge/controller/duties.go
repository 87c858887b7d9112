package controller

import (
	"time"

	"kraftbridge/metadata"
)

// maxRebalanceMoves bounds the leaderships that one Tick moves.
const maxRebalanceMoves = 1000

// duties holds when each periodic duty is next due.
type duties struct {
	rebalance, elections, tokens time.Time
}

// Tick does what time alone calls for. Call it a few times a second.
func (c *Controller) Tick(tx *Txn) {
	call := &call{Controller: c, tx: tx}
	call.fenceOneSilent()
	if tx.mode != Active {
		return
	}
	if call.due(&c.duties.elections, c.config.uncleanInterval) {
		tx.must(call.elector().electLeaderless(tx.Image().Partitions())...)
	}
	if c.config.rebalance && call.due(&c.duties.rebalance, c.config.rebalanceInterval) {
		call.rebalance()
	}
	if call.due(&c.duties.tokens, c.config.tokenSweepInterval) {
		call.sweepTokens()
	}
}

func (c *call) due(next *time.Time, interval time.Duration) bool {
	if c.tx.now.Before(*next) {
		return false
	}
	*next = c.tx.now.Add(interval)
	return true
}

// rebalance hands partitions back to their first replicas, and stays due while more are left.
func (c *call) rebalance() {
	e := c.elector()
	var records []metadata.Record
	for p := range c.image().Partitions() {
		if hasPreferredLeader(p) {
			continue
		}
		if records = appendChange(records, e.change(p, unchanged(p, electPreferred))); len(records) == maxRebalanceMoves {
			c.duties.rebalance = c.tx.now
			break
		}
	}
	c.tx.must(records...)
}

func hasPreferredLeader(p *metadata.Partition) bool {
	return len(p.Replicas) > 0 && p.Leader == p.Replicas[0]
}
