//go:build kafka && long

package scenarios

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/rehearsal"
)

// churnSpread is the number of topics and resources over which configs and ACLs are spread, to keep each znode small.
const churnSpread = 16

// changeLoop makes numbered changes with no pause. No change replaces another, so the loss of any one shows.
type changeLoop struct {
	name string
	// change makes change n once, through one broker.
	change func(ctx context.Context, through *kgo.Broker, n int) error
	// held lists the changes that a broker shows.
	held func(ctx context.Context, broker int) (map[int]bool, error)

	mu    sync.Mutex
	acked []int
}

func (l *changeLoop) acknowledged() []int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.acked)
}

type churn struct {
	*cluster
	loops []*changeLoop
	stop  func()
}

func (c *cluster) startChurn(ctx context.Context, t *testing.T) *churn {
	for i := range churnSpread {
		c.createAssigned(ctx, t, churnedName(i), nil, []int32{1, 2})
	}
	client, err := c.Client()
	require.NoError(t, err)
	looping, cancel := context.WithCancel(ctx)
	brokers := c.RunningBrokers()
	var running sync.WaitGroup
	ch := &churn{cluster: c, loops: []*changeLoop{c.topicLoop(), c.configLoop(), c.aclLoop()}, stop: func() { cancel(); running.Wait() }}
	t.Cleanup(func() { ch.stop(); client.Close() })
	for _, l := range ch.loops {
		running.Go(func() {
			for n := 0; looping.Err() == nil; n++ {
				if l.change(ctx, client.Broker(brokers[n%len(brokers)].ID), n) == nil {
					l.mu.Lock()
					l.acked = append(l.acked, n)
					l.mu.Unlock()
				}
			}
		})
	}
	return ch
}

// awaitProgress waits until each loop has had some more changes acknowledged.
func (ch *churn) awaitProgress(ctx context.Context, t *testing.T) {
	for _, l := range ch.loops {
		want := len(l.acknowledged()) + 6
		ch.await(ctx, t, "more "+l.name, func() error { return unless(len(l.acknowledged()) >= want, "there are too few") })
		t.Logf("%d %s acknowledged", len(l.acknowledged()), l.name)
	}
}

func (ch *churn) requireKept(ctx context.Context, t *testing.T) {
	for _, l := range ch.loops {
		ch.onEveryBroker(ctx, t, "the acknowledged "+l.name, func(b *rehearsal.Broker) error {
			held, err := l.held(ctx, b.ID)
			lost := slices.DeleteFunc(l.acknowledged(), func(n int) bool { return held[n] })
			return errors.Join(err, unless(len(lost) == 0, "%d are missing: %v", len(lost), lost))
		})
	}
}

func churnedName(n int) string { return fmt.Sprintf("churned%d", n%churnSpread) }

// numbered adds to held the number in each text that has the format.
func numbered(held map[int]bool, format string, texts ...string) {
	for _, text := range texts {
		var n int
		if _, err := fmt.Sscanf(text, format, &n); err == nil {
			held[n] = true
		}
	}
}

func (c *cluster) topicLoop() *changeLoop {
	const format = "made%d"
	return &changeLoop{name: "topics", change: func(ctx context.Context, through *kgo.Broker, n int) error {
		request := kmsg.NewPtrCreateTopicsRequest()
		request.TimeoutMillis = 10_000
		request.Topics = []kmsg.CreateTopicsRequestTopic{{Topic: fmt.Sprintf(format, n), NumPartitions: 1, ReplicationFactor: 2}}
		response, err := request.RequestWith(ctx, through)
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(response.Topics[0].ErrorCode)
	}, held: func(ctx context.Context, broker int) (map[int]bool, error) {
		response, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, c.client.Broker(broker))
		if err != nil {
			return nil, err
		}
		held := map[int]bool{}
		for _, topic := range response.Topics {
			if len(topic.Partitions) == 1 && topic.Partitions[0].Leader > 0 {
				numbered(held, format, *topic.Topic)
			}
		}
		return held, nil
	}}
}

// configLoop appends to a list whose entries, for a broker that does not exist, have no effect.
func (c *cluster) configLoop() *changeLoop {
	const format = "%d:99"
	return &changeLoop{name: "configs", change: func(ctx context.Context, through *kgo.Broker, n int) error {
		response, err := (&kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: churnedName(n),
			Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{
				{Name: followerThrottledReplicas, Op: kmsg.IncrementalAlterConfigOpAppend, Value: new(fmt.Sprintf(format, n))},
			},
		}}}).RequestWith(ctx, through)
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(response.Resources[0].ErrorCode)
	}, held: func(ctx context.Context, broker int) (map[int]bool, error) {
		held := map[int]bool{}
		for i := range churnSpread {
			own, err := c.ownConfigs(ctx, broker, kmsg.ConfigResourceTypeTopic, churnedName(i))
			if err != nil {
				return nil, err
			}
			numbered(held, format, strings.Split(own[followerThrottledReplicas], ",")...)
		}
		return held, nil
	}}
}

func (c *cluster) aclLoop() *changeLoop {
	const format = "User:reader%d"
	return &changeLoop{name: "ACLs", change: func(ctx context.Context, through *kgo.Broker, n int) error {
		response, err := (&kmsg.CreateACLsRequest{Creations: []kmsg.CreateACLsRequestCreation{{
			ResourceType: kmsg.ACLResourceTypeTopic, ResourceName: churnedName(n), ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
			Principal: fmt.Sprintf(format, n), Host: "*", Operation: kmsg.ACLOperationRead, PermissionType: kmsg.ACLPermissionTypeAllow,
		}}}).RequestWith(ctx, through)
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(response.Results[0].ErrorCode)
	}, held: func(ctx context.Context, broker int) (map[int]bool, error) {
		response, err := (&kmsg.DescribeACLsRequest{
			ResourceType: kmsg.ACLResourceTypeTopic, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
			Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
		}).RequestWith(ctx, c.client.Broker(broker))
		if err != nil {
			return nil, err
		}
		held := map[int]bool{}
		for _, resource := range response.Resources {
			for _, acl := range resource.ACLs {
				numbered(held, format, acl.Principal)
			}
		}
		return held, kerr.ErrorForCode(response.ErrorCode)
	}}
}
