package compare

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/kafka/admin"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/metadata"
	"kraftbridge/verify"
)

func (s *survey) topicConfigs(ctx context.Context) error {
	var topics []admin.Resource
	for topic := range s.builder.View().Topics() {
		topics = append(topics, admin.TopicResource(topic.Name))
	}
	if err := s.client.Describe(ctx, topics, nil, s.addConfigs); err != nil {
		return err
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
	if err := s.client.Describe(ctx, []admin.Resource{admin.ClusterDefaults}, nil, s.addConfigs); err != nil {
		return err
	}
	answered := map[string]bool{"": true}
	for _, id := range slices.Sorted(maps.Keys(s.peers)) {
		broker := admin.BrokerResource(id)
		client, hangUp, err := admin.Dial(ctx, s.dialer, s.peers[id], requestTimeout)
		if err == nil {
			err = client.Describe(ctx, []admin.Resource{broker}, nil, s.addConfigs)
			hangUp()
		}
		if answered[broker.Name] = err == nil; err != nil {
			s.look.gaps = append(s.look.gaps, Gap{What: []string{"config of broker " + broker.Name}, Reason: err.Error()})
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

func (s *survey) addConfigs(d admin.Described) error {
	resource := metadata.ConfigResource{Type: metadata.ConfigType(d.Type), Name: d.Name}
	if d.Err != nil {
		s.omitted.Add(resource)
	}
	if resource.Type == metadata.ConfigTopic && len(d.Configs) > 0 && !slices.ContainsFunc(d.Configs, onlyBeforeKafka4) {
		s.kafka4 = true
	}
	return s.builder.Replay(configRecords(resource, d.Configs)...)
}

// onlyBeforeKafka4 tells the releases apart: a broker shows a value, if only the default, for each key that it knows.
func onlyBeforeKafka4(config admin.Config) bool {
	_, dropped := release.Latest.RemovedFromTopics(config.Name)
	return dropped && !config.Null
}

// configRecords keeps what is set on the resource itself. Only the synonyms say
// under which name: log.retention.hours, for one, takes the source of log.retention.ms.
func configRecords(resource metadata.ConfigResource, configs []admin.Config) []metadata.Record {
	own := kmsg.ConfigSourceDynamicBrokerConfig
	if resource.Type == metadata.ConfigTopic {
		own = kmsg.ConfigSourceDynamicTopicConfig
	} else if resource.Name == "" {
		own = kmsg.ConfigSourceDynamicDefaultBrokerConfig
	}
	var records []metadata.Record
	for _, config := range configs {
		for _, synonym := range config.Synonyms {
			if synonym.Source != own {
				continue
			}
			record := &metadata.ConfigRecord{ResourceType: resource.Type, ResourceName: resource.Name, Name: synonym.Name, Value: new(synonym.Value)}
			if synonym.Null {
				record.Value = new(verify.Withheld)
			}
			records = append(records, record)
		}
	}
	return records
}
