package server

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/bridge/core"
	"kraftbridge/internal/kafka/authz"
)

const (
	// observerMemory is how long Kafka lists an observer after its last fetch.
	observerMemory = 5 * time.Minute
	maxObservers   = 10_000
)

type replicaState = kmsg.DescribeQuorumResponseTopicPartitionReplicaState

func (s *Server) describeQuorum(_ context.Context, _ authz.Caller, request *kmsg.DescribeQuorumRequest) (answer, error) {
	if len(request.Topics) != 1 || request.Topics[0].Topic != metadataTopic ||
		len(request.Topics[0].Partitions) != 1 || request.Topics[0].Partitions[0].Partition != 0 {
		return answer{response: refuseDescribeQuorum(request, kerr.UnknownTopicOrPartition, "the quorum holds only "+metadataTopic+"-0")}, nil
	}
	log, _ := s.backend.Log()
	partition := kmsg.DescribeQuorumResponseTopicPartition{LeaderID: log.Leader, LeaderEpoch: log.Epoch, ErrorCode: kerr.NotLeaderForPartition.Code}
	if log.Serving {
		partition.ErrorCode, partition.HighWatermark = 0, log.End
		partition.CurrentVoters, partition.Observers = s.voterStates(log), s.observers.list(time.Now())
	}
	response := &kmsg.DescribeQuorumResponse{
		Version: request.Version,
		Topics:  []kmsg.DescribeQuorumResponseTopic{{Topic: metadataTopic, Partitions: []kmsg.DescribeQuorumResponseTopicPartition{partition}}},
	}
	for _, voter := range s.cfg.Voters {
		host, port, _ := s.endpoint(voter.ID)
		listeners := []kmsg.DescribeQuorumResponseNodeListener{{Name: s.cfg.ListenerName, Host: host, Port: port}}
		response.Nodes = append(response.Nodes, kmsg.DescribeQuorumResponseNode{NodeID: voter.ID, Listeners: listeners})
	}
	return answer{response, !log.Serving}, nil
}

func (s *Server) voterStates(log *core.Log) []replicaState {
	var states []replicaState
	for _, voter := range s.backend.Voters() {
		state := replicaState{ReplicaID: voter.NodeID, LogEndOffset: log.OffsetAt(voter.Match), LastFetchTimestamp: -1, LastCaughtUpTimestamp: -1}
		if voter.NodeID == log.Leader {
			state.LogEndOffset, voter.LastHeard = log.End, time.Now()
		}
		if !voter.LastHeard.IsZero() {
			state.LastFetchTimestamp = voter.LastHeard.UnixMilli()
		}
		if state.LogEndOffset == log.End {
			state.LastCaughtUpTimestamp = state.LastFetchTimestamp
		}
		states = append(states, state)
	}
	return states
}

func refuseDescribeQuorum(request kmsg.Request, code *kerr.Error, message string) kmsg.Response {
	return &kmsg.DescribeQuorumResponse{Version: request.GetVersion(), ErrorCode: code.Code, ErrorMessage: &message}
}

// observers remembers how far each broker has fetched.
type observers struct {
	mu     sync.Mutex
	states map[int32]replicaState
}

func (o *observers) note(id int32, offset, end int64, now time.Time) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.states == nil || len(o.states) >= maxObservers {
		o.states = map[int32]replicaState{}
	}
	caughtUp := cmp.Or(o.states[id].LastCaughtUpTimestamp, -1)
	if offset == end {
		caughtUp = now.UnixMilli()
	}
	o.states[id] = replicaState{ReplicaID: id, LogEndOffset: offset, LastFetchTimestamp: now.UnixMilli(), LastCaughtUpTimestamp: caughtUp}
}

func (o *observers) list(now time.Time) []replicaState {
	o.mu.Lock()
	defer o.mu.Unlock()
	maps.DeleteFunc(o.states, func(_ int32, s replicaState) bool {
		return now.Sub(time.UnixMilli(s.LastFetchTimestamp)) > observerMemory
	})
	return slices.SortedFunc(maps.Values(o.states), func(a, b replicaState) int { return cmp.Compare(a.ReplicaID, b.ReplicaID) })
}
