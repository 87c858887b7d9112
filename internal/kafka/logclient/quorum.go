package logclient

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/kafka/admin"
	"kraftbridge/internal/kafka/transport"
)

// firstWithTopicIDs is the version of Fetch that names the log by its id.
const firstWithTopicIDs = 13

// QuorumOf asks the controller at address for its leader, or -1, and its epoch.
// It fails if the controller belongs to another cluster.
func QuorumOf(ctx context.Context, dialer *transport.Dialer, address, clusterID string) (leader, epoch int32, err error) {
	return QuorumOver(ctx, admin.Once(dialer, address), address, clusterID)
}

// QuorumOver is [QuorumOf] on a connection.
func QuorumOver(ctx context.Context, client admin.Client, address, clusterID string) (leader, epoch int32, err error) {
	// Epoch 0 is always stale, so the reply is a refusal that names the current one.
	partition := kmsg.NewFetchRequestTopicPartition()
	partition.CurrentLeaderEpoch, partition.LastFetchedEpoch = 0, 0
	response, err := admin.Ask[*kmsg.FetchResponse](ctx, client, metadataFetch(firstWithTopicIDs, clusterID, partition))
	if err != nil {
		return 0, 0, err
	}
	if response.ErrorCode == kerr.InconsistentClusterID.Code {
		return 0, 0, fmt.Errorf("%s: %w than %s", address, ErrOtherCluster, clusterID)
	}
	if err := kerr.ErrorForCode(response.ErrorCode); err != nil {
		return 0, 0, fmt.Errorf("%s: %w", address, err)
	}
	if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return 0, 0, fmt.Errorf("%s: the reply to a Fetch holds no metadata partition", address)
	}
	current := response.Topics[0].Partitions[0].CurrentLeader
	return current.LeaderID, current.LeaderEpoch, nil
}

// Describe returns the quorum as its leader sees it, with one partition, or nil from any other controller.
func Describe(ctx context.Context, client admin.Client) (*kmsg.DescribeQuorumResponse, error) {
	request := kmsg.NewPtrDescribeQuorumRequest()
	request.Version = 2
	request.Topics = []kmsg.DescribeQuorumRequestTopic{{Topic: metadataTopic, Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{}}}}
	response, err := admin.Ask[*kmsg.DescribeQuorumResponse](ctx, client, request)
	if err != nil {
		return nil, err
	}
	if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return nil, kerr.ErrorForCode(response.ErrorCode)
	}
	switch code := response.Topics[0].Partitions[0].ErrorCode; code {
	case 0:
		return response, nil
	case kerr.ClusterAuthorizationFailed.Code:
		return nil, kerr.ClusterAuthorizationFailed
	}
	return nil, nil
}
