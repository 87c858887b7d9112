package raft

import (
	"slices"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"
)

// writes orders the node's disk writes. One is under way at a time, and all that comes up meanwhile shares the next.
type writes struct {
	next          batch
	saving        *batch
	finished      uint64 // how many have ended
	durableCommit uint64
	durableLast   uint64
	savingSince   uint64 // in ticks
	// uncommitted are a leader's appends, and commitTicks is how long the last of them took to commit.
	uncommitted []appended
	commitTicks uint64
}

type appended struct{ last, tick uint64 }

type batch struct {
	write Write
	// dirty is set when something must reach the disk. A new commit index alone need not: raft learns it again.
	dirty bool
	// installs is set when the write holds a snapshot from the leader.
	installs bool
	// held are the messages that vouch for this write or an earlier one.
	held []*pb.Message
	// superseded are the snapshot files that the disk no longer names after this write.
	superseded []string
}

// drain routes all that raft has to say.
func (n *Node) drain() {
	for n.raw != nil && n.err == nil {
		switch {
		case n.raw.HasReady():
			n.route(n.raw.Ready())
		case n.idle() && len(n.next.held) > 0:
			held := n.next.held
			n.next.held = nil
			n.release(held)
		default:
			return
		}
	}
}

func (n *Node) route(ready raft.Ready) {
	n.noteRole()
	for _, m := range ready.Messages {
		switch m.GetType() {
		case pb.MsgStorageAppend:
			n.queueAppend(m)
		case pb.MsgStorageApply:
			n.apply(m)
		case pb.MsgPreVote:
			if !n.stuck() { // it could not save the term that it would go on to ask for
				n.send(m)
			}
		case pb.MsgVote:
			// A candidate that won a term and then forgot it could win it again, and write other entries in it.
			n.next.held = append(n.next.held, m)
		default:
			n.send(m)
		}
	}
}

func (n *Node) queueAppend(m *pb.Message) {
	if m.Term != nil {
		n.next.dirty = n.next.dirty || m.GetTerm() != n.state.Term || ID(m.GetVote()) != n.state.Vote
		n.state.Term, n.state.Vote, n.state.Commit = m.GetTerm(), ID(m.GetVote()), m.GetCommit()
	}
	if m.GetSnapshot() != nil {
		n.queueInstall()
	}
	if added := m.GetEntries(); len(added) > 0 {
		first, queued := added[0].GetIndex(), n.next.write.Entries
		overwritten := min(n.state.Last+1-first, uint64(len(queued)))
		n.next.write.Entries = append(queued[:len(queued)-int(overwritten)], added...)
		n.state.Last = added[len(added)-1].GetIndex()
		n.next.dirty = true
	}
	n.next.held = append(n.next.held, m.GetResponses()...)
	n.timeCommits(len(m.GetEntries()) > 0)
}

func (n *Node) timeCommits(grown bool) {
	switch {
	case !n.role.IsLeader:
		n.uncommitted = nil
	case grown:
		n.uncommitted = append(n.uncommitted, appended{n.state.Last, n.ticks})
	}
	for len(n.uncommitted) > 0 && n.uncommitted[0].last <= n.state.Commit {
		n.commitTicks, n.uncommitted = n.ticks-n.uncommitted[0].tick, n.uncommitted[1:]
	}
}

// outrun reports whether the others have committed without this stuck leader, and far faster than it writes.
// Where every disk is slow it must stay, since no election could be won.
func (n *Node) outrun() bool {
	return n.stuck() && n.state.Commit > n.durableLast && n.ticks-n.savingSince >= outrunFactor*n.commitTicks
}

// idle reports whether the disk holds the whole log.
func (n *Node) idle() bool { return n.saving == nil && !n.next.dirty }

func (n *Node) stuck() bool { return n.saving != nil && n.ticks-n.savingSince >= stuckTicks }

func (n *Node) takeWrite() *Write {
	if n.saving != nil || !n.next.dirty {
		return nil
	}
	n.next.write.State = n.state
	n.saving, n.next, n.savingSince = new(n.next), batch{}, n.ticks
	return &n.saving.write
}

// Saved reports that the last Write is durable.
func (n *Node) Saved() {
	n.run(func() {
		b := n.saving
		n.saving, n.durableCommit, n.durableLast = nil, b.write.State.Commit, b.write.State.Last
		n.finished++
		n.view.saved(b.write)
		if b.installs {
			n.emitSnapshot(b.write.State.Snapshot, b.superseded)
		} else {
			n.out.Obsolete = append(n.out.Obsolete, b.superseded...)
		}
		n.release(b.held)
	})
}

// Flush asks for the commit index to be written, and returns a mark for Flushed.
func (n *Node) Flush() (mark uint64) {
	n.next.dirty = n.next.dirty || n.state.Commit > n.durableCommit
	mark = n.finished
	if n.saving != nil {
		mark++
	}
	if n.next.dirty {
		mark++
	}
	return mark
}

// Flushed reports whether all that the node knew when Flush returned mark is durable.
func (n *Node) Flushed(mark uint64) bool { return n.finished >= mark }

func (n *Node) release(held []*pb.Message) {
	for _, m := range held {
		if ID(m.GetTo()) == n.cfg.ID {
			n.stepRaft(m)
		} else {
			n.send(m)
		}
	}
}

func (n *Node) send(r *pb.Message) {
	m := n.message(ID(r.GetTo()).Node())
	m.Raft = r
	if r.GetType() == pb.MsgSnap {
		m.Snapshot, r.Snapshot = new(n.state.Snapshot), nil
	}
	// Raft repeats a probe after every heartbeat until it is answered, so a huge entry in one would pile up on the
	// link. An empty probe finds the follower's position as well.
	if slices.ContainsFunc(r.GetEntries(), isHuge) && n.probing(r.GetTo()) {
		r.Entries = nil
	}
	n.out.Messages = append(n.out.Messages, m)
}

func isHuge(e *pb.Entry) bool { return len(e.GetData()) > maxAppendBytes }

func (n *Node) probing(member uint64) (probing bool) {
	n.raw.WithProgress(func(id uint64, _ raft.ProgressType, p tracker.Progress) {
		probing = probing || id == member && p.State == tracker.StateProbe
	})
	return probing
}
