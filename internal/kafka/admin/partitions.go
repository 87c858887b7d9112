package admin

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// electionBatch bounds the partitions in one election.
const electionBatch = 1000

// Whom [Client.LatestOffsets] asks as.
const (
	// AsConsumer gets the high watermark, and only from the leader. A new one refuses until that is no lower than the last one's.
	AsConsumer = -1
	// AsDebugger gets the end of the log, from any replica.
	AsDebugger = -2
)

// Offset comes with the leader epoch that the replica acts on.
type Offset struct {
	Offset      int64
	LeaderEpoch int32
	Err         error
}

// LatestOffsets asks where partitions end on this broker.
func (c Client) LatestOffsets(ctx context.Context, as int32, partitions ...TopicPartition) (map[TopicPartition]Offset, error) {
	const latest = -1
	request := &kmsg.ListOffsetsRequest{Version: 7, ReplicaID: as}
	for topic, indexes := range byTopic(partitions) {
		t := kmsg.ListOffsetsRequestTopic{Topic: topic}
		for _, index := range indexes {
			t.Partitions = append(t.Partitions, kmsg.ListOffsetsRequestTopicPartition{Partition: index, CurrentLeaderEpoch: -1, Timestamp: latest})
		}
		request.Topics = append(request.Topics, t)
	}
	response, err := Ask[*kmsg.ListOffsetsResponse](ctx, c, request)
	if err != nil {
		return nil, err
	}
	offsets := map[TopicPartition]Offset{}
	for _, t := range response.Topics {
		for _, p := range t.Partitions {
			offsets[TopicPartition{t.Topic, p.Partition}] = Offset{p.Offset, p.LeaderEpoch, Refusal(p.ErrorCode, nil)}
		}
	}
	return offsets, nil
}

// ElectPreferred asks for the partitions' preferred leaders. Only the metadata says whether that worked.
func (c Client) ElectPreferred(ctx context.Context, partitions []TopicPartition, timeout time.Duration) error {
	for batch := range slices.Chunk(partitions, electionBatch) {
		request := &kmsg.ElectLeadersRequest{Version: 2, TimeoutMillis: int32(timeout.Milliseconds())}
		for topic, indexes := range byTopic(batch) {
			request.Topics = append(request.Topics, kmsg.ElectLeadersRequestTopic{Topic: topic, Partitions: indexes})
		}
		response, err := Ask[*kmsg.ElectLeadersResponse](ctx, c, request)
		if err != nil {
			return err
		}
		if err := Refusal(response.ErrorCode, nil); err != nil {
			return err
		}
		for _, t := range response.Topics {
			for _, p := range t.Partitions {
				if err := Refusal(p.ErrorCode, nil); Denied(err) {
					return err
				}
			}
		}
	}
	return nil
}

// TopicsOnDisk lists, sorted, what this broker has logs of. Kafka hides a topic from a principal that may not describe
// it, but not its logs.
func (c Client) TopicsOnDisk(ctx context.Context) (topics []string, err error) {
	response, err := Ask[*kmsg.DescribeLogDirsResponse](ctx, c, &kmsg.DescribeLogDirsRequest{Version: 4})
	if err != nil {
		return nil, err
	}
	for _, dir := range response.Dirs {
		for _, t := range dir.Topics {
			if len(t.Partitions) > 0 {
				topics = append(topics, t.Topic)
			}
		}
	}
	slices.Sort(topics)
	return slices.Compact(topics), Refusal(response.ErrorCode, nil)
}

func byTopic(partitions []TopicPartition) map[string][]int32 {
	topics := map[string][]int32{}
	for _, p := range partitions {
		topics[p.Topic] = append(topics[p.Topic], p.Index)
	}
	return topics
}
