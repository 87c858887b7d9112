package phases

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
	Trouble *Problem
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
	ZooKeeper []Problem
	// OtherClaim is the sign of another migration in ZooKeeper.
	OtherClaim []Problem
	// LostClaim is why this log, in dual-write, no longer owns ZooKeeper.
	LostClaim []Problem
	// Forced means that a forced rollback has taken the claim and not yet released it.
	Forced bool
	// Marked means that ZooKeeper bears the mark of the handover.
	Marked bool
	// Blockers are znodes that cannot be converted.
	Blockers []Problem
	// Unfit are the dynamic settings that the target's brokers would refuse.
	Unfit []Problem

	// Compared means that Divergence rests on a full, recent reading of ZooKeeper.
	Compared   bool
	Divergence []Problem
	// Probed means that Access and OtherTargets rest on a recent answer of every node.
	Probed bool
	Access []Problem
	// OtherTargets names the nodes that would end the migration on another release.
	OtherTargets []Problem

	// Stranding is what would keep the stock controllers from forming a quorum.
	Stranding []Problem
	// Trial is why stock controllers fail on a copy of the log. TrialDue means that they have yet to be tried.
	Trial    []Problem
	TrialDue bool

	// Stock is why the stock controllers are not seen to run this cluster.
	Stock []Problem
	// Clients are the programs that still use ZooKeeper.
	Clients []Problem
}

// Problem is one reason why a check fails.
type Problem struct {
	// Subject is the broker, node or znode concerned.
	Subject string `json:"subject"`
	Message string `json:"message"`
	Remedy  string `json:"remedy,omitempty"`
}

func (p Problem) String() string { return p.Subject + ": " + p.Message }
