package core

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/bridge/api"
	"kraftbridge/internal/bridge/propagator"
	"kraftbridge/internal/bridge/raft"
	"kraftbridge/internal/kafka/authz"
	"kraftbridge/metadata"
	"kraftbridge/verify"
	"kraftbridge/zkreader"
)

// Event is something that happened outside the core.
type Event interface{ event() }

// Founded names the log that this node belongs to.
type Founded raft.Founding

// Restored resets the ledger to a snapshot.
type Restored struct {
	Index, Term uint64
	State       []byte
	Image       *metadata.Image
	Path        string
}

// Committed is the next raft entry.
type Committed raft.Entry

// Role is raft's view of who leads.
type Role raft.Role

// Replayed says that all entries known to be committed at start have been delivered.
type Replayed struct{}

// EventsOf puts raft's news in the order in which the core takes them. image is the content of its snapshot, if it has one.
func EventsOf(e raft.Event, image *metadata.Image) (events []Event) {
	if e.Founded != nil {
		events = append(events, Founded(*e.Founded))
	}
	if s := e.Snapshot; s != nil {
		events = append(events, Restored{Index: s.Index, Term: s.Term, State: s.State, Image: image, Path: s.Path})
	}
	for _, entry := range e.Entries {
		events = append(events, Committed(entry))
	}
	if e.Role != nil {
		events = append(events, Role(*e.Role))
	}
	if e.Replayed {
		events = append(events, Replayed{})
	}
	return events
}

// StockSeen says that a stock controller at a voter's address carries on this log.
type StockSeen struct{}

// Class says what a request waits for before and after its decision.
type Class int8

// The classes of request.
const (
	// Admin changes are acknowledged only once they are in both stores.
	Admin Class = iota
	// Broker requests wait for ZooKeeper only while it keeps up.
	Broker
	// Query changes nothing.
	Query
)

// Request is a Kafka request for the controller. It gets exactly one Reply.
type Request struct {
	ID     uint64
	Class  Class
	Caller authz.Caller
	Body   kmsg.Request
}

// Command is an operator's call. It gets exactly one Answer.
type Command struct {
	ID        uint64
	Principal string
	Request   api.Request
}

// Result is what a worker of the leader of Term has to report.
type Result struct {
	Term    uint64
	Outcome Outcome
}

func (Founded) event()   {}
func (Restored) event()  {}
func (Committed) event() {}
func (Role) event()      {}
func (Replayed) event()  {}
func (StockSeen) event() {}
func (Request) event()   {}
func (Command) event()   {}
func (Result) event()    {}

// Outcome is the content of a Result.
type Outcome interface{ outcome() }

// Followed is the next step of the tail of ZooKeeper, or why there is none.
type Followed struct {
	Update zkreader.Update
	Err    error
}

// Drained ends a Drain, after the Followed that it caused.
type Drained struct{ Err error }

// Compared ends a Compare, after the Followed that it caused.
type Compared struct {
	Differences []verify.Difference
	Err         error
}

// LevelFound ends a FindLevel.
type LevelFound struct {
	Level metadata.Level
	Err   error
}

// Probed ends a Probe.
type Probed struct {
	Problems []problem.Problem
	// OtherTargets names the nodes that would end the migration on another release than the leader.
	OtherTargets []problem.Problem
}

// TaskDone ends a Task.
type TaskDone struct {
	Err error
	// ControllerEpoch, Offset and ProducerIDLimit are the writer's, once there is one.
	ControllerEpoch int32
	Offset          int64
	ProducerIDLimit int64
	// Deposed is the broker whose resignation a TaskDepose leaves to await, or -1.
	Deposed int32
	// Overwritten lists the znodes that held someone else's write.
	Overwritten []string
	// Path is the file that a TaskDump wrote.
	Path string
}

// Told is the progress of the link that was started with ControllerEpoch.
type Told struct {
	ControllerEpoch int32
	Progress        propagator.Progress
}

func (Followed) outcome()   {}
func (Drained) outcome()    {}
func (Compared) outcome()   {}
func (LevelFound) outcome() {}
func (Probed) outcome()     {}
func (TaskDone) outcome()   {}
func (Told) outcome()       {}
