// Package raftloop drives a raft.Node with a real clock, disk and peers.
//
// One goroutine owns the Node and waits for nothing but its inputs. Others write to the store, call peers (one for
// each peer and Lane) and read snapshot files, and post their results to it.
package raftloop

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"kraftbridge/internal/bridge/raft"
	"kraftbridge/internal/bridge/raft/store"
)

// Lane names one of the connections to a peer.
type Lane int

const (
	// Control carries heartbeats, votes, acknowledgements and hellos, which must never wait behind bulk work.
	Control Lane = iota
	// Bulk carries entries and snapshots.
	Bulk
)

// MaxRequestBytes bounds a request that Config.Call is given or Handle accepts.
const MaxRequestBytes = raft.MaxEntryBytes + 1<<20

// SnapshotPrefix starts the name of each snapshot file received from a leader. Open deletes the files with this prefix
// that are not the current snapshot, so a consumer that uses it for its own leaves none behind in a crash.
const SnapshotPrefix = "kraftbridge-snapshot-"

const (
	defaultTick = 100 * time.Millisecond
	// leaveTicks is raft's own limit on passing the lead on.
	leaveTicks = 10
)

// ErrStopped is returned once Run has ended.
var ErrStopped = errors.New("the raft loop has stopped")

type (
	// Event is news for the consumer.
	Event = raft.Event
	// Snapshot is a state to which the consumer resets. Its file stays until the consumer takes a newer Snapshot or
	// calls Compact.
	Snapshot = raft.Snapshot
	// Status is a node's view of its quorum.
	Status = raft.Status
	// VoterStatus is the leader's view of one voter.
	VoterStatus = raft.VoterStatus
)

// Config describes a node.
type Config struct {
	Dir, ClusterID string
	NodeID         int32
	Voters         []int32
	// Call carries a request to the peer's Handle and returns what that returned, the text of an error included.
	// If the peer's host refuses the connection, the error must wrap ECONNREFUSED.
	// It must return when ctx ends. At most one call is in flight for each peer and lane.
	Call func(ctx context.Context, peer int32, lane Lane, request []byte) ([]byte, error)
	// Found is asked of the voter with the lowest id, once every voter is empty. An error means not now: it shows in
	// Status.Waiting, and Found is asked again. So it is if a voter went away meanwhile.
	Found func(ctx context.Context) (logID [16]byte, epochBase int32, err error)
	// Tick is the time between heartbeats; zero means 100 ms. An election starts after 10 to 20 silent ticks, or
	// after one or two if the leader's process has ended.
	Tick time.Duration
	// TailEntries bounds the entries kept behind a snapshot for slow followers. Zero means 4096.
	TailEntries int
	Log         zerolog.Logger
}

// StoredClusterID returns the cluster to which dir belongs, if a node has run in it. Call it before Open.
func StoredClusterID(dir string) (id string, ok bool, err error) { return store.ClusterID(dir) }

// Events delivers the node's events in order. The consumer must be done with one before it takes the next.
// The channel is never closed.
func (l *Loop) Events() <-chan Event { return l.events }

// Status returns the node's latest view.
func (l *Loop) Status() Status {
	s := *l.status.Load()
	s.Voters = slices.Clone(s.Voters)
	return s
}

// Propose appends data, which must not be modified afterwards, if this node leads in that term. The entry is then
// committed, or an Event brings a new Role. It never blocks.
func (l *Loop) Propose(term uint64, data []byte) {
	l.inbox.Put(func() { l.node.Propose(term, data) })
}

// Compact hands over a snapshot of the state at index: a small blob, and a synced, immutable file in Config.Dir.
// The loop records it, trims the log and deletes the file that it supersedes, or this one if it is not the newest.
// It never blocks. A snapshot that cannot be used stops the loop.
func (l *Loop) Compact(index uint64, state []byte, path string) {
	s := Snapshot{Index: index, State: slices.Clone(state), Path: path}
	l.chores.Put(func() { l.compact(s) })
}

// Flush returns once the commit index, and the snapshots of earlier calls to Compact, are durable.
func (l *Loop) Flush(ctx context.Context) error {
	done := make(chan error, 1)
	l.chores.Put(func() {
		l.inbox.Put(func() { l.flushes = append(l.flushes, flush{l.node.Flush(), done}) })
	})
	return l.await(ctx, done)
}

// Leave passes the lead on, if this node has it, and returns when Run should be ended: within ten ticks, whatever the
// others do. Later proposals are dropped.
func (l *Loop) Leave(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, leaveTicks*l.cfg.Tick)
	defer cancel()
	l.inbox.Put(l.node.Leave)
	select {
	case <-l.left:
	case <-l.stopped:
	case <-ctx.Done():
	}
}

// Handle serves a peer's request. One that is malformed, or from another cluster or log, changes nothing.
func (l *Loop) Handle(ctx context.Context, request []byte) ([]byte, error) {
	r, err := decodeRequest(request)
	switch {
	case err != nil:
	case r.Snapshot != nil:
		err = l.receiveChunk(ctx, r)
	default:
		err = l.ask(ctx, func() error { return l.step(r.Message) })
	}
	if err != nil {
		return nil, err
	}
	return []byte{wireVersion}, nil
}
