package node

import (
	"context"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/bridge/core"
	"kraftbridge/metadata"
)

// askBroker sends one request on a connection of its own.
func (n *node) askBroker(ctx context.Context, endpoints []metadata.Endpoint, request kmsg.Request) (kmsg.Response, error) {
	ctx, cancel := context.WithTimeout(ctx, brokerTimeout)
	defer cancel()
	conn, err := n.dialBroker(ctx, endpoints)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return conn.Do(ctx, request)
}

// askResigned sends an AlterPartition of no broker. A controller queues it behind its other work, and changes nothing.
func (n *node) askResigned(ctx context.Context, e core.AskResigned) core.Resigned {
	reply, err := n.askBroker(ctx, e.Endpoints, &kmsg.AlterPartitionRequest{Version: 2, BrokerID: -1, BrokerEpoch: -1})
	return core.Resigned{Broker: e.Broker, Err: err, Yes: err == nil && reply.(*kmsg.AlterPartitionResponse).ErrorCode == kerr.NotController.Code}
}

func (n *node) examine(ctx context.Context, e core.Examine) core.Examined {
	symptoms := make([]core.Symptoms, len(e.Brokers))
	var asking sync.WaitGroup
	for i, broker := range e.Brokers {
		asking.Go(func() {
			s, code := &symptoms[i], n.takeProducerID(ctx, broker)
			s.BrokerEpoch, s.NoProducerIDs, s.Denied = broker.BrokerEpoch, code == kerr.CoordinatorLoadInProgress.Code, code == kerr.ClusterAuthorizationFailed.Code
			p, follower := shortISR(e.Image, broker.BrokerID)
			if p == nil {
				return
			}
			// The follower has caught up if its log reaches the high watermark that the leader had just before.
			const consumer, debugging = -1, -2
			watermark, code := n.latestOffset(ctx, broker, p, consumer)
			if s.Denied = s.Denied || code == kerr.TopicAuthorizationFailed.Code; code != 0 {
				return
			}
			if end, code := n.latestOffset(ctx, follower, p, debugging); code == 0 && end >= watermark {
				s.Behind, s.Follower = p, follower.BrokerID
			}
		})
	}
	asking.Wait()
	examined := core.Examined{}
	for i, broker := range e.Brokers {
		examined[broker.BrokerID] = symptoms[i]
	}
	return examined
}

// takeProducerID does as any producer does at its start, and returns the error code.
func (n *node) takeProducerID(ctx context.Context, broker *metadata.RegisterBrokerRecord) int16 {
	reply, err := n.askBroker(ctx, broker.Endpoints, &kmsg.InitProducerIDRequest{Version: 4, ProducerID: -1, ProducerEpoch: -1})
	if err != nil {
		return kerr.NetworkException.Code
	}
	return reply.(*kmsg.InitProducerIDResponse).ErrorCode
}

// shortISR returns a partition of a leader with a follower that could be in its ISR and is not.
func shortISR(image *metadata.Image, leader int32) (*metadata.Partition, *metadata.RegisterBrokerRecord) {
	for p := range image.PartitionsOn(leader) {
		if p.Leader != leader || len(p.ISR) == len(p.Replicas) {
			continue
		}
		for _, id := range p.Replicas {
			if b := image.Broker(id); b != nil && !b.Fenced && !b.InControlledShutdown && !slices.Contains(p.ISR, id) {
				return p, b
			}
		}
	}
	return nil, nil
}

func (n *node) latestOffset(ctx context.Context, broker *metadata.RegisterBrokerRecord, p *metadata.Partition, asReplica int32) (offset int64, code int16) {
	const latest = -1
	reply, err := n.askBroker(ctx, broker.Endpoints, &kmsg.ListOffsetsRequest{Version: 7, ReplicaID: asReplica, Topics: []kmsg.ListOffsetsRequestTopic{{
		Topic: p.Topic.Name, Partitions: []kmsg.ListOffsetsRequestTopicPartition{{Partition: p.Index, CurrentLeaderEpoch: -1, Timestamp: latest}},
	}}})
	if err == nil {
		if topics := reply.(*kmsg.ListOffsetsResponse).Topics; len(topics) == 1 && len(topics[0].Partitions) == 1 {
			return topics[0].Partitions[0].Offset, topics[0].Partitions[0].ErrorCode
		}
	}
	return -1, kerr.NetworkException.Code
}
