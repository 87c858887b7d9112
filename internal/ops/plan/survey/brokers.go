package survey

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/kafka/admin"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/transport"
	"kraftbridge/internal/ops/plan"
)

// askTimeout bounds the asking of one broker.
const askTimeout = 10 * time.Second

// askBrokers adds each running broker's static settings.
func (s Sources) askBrokers(ctx context.Context, facts *plan.Facts) error {
	asked, err := s.Ask(ctx)
	if err != nil {
		return err
	}
	if asked.ClusterID != facts.View.ClusterID {
		return fmt.Errorf("these brokers belong to cluster %.40q, and %s to %.40q: give both for the same cluster", asked.ClusterID, facts.Source, facts.View.ClusterID)
	}
	facts.Brokers, facts.Silent = append(facts.Brokers, asked.Brokers...), asked.Silent
	return nil
}

// Asked is what the running brokers say of themselves. Its metadata has no topics.
type Asked struct {
	*admin.Metadata
	Brokers []plan.BrokerSettings
	// Silent says why others did not answer.
	Silent []string
}

// Ask needs only Servers, Security and Terms.
func (s Sources) Ask(ctx context.Context) (*Asked, error) {
	dialer, err := transport.CommandDialer(s.Security)
	if err != nil {
		return nil, err
	}
	network, hangUp := admin.Pool(dialer)
	defer hangUp()
	var cluster *admin.Metadata
	for _, server := range s.Servers {
		if cluster, err = network.At(server, askTimeout).Metadata(ctx, []string{}); err == nil {
			break
		}
	}
	if err != nil {
		return nil, fmt.Errorf("no answer from %s: %w; check the address, and the security keys in %s", strings.Join(s.Servers, ","), err, s.Terms.Or().Keys)
	}
	asked := &Asked{Metadata: cluster}
	ids := slices.Sorted(maps.Keys(cluster.Addresses))
	settings, failures := make([]plan.BrokerSettings, len(ids)), make([]error, len(ids))
	var group sync.WaitGroup
	for i, id := range ids {
		group.Go(func() { settings[i], failures[i] = describe(ctx, network.At(cluster.Addresses[id], askTimeout), id) })
	}
	group.Wait()
	for i, id := range ids {
		if failures[i] != nil {
			asked.Silent = append(asked.Silent, fmt.Sprintf("broker %d: %s", id, strings.TrimSuffix(failures[i].Error(), ".")))
		} else {
			asked.Brokers = append(asked.Brokers, settings[i])
		}
	}
	return asked, ctx.Err()
}

func describe(ctx context.Context, client admin.Client, id int32) (plan.BrokerSettings, error) {
	values, source := map[string]string{}, fmt.Sprintf("broker %d", id)
	broker := plan.BrokerSettings{ID: id, Running: true, File: props.New(source)}
	self, err := client.DescribeOne(ctx, admin.BrokerResource(id))
	if err != nil {
		return broker, err
	}
	broker.Release, _ = self.Binaries()
	broker.ConfluentKey = self.ConfluentKey()
	for _, setting := range self.Configs {
		switch static, inFile := setting.In(kmsg.ConfigSourceStaticBrokerConfig); {
		case setting.Name == config.ProtocolVersion:
			values[setting.Name] = setting.Value
		case inFile && !static.Null:
			values[setting.Name] = static.Value
		// A broker hides a secret, and a key that Kafka does not define. Its config providers are left out, since it
		// tells what they gave.
		case inFile && setting.Sensitive && !strings.HasPrefix(setting.Name, "config.providers"):
			broker.File.Set(setting.Name, props.Masked)
		}
	}
	broker.Props = props.FromMap(source, values)
	for _, key := range broker.Keys() {
		broker.File.Set(key, values[key])
	}
	broker.File.Set("broker.id", strconv.Itoa(int(id)))
	return broker, nil
}
