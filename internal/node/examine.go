package node

import (
	"context"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/core"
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
			s := &symptoms[i]
			s.BrokerEpoch, s.NoProducerIDs = broker.BrokerEpoch, n.lacksProducerIDs(ctx, broker)
			if p, follower := shortISR(e.Image, broker.BrokerID); p != nil && n.caughtUp(ctx, p, broker, follower) {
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

// lacksProducerIDs takes an id, as any producer does at its start.
func (n *node) lacksProducerIDs(ctx context.Context, broker *metadata.RegisterBrokerRecord) bool {
	reply, err := n.askBroker(ctx, broker.Endpoints, &kmsg.InitProducerIDRequest{Version: 4, ProducerID: -1, ProducerEpoch: -1})
	return err == nil && reply.(*kmsg.InitProducerIDResponse).ErrorCode == kerr.CoordinatorLoadInProgress.Code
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

// caughtUp reports whether the follower's log reaches the high watermark that the leader had just before.
func (n *node) caughtUp(ctx context.Context, p *metadata.Partition, leader, follower *metadata.RegisterBrokerRecord) bool {
	const consumer, debugging, latest = -1, -2, -1
	offset := func(broker *metadata.RegisterBrokerRecord, as int32) int64 {
		reply, err := n.askBroker(ctx, broker.Endpoints, &kmsg.ListOffsetsRequest{Version: 7, ReplicaID: as, Topics: []kmsg.ListOffsetsRequestTopic{{
			Topic: p.Topic.Name, Partitions: []kmsg.ListOffsetsRequestTopicPartition{{Partition: p.Index, CurrentLeaderEpoch: -1, Timestamp: latest}},
		}}})
		if err != nil {
			return -1
		}
		for _, topic := range reply.(*kmsg.ListOffsetsResponse).Topics {
			if len(topic.Partitions) == 1 && topic.Partitions[0].ErrorCode == 0 {
				return topic.Partitions[0].Offset
			}
		}
		return -1
	}
	watermark := offset(leader, consumer)
	return watermark >= 0 && offset(follower, debugging) >= watermark
}
