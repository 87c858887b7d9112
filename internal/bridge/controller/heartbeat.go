package controller

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/metadata"
)

// Freshness is how long a heartbeat shows that a broker runs: two missed ones and a bit.
const Freshness = 5 * time.Second

// lease is what this leader has heard from one registered broker.
type lease struct {
	renewed   time.Time // the last heartbeat or registration, or the start of the term
	heartbeat time.Time // zero until this incarnation has sent one in this term
	offset    int64     // the last record that it has applied, or -1
	// farewell is, during a controlled shutdown, the offset of the last record
	// that moved its leaderships; otherwise -1.
	farewell int64
	// astray is since when its heartbeats may be going elsewhere. It is zero once it has been heard.
	astray time.Time
	// replaced means that another process has since asked for its id, and may be what answers at its address.
	replaced bool
	// startingUntil ends its headStart. It is zero once it has been unfenced.
	startingUntil time.Time
	// servedKRaft means that this leader has seen it unfenced in KRaft mode, and not in ZooKeeper mode since.
	servedKRaft bool
}

func newLease(now time.Time) *lease { return &lease{renewed: now, offset: -1, farewell: -1} }

func (c *call) lease(broker int32) *lease {
	if c.leases[broker] == nil {
		c.leases[broker] = newLease(c.tx.now)
	}
	return c.leases[broker]
}

func (c *call) expired(broker int32) bool {
	return c.tx.now.Sub(c.lease(broker).renewed) > c.config.sessionTimeout
}

// LastHeartbeat returns when the broker's current incarnation last sent one to this leader.
func (c *Controller) LastHeartbeat(broker int32) (time.Time, bool) {
	if l := c.leases[broker]; l != nil && !l.heartbeat.IsZero() {
		return l.heartbeat, true
	}
	return time.Time{}, false
}

func refuseHeartbeat(_ *kmsg.BrokerHeartbeatRequest, f *fault) *kmsg.BrokerHeartbeatResponse {
	return &kmsg.BrokerHeartbeatResponse{ErrorCode: f.code(), IsFenced: true}
}

func (c *call) heartbeat(request *kmsg.BrokerHeartbeatRequest) *kmsg.BrokerHeartbeatResponse {
	broker, f := c.sender(request.BrokerID, request.BrokerEpoch)
	if f != nil {
		return refuseHeartbeat(request, f)
	}
	l := c.lease(broker.BrokerID)
	moved := request.CurrentMetadataOffset != l.offset
	l.renewed, l.heartbeat, l.offset = c.tx.now, c.tx.now, request.CurrentMetadataOffset
	l.astray, l.replaced = time.Time{}, false
	// A broker epoch is the offset of the record that registered it.
	response := &kmsg.BrokerHeartbeatResponse{IsCaughtUp: l.offset >= broker.BrokerEpoch}
	switch {
	case l.farewell >= 0:
		response.ShouldShutdown = c.appliedByAll(l.farewell) && !c.leadsAny(broker.BrokerID)
	case request.WantShutdown && !request.WantFence && !broker.Fenced && c.leadsAny(broker.BrokerID):
		c.beginShutdown(broker)
	case request.WantShutdown:
		response.ShouldShutdown = true
	case request.WantFence && !broker.Fenced:
		c.fence(broker)
	case !request.WantFence && broker.Fenced && response.IsCaughtUp:
		c.unfence(broker)
	case broker.IsMigratingZkBroker && !response.IsCaughtUp && moved:
		// A ZooKeeper-mode broker counts the batches of its last read as if they were records,
		// so it reports too low an offset until it has read one more on its own. One that cannot
		// read at all asks every 10 ms for ever, so each offset earns a single record.
		c.tx.must(&metadata.NoOpRecord{})
	}
	if response.ShouldShutdown && !broker.Fenced {
		c.fence(broker)
	} else if response.ShouldShutdown {
		// As in stock, a partition whose last in-sync replica leaves gets another chance of an unclean election.
		c.tx.must(c.evictions(broker.BrokerID, c.image().PartitionsOn(broker.BrokerID))...)
	}
	c.failDirectories(broker, request.OfflineLogDirs)
	response.IsFenced = c.image().Broker(broker.BrokerID).Fenced
	return response
}

func (c *call) leadsAny(broker int32) bool {
	return c.tx.mode != Mirror && c.image().Leads(broker) // in mirror, ZooKeeper's controller moves them
}

// appliedByAll reports whether every KRaft broker that stays has applied the
// record at offset. A ZooKeeper-mode broker's offset says nothing of that: it
// acts on LeaderAndIsr, whose answer the caller awaits.
func (c *call) appliedByAll(offset int64) bool {
	for broker := range c.image().Brokers() {
		if l := c.lease(broker.BrokerID); !broker.Fenced && !broker.IsMigratingZkBroker && l.farewell < 0 && l.offset < offset {
			return false
		}
	}
	return true
}

func registrationChange(broker *metadata.RegisterBrokerRecord) *metadata.BrokerRegistrationChangeRecord {
	return &metadata.BrokerRegistrationChangeRecord{BrokerID: broker.BrokerID, BrokerEpoch: broker.BrokerEpoch}
}

func (c *call) beginShutdown(broker *metadata.RegisterBrokerRecord) {
	change := registrationChange(broker)
	change.InControlledShutdown = 1
	evictions := c.evictions(broker.BrokerID, c.image().PartitionsOn(broker.BrokerID))
	c.tx.must(append([]metadata.Record{change}, evictions...)...)
	c.lease(broker.BrokerID).farewell = c.tx.NextOffset() - 1
}

// fence moves the leaderships first, so that no prefix of the log has a fenced leader.
func (c *call) fence(broker *metadata.RegisterBrokerRecord) {
	change := registrationChange(broker)
	change.Fenced = metadata.Fence
	c.tx.must(append(c.evictions(broker.BrokerID, c.image().PartitionsOn(broker.BrokerID)), change)...)
	c.lease(broker.BrokerID).farewell = -1
}

func (c *call) unfence(broker *metadata.RegisterBrokerRecord) {
	change := registrationChange(broker)
	change.Fenced = metadata.Unfence
	c.tx.must(change)
	l := c.lease(broker.BrokerID)
	l.servedKRaft, l.startingUntil = !broker.IsMigratingZkBroker, time.Time{}
	if c.tx.mode != Mirror {
		// One pass over all partitions is quicker than looking up a broker's share of them.
		c.tx.must(c.elector().electLeaderless(c.image().Partitions())...)
	}
}

// fenceOneSilent fences the broker that has been silent longest, if its lease
// has run out. That order leaves the one with the newest data last in each ISR.
func (c *call) fenceOneSilent() {
	var oldest *metadata.RegisterBrokerRecord
	for broker := range c.image().Brokers() {
		if !broker.Fenced && c.expired(broker.BrokerID) &&
			(oldest == nil || c.lease(broker.BrokerID).renewed.Before(c.lease(oldest.BrokerID).renewed)) {
			oldest = broker
		}
	}
	if oldest != nil {
		c.fence(oldest)
	}
}
