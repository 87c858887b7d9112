package monitor

import (
	"context"
	"sync/atomic"
	"time"

	"kraftbridge/internal/bridge/api"
	"kraftbridge/internal/bridge/core"
	"kraftbridge/internal/bridge/raft/raftloop"
	"kraftbridge/metadata"
	"kraftbridge/phases"
)

// Seen is a quorum as a command sees it from outside.
type Seen struct {
	*api.Status
	Brokers []phases.Broker
	// Image is nil if neither store could be read.
	Image       *metadata.Image
	Epoch       int32
	ZooKeeperUp bool
}

// unseen are the metrics that only a node can know. An [Observer] leaves them out.
var unseen = []string{
	"kraftbridge_queued_requests", "kraftbridge_broker_update_lag_records", "kraftbridge_broker_update_failing", "kraftbridge_broker_follows_other_controller",
	"kraftbridge_broker_held_replicas", "kraftbridge_mirror_lag_resources", "kraftbridge_raft_voter_lag_entries", commitDuration.Name,
}

// Observer serves a leader's routes for a quorum that has none of its own.
type Observer struct {
	*Monitor
	seen atomic.Pointer[Seen]
	// unwritten has, for each look since, the log's end that ZooKeeper has not reached yet.
	unwritten  []logEnd
	comparedAt time.Time
}

type logEnd struct {
	offset int64
	at     time.Time
}

// NewObserver shows first until the next [Observer.Show].
func NewObserver(first Seen) *Observer {
	o := &Observer{}
	o.Monitor = New(Config{
		ClusterID: first.ClusterID, NodeID: -1, Raft: o.raft, VoterSilence: time.Hour, observes: true,
		Status: func(context.Context) (*api.Status, error) { return o.seen.Load().Status, nil },
	}, core.Vitals{})
	o.Show(first)
	return o
}

func (o *Observer) raft() raftloop.Status {
	seen := o.seen.Load()
	status := raftloop.Status{Leader: seen.LeaderID, Term: uint64(max(seen.Epoch, 0))}
	for _, voter := range seen.Voters {
		if voter.ID < 0 {
			continue
		}
		status.Voters = append(status.Voters, raftloop.VoterStatus{NodeID: voter.ID})
		if voter.Up {
			status.Voters[len(status.Voters)-1].LastHeard = time.Now()
		}
	}
	return status
}

// Show is for one goroutine.
func (o *Observer) Show(seen Seen) {
	now := time.Now()
	if seen.Verifier.Compared {
		o.comparedAt = now
	}
	if len(o.unwritten) == 0 || o.unwritten[len(o.unwritten)-1].offset != seen.EndOffset {
		o.unwritten = append(o.unwritten, logEnd{seen.EndOffset, now})
	}
	for len(o.unwritten) > 0 && (o.unwritten[0].offset <= seen.EndOffset-seen.Lag || seen.Lag == 0) {
		o.unwritten = o.unwritten[1:]
	}
	leader := &core.LeaderVitals{
		Active: seen.LeaderID >= 0 && seen.Phase == phases.DualWrite && !seen.Lost, ZooKeeperController: seen.ZooKeeperController, ZooKeeperUp: seen.ZooKeeperUp,
		ClaimLost: seen.Lost, Unwritten: seen.Lag, Divergent: seen.Verifier.Divergent, ComparedAt: o.comparedAt, Brokers: seen.Brokers,
	}
	if len(o.unwritten) > 0 {
		leader.UnwrittenFor = now.Sub(o.unwritten[0].at)
	}
	log := &core.Log{Leader: seen.LeaderID, Epoch: seen.Epoch, End: seen.EndOffset, Image: seen.Image, Complete: seen.Image != nil}
	if seen.Image == nil {
		log.Image = metadata.Empty()
	}
	o.seen.Store(&seen)
	o.Publish(core.Vitals{Phase: seen.Phase, Transition: seen.Transition, Log: log, Leader: leader})
}
