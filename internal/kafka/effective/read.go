package effective

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/props"
)

// sampledTopics bounds the topics that are described. All that do not set a key inherit the same value.
const sampledTopics = 32

// Ask sends a request to one broker, in the request's version or an older one.
type Ask func(context.Context, kmsg.Request) (kmsg.Response, error)

// Read asks a broker for its settings, and for what a few of the topics inherit. It skips a topic that is gone.
func Read(ctx context.Context, ask Ask, broker int32, topics []string) (*Settings, error) {
	resources := []kmsg.DescribeConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: strconv.Itoa(int(broker))}}
	for some := range slices.Chunk(slices.Sorted(slices.Values(topics)), len(topics)/sampledTopics+1) {
		resources = append(resources, kmsg.DescribeConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: some[0]})
	}
	described, err := describe(ctx, ask, resources...)
	if err != nil {
		return nil, err
	}
	s := &Settings{Broker: map[string]Setting{}, Topics: map[string]Setting{}}
	for _, r := range described {
		into := s.Topics
		if r.ResourceType == kmsg.ConfigResourceTypeBroker {
			into = s.Broker
			if s.Release, err = Release(ctx, ask, r.Configs); err != nil {
				return nil, err
			}
		}
		for _, c := range r.Configs {
			if c.Source != kmsg.ConfigSourceDynamicTopicConfig {
				into[c.Name] = setting(c)
			}
		}
	}
	foldDurations(s.Broker)
	foldTimestamps(s.Broker, "")
	foldTimestamps(s.Topics, "log.")
	return s, nil
}

// ReadDefaults asks any broker for the dynamic defaults that the cluster holds.
func ReadDefaults(ctx context.Context, ask Ask) (map[string]string, error) {
	described, err := describe(ctx, ask, kmsg.DescribeConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeBroker})
	if err != nil {
		return nil, err
	}
	defaults := map[string]string{}
	for _, c := range described[0].Configs {
		defaults[c.Name] = setting(c).Value
	}
	return defaults, nil
}

func describe(ctx context.Context, ask Ask, resources ...kmsg.DescribeConfigsRequestResource) ([]kmsg.DescribeConfigsResponseResource, error) {
	response, err := ask(ctx, &kmsg.DescribeConfigsRequest{Version: 4, IncludeSynonyms: true, Resources: resources})
	if err != nil {
		return nil, err
	}
	described := response.(*kmsg.DescribeConfigsResponse).Resources
	if len(described) != len(resources) {
		return nil, fmt.Errorf("asked for the settings of %d resources, and got those of %d", len(resources), len(described))
	}
	for _, r := range described {
		if err := kerr.ErrorForCode(r.ErrorCode); err != nil && r.ErrorCode != kerr.UnknownTopicOrPartition.Code {
			return nil, fmt.Errorf("describe the settings of %s %q: %w", r.ResourceType, r.ResourceName, err)
		}
	}
	return described, nil
}

var sources = map[kmsg.ConfigSource]Source{
	kmsg.ConfigSourceStaticBrokerConfig:         File,
	kmsg.ConfigSourceDynamicDefaultBrokerConfig: ClusterWide,
	kmsg.ConfigSourceDynamicBrokerConfig:        PerBroker,
}

func setting(c kmsg.DescribeConfigsResponseResourceConfig) Setting {
	s := Setting{Source: sources[c.Source], Hidden: c.IsSensitive || props.IsSecret(c.Name)}
	if s.Hidden {
		return s
	}
	s.Value = text(c.Value)
	if s.given = s.Value; s.Source.dynamic() && len(c.ConfigSynonyms) > 0 {
		s.given = text(c.ConfigSynonyms[0].Value)
		s.InFile = slices.ContainsFunc(c.ConfigSynonyms, func(other kmsg.DescribeConfigsResponseResourceConfigConfigSynonym) bool {
			return sources[other.Source] == File && same(text(other.Value), s.given)
		})
	}
	return s
}

func text(s *string) string {
	if s == nil {
		return ""
	}
	return *s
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
