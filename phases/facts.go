package phases

import "kraftbridge/internal/base/problem"

// Mode is how a broker runs, as far as the controller can tell.
type Mode string

// The modes of a broker.
const (
	// Absent is named by an assignment but neither running nor registered.
	Absent Mode = "absent"
	// Unflagged runs in ZooKeeper mode and has not registered with the quorum.
	Unflagged Mode = "unflagged"
	// ZooKeeper last registered in ZooKeeper mode, with the migration flag.
	ZooKeeper Mode = "zookeeper"
	// KRaft last registered in KRaft mode.
	KRaft Mode = "kraft"
)

// Broker is what is known of one broker.
type Broker struct {
	ID   int32
	Mode Mode
	// Active means unfenced, not shutting down, and heard from lately.
	Active        bool
	Fenced        bool
	HoldsReplicas bool
	// InZooKeeper means that it has a znode under /brokers/ids.
	InZooKeeper bool
	// Formatted means that its disks were formatted for KRaft.
	Formatted bool
	// Interrupted means that the takeover fenced it as the controller before it had resigned, and it still runs.
	Interrupted bool
	// Trouble is why the quorum turned it away, if it did.
	Trouble *problem.Problem
}

// Facts is all that the checks look at. An empty list of problems is good news.
type Facts struct {
	Phase Phase
	// Underway is the transition that has begun and not ended.
	Underway Transition
	Brokers  []Broker
	// Target is the release that the migration ends on, if that is known.
	Target string

	// ZooKeeper is why it cannot be read or written now.
	ZooKeeper []problem.Problem
	// OtherClaim is the sign of another migration in ZooKeeper.
	OtherClaim []problem.Problem
	// LostClaim is why this log, in dual-write, no longer owns ZooKeeper.
	LostClaim []problem.Problem
	// Forced means that a forced rollback has taken the claim and not yet released it.
	Forced bool
	// Marked means that ZooKeeper bears the mark of the handover.
	Marked bool
	// Blockers are znodes that cannot be converted.
	Blockers []problem.Problem
	// Unfit are the dynamic settings that the target's brokers would refuse.
	Unfit []problem.Problem

	// Compared means that Divergence rests on a full, recent reading of ZooKeeper.
	Compared   bool
	Divergence []problem.Problem
	// Probed means that Access and OtherTargets rest on a recent answer of every node.
	Probed bool
	Access []problem.Problem
	// OtherTargets names the nodes that would end the migration on another release.
	OtherTargets []problem.Problem

	// Stranding is what would keep the stock controllers from forming a quorum.
	Stranding []problem.Problem
	// Trial is why stock controllers fail on a copy of the log. TrialDue means that they have yet to be tried.
	Trial    []problem.Problem
	TrialDue bool

	// Stock is why the stock controllers are not seen to run this cluster.
	Stock []problem.Problem
	// Clients are the programs that still use ZooKeeper.
	Clients []problem.Problem
}
