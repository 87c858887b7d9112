package raft

import (
	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
)

// events is the queue to the state machine. Raft hears that entries are applied only once they leave it, and so
// bounds its size.
type events struct {
	queue    []queuedEvent
	replayTo uint64 // the commit index at start
	replayed bool
	consumed Position
}

type queuedEvent struct {
	Event
	reaches       Position      // the state machine's position afterwards; zero if it does not move
	acks          []*pb.Message // for raft
	changesMember bool
	// superseded are snapshot files that the state machine may read until it takes this event.
	superseded []string
}

// NextEvent returns the oldest event that has not been consumed.
func (n *Node) NextEvent() (Event, bool) {
	if n.err != nil || len(n.queue) == 0 {
		return Event{}, false
	}
	return n.queue[0].Event, true
}

// Consumed reports that the state machine took the event from NextEvent, and is done with all earlier ones.
func (n *Node) Consumed() {
	n.run(func() {
		e := n.queue[0]
		n.queue[0], n.queue = queuedEvent{}, n.queue[1:]
		if e.reaches.Index > 0 {
			n.consumed = e.reaches
		}
		n.changing = n.changing && !e.changesMember
		n.out.Obsolete = append(n.out.Obsolete, e.superseded...)
		n.release(e.acks)
	})
}

func (n *Node) emit(e queuedEvent) {
	if !n.replayed && e.reaches.Index >= n.replayTo {
		n.replayed, e.Replayed = true, true
	}
	n.queue = append(n.queue, e)
}

func (n *Node) emitStart() {
	n.replayTo = n.state.Commit
	e := queuedEvent{Event: Event{Founded: n.state.Founding}}
	if s := n.state.Snapshot; s.Index > 0 {
		e.Snapshot, e.reaches = &s, Position{s.Index, s.Term}
	}
	n.emit(e)
	n.noteRole()
}

func (n *Node) emitSnapshot(s Snapshot, superseded []string) {
	n.emit(queuedEvent{Event: Event{Snapshot: &s}, reaches: Position{s.Index, s.Term}, superseded: superseded})
}

// apply queues committed entries, which are durable on this node.
func (n *Node) apply(m *pb.Message) {
	e := queuedEvent{acks: m.GetResponses()}
	for _, committed := range m.GetEntries() {
		entry := Entry{Index: committed.GetIndex(), Term: committed.GetTerm()}
		if committed.GetType() == pb.EntryNormal {
			entry.Data = committed.GetData()
		} else {
			n.applyChange(committed)
			e.changesMember = true
		}
		e.Entries, e.reaches = append(e.Entries, entry), Position{entry.Index, entry.Term}
	}
	n.emit(e)
}

func (n *Node) noteRole() {
	status := n.raw.BasicStatus()
	role := Role{Term: status.GetTerm(), Leader: NoLeader, IsLeader: status.RaftState == raft.StateLeader}
	if status.Lead != raft.None {
		role.Leader = ID(status.Lead).Node()
	}
	if role != n.role {
		n.role, n.changing = role, false
		n.emit(queuedEvent{Event: Event{Role: &role}})
	}
}
