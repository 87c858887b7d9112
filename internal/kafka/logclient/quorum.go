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
	// Epoch 0 is always stale, so the reply is a refusal that names the current one.
	partition := kmsg.NewFetchRequestTopicPartition()
	partition.CurrentLeaderEpoch, partition.LastFetchedEpoch = 0, 0
	response, err := admin.Ask[*kmsg.FetchResponse](ctx, admin.Once(dialer, address), metadataFetch(firstWithTopicIDs, clusterID, partition))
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
