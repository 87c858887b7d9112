package core

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"kraftbridge/internal/base/problem"
	"kraftbridge/metadata"
	"kraftbridge/phases"
)

// A ZooKeeper-mode broker that switches between a ZooKeeper and a KRaft controller closes its connections without ending
// the requests on them. After losing an AlterPartition or an AllocateProducerIds so, it sends no other until it restarts.

// examineInterval is far longer than a sound broker takes over either request.
const examineInterval = 10 * time.Second

// Examine looks for that in the brokers that have run since before the last switch.
type Examine struct {
	Image   *metadata.Image
	Brokers []*metadata.RegisterBrokerRecord
}

// Symptoms is what a broker should be asking the controller about.
type Symptoms struct {
	BrokerEpoch int64
	// Behind is a partition that it leads, whose ISR lacks Follower although that has caught up.
	Behind   *metadata.Partition
	Follower int32
	// NoProducerIDs means that it has none to give out.
	NoProducerIDs bool
	// Denied means that it does not let the node ask.
	Denied bool
}

// Examined ends an Examine.
type Examined map[int32]Symptoms

func (Examine) effect()   {}
func (Examined) outcome() {}

// stalls holds the last two findings. A symptom counts if both have it.
type stalls struct {
	running      bool
	endedAt      time.Time
	before, last Examined
}

func (c *Core) examine() {
	s, view := &c.leader.stalls, c.leader.mirror.view
	if c.transition() != phases.None || c.zooKeeperProblem() != nil || c.leader.owner.lost != nil || view == nil || view.Controller < 0 {
		// No controller may be answering, and a question just before a broker's switch could cost it the request.
		s.before, s.last, s.endedAt = nil, nil, c.now
		return
	}
	if s.running || c.now.Sub(s.endedAt) < examineInterval {
		return
	}
	e := Examine{Image: c.ledger.image}
	for broker := range e.Image.Brokers() {
		if broker.IsMigratingZkBroker && !broker.Fenced && broker.BrokerEpoch < c.ledger.Control.SwitchedAt {
			e.Brokers = append(e.Brokers, broker)
		}
	}
	if s.running = len(e.Brokers) > 0; s.running {
		c.emit(e)
	} else {
		c.examined(nil)
	}
}

func (c *Core) examined(e Examined) {
	c.leader.stalls = stalls{endedAt: c.now, before: c.leader.stalls.last, last: e}
}

func (c *Core) stalledBrokers() (problems []problem.Problem) {
	s := c.leader.stalls
	for _, id := range slices.Sorted(maps.Keys(s.last)) {
		before, now := s.before[id], s.last[id]
		if before.BrokerEpoch != now.BrokerEpoch || now.BrokerEpoch != c.brokerEpoch(id) {
			continue
		}
		if p := now.Behind; p != nil && p == before.Behind && p == c.ledger.image.PartitionByKey(p.Key()) {
			problems = append(problems, problem.OfBroker(id,
				fmt.Sprintf("proposes no ISR change for %s-%d, although broker %d has caught up; the change of controller may have cost it a request", p.Topic.Name, p.Index, now.Follower),
				fmt.Sprintf("restart it; if that ISR stays short, restart broker %d", now.Follower)))
		}
		if now.NoProducerIDs && before.NoProducerIDs {
			problems = append(problems, problem.OfBroker(id,
				"has run out of producer ids and asks for no more; the change of controller may have cost it a request", "restart it"))
		}
	}
	return problems
}

func (c *Core) unexaminedBrokers() []problem.Problem {
	for _, id := range slices.Sorted(maps.Keys(c.leader.stalls.last)) {
		if c.leader.stalls.last[id].Denied {
			return []problem.Problem{problem.OfBroker(id, "does not let the nodes check whether the change of controller has cost it a request",
				"allow their principal IdempotentWrite on the cluster, and Describe on every topic")}
		}
	}
	return nil
}
