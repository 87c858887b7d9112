// Package phases says what a migration may do next. From the [Facts] of a
// cluster it makes the [Plan] of a [Transition]: named checks, each with every
// reason why it fails, and the steps that follow if all pass. It does no I/O.
package phases

import "slices"

// Phase is where a cluster stands.
type Phase string

// The phases, in order.
const (
	// Starting lasts until the log holds a whole copy of ZooKeeper.
	Starting       Phase = "starting"
	Mirror         Phase = "mirror"
	DualWrite      Phase = "dual-write"
	HandedOver     Phase = "handed-over"
	Decommissioned Phase = "decommissioned"
)

// Transition leads from one phase to another. It is named as its command is.
type Transition string

// The transitions. Repair leaves the phase as it is.
const (
	None         Transition = ""
	Takeover     Transition = "takeover"
	Rollback     Transition = "rollback"
	Repair       Transition = "repair"
	Handover     Transition = "handover"
	Decommission Transition = "decommission"
)

type route struct {
	from, to Phase
	checks   func(Facts) []Check
	steps    []Step
}

// routes holds every legal transition.
var routes = map[Transition]route{
	Takeover: {Mirror, DualWrite, takeoverChecks, []Step{
		{"dump", "save Kafka's znodes in the leader's directory"},
		{"depose", "replace /controller, and wait for the old controller to resign"},
		{"claim", "raise the controller epoch, which fences it"},
		{"catch-up", "commit what was written up to the claim"},
		{"announce", "send every broker its full state"},
		{"adopt", "adopt what brokers wrote before they heard of the change"},
		{"tidy", "finish pending deletions and clear the old controller's queues"},
	}},
	Rollback: {DualWrite, Mirror, rollbackChecks, []Step{
		{"drain", "stop changing metadata and finish writing to ZooKeeper"},
		{"release", "release the claim on ZooKeeper"},
		{"elect", "wait for a broker to become controller"},
	}},
	Repair: {DualWrite, DualWrite, repairChecks, []Step{
		{"rewrite", "overwrite each differing znode from the log"},
		{"tidy", "remove requests under /admin, which no controller will serve"},
	}},
	Handover: {DualWrite, HandedOver, handoverChecks, []Step{
		{"mark", "mark the handover in ZooKeeper; from here on there is no way back"},
		{"seal", "seal the log"},
		{"export", "write a stock controller's directory on each node and compare them"},
	}},
	Decommission: {HandedOver, Decommissioned, decommissionChecks, []Step{
		{"archive", "save Kafka's znodes to the archive and read it back"},
		{"remove", "remove those znodes, and no others"},
		{"mark", "mark the cluster as decommissioned"},
	}},
}

// Known reports whether t is a transition.
func (t Transition) Known() bool { return routes[t].checks != nil }

// Target returns the phase that t leads to.
func (t Transition) Target() Phase { return routes[t].to }

// Steps returns the steps of t, in order.
func (t Transition) Steps() []Step { return slices.Clone(routes[t].steps) }

// Next returns the transition that leads forward from p, if there is one.
func (p Phase) Next() Transition {
	for _, t := range []Transition{Takeover, Handover, Decommission} {
		if routes[t].from == p {
			return t
		}
	}
	return None
}
