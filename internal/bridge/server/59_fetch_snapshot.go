package server

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/kafka/authz"
	"kraftbridge/kraftwriter"
)

func (s *Server) fetchSnapshot(_ context.Context, _ authz.Caller, request *kmsg.FetchSnapshotRequest) (answer, error) {
	switch {
	case s.otherCluster(request.ClusterID):
		return answer{response: refuseFetchSnapshot(request, kerr.InconsistentClusterID, "")}, nil
	case len(request.Topics) != 1 || request.Topics[0].Topic != metadataTopic ||
		len(request.Topics[0].Partitions) != 1 || request.Topics[0].Partitions[0].Partition != 0:
		return answer{response: refuseFetchSnapshot(request, kerr.InvalidRequest, "")}, nil
	}
	asked := request.Topics[0].Partitions[0]
	log, _ := s.backend.Log()
	partition := kmsg.NewFetchSnapshotResponseTopicPartition()
	partition.CurrentLeader.LeaderID, partition.CurrentLeader.LeaderEpoch = log.Leader, log.Epoch
	partition.SnapshotID.EndOffset, partition.SnapshotID.Epoch = asked.SnapshotID.EndOffset, asked.SnapshotID.Epoch
	partition.Position = asked.Position
	if partition.ErrorCode = log.EpochError(asked.CurrentLeaderEpoch); partition.ErrorCode == 0 {
		id := kraftwriter.SnapshotID{EndOffset: asked.SnapshotID.EndOffset, Epoch: asked.SnapshotID.Epoch}
		partition.Bytes, partition.Size, partition.ErrorCode = s.snapshots.read(id, asked.Position, int64(min(max(request.MaxBytes, 1), maxFetchBytes)))
	}
	return answer{response: &kmsg.FetchSnapshotResponse{
		Version: request.Version,
		Topics:  []kmsg.FetchSnapshotResponseTopic{{Topic: metadataTopic, Partitions: []kmsg.FetchSnapshotResponseTopicPartition{partition}}},
	}}, nil
}

func refuseFetchSnapshot(request kmsg.Request, code *kerr.Error, _ string) kmsg.Response {
	return &kmsg.FetchSnapshotResponse{Version: request.GetVersion(), ErrorCode: code.Code}
}
