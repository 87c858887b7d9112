package controller

import (
	"regexp"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/kafka/authz"
	"kraftbridge/metadata"
)

const (
	metadataTopic = "__cluster_metadata"
	// maxNewPartitions bounds the partitions that one request makes.
	maxNewPartitions = 10_000
)

var (
	topicName         = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)
	tooManyPartitions = fail(kerr.PolicyViolation, "One request can make at most %d partitions; send several.", maxNewPartitions)
)

func createTopicResult(name string, f *fault) kmsg.CreateTopicsResponseTopic {
	result := kmsg.NewCreateTopicsResponseTopic()
	result.Topic, result.ErrorCode, result.ErrorMessage = name, f.code(), f.text()
	result.Configs = []kmsg.CreateTopicsResponseTopicConfig{} // Kafka's clients do not expect null
	return result
}

func refuseCreateTopics(request *kmsg.CreateTopicsRequest, f *fault) *kmsg.CreateTopicsResponse {
	response := &kmsg.CreateTopicsResponse{}
	for _, topic := range request.Topics {
		response.Topics = append(response.Topics, createTopicResult(topic.Topic, f))
	}
	return response
}

func (c *call) createTopics(request *kmsg.CreateTopicsRequest) *kmsg.CreateTopicsResponse {
	total := 0
	for _, topic := range request.Topics {
		total += max(c.partitionCount(topic), 0)
	}
	if total > maxNewPartitions {
		return refuseCreateTopics(request, tooManyPartitions)
	}
	defer c.undoIf(request.ValidateOnly)()
	topics, twice := distinct(request.Topics, func(topic kmsg.CreateTopicsRequestTopic) string { return topic.Topic })
	e, response := c.elector(), &kmsg.CreateTopicsResponse{}
	for _, topic := range topics {
		f := fail(kerr.InvalidRequest, "Duplicate topic name.")
		if !twice[topic.Topic] {
			f = e.createTopic(topic)
		}
		result := createTopicResult(topic.Topic, f)
		if f == nil {
			c.describeCreated(&result)
		}
		response.Topics = append(response.Topics, result)
	}
	return response
}

func (c *call) partitionCount(topic kmsg.CreateTopicsRequestTopic) int {
	switch {
	case len(topic.ReplicaAssignment) > 0:
		return len(topic.ReplicaAssignment)
	case topic.NumPartitions == -1:
		return int(c.config.partitions)
	}
	return int(topic.NumPartitions)
}

func (e elector) createTopic(topic kmsg.CreateTopicsRequestTopic) *fault {
	if f := e.checkNewTopic(topic.Topic); f != nil {
		return f
	}
	configs, f := e.creationConfigs(topic)
	if f != nil {
		return f
	}
	assignments, f := e.assignments(topic)
	if f != nil {
		return f
	}
	id := metadata.NewUUID(e.tx.random)
	partitions, f := e.newPartitions(id, 0, len(assignments[0]), assignments)
	if f != nil {
		return f
	}
	records := append(append([]metadata.Record{&metadata.TopicRecord{Name: topic.Topic, TopicID: id}}, configs...), partitions...)
	return e.store(records, kerr.PolicyViolation, metadata.TopicKey(topic.Topic), topicResource(topic.Topic))
}

func (c *call) checkNewTopic(name string) *fault {
	if name == metadataTopic {
		return fail(kerr.InvalidRequest, "The name %s belongs to the metadata log.", name)
	}
	if !c.may(metadata.OpCreate, metadata.ResourceCluster, authz.ClusterName) {
		if f := c.require(metadata.OpCreate, metadata.ResourceTopic, name); f != nil {
			return f
		}
	}
	if c.image().Topic(name) != nil {
		return fail(kerr.TopicAlreadyExists, "Topic '%s' already exists.", name)
	}
	if f := checkTopicName(name); f != nil {
		return f
	}
	if twin := collision(c.image(), "", name); twin != nil {
		return fail(kerr.InvalidTopicException, "Topic '%s' collides with '%s': metrics do not tell '.' from '_'.", name, twin.Name)
	}
	return nil
}

