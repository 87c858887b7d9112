package logclient

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/kafka/admin"
	"kraftbridge/kraftwriter"
	"kraftbridge/metadata"
)

const (
	metadataTopic = "__cluster_metadata"
	fetchVersion  = 17 // the highest that we ask for
	maxFetchBytes = 8 << 20
	// maxAddresses bounds how many leaders' addresses are remembered.
	maxAddresses = 64
)

// fetchAll reads until the connected node reports a high watermark that covers all that is applied.
//
// A reply may lack one. The bridge withholds it until the reply reaches the end, so such batches must be applied to get
// there. A new stock leader does not know it yet, and its batches may still be lost, so they must not count before.
func (f *Follower) fetchAll(ctx context.Context) error {
	for target, restarted := int64(-1), false; ; {
		before, epochBefore := f.replayer.End()
		if target >= 0 && before >= target {
			return nil
		}
		reply, err := f.fetch(ctx)
		switch {
		case err != nil:
			return err
		case reply.SnapshotID.EndOffset > 0:
			err = f.loadSnapshot(ctx, kraftwriter.SnapshotID{EndOffset: reply.SnapshotID.EndOffset, Epoch: reply.SnapshotID.Epoch})
		case reply.DivergingEpoch.EndOffset >= 0:
			// This is another log, or batches that were not committed are lost.
			f.restart(metadata.Empty(), kraftwriter.SnapshotID{})
			if restarted {
				return fmt.Errorf("%w yet: its log keeps changing", errNoLeader)
			}
			target, restarted = -1, true
			continue
		case reply.HighWatermark < 1 && len(reply.RecordBatches) > 0:
			target, err = -1, f.apply(reply.RecordBatches, math.MaxInt64)
		case reply.HighWatermark < max(before, 1):
			return fmt.Errorf("%w yet: it has not committed its log", errNoLeader)
		default:
			if target < 0 {
				target = reply.HighWatermark
			}
			err = f.apply(reply.RecordBatches, reply.HighWatermark)
		}
		if err != nil {
			return err
		}
		// A later epoch's snapshot may end below batches that were lost.
		if after, epoch := f.replayer.End(); after <= before && epoch <= epochBefore && (target < 0 || after < target) {
			return fmt.Errorf("it gives nothing after offset %d", before)
		}
	}
}

// apply replays a reply's batches up to the offset limit. The last batch may be cut off.
func (f *Follower) apply(data []byte, limit int64) error {
	batches, err := kraftwriter.Split(data)
	if err != nil && !errors.Is(err, kraftwriter.ErrTorn) {
		return err
	}
	for _, batch := range batches {
		if batch.End() > limit {
			break
		}
		if err := f.replayer.Apply(batch); err != nil {
			f.restart(metadata.Empty(), kraftwriter.SnapshotID{})
			return err
		}
	}
	return nil
}

// fetch asks for what follows the replayer's end, a second time if the node names another epoch.
func (f *Follower) fetch(ctx context.Context) (*kmsg.FetchResponseTopicPartition, error) {
	for first := true; ; first = false {
		request := f.fetchRequest()
		response, err := admin.Ask[*kmsg.FetchResponse](ctx, f.client, request)
		if err != nil {
			return nil, err
		}
		if err := f.explain(response.ErrorCode); err != nil {
			return nil, err
		}
		if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
			return nil, errors.New("its reply is not about the metadata log")
		}
		reply := &response.Topics[0].Partitions[0]
		for _, node := range response.Brokers {
			f.learnLeader(node.Host, node.Port)
		}
		f.leaderEpoch = max(f.leaderEpoch, reply.CurrentLeader.LeaderEpoch)
		switch err := f.explain(reply.ErrorCode); {
		case err == nil:
			return reply, nil
		case first && f.leaderEpoch > request.Topics[0].Partitions[0].CurrentLeaderEpoch:
		case errors.Is(err, errNoLeader) && reply.CurrentLeader.LeaderID >= 0:
			return nil, fmt.Errorf("%w; node %d leads, so list its address too", err, reply.CurrentLeader.LeaderID)
		default:
			return nil, err
		}
	}
}

func (f *Follower) fetchRequest() *kmsg.FetchRequest {
	partition := kmsg.NewFetchRequestTopicPartition()
	partition.FetchOffset, partition.LastFetchedEpoch = f.replayer.End()
	partition.CurrentLeaderEpoch = max(f.leaderEpoch, partition.LastFetchedEpoch)
	partition.PartitionMaxBytes = maxFetchBytes
	request := metadataFetch(fetchVersion, f.clusterID, partition)
	request.MaxBytes = maxFetchBytes
	return request
}

