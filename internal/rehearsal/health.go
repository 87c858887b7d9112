package rehearsal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"kraftbridge/internal/kafka/admin"
	"kraftbridge/testenv/each"
	"kraftbridge/testenv/traffic"
)

// probeTimeout bounds one attempt of a wait, so that a request that hangs is tried again.
const probeTimeout = 10 * time.Second

// Client returns a super user's client of the brokers that run. The caller closes it.
func (l *Lab) Client(opts ...kgo.Opt) (*kgo.Client, error) {
	return newClient(l.brokerAddrs(), slices.Concat(l.setUp.clientOptions, opts)...)
}

// WithAdmin calls use with a super user's admin client.
func (l *Lab) WithAdmin(use func(*kadm.Client) error) error {
	return l.withClient(func(cl *kgo.Client) error { return use(kadm.NewClient(cl)) })
}

func (l *Lab) withClient(use func(*kgo.Client) error, opts ...kgo.Opt) error {
	cl, err := l.Client(opts...)
	if err != nil {
		return err
	}
	defer cl.Close()
	return use(cl)
}

func (l *Lab) asAdmin(use func(*kadm.Client) error) action {
	return func(context.Context) error { return l.WithAdmin(use) }
}

func newClient(addrs []string, opts ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(addrs...), kgo.MetadataMinAge(100 * time.Millisecond), kgo.DisableClientMetrics(),
	}, opts...)...)
}

// withBroker calls use with a super user's client of one broker alone.
func (l *Lab) withBroker(b *Broker, use func(admin.Client) error) error {
	return l.withClient(func(cl *kgo.Client) error { return use(cl.SeedBrokers()[0].Request) }, kgo.SeedBrokers(b.Addr))
}

// awaitBroker waits until check passes with such a client. what takes the broker's id.
func (l *Lab) awaitBroker(ctx context.Context, b *Broker, what string, check func(admin.Client) error) error {
	return l.withBroker(b, func(ask admin.Client) error {
		return l.Await(ctx, fmt.Sprintf(what, b.ID), func() error { return check(ask) })
	})
}

// AwaitHealthy waits until each running broker says that all running brokers are live, and that every partition has a
// leader and all its replicas on them in sync. Each is asked, since one that missed an update says otherwise.
func (l *Lab) AwaitHealthy(ctx context.Context) error {
	running := l.RunningBrokers()
	if len(running) == 0 {
		return errors.Join(errors.New("no broker runs"), l.Crashed())
	}
	live := each.Map(running, func(b *Broker) int32 { return int32(b.ID) })
	return each.Do(running, func(b *Broker) error {
		return l.awaitBroker(ctx, b, "broker %d to show a healthy cluster", func(ask admin.Client) error {
			m, err := ask.Within(probeTimeout).Metadata(ctx, nil)
			if err != nil {
				return err
			}
			if l.ClusterID == "" {
				l.ClusterID = m.ClusterID
			}
			return healthy(m, live)
		})
	})
}

func healthy(m *admin.Metadata, live []int32) error {
	for _, id := range live {
		if m.Addresses[id] == "" {
			return fmt.Errorf("broker %d is not listed", id)
		}
	}
	for _, p := range m.Partitions {
		if !slices.Contains(live, p.Leader) {
			return fmt.Errorf("%s has no live leader", p.TopicPartition)
		}
		for _, id := range p.Replicas {
			if slices.Contains(live, id) && !slices.Contains(p.ISR, id) {
				return fmt.Errorf("broker %d is not in the ISR of %s", id, p.TopicPartition)
			}
		}
	}
	return each.Do(m.Topics, func(t admin.Topic) error { return doing("topic "+t.Name, t.Err) })
}

// CreateTopic creates a topic with three replicas, and waits until it has taken a record with acks=all.
func (l *Lab) CreateTopic(ctx context.Context, topic string) error {
	return l.withClient(func(cl *kgo.Client) error {
		return inOrder(ctx, l.newTopic(topic, 1), l.awaiting("topic "+topic+" to take a record", func() error {
			return produce(ctx, cl, &kgo.Record{Topic: topic, Value: []byte("first")})
		}))
	})
}

func (l *Lab) newTopic(topic string, partitions int) action {
	return func(ctx context.Context) error {
		return l.WithAdmin(func(admin *kadm.Client) error {
			_, err := admin.CreateTopic(ctx, int32(partitions), initialBrokers, nil, topic)
			return doing("create topic "+topic, err)
		})
	}
}

func (l *Lab) write(what string, records []*kgo.Record, opts ...kgo.Opt) action {
	return func(ctx context.Context) error {
		return l.withClient(func(cl *kgo.Client) error { return doing(what, cl.ProduceSync(ctx, records...).FirstErr()) }, opts...)
	}
}

// produce is one attempt. It ends in time even while the request is in flight.
func produce(ctx context.Context, cl *kgo.Client, r *kgo.Record) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	return traffic.Produce(ctx, cl, r)
}
