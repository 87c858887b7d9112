package survey

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/preflight"
	"kraftbridge/internal/props"
	"kraftbridge/internal/serverconfig"
	"kraftbridge/internal/transport"
)

// askTimeout bounds finding the brokers, and then asking them all.
const askTimeout = 10 * time.Second

// askBrokers adds each running broker's static settings. One that does not
// answer is noted, and does not end the survey.
func (s Sources) askBrokers(ctx context.Context, facts *preflight.Facts) error {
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
	settings, failures := make([]preflight.BrokerSettings, len(ids)), make([]error, len(ids))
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

func describe(ctx context.Context, admin *kadm.Client, id int32) (preflight.BrokerSettings, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	broker := preflight.BrokerSettings{ID: id, Running: true}
	described, err := admin.DescribeBrokerConfigs(ctx, id)
	if err != nil {
		return broker, err
	}
	values := map[string]string{}
	for _, resource := range described {
		if resource.Err != nil {
			return broker, resource.Err
		}
		for _, config := range resource.Configs {
			if value, ok := valueFrom(config, kmsg.ConfigSourceStaticBrokerConfig); ok {
				values[config.Key] = value
			}
			if config.Key == serverconfig.ProtocolVersion {
				// The key's default is the newest version that the binaries know.
				newest, _ := valueFrom(config, kmsg.ConfigSourceDefaultConfig)
				broker.Release, _ = serverconfig.ParseRelease(newest)
				values[config.Key] = config.MaybeValue()
			}
		}
	}
	broker.Props = props.FromMap(fmt.Sprintf("broker %d", id), values)
	return broker, nil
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
