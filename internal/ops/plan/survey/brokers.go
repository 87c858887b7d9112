package survey

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/internal/kafka/transport"
	"kraftbridge/internal/ops/plan"
)

// askTimeout bounds finding the brokers, and then asking them all.
const askTimeout = 10 * time.Second

// askBrokers adds each running broker's static settings. One that does not
// answer is noted, and does not end the survey.
func (s Sources) askBrokers(ctx context.Context, facts *plan.Facts) error {
	dialer, err := transport.CommandDialer(s.Security)
	if err != nil {
		return err
	}
	client, err := kgo.NewClient(append(dialer.KgoOptions(), kgo.SeedBrokers(s.Servers...), kgo.RequestRetries(len(s.Servers)))...)
	if err != nil {
		return err
	}
	defer client.Close()
	admin := kadm.NewClient(client)
	finding, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	cluster, err := admin.BrokerMetadata(finding)
	if err != nil {
		return fmt.Errorf("no answer from %s: %w; check the address, and the security keys in --command-config", strings.Join(s.Servers, ","), err)
	}
	if cluster.Cluster != facts.View.ClusterID {
		return fmt.Errorf("these brokers belong to cluster %.40q, and %s to %.40q: give both for the same cluster", cluster.Cluster, facts.Source, facts.View.ClusterID)
	}
	ids := cluster.Brokers.NodeIDs()
	settings, failures := make([]plan.BrokerSettings, len(ids)), make([]error, len(ids))
	var group sync.WaitGroup
	for i, id := range ids {
		group.Go(func() { settings[i], failures[i] = describe(ctx, admin, id) })
	}
	group.Wait()
	for i, id := range ids {
		if failures[i] != nil {
			facts.Silent = append(facts.Silent, fmt.Sprintf("broker %d: %s", id, strings.TrimSuffix(failures[i].Error(), ".")))
		} else {
			facts.Brokers = append(facts.Brokers, settings[i])
		}
	}
	return ctx.Err()
}

func describe(ctx context.Context, admin *kadm.Client, id int32) (plan.BrokerSettings, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	broker := plan.BrokerSettings{ID: id, Running: true}
	described, err := admin.DescribeBrokerConfigs(ctx, id)
	if err != nil {
		return broker, err
	}
	values, source := map[string]string{}, fmt.Sprintf("broker %d", id)
	broker.File = props.New(source)
	for _, resource := range described {
		if resource.Err != nil {
			return broker, resource.Err
		}
		for _, setting := range resource.Configs {
			if value, ok := valueFrom(setting, kmsg.ConfigSourceStaticBrokerConfig); ok {
				values[setting.Key] = value
			} else if hidden(setting) {
				broker.File.Set(setting.Key, props.Masked)
			}
			if setting.Key == config.ProtocolVersion {
				// The key's default is the newest version that the binaries know.
				newest, _ := valueFrom(setting, kmsg.ConfigSourceDefaultConfig)
				broker.Release, _ = release.Parse(newest)
				values[setting.Key] = setting.MaybeValue()
			}
		}
	}
	broker.Props = props.FromMap(source, values)
	for _, key := range broker.Keys() {
		broker.File.Set(key, values[key])
	}
	broker.File.Set("broker.id", strconv.Itoa(int(id)))
	return broker, nil
}

// hidden reports whether a broker's file has a key whose value it does not tell: a secret, or one that Kafka does not
// define. Its config providers are left out, since it tells what they gave.
func hidden(config kadm.Config) bool {
	inFile := func(s kadm.ConfigSynonym) bool {
		return s.Key == config.Key && s.Source == kmsg.ConfigSourceStaticBrokerConfig
	}
	return config.Sensitive && slices.ContainsFunc(config.Synonyms, inFile) && !strings.HasPrefix(config.Key, "config.providers")
}

// valueFrom returns a key's value in one source, even where another overrides it.
func valueFrom(config kadm.Config, source kmsg.ConfigSource) (string, bool) {
	for _, synonym := range config.Synonyms {
		if synonym.Key == config.Key && synonym.Source == source && synonym.Value != nil {
			return *synonym.Value, true
		}
	}
	return "", false
}
