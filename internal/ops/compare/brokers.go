package compare

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"kraftbridge/internal/kafka/admin"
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
			for id := range s.peers { // the config of a broker that is back has yet to be compared
				key := metadata.ConfigResource{Type: metadata.ConfigBroker, Name: fmt.Sprint(id)}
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
	client  admin.Client
	look    *look
	builder *metadata.Builder
	omitted metadata.Keys
	peers   map[int32]string // the live brokers' addresses
	kafka4  bool
}

func (s *survey) run(ctx context.Context, address string) error {
	client, hangUp, err := admin.Dial(ctx, s.dialer, address, requestTimeout)
	if err != nil {
		return err
	}
	defer hangUp()
	s.client = client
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

func (s *survey) topics(ctx context.Context) error {
	m, err := s.client.Metadata(ctx, nil)
	switch {
	case errors.Is(err, wire.ErrUnsupported):
		return errors.New("this is not a broker's listener; for a controller, use controller://")
	case err != nil:
		return err
	case len(m.Addresses) == 0:
		return errors.New("it has not heard from a controller yet")
	}
	s.peers, s.look.clusterID = m.Addresses, m.ClusterID
	if !m.HasLeaderEpochs {
		s.look.lacks(verify.LeaderEpochs, "this release does not tell them")
	}
	if slices.ContainsFunc(m.Topics, func(t admin.Topic) bool { return t.ID == metadata.UUID{} }) {
		s.look.lacks(verify.TopicIDs, "its topics have none")
	}
	var records []metadata.Record
	ids := map[string]metadata.UUID{}
	for _, t := range m.Topics {
		ids[t.Name] = cmp.Or(t.ID, standInID(t.Name))
		records = append(records, &metadata.TopicRecord{Name: t.Name, TopicID: ids[t.Name]})
	}
	for _, p := range m.Partitions {
		records = append(records, &metadata.PartitionRecord{
			TopicID: ids[p.Topic], PartitionID: p.Index, Replicas: p.Replicas, ISR: p.ISR, Leader: p.Leader, LeaderEpoch: p.LeaderEpoch,
		})
	}
	return s.builder.Replay(records...)
}

// standInID gives an id to what an Image files under one, but brokers show without.
func standInID(name string) metadata.UUID {
	sum := sha256.Sum256([]byte(name))
	return metadata.UUID(sum[:len(metadata.UUID{})])
}
