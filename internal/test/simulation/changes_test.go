package simulation

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/zk/znode"
	"kraftbridge/metadata"
)

// topicID is that of the topic of a name in the store that decides.
func (w *world) topicID(name string, direct bool) metadata.UUID {
	if topic := w.history.image.Topic(name); topic != nil && !direct {
		return topic.ID
	}
	return w.topicNode(name).ID
}

func (w *world) placement() []int32 {
	first := int32(w.random.IntN(len(w.brokers)))
	return []int32{first + 1, (first+1)%int32(len(w.brokers)) + 1}
}

// alive returns a topic's znode unless it is absent or about to be deleted.
func (w *world) alive(name string) (znode.Topic, bool) {
	return w.topicNode(name), w.zk.has(znode.TopicPath(name)) && !w.zk.has(znode.DeletionPath(name))
}

func retains(name string, id metadata.UUID, value uint64) promise {
	return promise{fmt.Sprintf("topic %s (%s) with %s of %d or later", name, id, retention, value), id, func(image *metadata.Image) bool {
		held, _ := strconv.ParseUint(image.Config(topicConfig(name))[retention], 10, 64)
		return image.TopicByID(id) != nil && held >= value
	}}
}

func (w *world) createTopic(name string) change {
	id, value, replicas := metadata.NewUUID(w.source), w.unique(), w.placement()
	return change{
		write: func() bool {
			if w.zk.has(znode.TopicPath(name)) {
				return false
			}
			w.zk.Set(topicConfigPath(name), configData(retention, value))
			w.zk.Set(znode.TopicPath(name), znode.Topic{ID: id, Partitions: map[int32]znode.Assignment{0: {Replicas: replicas}}}.Encode())
			return true
		},
		request: &kmsg.CreateTopicsRequest{Version: 7, Topics: []kmsg.CreateTopicsRequestTopic{{
			Topic: name, NumPartitions: 1, ReplicationFactor: 2, Configs: []kmsg.CreateTopicsRequestTopicConfig{{Name: retention, Value: new(fmt.Sprint(value))}},
		}}},
		accepted: func(r kmsg.Response) bool {
			result := r.(*kmsg.CreateTopicsResponse).Topics[0]
			id = result.TopicID
			return result.ErrorCode == 0
		},
		promise: func() promise { return retains(name, id, value) },
	}
}

func (w *world) deleteTopic(name string) change {
	id := w.topicID(name, true)
	w.clients.doomed[id] = true
	return change{
		write: func() bool {
			topic, ok := w.alive(name)
			if ok = ok && topic.ID == id; ok {
				w.zk.Set(znode.DeletionPath(name), nil)
			}
			return ok
		},
		request:  &kmsg.DeleteTopicsRequest{Version: 6, Topics: []kmsg.DeleteTopicsRequestTopic{{TopicID: id}}},
		accepted: func(r kmsg.Response) bool { return r.(*kmsg.DeleteTopicsResponse).Topics[0].ErrorCode == 0 },
		promise: func() promise {
			return promise{what: fmt.Sprintf("no topic %s (%s)", name, id), holds: func(image *metadata.Image) bool { return image.TopicByID(id) == nil }}
		},
	}
}

func (w *world) setRetention(name string) change {
	value, direct := w.unique(), false
	return change{
		write: func() bool {
			if _, direct = w.alive(name); direct {
				w.zk.Set(topicConfigPath(name), configData(retention, value))
			}
			return direct
		},
		request: &kmsg.IncrementalAlterConfigsRequest{Version: 1, Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: name,
			Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: retention, Value: new(fmt.Sprint(value))}},
		}}},
		accepted: func(r kmsg.Response) bool {
			return r.(*kmsg.IncrementalAlterConfigsResponse).Resources[0].ErrorCode == 0
		},
		promise: func() promise { return retains(name, w.topicID(name, direct), value) },
	}
}

func (w *world) addPartition(name string) change {
	const count = 2
	direct := false
	return change{
		write: func() bool {
			topic, ok := w.alive(name)
			if direct = ok && len(topic.Partitions) < count; direct {
				topic.Partitions[count-1] = znode.Assignment{Replicas: w.placement()}
				w.zk.Set(znode.TopicPath(name), topic.Encode())
			}
			return direct
		},
		request:  &kmsg.CreatePartitionsRequest{Version: 3, Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: name, Count: count}}},
		accepted: func(r kmsg.Response) bool { return r.(*kmsg.CreatePartitionsResponse).Topics[0].ErrorCode == 0 },
		promise: func() promise {
			id := w.topicID(name, direct)
			return promise{fmt.Sprintf("a second partition of %s (%s)", name, id), id, func(image *metadata.Image) bool { return image.Partition(id, count-1) != nil }}
		},
	}
}

// reassign promises nothing: a run must end with none under way.
func (w *world) reassign(name string) change {
	target := w.placement()
	w.clients.moved[w.topicID(name, true)], w.clients.moved[w.topicID(name, false)] = true, true
	return change{
		write: func() bool {
			topic, ok := w.alive(name)
			old := topic.Partitions[0]
			if ok && w.clients.moved[topic.ID] && w.ruler.active(w) && len(old.Adding) == 0 && len(without(target, old.Replicas)) > 0 {
				removing := without(old.Replicas, target)
				topic.Partitions[0] = znode.Assignment{Replicas: slices.Concat(target, removing), Adding: without(target, old.Replicas), Removing: removing}
				w.zk.Set(znode.TopicPath(name), topic.Encode())
			}
			return false
		},
		request: &kmsg.AlterPartitionAssignmentsRequest{Topics: []kmsg.AlterPartitionAssignmentsRequestTopic{{
			Topic: name, Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Replicas: target}},
		}}},
		accepted: func(kmsg.Response) bool { return false },
	}
}

func (w *world) addACL(name string) change {
	resource := metadata.ResourcePattern{Type: metadata.ResourceTopic, Pattern: metadata.PatternLiteral, Name: name}
	acl := znode.ACL{Principal: fmt.Sprint("User:", w.unique()), Host: "*", Operation: metadata.OpRead, Permission: metadata.Allow}
	return change{
		write: func() bool {
			held, _, _ := znode.DecodeACLs(w.zk.node(znode.ACLPath(resource)).Data)
			w.zk.Set(znode.ACLPath(resource), znode.EncodeACLs(append(held, acl), nil))
			return true
		},
		request: &kmsg.CreateACLsRequest{Version: 3, Creations: []kmsg.CreateACLsRequestCreation{{
			ResourceType: kmsg.ACLResourceTypeTopic, ResourceName: name, ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
			Principal: acl.Principal, Host: acl.Host, Operation: kmsg.ACLOperationRead, PermissionType: kmsg.ACLPermissionTypeAllow,
		}}},
		accepted: func(r kmsg.Response) bool { return r.(*kmsg.CreateACLsResponse).Results[0].ErrorCode == 0 },
		promise: func() promise {
			return promise{what: fmt.Sprintf("an ACL for %s on %s", acl.Principal, name), holds: func(image *metadata.Image) bool {
				return image.FindACL(acl.Record(resource)) != nil
			}}
		},
	}
}
