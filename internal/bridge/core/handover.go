package core

import (
	"kraftbridge/metadata"
	"kraftbridge/phases"
)

func (c *Core) driveHandover() {
	switch {
	case !c.at(marking):
	case c.marked(): // guards: mark-before-seal
		c.move(sealing)
	case c.leader.owner.claimed:
		c.runThenMove(Task{Kind: TaskMark}, sealing, nil)
	}
}

// marked reports whether ZooKeeper is seen to bear this log's mark of the handover.
func (c *Core) marked() bool {
	view := c.leader.mirror.view
	return view != nil && view.Owner == c.founding.LogID && view.OwnerPhase == string(phases.HandedOver)
}

// decideSeal ends the log as stock controllers need it. The checks have shown that
// any ZooKeeper-mode registration left is of a stopped broker with no replica.
func (c *Core) decideSeal(p *proposal) {
	if !c.ledger.backlog.empty() && !c.zooKeeperBehind() {
		return
	}
	for broker := range c.ledger.image.Brokers() {
		if broker.IsMigratingZkBroker {
			c.record(p, &metadata.UnregisterBrokerRecord{BrokerID: broker.BrokerID, BrokerEpoch: broker.BrokerEpoch})
		}
	}
	c.record(p, &metadata.ZkMigrationStateRecord{State: metadata.MigrationDone})
	p.control = control{Phase: phases.HandedOver}
}
