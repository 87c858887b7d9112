package controller

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/metadata"
)

func growResult(topic string, f *fault) kmsg.CreatePartitionsResponseTopic {
	return kmsg.CreatePartitionsResponseTopic{Topic: topic, ErrorCode: f.code(), ErrorMessage: f.text()}
}

func refuseCreatePartitions(request *kmsg.CreatePartitionsRequest, f *fault) *kmsg.CreatePartitionsResponse {
	response := &kmsg.CreatePartitionsResponse{}
	for _, topic := range request.Topics {
		response.Topics = append(response.Topics, growResult(topic.Topic, f))
	}
	return response
}

func (c *call) createPartitions(request *kmsg.CreatePartitionsRequest) *kmsg.CreatePartitionsResponse {
	defer c.undoIf(request.ValidateOnly)()
	topics, twice := distinct(request.Topics, func(topic kmsg.CreatePartitionsRequestTopic) string { return topic.Topic })
	e, response := c.elector(), &kmsg.CreatePartitionsResponse{}
	limit := c.image().PartitionCount() + maxNewPartitions
	for _, topic := range topics {
		f := fail(kerr.InvalidRequest, "Duplicate topic name.")
		if !twice[topic.Topic] {
			f = e.grow(topic, limit-c.image().PartitionCount())
		}
		response.Topics = append(response.Topics, growResult(topic.Topic, f))
	}
	return response
}

// grow adds at most budget partitions, each with as many replicas as the topic's first.
func (e elector) grow(asked kmsg.CreatePartitionsRequestTopic, budget int) *fault {
	if f := e.require(metadata.OpAlter, metadata.ResourceTopic, asked.Topic); f != nil {
		return f
	}
	first, f := e.findPartition(asked.Topic, 0)
	if f != nil {
		return unknownTopic(asked.Topic)
	}
	have := e.image().PartitionCountOf(asked.Topic)
	var assignments [][]int32
	switch more := int(asked.Count) - have; {
	case more <= 0:
		return fail(kerr.InvalidPartitions, "Topic %s has %d partition(s), so %d would not be an increase.", asked.Topic, have, asked.Count)
	case more > budget:
		return tooManyPartitions
	case asked.Assignment == nil:
		if assignments, f = e.place(more, len(first.Replicas)); f != nil {
			return f
		}
	case len(asked.Assignment) != more:
		return fail(kerr.InvalidReplicaAssignment, "The request adds %d partition(s) but assigns %d.", more, len(asked.Assignment))
	}
	for _, a := range asked.Assignment {
		assignments = append(assignments, a.Replicas)
	}
	if e.hasGap(first.Topic) {
		return fail(kerr.InvalidReplicaAssignment, "The partitions of topic %s are not numbered from 0 without a gap.", asked.Topic)
	}
	records, f := e.newPartitions(first.Topic.ID, have, len(first.Replicas), assignments)
	if f != nil {
		return f
	}
	return e.store(records, kerr.PolicyViolation, metadata.TopicKey(asked.Topic))
}

// hasGap reports a numbering that only a hand-written znode can have. A new
// partition would there replace one that exists.
func (c *call) hasGap(topic *metadata.Topic) bool {
	next := int32(0)
	for p := range c.image().PartitionsOf(topic.ID) {
		if p.Index != next {
			return true
		}
		next++
	}
	return false
}
