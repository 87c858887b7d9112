package metadata

import (
	"cmp"
	"fmt"
	"slices"
)

// topicState is a topic with the counts that its partitions add up to.
type topicState struct {
	topic      *Topic
	partitions int
	// shares is sorted by broker.
	shares []share
}

// share counts a broker's replicas of one topic.
type share struct{ broker, replicas int32 }

// ownTopic returns a topic's state for changing, so that a run of records for one topic copies it once.
func (b *Builder) ownTopic(id UUID) *topicState {
	if b.own == nil || b.own.topic.ID != id {
		b.own = new(*b.image.topicState(id))
		b.own.shares = slices.Clone(b.own.shares)
		b.image.topicIDs.set(idEntry[*topicState]{id, b.own})
	}
	return b.own
}

func (b *Builder) addTopic(r *TopicRecord) error {
	if old := b.image.Topic(r.Name); old != nil {
		return fmt.Errorf("topic %s already exists with id %s", r.Name, old.ID)
	}
	if old := b.image.TopicByID(r.TopicID); old != nil {
		return fmt.Errorf("topic %s has the id of topic %s, %s", r.Name, old.Name, old.ID)
	}
	topic := &Topic{Name: r.Name, ID: r.TopicID}
	b.image.topicNames.set(topicEntry{name: topic.Name, topic: topic})
	b.own = &topicState{topic: topic}
	b.image.topicIDs.set(idEntry[*topicState]{topic.ID, b.own})
	b.keys.Add(TopicKey(topic.Name))
	return nil
}

func (b *Builder) removeTopic(r *RemoveTopicRecord) error {
	topic := b.image.TopicByID(r.TopicID)
	if topic == nil {
		return fmt.Errorf("no topic has id %s", r.TopicID)
	}
	for _, partition := range slices.Collect(b.image.PartitionsOf(topic.ID)) {
		b.image.partitions.remove(partitionEntry{partitionID: partitionID{topic.ID, partition.Index}})
	}
	for _, s := range b.image.topicState(topic.ID).shares {
		b.image.holdings.remove(holding{s.broker, topic.ID})
	}
	b.own = nil
	b.image.topicNames.remove(topicEntry{name: topic.Name})
	b.image.topicIDs.remove(idEntry[*topicState]{id: topic.ID})
	b.keys.Add(TopicKey(topic.Name))
	if resource := (ConfigResource{ConfigTopic, topic.Name}); b.image.Config(resource) != nil {
		b.image.configs.remove(configEntry{resource: resource})
		b.keys.Add(resource)
	}
	return nil
}

func (b *Builder) setPartition(r *PartitionRecord) error {
	if b.own != nil && b.own.topic.ID == r.TopicID {
		return b.putPartition(b.own.topic, r)
	}
	topic := b.image.TopicByID(r.TopicID)
	if topic == nil {
		return fmt.Errorf("partition %d belongs to unknown topic id %s", r.PartitionID, r.TopicID)
	}
	return b.putPartition(topic, r)
}

func (b *Builder) changePartition(r *PartitionChangeRecord) error {
	old := b.image.partitions.getNear(partitionEntry{partitionID: partitionID{r.TopicID, r.PartitionID}}, &b.near).partition
	if old == nil {
		return fmt.Errorf("topic id %s has no partition %d", r.TopicID, r.PartitionID)
	}
	record := old.Record()
	record.apply(r)
	return b.putPartition(old.Topic, record)
}

func (b *Builder) putPartition(topic *Topic, r *PartitionRecord) error {
	if len(r.Directories) != 0 && len(r.Directories) != len(r.Replicas) {
		return fmt.Errorf("partition %s-%d has %d directories for %d replicas", topic.Name, r.PartitionID, len(r.Directories), len(r.Replicas))
	}
	partition := newPartition(topic, r)
	if old := b.image.partitions.setNear(partitionEntry{partitionID{topic.ID, r.PartitionID}, partition}, &b.near).partition; old == nil {
		b.ownTopic(topic.ID).partitions++
		b.countReplicas(topic.ID, partition.Replicas, 1)
	} else if !slices.Equal(old.Replicas, partition.Replicas) {
		b.countReplicas(topic.ID, partition.Replicas, 1)
		b.countReplicas(topic.ID, old.Replicas, -1)
	}
	if _, whole := b.keys[TopicKey(topic.Name)]; !whole {
		b.keys.Add(partition.Key())
	}
	return nil
}

// countReplicas adds change to the share of each broker, and keeps the holdings in step.
func (b *Builder) countReplicas(topic UUID, brokers []int32, change int32) {
	state := b.ownTopic(topic)
	if state.shares == nil {
		state.shares = make([]share, 0, len(brokers))
	}
	for _, broker := range brokers {
		i, held := slices.BinarySearchFunc(state.shares, broker, func(s share, id int32) int { return cmp.Compare(s.broker, id) })
		if !held {
			state.shares = slices.Insert(state.shares, i, share{broker: broker})
			b.image.holdings.set(holding{broker, topic})
		}
		if state.shares[i].replicas += change; state.shares[i].replicas == 0 {
			state.shares = slices.Delete(state.shares, i, i+1)
			b.image.holdings.remove(holding{broker, topic})
		}
	}
}

func (b *Builder) clearELR(r *ClearELRRecord) error {
	image := b.Freeze()
	partitions := image.Partitions()
	if r.TopicName != "" {
		topic := image.Topic(r.TopicName)
		if topic == nil {
			return fmt.Errorf("no topic is named %s", r.TopicName)
		}
		partitions = image.PartitionsOf(topic.ID)
	}
	for partition := range partitions {
		if partition.elr == nil {
			continue
		}
		change := NewPartitionChange(partition.Topic.ID, partition.Index)
		change.EligibleLeaderReplicas, change.LastKnownELR = []int32{}, []int32{}
		if err := b.changePartition(change); err != nil {
			return err
		}
	}
	return nil
}
