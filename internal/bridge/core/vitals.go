package core

import (
	"time"

	"kraftbridge/internal/bridge/propagator"
	"kraftbridge/metadata"
	"kraftbridge/phases"
)

// Vitals is what monitoring shows of a node. It shares nothing that changes, so any goroutine may read it.
type Vitals struct {
	Phase      phases.Phase
	Transition phases.Transition
	Log        *Log
	// Leader is nil unless this node leads the quorum.
	Leader *LeaderVitals
}

// LeaderVitals is what only the leader knows.
type LeaderVitals struct {
	// Active means that this node is the cluster's controller.
	Active bool
	// ZooKeeperController is the broker that is, or -1.
	ZooKeeperController int32
	ZooKeeperUp         bool
	ClaimLost           bool
	QueuedRequests      int

	// MirrorLag counts the resources that have changed in ZooKeeper and not yet in the log.
	MirrorLag int
	// Unwritten counts the records that ZooKeeper lacks; the oldest has waited for UnwrittenFor.
	Unwritten    int64
	UnwrittenFor time.Duration
	// Divergent counts the resources on which the stores disagree.
	Divergent int
	// ComparedAt is the start of the last full comparison, or zero.
	ComparedAt time.Time

	Brokers []phases.Broker
	// Links has the unfenced ZooKeeper-mode brokers that this leader commands, which it has told up to the offset Told.
	Links []propagator.Progress
	Told  int64
}

// Vitals costs the number of brokers, however many partitions, differences or findings there are.
func (c *Core) Vitals() Vitals {
	v := Vitals{Phase: c.phase(), Transition: c.transition(), Log: c.Log()}
	if c.exported {
		v.Phase, v.Transition = phases.HandedOver, phases.None
	} else if c.leader != nil && c.leader.controller != nil {
		v.Leader = c.leaderVitals()
	}
	return v
}

func (c *Core) leaderVitals() *LeaderVitals {
	l := c.leader
	v := &LeaderVitals{
		Active: c.commandsBrokers(), ZooKeeperController: -1, ZooKeeperUp: c.zooKeeperProblem() == nil, ClaimLost: l.owner.lost != nil,
		QueuedRequests: len(l.queue), Divergent: len(l.verifier.divergent) + len(l.verifier.foreign), ComparedAt: l.verifier.fullAt,
		Brokers: c.brokerFacts(), Links: l.link.progress(c.ledger.image), Told: l.link.offset,
	}
	if view := l.mirror.view; view != nil && view.KRaftControllerEpoch < 0 {
		v.ZooKeeperController = view.Controller
	}
	if c.absorbing() {
		v.MirrorLag = l.mirror.lag()
	}
	if b := &c.ledger.backlog; c.phase() == phases.DualWrite && !b.empty() {
		v.Unwritten, v.UnwrittenFor = c.ledger.End-b.written, c.now.Sub(b.steps[0].at)
	}
	return v
}

func (k *link) progress(image *metadata.Image) (all []propagator.Progress) {
	for broker := range image.Brokers() {
		if k.controllerEpoch != 0 && broker.IsMigratingZkBroker && !broker.Fenced {
			progress := k.brokers[broker.BrokerID]
			progress.Broker = broker.BrokerID
			all = append(all, progress)
		}
	}
	return all
}

// LastCommitted returns when this leader's latest proposal was made, once that is
// committed, and otherwise zero. Asked before each Advance, it shows every proposal.
func (c *Core) LastCommitted() (proposedAt time.Time) {
	if c.leader == nil || c.leader.proposing {
		return time.Time{}
	}
	return c.leader.proposedAt
}
