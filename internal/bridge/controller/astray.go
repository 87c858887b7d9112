package controller

import (
	"time"

	"kraftbridge/metadata"
)

// A heartbeat that went to a leader whose host fell silent waits there for the broker's request timeout, 30 s by
// default in ZooKeeper mode, and no other is sent meanwhile. So until a broker has been heard, another sign of life
// renews its lease.

// maxAstray ends that for a broker that answers but cannot reach this leader.
const maxAstray = 5 * time.Minute

func (l *lease) mayBeAstray(now time.Time) bool {
	return !l.astray.IsZero() && !l.replaced && now.Sub(l.astray) < maxAstray
}

// Astray lists the unfenced brokers that the caller should look for, and [Controller.Vouch] for if they answer.
func (c *Controller) Astray(image *metadata.Image, now time.Time) (brokers []*metadata.RegisterBrokerRecord) {
	for broker := range image.Brokers() {
		if l := c.leases[broker.BrokerID]; l != nil && !broker.Fenced && l.mayBeAstray(now) && now.Sub(l.renewed) >= c.config.sessionTimeout/4 {
			brokers = append(brokers, broker)
		}
	}
	return brokers
}

// Vouch notes that a broker has answered at its address.
func (c *Controller) Vouch(broker int32, now time.Time) {
	if l := c.leases[broker]; l != nil && l.mayBeAstray(now) {
		l.renewed = now
	}
}

// Excuse takes a time in which this leader could not listen off every broker's silence.
func (c *Controller) Excuse(absence time.Duration, now time.Time) {
	for _, l := range c.leases {
		if l.renewed = l.renewed.Add(absence); l.renewed.After(now) {
			l.renewed = now
		}
		if l.astray.IsZero() {
			l.astray = now // it may have given up on this node, and be waiting for another
		}
	}
}
