package admin

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/metadata"
)

// TopicPartition names a partition.
type TopicPartition struct {
	Topic string
	Index int32
}

func (p TopicPartition) String() string { return fmt.Sprintf("%s-%d", p.Topic, p.Index) }

// Partition is one as a broker shows it to clients.
type Partition struct {
	TopicPartition
	TopicID             metadata.UUID // zero before Kafka 2.8's protocol
	Leader, LeaderEpoch int32
	Replicas, ISR       []int32
}

// Topic has no partitions if Err says why.
type Topic struct {
	Name string
	ID   metadata.UUID
	Err  error
}

// Metadata is what one broker tells clients about the cluster.
type Metadata struct {
	ClusterID  string
	Controller int32
	// Addresses and Racks have the live brokers, and none until the one that answers has heard from a controller.
	Addresses, Racks map[int32]string
	Topics           []Topic
	Partitions       []Partition
	HasLeaderEpochs  bool
}

// Metadata reads the brokers and the topics: all that the principal may describe if topics is nil. It creates none.
func (c Client) Metadata(ctx context.Context, topics []string) (*Metadata, error) {
	request := &kmsg.MetadataRequest{Version: 12}
	if topics != nil {
		request.Topics = []kmsg.MetadataRequestTopic{}
	}
	for _, name := range topics {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	response, err := Ask[*kmsg.MetadataResponse](ctx, c, request)
	if err != nil {
		return nil, err
	}
	const firstWithLeaderEpochs = 7
	m := &Metadata{
		ClusterID: text(response.ClusterID), Controller: response.ControllerID, Addresses: map[int32]string{}, Racks: map[int32]string{},
		HasLeaderEpochs: response.Version >= firstWithLeaderEpochs,
	}
	for _, b := range response.Brokers {
		m.Addresses[b.NodeID], m.Racks[b.NodeID] = Address(b.Host, b.Port), text(b.Rack)
	}
	for _, t := range response.Topics {
		if t.Topic == nil {
			continue
		}
		m.Topics = append(m.Topics, Topic{*t.Topic, t.TopicID, Refusal(t.ErrorCode, nil)})
		for _, p := range t.Partitions {
			m.Partitions = append(m.Partitions, Partition{TopicPartition{*t.Topic, p.Partition}, t.TopicID, p.Leader, p.LeaderEpoch, p.Replicas, p.ISR})
		}
	}
	return m, nil
}
