package raft

import (
	"fmt"
	"slices"
)

const (
	// MaxEntryBytes bounds the data of one entry.
	MaxEntryBytes = 64 << 20
	// MaxStateBytes bounds Snapshot.State.
	MaxStateBytes = 1 << 20
	// NoLeader stands in for the node id of an unknown leader.
	NoLeader int32 = -1
)

// ID is a raft id: an incarnation in the high half, a node id in the low half.
type ID uint64

// NewID joins a node id, which is not negative, and an incarnation, which is not zero.
func NewID(node int32, incarnation uint32) ID { return ID(incarnation)<<32 | ID(uint32(node)) }

// Node returns the node id.
func (id ID) Node() int32 { return int32(uint32(id)) }

func (id ID) valid() bool { return id>>32 != 0 && id.Node() >= 0 }

// Founding is the birth certificate of a log. It never changes.
type Founding struct {
	LogID     [16]byte
	EpochBase int32
	Members   []ID // the first members, in order of node id
}

func (f *Founding) equal(g *Founding) bool {
	return f.LogID == g.LogID && f.EpochBase == g.EpochBase && slices.Equal(f.Members, g.Members)
}

func (f *Founding) voters() []int32 {
	nodes := make([]int32, len(f.Members))
	for i, id := range f.Members {
		nodes[i] = id.Node()
	}
	return nodes
}

// Entry is a committed entry. Data is empty for a new leader's first entry and for a change of members.
// Data is shared with the log and must not be modified.
type Entry struct {
	Index, Term uint64
	Data        []byte
}

// Snapshot is the state machine's state once the entry at Index is applied.
type Snapshot struct {
	Index, Term uint64
	State       []byte
	// Path names the file that holds the bulk of the state, Size and Checksum describe it. A Node only passes them on.
	Path     string
	Size     int64
	Checksum uint32
	Members  []ID // as of Index
}

// Role is a node's view of who leads.
type Role struct {
	Term     uint64
	Leader   int32 // NoLeader if unknown
	IsLeader bool
}

// Event is news for the state machine, to be handled in the order of the fields.
type Event struct {
	// Founded comes once in each run, before all else.
	Founded *Founding
	// Snapshot replaces the state machine's state.
	Snapshot *Snapshot
	// Entries follow the last entry or snapshot without a gap.
	Entries []Entry
	// Role comes on each change. A leader is told that it leads before it gets any entry of its term.
	Role *Role
	// Replayed is set once in each run, when all that storage knew to be committed has been delivered.
	Replayed bool
}

// CheckVoters reports whether node can be one of a quorum of these voters.
func CheckVoters(node int32, voters []int32) error {
	sorted := slices.Sorted(slices.Values(voters))
	switch n := len(sorted); {
	case n != 1 && n != 3 && n != 5:
		return fmt.Errorf("a quorum has 1, 3 or 5 voters, but %d are listed", n)
	case sorted[0] < 0:
		return fmt.Errorf("voter id %d is negative", sorted[0])
	case len(slices.Compact(sorted)) != n:
		return fmt.Errorf("the voters %v list an id twice", voters)
	case !slices.Contains(voters, node):
		return fmt.Errorf("node %d is not among the voters %v", node, voters)
	}
	return nil
}
