package monitor

import (
	"time"

	"kraftbridge/internal/bridge/propagator"
	"kraftbridge/internal/bridge/raft/raftloop"
	"kraftbridge/phases"
)

var commitDuration = Metric{"kraftbridge_commit_duration_seconds", Histogram, EveryNode, "",
	"Time from a proposal of this node, as leader, until a majority has it on disk and it is applied.", nil}

// Metrics defines every metric of the bridge's own. docs/reference/metrics.md is generated from it.
var Metrics = []Metric{
	{"kraftbridge_phase", Gauge, EveryNode, "phase",
		"1 for the phase that this node's log is in: starting, mirror, dual-write or handed-over.",
		oneOf(func(s *scrape) phases.Phase { return s.Phase }, phases.Starting, phases.Mirror, phases.DualWrite, phases.HandedOver)},
	{"kraftbridge_transition", Gauge, EveryNode, "transition",
		"1 for the transition that is under way: takeover, rollback or handover.",
		oneOf(func(s *scrape) phases.Transition { return s.Transition }, phases.Takeover, phases.Rollback, phases.Handover)},
	{"kraftbridge_active_controller", Gauge, EveryNode, "",
		"1 if this node is the cluster's controller. The sum is 1 in dual-write and 0 before it.",
		truth(func(s *scrape) bool { return s.Leader != nil && s.Leader.Active })},
	{"kraftbridge_zookeeper_controller_id", Gauge, Leader, "",
		"The broker that is the controller, or -1 if none is.",
		value(func(s *scrape) int32 { return s.Leader.ZooKeeperController })},
	{"kraftbridge_queued_requests", Gauge, Leader, "",
		"Requests that wait for the controller's decision.",
		value(func(s *scrape) int { return s.Leader.QueuedRequests })},

	{"kraftbridge_topics", Gauge, Leader, "",
		"Topics.",
		counted(func(s *scrape) int { return s.Log.Image.TopicCount() })},
	{"kraftbridge_partitions", Gauge, Leader, "",
		"Partitions of all topics.",
		counted(func(s *scrape) int { return s.partitions.Total })},
	{"kraftbridge_offline_partitions", Gauge, Leader, "",
		"Partitions with no leader.",
		counted(func(s *scrape) int { return s.partitions.Offline })},
	{"kraftbridge_under_replicated_partitions", Gauge, Leader, "",
		"Partitions with a leader and fewer in-sync replicas than replicas, not counting those that a reassignment adds.",
		counted(func(s *scrape) int { return s.partitions.UnderReplicated })},
	{"kraftbridge_non_preferred_leader_partitions", Gauge, Leader, "",
		"Partitions that their first replica does not lead.",
		counted(func(s *scrape) int { return s.partitions.NotPreferred })},
	{"kraftbridge_reassigning_partitions", Gauge, Leader, "",
		"Partitions with a reassignment under way.",
		counted(func(s *scrape) int { return s.partitions.Reassigning })},

	{"kraftbridge_brokers", Gauge, Leader, "mode",
		"Brokers by the mode that they last ran in: unflagged, zookeeper (with the migration flag), kraft, or absent (only named by an assignment).",
		func(s *scrape, yield func(string, float64)) {
			for _, mode := range []phases.Mode{phases.Absent, phases.Unflagged, phases.ZooKeeper, phases.KRaft} {
				yield(string(mode), s.brokers(func(b phases.Broker) bool { return b.Mode == mode }))
			}
		}},
	{"kraftbridge_active_brokers", Gauge, Leader, "",
		"Brokers that are registered with the quorum and not fenced.",
		value(func(s *scrape) float64 { return s.brokers(func(b phases.Broker) bool { return !b.Fenced }) })},
	{"kraftbridge_fenced_brokers", Gauge, Leader, "",
		"Brokers that are registered with the quorum and fenced.",
		value(func(s *scrape) float64 {
			return s.brokers(func(b phases.Broker) bool { return b.Fenced && (b.Mode == phases.ZooKeeper || b.Mode == phases.KRaft) })
		})},
	{"kraftbridge_broker_update_lag_records", Gauge, Leader, "broker",
		"Records whose updates a ZooKeeper-mode broker has not answered. In dual-write only.",
		perLink(func(s *scrape, p propagator.Progress) float64 { return float64(max(0, s.Leader.Told-p.Offset)) })},
	{"kraftbridge_broker_update_failing", Gauge, Leader, "broker",
		"1 if a ZooKeeper-mode broker cannot be reached or refuses its updates. In dual-write only.",
		perLink(func(_ *scrape, p propagator.Progress) float64 { return bit(p.Problem != "") })},
	{"kraftbridge_broker_follows_other_controller", Gauge, Leader, "broker",
		"1 if a ZooKeeper-mode broker has heard from a later controller than this leader. In dual-write only.",
		perLink(func(_ *scrape, p propagator.Progress) float64 { return bit(p.Deposed) })},
	{"kraftbridge_broker_held_replicas", Gauge, Leader, "broker",
		"New replicas that a ZooKeeper-mode broker is not told of until ZooKeeper has them. In dual-write only.",
		perLink(func(_ *scrape, p propagator.Progress) float64 { return float64(p.Held) })},

	{"kraftbridge_zookeeper_up", Gauge, Leader, "",
		"0 if the leader's last read or write of ZooKeeper failed.",
		truth(func(s *scrape) bool { return s.Leader.ZooKeeperUp })},
	{"kraftbridge_zookeeper_claim_lost", Gauge, Leader, "",
		"1 if the quorum, in dual-write, no longer owns ZooKeeper and has stopped acting as the controller.",
		truth(func(s *scrape) bool { return s.Leader.ClaimLost })},
	{"kraftbridge_mirror_lag_resources", Gauge, Leader, "",
		"Resources that have changed in ZooKeeper and not yet in the log. 0 after the takeover.",
		value(func(s *scrape) int { return s.Leader.MirrorLag })},
	{"kraftbridge_write_back_lag_records", Gauge, Leader, "",
		"Committed records that ZooKeeper lacks. 0 before the takeover.",
		value(func(s *scrape) int64 { return s.Leader.Unwritten })},
	{"kraftbridge_write_back_lag_seconds", Gauge, Leader, "",
		"How long the oldest of the records that ZooKeeper lacks has waited.",
		value(func(s *scrape) float64 { return s.Leader.UnwrittenFor.Seconds() })},
	{"kraftbridge_divergent_resources", Gauge, Leader, "",
		"Resources on which ZooKeeper and the log disagree for another reason than lag.",
		value(func(s *scrape) int { return s.Leader.Divergent })},
	{"kraftbridge_last_comparison_timestamp_seconds", Gauge, Leader, "",
		"When the last finished comparison of all of ZooKeeper began. 0 if this leader has made none in this phase.",
		value(func(s *scrape) float64 { return unixSeconds(s.Leader.ComparedAt) })},

	commitDuration,
	{"kraftbridge_log_end_offset", Gauge, EveryNode, "",
		"The offset after the last record that this node has applied.",
		value(func(s *scrape) int64 { return s.Log.End })},
	{"kraftbridge_raft_leader_id", Gauge, EveryNode, "",
		"The node that this one takes for the quorum's leader, or -1.",
		value(func(s *scrape) int32 { return s.raft.Leader })},
	{"kraftbridge_raft_term", Gauge, EveryNode, "",
		"Raft's term, which rises with each election.",
		value(func(s *scrape) uint64 { return s.raft.Term })},
	{"kraftbridge_raft_voter_up", Gauge, Leader, "voter",
		"1 if the leader has heard from a voter lately.",
		perVoter(func(s *scrape, v raftloop.VoterStatus) float64 {
			return bit(v.NodeID == s.cfg.NodeID || time.Since(v.LastHeard) < s.cfg.VoterSilence)
		})},
	{"kraftbridge_raft_voter_lag_entries", Gauge, Leader, "voter",
		"Committed raft entries that a voter is not known to have on disk.",
		perVoter(func(s *scrape, v raftloop.VoterStatus) float64 {
			return float64(s.raft.Commit - min(v.Match, s.raft.Commit))
		})},
	{"kraftbridge_state_loop_silence_seconds", Gauge, EveryNode, "",
		"Time since the state loop last reported, which it does four times a second. All but the raft metrics are this old.",
		value(func(s *scrape) float64 { return time.Since(s.at).Seconds() })},
}

func (s *scrape) brokers(counts func(phases.Broker) bool) (n float64) {
	for _, broker := range s.Leader.Brokers {
		n += bit(counts(broker))
	}
	return n
}
