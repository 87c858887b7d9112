package effective

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/kafka/admin"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/props"
)

// sampledTopics bounds the topics that are described. All that do not set a key inherit the same value.
const sampledTopics = 32

// Read asks a broker for its settings, and for what a few of the topics inherit. It skips a topic that is gone.
func Read(ctx context.Context, client admin.Client, broker int32, topics []string) (*Settings, error) {
	resources := []admin.Resource{admin.BrokerResource(broker)}
	for some := range slices.Chunk(slices.Sorted(slices.Values(topics)), len(topics)/sampledTopics+1) {
		resources = append(resources, admin.TopicResource(some[0]))
	}
	s := &Settings{Broker: map[string]Setting{}, Topics: map[string]Setting{}}
	var self admin.Described
	err := client.Describe(ctx, resources, nil, func(d admin.Described) error {
		into := s.Topics
		if d.Type == kmsg.ConfigResourceTypeBroker {
			into, self = s.Broker, d
		}
		for _, c := range d.Configs {
			if c.Source != kmsg.ConfigSourceDynamicTopicConfig {
				into[c.Name] = setting(c)
			}
		}
		return d.Err
	})
	if err == nil {
		s.Release, err = client.Release(ctx, self)
	}
	if err != nil {
		return nil, err
	}
	foldDurations(s.Broker)
	foldTimestamps(s.Broker, "")
	foldTimestamps(s.Topics, "log.")
	return s, nil
}

// ReadDefaults asks any broker for the dynamic defaults that the cluster holds.
func ReadDefaults(ctx context.Context, client admin.Client) (map[string]string, error) {
	described, err := client.DescribeOne(ctx, admin.ClusterDefaults)
	if err != nil {
		return nil, err
	}
	defaults := map[string]string{}
	for _, c := range described.Configs {
		defaults[c.Name] = setting(c).Value
	}
	return defaults, nil
}

var sources = map[kmsg.ConfigSource]Source{
	kmsg.ConfigSourceStaticBrokerConfig:         File,
	kmsg.ConfigSourceDynamicDefaultBrokerConfig: ClusterWide,
	kmsg.ConfigSourceDynamicBrokerConfig:        PerBroker,
}

func setting(c admin.Config) Setting {
	s := Setting{Source: sources[c.Source], Hidden: c.Sensitive || props.IsSecret(c.Name)}
	if s.Hidden {
		return s
	}
	if s.Value, s.given = c.Value, c.Value; s.Source.dynamic() && len(c.Synonyms) > 0 {
		s.given = c.Synonyms[0].Value
		s.InFile = slices.ContainsFunc(c.Synonyms, func(other admin.Config) bool { return sources[other.Source] == File && same(other.Value, s.given) })
	}
	return s
}

// coarseKeys stand in for a key in milliseconds that is not set, the first before the second. None can be dynamic.
var coarseKeys = []struct {
	name, millis string
	unit         time.Duration
}{
	{"log.retention.minutes", "log.retention.ms", time.Minute},
	{"log.retention.hours", "log.retention.ms", time.Hour},
	{"log.roll.hours", "log.roll.ms", time.Hour},
	{"log.roll.jitter.hours", "log.roll.jitter.ms", time.Hour},
}

func foldDurations(settings map[string]Setting) {
	for _, key := range coarseKeys {
		coarse, fine := settings[key.name], settings[key.millis]
		delete(settings, key.name)
		if n, err := strconv.ParseInt(coarse.Value, 10, 32); err == nil && fine.Value == "" {
			fine.Value = strconv.FormatInt(max(n*key.unit.Milliseconds(), -1), 10)
			if !fine.Source.dynamic() {
				fine.Source = coarse.Source
			}
			settings[key.millis] = fine
		}
	}
}

var timestampBounds = []string{config.TimestampBefore, config.TimestampAfter}

// foldTimestamps is [config.FoldTimestamps] with the sources kept, for keys that lack the prefix.
func foldTimestamps(settings map[string]Setting, prefix string) {
	old := strings.TrimPrefix(config.TimestampDifference, prefix)
	difference, has := settings[old]
	delete(settings, old)
	for _, key := range timestampBounds {
		key = strings.TrimPrefix(key, prefix)
		if own := settings[key]; has && !difference.Hidden && !own.Source.dynamic() && (own.Value == "" || own.Value == config.Unbounded) {
			settings[key] = difference
		}
	}
}
