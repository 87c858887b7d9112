package controller

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/kafka/authz"
	"kraftbridge/metadata"
)

// deletionDisabledVersion is the first version of DeleteTopics that has an error for it.
const deletionDisabledVersion = 3

// topicRef names a topic as DeleteTopics does. A valid one has a name or an id.
type topicRef struct {
	named bool
	name  string
	id    metadata.UUID
}

func topicRefs(request *kmsg.DeleteTopicsRequest) []topicRef {
	var refs []topicRef
	for _, name := range request.TopicNames {
		refs = append(refs, topicRef{named: true, name: name})
	}
	for _, topic := range request.Topics {
		ref := topicRef{id: topic.TopicID}
		if topic.Topic != nil {
			ref.named, ref.name = true, *topic.Topic
		}
		refs = append(refs, ref)
	}
	return refs
}

func (r topicRef) result(f *fault) kmsg.DeleteTopicsResponseTopic {
	result := kmsg.DeleteTopicsResponseTopic{TopicID: r.id, ErrorCode: f.code(), ErrorMessage: f.text()}
	if r.named {
		result.Topic = &r.name
	}
	return result
}

func refuseDeleteTopics(request *kmsg.DeleteTopicsRequest, f *fault) *kmsg.DeleteTopicsResponse {
	response := &kmsg.DeleteTopicsResponse{}
	for _, ref := range topicRefs(request) {
		response.Topics = append(response.Topics, ref.result(f))
	}
	return response
}

func (c *call) deleteTopics(request *kmsg.DeleteTopicsRequest) *kmsg.DeleteTopicsResponse {
	if !c.config.deleteTopics {
		code := kerr.TopicDeletionDisabled
		if request.Version < deletionDisabledVersion {
			code = kerr.InvalidRequest
		}
		return refuseDeleteTopics(request, fail(code, "Topic deletion is disabled by the controller's delete.topic.enable."))
	}
	self := func(ref topicRef) topicRef { return ref }
	refs, twice := distinct(topicRefs(request), self)
	response := &kmsg.DeleteTopicsResponse{}
	var doomed []topicRef
	for _, ref := range refs {
		f := fail(kerr.InvalidRequest, "Give each topic once, by name or by id.")
		if !twice[ref] && ref.named == (ref.id == metadata.UUID{}) {
			ref, f = c.findDeletable(ref)
		}
		if f != nil {
			response.Topics = append(response.Topics, ref.result(f))
		} else {
			doomed = append(doomed, ref)
		}
	}
	doomed, twice = distinct(doomed, self)
	for _, ref := range doomed {
		var f *fault
		if twice[ref] {
			f = fail(kerr.InvalidRequest, "The topic is given both by name and by id.")
		} else {
			c.tx.must(c.image().TopicRemoval(c.image().TopicByID(ref.id))...)
		}
		response.Topics = append(response.Topics, ref.result(f))
	}
	return response
}

// findDeletable completes ref, but reveals no more than the caller may describe.
func (c *call) findDeletable(ref topicRef) (topicRef, *fault) {
	topic := c.image().Topic(ref.name)
	if !ref.named {
		if topic = c.image().TopicByID(ref.id); topic == nil {
			return ref, fail(kerr.UnknownTopicID, "No topic has this id.")
		}
		ref.name = topic.Name
	}
	clusterWide := c.may(metadata.OpDelete, metadata.ResourceCluster, authz.ClusterName)
	visible := clusterWide || c.may(metadata.OpDescribe, metadata.ResourceTopic, ref.name)
	switch {
	case ref.named && !visible:
		return ref, c.deny(metadata.OpDescribe, metadata.ResourceTopic, ref.name)
	case topic == nil:
		return ref, unknownTopic(ref.name)
	case !clusterWide && !c.may(metadata.OpDelete, metadata.ResourceTopic, ref.name):
		f := c.deny(metadata.OpDelete, metadata.ResourceTopic, ref.name)
		if ref.named = visible; !visible {
			f.message = "Authorization failed."
		}
		return ref, f
	}
	return topicRef{named: true, name: topic.Name, id: topic.ID}, nil
}
