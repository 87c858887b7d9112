package raft

import (
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/tracker"
)

// Status is a node's view of its quorum.
type Status struct {
	// Waiting says why the node has no log yet, or no seat after losing its disk. It is empty otherwise.
	Waiting string
	Term    uint64
	Leader  int32 // NoLeader if unknown
	Commit  uint64
	// Stuck lists the nodes that are known to wait for a write that does not end. The leader knows of all.
	Stuck []int32
	// Voters is set on the leader only, in order of node id, and includes the leader.
	Voters []VoterStatus
}

// VoterStatus is the leader's view of one voter.
type VoterStatus struct {
	NodeID int32
	Match  uint64 // the last index known to be on its disk
	// LastHeard is zero if never. The driver sets it, since a Node has no clock.
	LastHeard time.Time
}

// Status describes the node.
func (n *Node) Status() Status {
	s := Status{Waiting: n.waiting(), Term: n.role.Term, Leader: n.role.Leader, Commit: n.state.Commit}
	for _, id := range n.cfg.Voters {
		if p := n.peers[id]; p == nil && n.stuck() || p != nil && p.stuck && n.ticks-p.spokeAt < electionTicks {
			s.Stuck = append(s.Stuck, id)
		}
	}
	if !n.role.IsLeader {
		return s
	}
	for _, id := range n.cfg.Voters {
		s.Voters = append(s.Voters, VoterStatus{NodeID: id})
	}
	n.raw.WithProgress(func(id uint64, _ raft.ProgressType, p tracker.Progress) {
		if i := slices.Index(n.cfg.Voters, ID(id).Node()); i >= 0 {
			s.Voters[i].Match = p.Match
		}
	})
	return s
}
