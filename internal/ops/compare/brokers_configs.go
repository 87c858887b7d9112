package compare

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/kafka/release"
	"kraftbridge/internal/kafka/wire"
	"kraftbridge/metadata"
	"kraftbridge/verify"
)

// topicsPerRequest bounds a reply, which lists every default of every topic.
const topicsPerRequest = 500

func (s *survey) topicConfigs(ctx context.Context) error {
	var names []string
	for topic := range s.builder.View().Topics() {
		names = append(names, topic.Name)
	}
	for chunk := range slices.Chunk(names, topicsPerRequest) {
		if err := s.describeConfigs(ctx, s.client, metadata.ConfigTopic, chunk...); err != nil {
			return err
		}
	}
	if s.kafka4 {
		s.look.lacks(verify.RetiredConfigs, droppedByKafka4)
	}
	if len(s.omitted) > 0 {
		s.look.gaps = append(s.look.gaps, Gap{What: []string{fmt.Sprintf("configs of %d topics", len(s.omitted))}, Reason: "it refuses to describe them"})
	}
	return nil
}

// brokerConfigs asks each broker for its own, since no other knows them.
func (s *survey) brokerConfigs(ctx context.Context) error {
	if err := s.describeConfigs(ctx, s.client, metadata.ConfigBroker, ""); err != nil {
		return err
	}
	answered := map[string]bool{"": true}
	for _, peer := range s.peers {
		name := strconv.Itoa(int(peer.NodeID))
		client, err := s.dial(ctx, net.JoinHostPort(peer.Host, strconv.Itoa(int(peer.Port))))
		if err == nil {
			err = s.describeConfigs(ctx, client, metadata.ConfigBroker, name)
			client.Close()
		}
		answered[name] = err == nil
		if err != nil {
			s.look.gaps = append(s.look.gaps, Gap{What: []string{"config of broker " + name}, Reason: err.Error()})
		}
	}
	if s.omitted.Covers(metadata.ConfigResource{Type: metadata.ConfigBroker}) {
		s.look.lacks(verify.BrokerConfigs, "it refuses to describe them")
	} else {
		s.look.gaps = append(s.look.gaps, Gap{What: []string{"configs of brokers that are down"}, Reason: "only a broker itself tells them"})
	}
	omitted := s.omitted
	s.look.Omits = func(key metadata.Key) bool {
		resource, is := key.(metadata.ConfigResource)
		return omitted.Covers(key) || is && resource.Type == metadata.ConfigBroker && !answered[resource.Name]
	}
	return ctx.Err()
}

func (s *survey) describeConfigs(ctx context.Context, client *wire.Client, kind metadata.ConfigType, names ...string) error {
	request := kmsg.NewPtrDescribeConfigsRequest()
	request.IncludeSynonyms = true
	for _, name := range names {
		request.Resources = append(request.Resources, kmsg.DescribeConfigsRequestResource{ResourceType: kmsg.ConfigResourceType(kind), ResourceName: name})
	}
	response, err := ask[*kmsg.DescribeConfigsResponse](ctx, client, request)
	if err != nil {
		return err
	}
	for _, described := range response.Resources {
		resource := metadata.ConfigResource{Type: kind, Name: described.ResourceName}
		// An unknown topic has just been deleted, which the next look will show.
		if described.ErrorCode != 0 && described.ErrorCode != kerr.UnknownTopicOrPartition.Code {
			s.omitted.Add(resource)
		}
		if kind == metadata.ConfigTopic && len(described.Configs) > 0 && !slices.ContainsFunc(described.Configs, onlyBeforeKafka4) {
			s.kafka4 = true
		}
		if err := s.builder.Replay(configRecords(resource, described.Configs)...); err != nil {
			return err
		}
	}
	return nil
}

// onlyBeforeKafka4 tells the releases apart: a broker shows a value, if only the default, for each key that it knows.
func onlyBeforeKafka4(config kmsg.DescribeConfigsResponseResourceConfig) bool {
	_, dropped := release.Latest.RemovedFromTopics(config.Name)
	return dropped && config.Value != nil
}

// configRecords keeps what is set on the resource itself. Only the synonyms say
// under which name: log.retention.hours, for one, takes the source of log.retention.ms.
func configRecords(resource metadata.ConfigResource, configs []kmsg.DescribeConfigsResponseResourceConfig) []metadata.Record {
	own := kmsg.ConfigSourceDynamicBrokerConfig
	if resource.Type == metadata.ConfigTopic {
		own = kmsg.ConfigSourceDynamicTopicConfig
	} else if resource.Name == "" {
		own = kmsg.ConfigSourceDynamicDefaultBrokerConfig
	}
	var records []metadata.Record
	for _, config := range configs {
		for _, synonym := range config.ConfigSynonyms {
			if synonym.Source != own {
				continue
			}
			record := &metadata.ConfigRecord{ResourceType: resource.Type, ResourceName: resource.Name, Name: synonym.Name, Value: synonym.Value}
			if record.Value == nil {
				record.Value = new(verify.Withheld)
			}
			records = append(records, record)
		}
	}
	return records
}