func checkTopicName(name string) *fault {
	if !topicName.MatchString(name) || name == "." || name == ".." {
		return fail(kerr.InvalidTopicException, "%.300q is not a topic name: use 1 to 249 ASCII letters, digits, '.', '_' and '-', and neither '.' nor '..' alone.", name)
	}
	return nil
}

// collision finds a topic named prefix+rest, taking '.' and '_' in rest as the
// same. It follows only prefixes that some topic has.
func collision(image *metadata.Image, prefix, rest string) *metadata.Topic {
	i := strings.IndexAny(rest, "._")
	if i < 0 {
		return image.Topic(prefix + rest)
	}
	for _, separator := range []string{".", "_"} {
		longer := prefix + rest[:i] + separator
		for range image.TopicsWithPrefix(longer) {
			if topic := collision(image, longer, rest[i+1:]); topic != nil {
				return topic
			}
			break
		}
	}
	return nil
}

func (c *call) creationConfigs(topic kmsg.CreateTopicsRequestTopic) ([]metadata.Record, *fault) {
	values := map[string]*string{}
	for _, config := range topic.Configs {
		if config.Value == nil {
			return nil, fail(kerr.InvalidConfig, "Topic config %.100s has no value.", config.Name)
		}
		values[config.Name] = config.Value
	}
	// ZooKeeper may have left configs under the name, which the new topic must not inherit.
	resource := topicResource(topic.Topic)
	return c.configRecords(resource, replacing(c.image().Config(resource), values))
}

// assignments returns at least one list of replicas.
func (e elector) assignments(topic kmsg.CreateTopicsRequestTopic) ([][]int32, *fault) {
	factor := topic.ReplicationFactor
	if factor == -1 {
		factor = e.config.replicationFactor
	}
	switch manual := len(topic.ReplicaAssignment) > 0; {
	case manual && (topic.ReplicationFactor != -1 || topic.NumPartitions != -1):
		return nil, fail(kerr.InvalidRequest, "With a manual assignment, the number of partitions and the replication factor must be -1.")
	case manual:
		return byPartition(topic.ReplicaAssignment)
	case factor < 1:
		return nil, fail(kerr.InvalidReplicationFactor, "The replication factor must be above 0, or -1 for the default.")
	case e.partitionCount(topic) < 1:
		return nil, fail(kerr.InvalidPartitions, "The number of partitions must be above 0, or -1 for the default.")
	}
	return e.place(e.partitionCount(topic), int(factor))
}

func byPartition(manual []kmsg.CreateTopicsRequestTopicReplicaAssignment) ([][]int32, *fault) {
	assignments := make([][]int32, len(manual))
	for _, a := range manual {
		if a.Partition < 0 || int(a.Partition) >= len(manual) || assignments[a.Partition] != nil {
			return nil, fail(kerr.InvalidReplicaAssignment, "The assignment must name each partition from 0 to %d once.", len(manual)-1)
		}
		assignments[a.Partition] = append([]int32{}, a.Replicas...)
	}
	return assignments, nil
}

func (c *call) describeCreated(result *kmsg.CreateTopicsResponseTopic) {
	topic := c.image().Topic(result.Topic)
	result.TopicID = topic.ID
	if !c.may(metadata.OpDescribeConfigs, metadata.ResourceTopic, topic.Name) {
		result.ConfigErrorCode = kerr.TopicAuthorizationFailed.Code
		return
	}
	result.NumPartitions = int32(c.image().PartitionCountOf(topic.Name))
	result.ReplicationFactor = int16(len(c.image().Partition(topic.ID, 0).Replicas))
	for _, setting := range c.topicLayers(topic.Name).Effective() {
		result.Configs = append(result.Configs, kmsg.CreateTopicsResponseTopicConfig{Name: setting.Name, Value: &setting.Value, Source: int8(setting.Source)})
	}
}
