// Package controller makes a Kafka controller's decisions: a request and the
// metadata go in, and records and a reply come out. It owns no goroutine,
// clock, socket or randomness.
//
// The caller makes one [Controller] for each term as leader and calls it from
// one goroutine. It commits each [Txn] before it sends the replies or starts
// the next, and drops the Controller if a commit fails.
package controller

import (
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"kraftbridge/internal/kafka/authz"
	"kraftbridge/metadata"
)

// Mode says how much of the cluster the controller owns. Each includes the one before.
type Mode int8

const (
	// Mirror keeps registrations and leases. ZooKeeper's controller owns all else.
	Mirror Mode = iota
	// Adopting also owns leaders, ISRs, directories and producer ids.
	Adopting
	// Active also takes admin requests and does the periodic duties.
	Active
)

// Controller holds what a leader knows beyond the log. Losing it loses nothing.
type Controller struct {
	config Config
	leases map[int32]*lease
	duties duties
}

// New starts a term. Every registered broker gets a fresh lease.
func New(config Config, image *metadata.Image, now time.Time) *Controller {
	// Elections are due at once, since this node's properties may allow what the last leader's did not.
	due := duties{rebalance: now.Add(config.rebalanceInterval), elections: now, tokens: now}
	c := &Controller{config: config, leases: map[int32]*lease{}, duties: due}
	for broker := range image.Brokers() {
		l := newLease(now)
		l.astray, l.servedKRaft = now, !broker.IsMigratingZkBroker && !broker.Fenced
		c.leases[broker.BrokerID] = l
	}
	return c
}

// call is one request, or one duty, being decided.
type call struct {
	*Controller
	tx     *Txn
	caller authz.Caller
}

func (c *call) image() *metadata.Image { return c.tx.Image() }

func (c *call) findPartition(topic string, index int32) (*metadata.Partition, *fault) {
	if p := c.image().PartitionByKey(metadata.PartitionKey{Topic: topic, Index: index}); p != nil {
		return p, nil
	}
	return nil, fail(kerr.UnknownTopicOrPartition, "Partition %d of topic %.300q does not exist.", index, topic)
}

// may asks the authorizer, for a right whose absence does not refuse the request.
func (c *call) may(op metadata.Operation, resource metadata.ResourceType, name string) bool {
	return c.config.Policy.Allowed(c.image(), c.caller, op, resource, name)
}

// require asks the authorizer, and reports a denial.
func (c *call) require(op metadata.Operation, resource metadata.ResourceType, name string) *fault {
	if c.may(op, resource, name) {
		return nil
	}
	return c.deny(op, resource, name)
}

func (c *call) deny(op metadata.Operation, resource metadata.ResourceType, name string) *fault {
	what := fmt.Sprintf("%s on %s %.249q", op, resource, name)
	if c.config.Denied != nil {
		c.config.Denied(c.caller, what)
	}
	code := kerr.ClusterAuthorizationFailed
	switch resource {
	case metadata.ResourceTopic:
		code = kerr.TopicAuthorizationFailed
	case metadata.ResourceUser:
		code = kerr.DelegationTokenAuthorizationFailed
	}
	return fail(code, "Authorization failed: %.200s lacks %s.", c.caller.Principal, what)
}
