package rehearsal

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/testenv/traffic"
)

// probeTimeout bounds one attempt of a wait, so that a request that hangs is tried again.
const probeTimeout = 10 * time.Second

// Client returns a super user's client of the brokers that run. The caller closes it.
func (l *Lab) Client(opts ...kgo.Opt) (*kgo.Client, error) {
	return newClient(l.brokerAddrs(), slices.Concat(l.opts.ClientOptions, opts)...)
}

// WithAdmin calls use with a super user's admin client.
func (l *Lab) WithAdmin(use func(*kadm.Client) error) error {
	cl, err := l.Client()
	if err != nil {
		return err
	}
	defer cl.Close()
	return use(kadm.NewClient(cl))
}

func newClient(addrs []string, opts ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(addrs...), kgo.MetadataMinAge(100 * time.Millisecond), kgo.DisableClientMetrics(),
	}, opts...)...)
}

// askMetadata asks one broker about some topics or all.
func askMetadata(ctx context.Context, seed *kgo.Broker, topics ...string) (*kmsg.MetadataResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	req := kmsg.NewPtrMetadataRequest()
	for _, topic := range topics {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	return req.RequestWith(ctx, seed)
}

// AwaitHealthy waits until each running broker says that all running brokers are live, and that every partition has a
// leader and all its replicas on them in sync. Each is asked, since one that missed an update says otherwise.
func (l *Lab) AwaitHealthy(ctx context.Context) error {
	var live []int32
	for _, b := range l.RunningBrokers() {
		live = append(live, int32(b.ID))
	}
	cl, err := l.Client()
	if err != nil {
		return err
	}
	defer cl.Close()
	for i, seed := range cl.SeedBrokers() {
		err := l.Await(ctx, fmt.Sprintf("broker %d to show a healthy cluster", live[i]), func() error {
			m, err := askMetadata(ctx, seed)
			if err != nil {
				return err
			}
			if l.ClusterID == "" && m.ClusterID != nil {
				l.ClusterID = *m.ClusterID
			}
			return healthy(m, live)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func healthy(m *kmsg.MetadataResponse, live []int32) error {
	for _, id := range live {
		if !slices.ContainsFunc(m.Brokers, func(b kmsg.MetadataResponseBroker) bool { return b.NodeID == id }) {
			return fmt.Errorf("broker %d is not listed", id)
		}
	}
	for _, t := range m.Topics {
		if err := kerr.ErrorForCode(t.ErrorCode); err != nil {
			return fmt.Errorf("topic %s: %w", *t.Topic, err)
		}
		for _, p := range t.Partitions {
			if !slices.Contains(live, p.Leader) {
				return fmt.Errorf("%s-%d has no live leader", *t.Topic, p.Partition)
			}
			for _, id := range p.Replicas {
				if slices.Contains(live, id) && !slices.Contains(p.ISR, id) {
					return fmt.Errorf("broker %d is not in the ISR of %s-%d", id, *t.Topic, p.Partition)
				}
			}
		}
	}
	return nil
}

// CreateTopic creates a topic with three replicas, and waits until it has taken a record with acks=all.
func (l *Lab) CreateTopic(ctx context.Context, topic string) error {
	cl, err := l.Client()
	if err != nil {
		return err
	}
	defer cl.Close()
	if _, err := kadm.NewClient(cl).CreateTopic(ctx, 1, initialBrokers, nil, topic); err != nil {
		return fmt.Errorf("create topic %s: %w", topic, err)
	}
	return l.Await(ctx, "topic "+topic+" to take a record", func() error {
		return produce(ctx, cl, &kgo.Record{Topic: topic, Value: []byte("first")})
	})
}

// produce is one attempt. It ends in time even while the request is in flight.
func produce(ctx context.Context, cl *kgo.Client, r *kgo.Record) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	return traffic.Produce(ctx, cl, r)
}
