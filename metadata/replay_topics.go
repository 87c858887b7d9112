package metadata

import (
	"fmt"
	"slices"
)

func (b *Builder) addTopic(r *TopicRecord) error {
	if old := b.image.Topic(r.Name); old != nil {
		return fmt.Errorf("topic %s already exists with id %s", r.Name, old.ID)
	}
	if old := b.image.TopicByID(r.TopicID); old != nil {
		return fmt.Errorf("topic %s has the id of topic %s, %s", r.Name, old.Name, old.ID)
	}
	topic := &Topic{Name: r.Name, ID: r.TopicID}
	b.image.topicNames.set(topicEntry{name: topic.Name, topic: topic})
	b.image.topicIDs.set(idEntry[*Topic]{topic.ID, topic})
	b.keys.Add(TopicKey(topic.Name))
	return nil
}

func (b *Builder) removeTopic(r *RemoveTopicRecord) error {
	topic := b.image.TopicByID(r.TopicID)
	if topic == nil {
		return fmt.Errorf("no topic has id %s", r.TopicID)
	}
	for _, partition := range slices.Collect(b.image.PartitionsOf(topic.ID)) {
		id := partitionID{topic.ID, partition.Index}
		b.image.partitions.remove(partitionEntry{partitionID: id})
		b.indexReplicas(id, partition.Replicas, nil)
	}
	b.image.topicNames.remove(topicEntry{name: topic.Name})
	b.image.topicIDs.remove(idEntry[*Topic]{id: topic.ID})
	b.keys.Add(TopicKey(topic.Name))
	if resource := (ConfigResource{ConfigTopic, topic.Name}); b.image.Config(resource) != nil {
		b.image.configs.remove(configEntry{resource: resource})
		b.keys.Add(resource)
	}
	return nil
}

func (b *Builder) setPartition(r *PartitionRecord) error {
	topic := b.image.TopicByID(r.TopicID)
	if topic == nil {
		return fmt.Errorf("partition %d belongs to unknown topic id %s", r.PartitionID, r.TopicID)
	}
	return b.putPartition(topic, b.image.Partition(r.TopicID, r.PartitionID), r)
}

func (b *Builder) changePartition(r *PartitionChangeRecord) error {
	old := b.image.Partition(r.TopicID, r.PartitionID)
	if old == nil {
		return fmt.Errorf("topic id %s has no partition %d", r.TopicID, r.PartitionID)
	}
	return b.putPartition(old.Topic, old, old.changed(r))
}

func (b *Builder) putPartition(topic *Topic, old *Partition, r *PartitionRecord) error {
	if len(r.Directories) != 0 && len(r.Directories) != len(r.Replicas) {
		return fmt.Errorf("partition %s-%d has %d directories for %d replicas", topic.Name, r.PartitionID, len(r.Directories), len(r.Replicas))
	}
	partition, id := newPartition(topic, r), partitionID{topic.ID, r.PartitionID}
	if old == nil {
		b.image.topicNames.set(topicEntry{topic.Name, topic, b.image.PartitionCountOf(topic.Name) + 1})
		b.indexReplicas(id, nil, partition.Replicas)
	} else {
		b.indexReplicas(id, old.Replicas, partition.Replicas)
	}
	b.image.partitions.set(partitionEntry{id, partition})
	if !b.keys.Covers(TopicKey(topic.Name)) {
		b.keys.Add(partition.Key())
	}
	return nil
}

func (b *Builder) indexReplicas(id partitionID, before, after []int32) {
	for _, broker := range before {
		if !slices.Contains(after, broker) {
			b.image.replicas.remove(replicaEntry{broker, id})
		}
	}
	for _, broker := range after {
		if !slices.Contains(before, broker) {
			b.image.replicas.set(replicaEntry{broker, id})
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
