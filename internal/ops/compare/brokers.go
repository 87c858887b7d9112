package compare

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/kafka/transport"
	"kraftbridge/internal/kafka/wire"
	"kraftbridge/metadata"
	"kraftbridge/verify"
)

const requestTimeout = 30 * time.Second

// brokers is what one broker tells clients about the cluster, and each broker about its own configs.
type brokers struct {
	dialer    *transport.Dialer
	addresses []string
	last      *look
}

func (b *brokers) look(ctx context.Context) (*look, error) {
	var problems []error
	for _, address := range b.addresses {
		s := &survey{dialer: b.dialer, look: &look{}, builder: metadata.Empty().Edit(), omitted: metadata.Keys{}}
		err := s.run(ctx, address)
		if err == nil {
			s.look.Moved = movedSince(b.last, s.look.Side)
			for _, peer := range s.peers { // the config of a broker that is back has yet to be compared
				key := metadata.ConfigResource{Type: metadata.ConfigBroker, Name: fmt.Sprint(peer.NodeID)}
				if b.last != nil && b.last.Omits(key) {
					s.look.Moved.Add(key)
				}
			}
			b.last = s.look
			return s.look, nil
		}
		problems = append(problems, fmt.Errorf("%s: %w", address, err))
	}
	return nil, fmt.Errorf("%w; check that it is a broker's listener, and the security keys in --command-config", errors.Join(problems...))
}

func (*brokers) close() {}

// survey builds one look from the answers of brokers.
type survey struct {
	dialer  *transport.Dialer
	client  *wire.Client
	look    *look
	builder *metadata.Builder
	omitted metadata.Keys
	peers   []kmsg.MetadataResponseBroker
	kafka4  bool
}

func (s *survey) run(ctx context.Context, address string) (err error) {
	if s.client, err = s.dial(ctx, address); err != nil {
		return err
	}
	defer s.client.Close()
	for _, step := range []func(context.Context) error{s.topics, s.topicConfigs, s.brokerConfigs, s.quotas, s.credentials, s.acls} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	l := s.look
	l.Store, l.Image, l.Offset = verify.Broker, s.builder.Freeze(), verify.NoOffset
	l.position = fmt.Sprintf("as %s answered at %s", address, time.Now().UTC().Format(time.RFC3339))
	return nil
}

func (s *survey) dial(ctx context.Context, address string) (*wire.Client, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return s.dialer.Dial(ctx, address)
}

func ask[R kmsg.Response](ctx context.Context, client *wire.Client, request kmsg.Request) (response R, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	answer, err := client.Negotiate(ctx, request)
	if err != nil {
		return response, err
	}
	return answer.(R), nil
}

func (s *survey) topics(ctx context.Context) error {
	response, err := ask[*kmsg.MetadataResponse](ctx, s.client, kmsg.NewPtrMetadataRequest())
	if errors.Is(err, wire.ErrUnsupported) {
		return errors.New("this is not a broker's listener; for a controller, use controller://")
	} else if err != nil {
		return err
	}
	if len(response.Brokers) == 0 {
		return errors.New("it has not heard from a controller yet")
	}
	if s.peers = response.Brokers; response.ClusterID != nil {
		s.look.clusterID = *response.ClusterID
	}
	const firstWithLeaderEpochs = 7
	if response.Version < firstWithLeaderEpochs {
		s.look.lacks(verify.LeaderEpochs, "this release does not tell them")
	}
	withoutID := 0
	for _, topic := range response.Topics {
		if topic.Topic == nil {
			continue
		}
		id := metadata.UUID(topic.TopicID)
		if id == (metadata.UUID{}) {
			id, withoutID = standInID(*topic.Topic), withoutID+1
		}
		if err := s.addTopic(id, topic); err != nil {
			return err
		}
	}
	if withoutID > 0 {
		s.look.lacks(verify.TopicIDs, "its topics have none")
	}
	return nil
}

func (s *survey) addTopic(id metadata.UUID, topic kmsg.MetadataResponseTopic) error {
	records := []metadata.Record{&metadata.TopicRecord{Name: *topic.Topic, TopicID: id}}
	for _, p := range topic.Partitions {
		records = append(records, &metadata.PartitionRecord{
			TopicID: id, PartitionID: p.Partition, Replicas: p.Replicas, ISR: p.ISR, Leader: p.Leader, LeaderEpoch: p.LeaderEpoch,
		})
	}
	return s.builder.Replay(records...)
}

// standInID gives an id to what an Image files under one, but brokers show without.
func standInID(name string) metadata.UUID {
	sum := sha256.Sum256([]byte(name))
	return metadata.UUID(sum[:len(metadata.UUID{})])
}
