package raft

import (
	"fmt"
	"slices"

	pb "go.etcd.io/raft/v3/raftpb"
)

// Storage keeps a node's State and entries. Entries may be called during a Save, but never for an entry that the Save
// changes. Any error is fatal to the node.
type Storage interface {
	// Load returns the State last saved, and a Slot for each entry in (Base.Index, Last].
	Load() (State, []Slot, error)
	// Entries returns the entries in [lo, hi).
	Entries(lo, hi uint64) ([]*pb.Entry, error)
	// Save makes all of the Write durable, or none of it.
	Save(Write) error
}

// Position identifies an entry.
type Position struct{ Index, Term uint64 }

// State is all that a node stores beside its entries. Base.Index <= Snapshot.Index <= Commit <= Last.
type State struct {
	Founding *Founding // nil while the node is empty
	Term     uint64
	Vote     ID
	Commit   uint64   // may lag behind what the node has delivered
	Snapshot Snapshot // Index is 0 if there is none
	Base     Position // the entry before the first one kept
	Last     uint64
}

// Slot describes a stored entry.
type Slot struct {
	Term  uint64
	Bytes int // of its data
}

// Write replaces the State, drops the stored entries outside (State.Base.Index, Kept()], and appends Entries.
type Write struct {
	State   State
	Entries []*pb.Entry // end at State.Last
}

// Kept returns the index of the last stored entry that survives the Write.
func (w Write) Kept() uint64 { return w.State.Last - uint64(len(w.Entries)) }

// surviving returns what w keeps of a log whose first element follows the index base.
func surviving[T any](log []T, base uint64, w Write) []T {
	from := max(base, w.State.Base.Index)
	if w.Kept() <= from {
		return nil
	}
	return log[from-base : w.Kept()-base]
}

// Memory is a Storage for simulations, on one goroutine. The zero value is an empty disk.
type Memory struct {
	state   State
	entries []*pb.Entry
}

// Clone returns a copy of the disk.
func (m *Memory) Clone() *Memory { return &Memory{m.state, slices.Clone(m.entries)} }

// Load implements Storage.
func (m *Memory) Load() (State, []Slot, error) { return m.state, appendSlots(nil, m.entries), nil }

// Entries implements Storage.
func (m *Memory) Entries(lo, hi uint64) ([]*pb.Entry, error) {
	first := m.state.Base.Index + 1
	if lo < first || hi > m.state.Last+1 {
		return nil, fmt.Errorf("entries [%d, %d) are outside the log [%d, %d]", lo, hi, first, m.state.Last)
	}
	return slices.Clone(m.entries[lo-first : hi-first]), nil
}

// Save implements Storage.
func (m *Memory) Save(w Write) error {
	m.entries = append(surviving(m.entries, m.state.Base.Index, w), w.Entries...)
	m.state = w.State
	return nil
}

func appendSlots(slots []Slot, entries []*pb.Entry) []Slot {
	for _, e := range entries {
		slots = append(slots, Slot{Term: e.GetTerm(), Bytes: len(e.GetData())})
	}
	return slots
}
