package core

import (
	"time"

	"kraftbridge/metadata"
)

const (
	// absence is a gap between two ticks that shows that the leader itself was held up.
	absence = 3 * tickInterval
	// pingInterval paces the Pings of a broker that does not answer.
	pingInterval = 500 * time.Millisecond
)

// Ping asks whether a broker answers at its address, in the mode in which it is registered.
type Ping struct {
	Broker *metadata.RegisterBrokerRecord
}

// Pinged says that it does. A Ping that fails has no Result.
type Pinged Ping

func (Ping) effect()    {}
func (Pinged) outcome() {}

// tick does the controller's duties, and sees to it that no broker is fenced for a fault of the quorum's.
func (c *Core) tick(p *proposal) {
	l := c.leader
	if gap := c.now.Sub(l.tickedAt); gap > absence {
		l.controller.Excuse(gap-absence, c.now) // guards: own-pause
	}
	l.tickedAt = c.now
	l.controller.Tick(p.tx)
	for _, broker := range l.controller.Astray(p.tx.Image(), c.now) {
		if c.now.Sub(l.pings[broker.BrokerID]) >= pingInterval {
			l.pings[broker.BrokerID] = c.now
			c.emit(Ping{broker}) // guards: ping
		}
	}
}

func (c *Core) logFencing(delta *metadata.Delta) {
	for before := range delta.Before.Brokers() {
		if after := delta.After.Broker(before.BrokerID); !before.Fenced && after != nil && after.Fenced {
			c.cfg.Log.Info().Int32("broker", before.BrokerID).Bool("shutting_down", before.InControlledShutdown).Msg("a broker is fenced")
		}
	}
}
