package salvage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"kraftbridge/internal/kafka/admin"
	"kraftbridge/internal/kafka/transport"
	"kraftbridge/metadata"
)

const brokerTimeout = 30 * time.Second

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
		err := b.with(ctx, address, func(ctx context.Context, client admin.Client) error {
			reached = true
			_, err := b.metadata(ctx, client, []string{})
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
			err := b.with(ctx, b.addresses[id], func(ctx context.Context, client admin.Client) error {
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
func (b *Brokers) with(ctx context.Context, address string, ask func(context.Context, admin.Client) error) error {
	if transport.Listens(ctx, address) != nil {
		return ctx.Err()
	}
	ctx, cancel := context.WithTimeout(ctx, brokerTimeout)
	defer cancel()
	client, hangUp, err := admin.Dial(ctx, b.Dialer, address, brokerTimeout)
	if err == nil {
		defer hangUp()
		err = ask(ctx, client)
	}
	if err != nil {
		return fmt.Errorf("the broker at %s: %w", address, err)
	}
	return nil
}

func (b *Brokers) metadata(ctx context.Context, client admin.Client, topics []string) (*admin.Metadata, error) {
	m, err := client.Metadata(ctx, topics)
	if err != nil {
		return nil, err
	}
	if m.ClusterID != "" && m.ClusterID != b.ClusterID {
		return nil, fmt.Errorf("it is of cluster %.40q, and ZooKeeper holds %s", m.ClusterID, b.ClusterID)
	}
	maps.Copy(b.addresses, m.Addresses)
	return m, nil
}

func (b *Brokers) hear(ctx context.Context, client admin.Client, broker int32, zk *metadata.Image) (Witness, error) {
	w := Witness{ID: broker, Shown: map[ID]Shown{}, Replicas: map[ID]Replica{}}
	versions, err := client.Versions(ctx)
	if err != nil {
		return w, err
	}
	w.KRaft = admin.InKRaftMode(versions)
	m, err := b.metadata(ctx, client, nil)
	if err != nil {
		return w, err
	}
	// Offsets are asked for by name, which means this broker's topic of that name.
	ids, hosted := map[string]metadata.UUID{}, []admin.TopicPartition{}
	for _, p := range m.Partitions {
		w.Shown[ID{p.TopicID, p.Index}] = Shown{p.Topic, p.Leader, p.LeaderEpoch, p.Replicas, p.ISR}
		if ids[p.Topic] = p.TopicID; slices.Contains(p.Replicas, broker) {
			hosted = append(hosted, p.TopicPartition)
		}
	}
	for p := range zk.PartitionsOn(broker) {
		name := p.Topic.Name
		if id, shown := ids[name]; (!shown || id == p.Topic.ID) && !slices.Contains(w.Shown[ID{id, p.Index}].Replicas, broker) {
			ids[name], hosted = p.Topic.ID, append(hosted, admin.TopicPartition{Topic: name, Index: p.Index})
		}
	}
	return w, w.askReplicas(ctx, client, hosted, ids)
}

// askReplicas asks twice: every replica tells its leader epoch to a debugger, and only a leader answers a consumer.
func (w Witness) askReplicas(ctx context.Context, client admin.Client, hosted []admin.TopicPartition, ids map[string]metadata.UUID) error {
	for _, as := range []int32{admin.AsDebugger, admin.AsConsumer} {
		offsets, err := client.LatestOffsets(ctx, as, hosted...)
		if err != nil {
			return err
		}
		for p, latest := range offsets {
			id := ID{ids[p.Topic], p.Index}
			switch replica, hosts := w.Replicas[id]; {
			case errors.Is(latest.Err, kerr.TopicAuthorizationFailed):
				return fmt.Errorf("topic %s: this user must be allowed to describe every topic", p.Topic)
			case as == admin.AsDebugger && latest.Err == nil:
				w.Replicas[id] = Replica{LeaderEpoch: latest.LeaderEpoch}
			case hosts && (latest.Err == nil || errors.Is(latest.Err, kerr.OffsetNotAvailable)):
				w.Replicas[id] = Replica{replica.LeaderEpoch, true}
			}
		}
	}
	return nil
}
