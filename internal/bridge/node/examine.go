package node

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/bridge/core"
	"kraftbridge/internal/kafka/admin"
	"kraftbridge/metadata"
)

// broker sends each request on a connection of its own.
func (n *node) broker(endpoints []metadata.Endpoint) admin.Client {
	address, err := n.brokerAddress(endpoints)
	if err != nil {
		return func(context.Context, kmsg.Request) (kmsg.Response, error) { return nil, err }
	}
	return admin.Once(n.brokers, address).Within(brokerTimeout)
}

// askResigned sends an AlterPartition of no broker. A controller queues it behind its other work, and changes nothing.
func (n *node) askResigned(ctx context.Context, e core.AskResigned) core.Resigned {
	reply, err := admin.Ask[*kmsg.AlterPartitionResponse](ctx, n.broker(e.Endpoints), &kmsg.AlterPartitionRequest{Version: 2, BrokerID: -1, BrokerEpoch: -1})
	return core.Resigned{Broker: e.Broker, Err: err, Yes: err == nil && reply.ErrorCode == kerr.NotController.Code}
}

func (n *node) examine(ctx context.Context, e core.Examine) core.Examined {
	symptoms := atOnce(e.Brokers, func(broker *metadata.RegisterBrokerRecord) core.Symptoms { return n.symptoms(ctx, e.Image, broker) })()
	examined := core.Examined{}
	for i, broker := range e.Brokers {
		examined[broker.BrokerID] = symptoms[i]
	}
	return examined
}

func (n *node) symptoms(ctx context.Context, image *metadata.Image, broker *metadata.RegisterBrokerRecord) core.Symptoms {
	// This is what any producer does at its start.
	reply, err := admin.Ask[*kmsg.InitProducerIDResponse](ctx, n.broker(broker.Endpoints), &kmsg.InitProducerIDRequest{Version: 4, ProducerID: -1, ProducerEpoch: -1})
	if err == nil {
		err = admin.Refusal(reply.ErrorCode, nil)
	}
	s := core.Symptoms{BrokerEpoch: broker.BrokerEpoch, NoProducerIDs: errors.Is(err, kerr.CoordinatorLoadInProgress), Denied: admin.Denied(err)}
	p, follower := shortISR(image, broker.BrokerID)
	if p == nil {
		return s
	}
	// The follower has caught up if its log reaches the high watermark that the leader had just before.
	watermark, err := n.latestOffset(ctx, broker, p, admin.AsConsumer)
	if s.Denied = s.Denied || admin.Denied(err); err != nil {
		return s
	}
	if end, err := n.latestOffset(ctx, follower, p, admin.AsDebugger); err == nil && end >= watermark {
		s.Behind, s.Follower = p, follower.BrokerID
	}
	return s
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

func (n *node) latestOffset(ctx context.Context, broker *metadata.RegisterBrokerRecord, p *metadata.Partition, as int32) (int64, error) {
	at := admin.TopicPartition{Topic: p.Topic.Name, Index: p.Index}
	offsets, err := n.broker(broker.Endpoints).LatestOffsets(ctx, as, at)
	if latest, told := offsets[at]; told {
		return latest.Offset, latest.Err
	}
	return -1, cmp.Or[error](err, kerr.UnknownTopicOrPartition)
}
