package rehearsal

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"kraftbridge/internal/kafka/topicconfig"
	"kraftbridge/metadata"
)

// What three brokers on one machine restart with in seconds.
const (
	maxPartitions      = 300
	maxTopics          = 100
	maxTopicPartitions = 12
	maxEntries         = 5000 // each of ACLs, quota entities and credentials
)

// Model is a user's metadata, scaled down to the lab's brokers.
type Model struct {
	Scaled []string // what was left out or changed, a sentence each

	image *metadata.Image
}

// String counts what the model holds.
func (m *Model) String() string {
	return fmt.Sprintf("topics %d, partitions %d, ACLs %d, quota entities %d, SCRAM credentials %d", m.image.TopicCount(), m.image.PartitionCount(),
		m.image.ACLCount(), len(slices.Collect(m.image.QuotaEntities())), len(slices.Collect(m.image.Credentials())))
}

// scaler gathers a model's records, and the names of what it treats otherwise.
type scaler struct {
	source  *metadata.Image
	records []metadata.Record
	reasons []string // in the order of first use
	names   map[string][]string
	counts  map[string]int // by kind of entry
}

// scaleDown maps source onto brokers 1 to 3. Whatever does not arrive as it was is named in Scaled.
func scaleDown(source *metadata.Image, redacted bool) (*Model, error) {
	s := &scaler{source: source, names: map[string][]string{}, counts: map[string]int{}}
	s.topics()
	s.acls()
	s.quotas()
	s.credentials(redacted)
	for resource := range source.ConfigResources() {
		if resource.Type == metadata.ConfigBroker {
			s.note("Left out, since they describe your hosts", resource.String())
		}
	}
	if tokens := len(slices.Collect(source.Tokens())); tokens > 0 {
		s.note("Left out, since they need your secret key", fmt.Sprintf("delegation tokens (%d)", tokens))
	}
	image, err := metadata.Replay(s.records...)
	if err != nil {
		return nil, fmt.Errorf("map the metadata onto three brokers: %w", err)
	}
	model := &Model{image: image, Scaled: []string{}}
	for _, reason := range s.reasons {
		model.Scaled = append(model.Scaled, reason+": "+some(s.names[reason]))
	}
	return model, nil
}

func (s *scaler) note(reason, name string) {
	if s.names[reason] == nil {
		s.reasons = append(s.reasons, reason)
	}
	s.names[reason] = append(s.names[reason], name)
}

// some names the first few, each in a form that is safe on a terminal.
func some(names []string) string {
	const shown = 3
	var parts []string
	for _, name := range names[:min(shown, len(names))] {
		quoted := fmt.Sprintf("%.200q", name)
		parts = append(parts, quoted[1:len(quoted)-1])
	}
	if len(names) > shown {
		parts = append(parts, fmt.Sprintf("and %d more", len(names)-shown))
	}
	return strings.Join(parts, "; ")
}

func (s *scaler) topics() {
	topics := s.chooseTopics()
	each := s.partitionsEach(topics)
	placed := 0
	for _, topic := range topics {
		s.records = append(s.records, &metadata.TopicRecord{Name: topic.Name, TopicID: topic.ID})
		index, widest := 0, 0
		for p := range s.source.PartitionsOf(topic.ID) {
			if index == each {
				s.note(fmt.Sprintf("Partitions cut to %d", each), fmt.Sprintf("%s (%d)", topic.Name, s.source.PartitionCountOf(topic.Name)))
				break
			}
			factor := max(len(p.Replicas)-len(p.Removing()), 1)
			replicas := make([]int32, min(factor, initialBrokers))
			for i := range replicas {
				replicas[i] = int32((placed+i)%initialBrokers + 1)
			}
			s.records = append(s.records, &metadata.PartitionRecord{
				TopicID: topic.ID, PartitionID: int32(index), Replicas: replicas, ISR: replicas, Leader: replicas[0],
			})
			index, placed, widest = index+1, placed+1, max(widest, factor)
		}
		if widest > initialBrokers {
			s.note(fmt.Sprintf("Replication factor cut to %d", initialBrokers), fmt.Sprintf("%s (%d)", topic.Name, widest))
		}
		s.topicConfig(topic.Name)
	}
}

func topicResource(name string) metadata.ConfigResource {
	return metadata.ConfigResource{Type: metadata.ConfigTopic, Name: name}
}

// chooseTopics takes one topic of each distinct config before a second of any.
func (s *scaler) chooseTopics() []*metadata.Topic {
	var first, rest []*metadata.Topic
	seen := map[string]bool{}
	for topic := range s.source.Topics() {
		switch config := fmt.Sprint(s.source.Config(topicResource(topic.Name))); {
		case isLabTopic(topic.Name):
			s.note("Left out, since the rehearsal makes its own", "topic "+topic.Name)
		case s.source.PartitionCountOf(topic.Name) == 0:
			s.note("Left out, since they have no partition", "topic "+topic.Name)
		case seen[config]:
			rest = append(rest, topic)
		default:
			first, seen[config] = append(first, topic), true
		}
	}
	all := slices.Concat(first, rest)
	kept := min(len(all), maxTopics)
	for _, topic := range all[kept:] {
		s.note(fmt.Sprintf("Left out, past %d topics", maxTopics), topic.Name)
	}
	return all[:kept]
}

// partitionsEach is the highest bound on one topic that keeps all within maxPartitions.
func (s *scaler) partitionsEach(topics []*metadata.Topic) int {
	for each := maxTopicPartitions; ; each-- {
		total := 0
		for _, topic := range topics {
			total += min(s.source.PartitionCountOf(topic.Name), each)
		}
		if total <= maxPartitions {
			return each
		}
	}
}

// topicConfig keeps the values that only the target release refuses: showing their effect is what a rehearsal is for.
func (s *scaler) topicConfig(topic string) {
	config := s.source.Config(topicResource(topic))
	for _, key := range slices.Sorted(maps.Keys(config)) {
		switch {
		case topicconfig.Check(key, config[key]) != nil:
			s.note("Left out, since Kafka 3.9 does not take them", key+" of "+topic)
		case strings.HasPrefix(key, "remote."):
			s.note("Left out, since the rehearsal has no tiered storage", key+" of "+topic)
		default:
			s.records = append(s.records, &metadata.ConfigRecord{ResourceType: metadata.ConfigTopic, ResourceName: topic, Name: key, Value: new(config[key])})
		}
	}
}
