package raft

import (
	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
)

// entryOverheadBytes is at least what an entry takes on the wire beside its data.
const entryOverheadBytes = 32

// logView is the log as raft reads it. It gains entries after they are durable and loses its head before that is
// deleted, so raft never reads an entry that a Save is changing.
type logView struct {
	storage Storage
	state   *State // the node's
	base    Position
	slots   []Slot
}

// storageFailure carries an error through raft, which has no way to return one.
type storageFailure struct{ err error }

func (v *logView) last() uint64 { return v.base.Index + uint64(len(v.slots)) }

func (v *logView) slot(index uint64) Slot { return v.slots[index-v.base.Index-1] }

func (v *logView) position(index uint64) Position {
	if index == v.base.Index {
		return v.base
	}
	return Position{Index: index, Term: v.slot(index).Term}
}

func (v *logView) saved(w Write) {
	v.slots = appendSlots(surviving(v.slots, v.base.Index, w), w.Entries)
	if w.State.Base.Index > v.base.Index {
		v.base = w.State.Base
	}
}

// trim drops the entries up to index, but for a tail within both bounds.
func (v *logView) trim(index uint64, tailEntries, tailBytes int) {
	for ; index > v.base.Index && tailEntries > 0; tailEntries-- {
		if tailBytes -= v.slot(index).Bytes; tailBytes < 0 {
			break
		}
		index--
	}
	v.base, v.slots = v.position(index), v.slots[index-v.base.Index:]
}

func (v *logView) InitialState() (*pb.HardState, *pb.ConfState, error) {
	s := v.state
	hard := &pb.HardState{Term: new(s.Term), Vote: new(uint64(s.Vote)), Commit: new(s.Commit)}
	return hard, confState(s.firstMembers()), nil
}

func (v *logView) FirstIndex() (uint64, error) { return v.base.Index + 1, nil }

func (v *logView) LastIndex() (uint64, error) { return v.last(), nil }

func (v *logView) Term(index uint64) (uint64, error) {
	switch {
	case index < v.base.Index:
		return 0, raft.ErrCompacted
	case index > v.last():
		return 0, raft.ErrUnavailable
	}
	return v.position(index).Term, nil
}

func (v *logView) Entries(lo, hi, maxBytes uint64) ([]*pb.Entry, error) {
	if lo <= v.base.Index {
		return nil, raft.ErrCompacted
	}
	end, total := lo, uint64(0)
	for ; end < hi; end++ {
		if total += uint64(v.slot(end).Bytes) + entryOverheadBytes; total > maxBytes && end > lo {
			break
		}
	}
	entries, err := v.storage.Entries(lo, end)
	if err != nil {
		panic(storageFailure{err})
	}
	return entries, nil
}

func (v *logView) Snapshot() (*pb.Snapshot, error) {
	if v.state.Snapshot.Index == 0 {
		return nil, raft.ErrSnapshotTemporarilyUnavailable
	}
	return raftSnapshot(v.state.Snapshot), nil
}

// firstMembers returns the members from which a replay starts.
func (s *State) firstMembers() []ID {
	if s.Snapshot.Index > 0 {
		return s.Snapshot.Members
	}
	return s.Founding.Members
}

func raftSnapshot(s Snapshot) *pb.Snapshot {
	return &pb.Snapshot{Metadata: &pb.SnapshotMetadata{Index: &s.Index, Term: &s.Term, ConfState: confState(s.Members)}}
}

func confState(members []ID) *pb.ConfState {
	conf := &pb.ConfState{AutoLeave: new(false)}
	for _, id := range members {
		conf.Voters = append(conf.Voters, uint64(id))
	}
	return conf
}
