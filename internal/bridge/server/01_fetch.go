package server

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/base/wait"
	"kraftbridge/internal/bridge/core"
	"kraftbridge/internal/kafka/authz"
	"kraftbridge/metadata"
)

const (
	// maxFetchBytes is the most that Kafka's raft client asks for.
	maxFetchBytes = 8 << 20
	maxFetchWait  = 5 * time.Second
	// leaderlessWait slows a broker that would otherwise ask for the leader in a tight loop.
	leaderlessWait = 200 * time.Millisecond
)

// fetch serves the metadata log to observers. Only applied batches leave, so
// nobody is ever told to truncate, which would end a broker.
func (s *Server) fetch(ctx context.Context, _ authz.Caller, request *kmsg.FetchRequest) (answer, error) {
	switch {
	case s.otherCluster(request.ClusterID):
		return answer{response: refuseFetch(request, kerr.InconsistentClusterID, "")}, nil
	case len(request.Topics) != 1 || request.Topics[0].TopicID != metadata.MetadataTopicID ||
		len(request.Topics[0].Partitions) != 1 || request.Topics[0].Partitions[0].Partition != 0:
		return answer{response: refuseFetch(request, kerr.InvalidRequest, "")}, nil
	}
	asked, replica := request.Topics[0].Partitions[0], request.ReplicaID
	if request.Version >= 15 {
		replica = request.ReplicaState.ID
	}
	log := s.awaitNews(ctx, asked, min(time.Duration(request.MaxWaitMillis)*time.Millisecond, maxFetchWait))
	position := core.Fetch{Broker: replica, Offset: asked.FetchOffset, Epoch: asked.LastFetchedEpoch, LeaderEpoch: asked.CurrentLeaderEpoch}
	if replica >= 0 && log.Telling(position) {
		s.backend.Fetched(ctx, position)
	}
	if log.Foreign(asked.FetchOffset, asked.LastFetchedEpoch) {
		// Any reply would harm it: it holds another log, and may have applied that.
		_ = wait.For(ctx, leaderlessWait)
		return answer{}, errHangUp
	}
	partition, err := s.read(log, position, int(min(request.MaxBytes, maxFetchBytes)))
	if err != nil {
		return answer{}, err
	}
	if partition.ErrorCode == 0 && replica >= 0 {
		s.observers.note(replica, asked.FetchOffset, log.End, time.Now())
	}
	response := kmsg.NewPtrFetchResponse()
	response.Version = request.Version
	response.Topics = []kmsg.FetchResponseTopic{{TopicID: metadata.MetadataTopicID, Partitions: []kmsg.FetchResponseTopicPartition{partition}}}
	if host, port, ok := s.endpoint(log.Leader); ok && request.Version >= 17 {
		response.Brokers = []kmsg.FetchResponseBroker{{NodeID: log.Leader, Host: host, Port: int32(port)}}
	}
	return answer{response: response}, nil
}

// awaitNews holds a request for as long as there is nothing to tell.
func (s *Server) awaitNews(ctx context.Context, asked kmsg.FetchRequestTopicPartition, wait time.Duration) *core.Log {
	start := time.Now()
	for {
		log, changed := s.backend.Log()
		patience := wait
		switch {
		case log.Leader < 0:
			patience = min(wait, leaderlessWait)
		case log.EpochError(asked.CurrentLeaderEpoch) != 0, asked.FetchOffset != log.End, asked.HighWatermark < log.End:
			return log
		}
		select {
		case <-changed:
		case <-time.After(patience - time.Since(start)):
			return log
		case <-ctx.Done():
			return log
		}
	}
}

func (s *Server) read(log *core.Log, asked core.Fetch, maxBytes int) (kmsg.FetchResponseTopicPartition, error) {
	partition := kmsg.NewFetchResponseTopicPartition()
	partition.CurrentLeader.LeaderID, partition.CurrentLeader.LeaderEpoch = log.Leader, log.Epoch
	partition.HighWatermark, partition.RecordBatches = -1, []byte{}
	if partition.ErrorCode = log.EpochError(asked.LeaderEpoch); partition.ErrorCode != 0 {
		return partition, nil
	}
	partition.LogStartOffset = log.Start()
	if floor := s.floor(log, asked); asked.Offset < log.Start() {
		id, err := s.snapshots.offer(floor, func() *core.Log {
			if latest, _ := s.backend.Log(); latest.Serving && latest.Epoch == log.Epoch {
				return latest
			}
			return log
		})
		partition.SnapshotID.EndOffset, partition.SnapshotID.Epoch = id.EndOffset, id.Epoch
		return partition, err
	}
	data, highWatermark := log.Read(asked.Offset, maxBytes)
	if partition.HighWatermark = highWatermark; len(data) > 0 {
		partition.RecordBatches = data
	}
	return partition, nil
}

func (s *Server) floor(log *core.Log, asked core.Fetch) int64 {
	s.floorsMu.Lock()
	defer s.floorsMu.Unlock()
	return s.floors.Of(log, asked, time.Now())
}

func refuseFetch(request kmsg.Request, code *kerr.Error, _ string) kmsg.Response {
	return &kmsg.FetchResponse{Version: request.GetVersion(), ErrorCode: code.Code}
}
