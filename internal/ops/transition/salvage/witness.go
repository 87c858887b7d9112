package salvage

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/kafka/transport"
	"kraftbridge/internal/kafka/wire"
	"kraftbridge/metadata"
)

const (
	brokerTimeout = 30 * time.Second
	// To a consumer only the leader answers; to this replica id every replica does.
	consumerID, debuggingID = -1, -2
)

// Brokers remembers where each broker listens, since one that restarts with no controller no longer names any.
type Brokers struct {
	Dialer    *transport.Dialer
	Bootstrap []string
	ClusterID string

	addresses map[int32]string
}

// Ask hears every broker that can be reached. It fails if one listens and cannot be heard, since that one may be leading.
func (b *Brokers) Ask(ctx context.Context, zk *metadata.Image) (witnesses []Witness, err error) {
	if b.addresses == nil {
		b.addresses = map[int32]string{}
	}
	reached := false
	for _, address := range b.Bootstrap {
		err := b.with(ctx, address, func(ctx context.Context, client *wire.Client) error {
			reached = true
			_, err := b.metadata(ctx, client, []kmsg.MetadataRequestTopic{})
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	if !reached && len(b.addresses) == 0 {
		return nil, fmt.Errorf("nothing listens at %v; if every broker is down, start one in ZooKeeper mode", b.Bootstrap)
	}
	for asked := map[int32]bool{}; len(asked) < len(b.addresses); { // each may name more
		for _, id := range slices.Sorted(maps.Keys(b.addresses)) {
			if asked[id] {
				continue
			}
			asked[id] = true
			err := b.with(ctx, b.addresses[id], func(ctx context.Context, client *wire.Client) error {
				w, err := b.hear(ctx, client, id, zk)
				witnesses = append(witnesses, w)
				return err
			})
			if err != nil {
				return nil, err
			}
		}
	}
	slices.SortFunc(witnesses, func(a, b Witness) int { return cmp.Compare(a.ID, b.ID) })
	return witnesses, ctx.Err()
}

// Listens reports whether a broker whose address is known accepts connections.
func (b *Brokers) Listens(ctx context.Context, id int32) bool {
	return b.addresses[id] != "" && transport.Listens(ctx, b.addresses[id]) == nil
}

// with passes over an address at which nothing listens.
func (b *Brokers) with(ctx context.Context, address string, ask func(context.Context, *wire.Client) error) error {
	if transport.Listens(ctx, address) != nil {
		return ctx.Err()
	}
	ctx, cancel := context.WithTimeout(ctx, brokerTimeout)
	defer cancel()
	client, err := b.Dialer.Dial(ctx, address)
	if err == nil {
		defer client.Close()
		err = ask(ctx, client)
	}
	if err != nil {
		return fmt.Errorf("the broker at %s: %w", address, err)
	}
	return nil
}

func (b *Brokers) metadata(ctx context.Context, client *wire.Client, topics []kmsg.MetadataRequestTopic) (*kmsg.MetadataResponse, error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics, request.AllowAutoTopicCreation = topics, false
	answer, err := client.Negotiate(ctx, request)
	if err != nil {
		return nil, err
	}
	response := answer.(*kmsg.MetadataResponse)
	if id := response.ClusterID; id != nil && *id != b.ClusterID {
		return nil, fmt.Errorf("it is of cluster %.40q, and ZooKeeper holds %s", *id, b.ClusterID)
	}
	for _, broker := range response.Brokers {
		b.addresses[broker.NodeID] = net.JoinHostPort(broker.Host, strconv.Itoa(int(broker.Port)))
	}
	return response, nil
}

func (b *Brokers) hear(ctx context.Context, client *wire.Client, broker int32, zk *metadata.Image) (Witness, error) {
	w := Witness{ID: broker, Shown: map[ID]Shown{}, Replicas: map[ID]Replica{}}
	versions, err := client.Do(ctx, kmsg.NewPtrApiVersionsRequest())
	if err != nil {
		return w, err
	}
	w.KRaft = !slices.ContainsFunc(versions.(*kmsg.ApiVersionsResponse).ApiKeys, func(k kmsg.ApiVersionsResponseApiKey) bool {
		return k.ApiKey == int16(kmsg.LeaderAndISR)
	})
	response, err := b.metadata(ctx, client, nil)
	if err != nil {
		return w, err
	}
	// Offsets are asked for by name, which means this broker's topic of that name.
	ids, hosted := map[string]metadata.UUID{}, map[string][]int32{}
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			w.Shown[ID{topic.TopicID, p.Partition}] = Shown{*topic.Topic, p.Leader, p.LeaderEpoch, p.Replicas, p.ISR}
			if ids[*topic.Topic] = topic.TopicID; slices.Contains(p.Replicas, broker) {
				hosted[*topic.Topic] = append(hosted[*topic.Topic], p.Partition)
			}
		}
	}
	for p := range zk.PartitionsOn(broker) {
		name := p.Topic.Name
		if id, shown := ids[name]; (!shown || id == p.Topic.ID) && !slices.Contains(w.Shown[ID{id, p.Index}].Replicas, broker) {
			ids[name], hosted[name] = p.Topic.ID, append(hosted[name], p.Index)
		}
	}
	for _, as := range []int32{debuggingID, consumerID} {
		if err := w.askReplicas(ctx, client, as, hosted, ids); err != nil {
			return w, err
		}
	}
	return w, nil
}

// askReplicas relies on the latest offset coming with the leader epoch that the replica acts on.
func (w Witness) askReplicas(ctx context.Context, client *wire.Client, as int32, hosted map[string][]int32, ids map[string]metadata.UUID) error {
	request := kmsg.NewPtrListOffsetsRequest()
	request.ReplicaID = as
	for name, indexes := range hosted {
		topic := kmsg.ListOffsetsRequestTopic{Topic: name}
		for _, index := range indexes {
			topic.Partitions = append(topic.Partitions, kmsg.ListOffsetsRequestTopicPartition{Partition: index, CurrentLeaderEpoch: -1, Timestamp: -1})
		}
		request.Topics = append(request.Topics, topic)
	}
	answer, err := client.Negotiate(ctx, request)
	if err != nil {
		return err
	}
	for _, topic := range answer.(*kmsg.ListOffsetsResponse).Topics {
		for _, p := range topic.Partitions {
			id := ID{ids[topic.Topic], p.Partition}
			replica, hosts := w.Replicas[id]
			switch {
			case p.ErrorCode == kerr.TopicAuthorizationFailed.Code:
				return fmt.Errorf("topic %s: this user must be allowed to describe every topic", topic.Topic)
			case as == debuggingID && p.ErrorCode == 0:
				w.Replicas[id] = Replica{LeaderEpoch: p.LeaderEpoch}
			case hosts && (p.ErrorCode == 0 || p.ErrorCode == kerr.OffsetNotAvailable.Code):
				w.Replicas[id] = Replica{replica.LeaderEpoch, true}
			}
		}
	}
	return nil
}