func metadataFetch(version int16, clusterID string, partition kmsg.FetchRequestTopicPartition) *kmsg.FetchRequest {
	request := kmsg.NewPtrFetchRequest()
	request.Version, request.ReplicaID, request.ClusterID = version, -1, expected(clusterID)
	request.Topics = []kmsg.FetchRequestTopic{{
		Topic: metadataTopic, TopicID: metadata.MetadataTopicID, Partitions: []kmsg.FetchRequestTopicPartition{partition},
	}}
	return request
}

// expected is a request's cluster id, which a controller checks unless it is null.
func expected(clusterID string) *string {
	if clusterID == "" {
		return nil
	}
	return &clusterID
}

func (f *Follower) learnLeader(host string, port int32) {
	address := admin.Address(host, port)
	if host != "" && len(f.addresses) < maxAddresses && !slices.Contains(f.addresses, address) {
		f.addresses = append(f.addresses, address)
	}
}

// explain turns an error code into what the operator should know.
func (f *Follower) explain(code int16) error {
	err := kerr.ErrorForCode(code)
	switch code {
	case kerr.InconsistentClusterID.Code:
		return fmt.Errorf("%w than %s", ErrOtherCluster, f.clusterID)
	case kerr.ClusterAuthorizationFailed.Code:
		return errors.New("it denies access: reading the log needs ClusterAction on the cluster")
	case kerr.UnknownTopicID.Code, kerr.UnknownTopicOrPartition.Code:
		return errors.New("it has no metadata log: give a controller's listener, not a broker's")
	case kerr.NotLeaderForPartition.Code, kerr.FencedLeaderEpoch.Code, kerr.UnknownLeaderEpoch.Code,
		kerr.LeaderNotAvailable.Code, kerr.BrokerNotAvailable.Code, kerr.SnapshotNotFound.Code:
		return fmt.Errorf("%w (%s)", errNoLeader, kerr.TypedErrorForCode(code).Message)
	}
	return err
}

func (f *Follower) loadSnapshot(ctx context.Context, id kraftwriter.SnapshotID) error {
	image, err := kraftwriter.ReadSnapshot(&snapshotReader{size: -1, page: func(position int64) ([]byte, int64, error) {
		return f.fetchSnapshot(ctx, id, position)
	}})
	if err == nil {
		f.restart(image, id)
	}
	return err
}

func (f *Follower) fetchSnapshot(ctx context.Context, id kraftwriter.SnapshotID, position int64) (page []byte, size int64, err error) {
	partition := kmsg.NewFetchSnapshotRequestTopicPartition()
	partition.CurrentLeaderEpoch, partition.Position = f.leaderEpoch, position
	partition.SnapshotID.EndOffset, partition.SnapshotID.Epoch = id.EndOffset, id.Epoch
	request := kmsg.NewPtrFetchSnapshotRequest()
	request.ReplicaID, request.MaxBytes, request.ClusterID = -1, maxFetchBytes, expected(f.clusterID)
	request.Topics = []kmsg.FetchSnapshotRequestTopic{{Topic: metadataTopic, Partitions: []kmsg.FetchSnapshotRequestTopicPartition{partition}}}
	response, err := admin.Ask[*kmsg.FetchSnapshotResponse](ctx, f.client, request)
	if err != nil {
		return nil, 0, err
	}
	if err := f.explain(response.ErrorCode); err != nil {
		return nil, 0, err
	}
	if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return nil, 0, errors.New("its reply is not about the metadata log")
	}
	reply := response.Topics[0].Partitions[0]
	if err := f.explain(reply.ErrorCode); err != nil {
		return nil, 0, err
	}
	if reply.Position != position || len(reply.Bytes) == 0 {
		return nil, 0, fmt.Errorf("it gives nothing at byte %d of its snapshot", position)
	}
	return reply.Bytes, reply.Size, nil
}

// snapshotReader joins the pages of a snapshot, which ignore the bounds of batches.
type snapshotReader struct {
	page           func(position int64) (data []byte, size int64, err error)
	unread         []byte
	position, size int64
}

func (r *snapshotReader) Read(p []byte) (n int, err error) {
	if len(r.unread) == 0 {
		if r.size >= 0 && r.position >= r.size {
			return 0, io.EOF
		}
		if r.unread, r.size, err = r.page(r.position); err != nil {
			return 0, err
		}
		r.position += int64(len(r.unread))
	}
	n = copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}
