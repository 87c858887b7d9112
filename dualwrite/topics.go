package dualwrite

import (
	"cmp"
	"maps"
	"path"
	"slices"

	"kraftbridge/internal/zk/znode"
	"kraftbridge/metadata"
	"kraftbridge/zktree"
)

// topicJob is all that a Delta changes under one topic name.
type topicJob struct {
	Change
	controllerEpoch int32
	options         Options

	name string
	// before and after are nil where the topic does not exist.
	before, after *metadata.Topic
	// whole covers the topic, its config and all its partitions.
	whole, config bool
	partitions    []*metadata.Partition
}

func topicJobs(change Change, controllerEpoch int32, options Options) (jobs []job) {
	delta, topics := change.Delta, map[string]*topicJob{}
	of := func(name string) *topicJob {
		if topics[name] == nil {
			before, after := delta.Before.Topic(name), delta.After.Topic(name)
			topics[name] = &topicJob{
				Change: change, controllerEpoch: controllerEpoch, options: options, name: name, before: before, after: after,
				whole: before == nil || after == nil || before.ID != after.ID,
			}
		}
		return topics[name]
	}
	for key := range delta.Keys {
		switch key := key.(type) {
		case metadata.TopicKey:
			of(string(key)).whole = true
		case metadata.PartitionKey:
			if t, partition := of(key.Topic), delta.After.PartitionByKey(key); partition == nil {
				t.whole = true
			} else {
				t.partitions = append(t.partitions, partition)
			}
		case metadata.ConfigResource:
			if key.Type == metadata.ConfigTopic {
				of(key.Name).config = true
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(topics)) {
		t := topics[name]
		slices.SortFunc(t.partitions, func(a, b *metadata.Partition) int { return cmp.Compare(a.Index, b.Index) })
		weight := len(t.partitions)
		if t.whole {
			weight = 2 + max(delta.Before.PartitionCountOf(name), delta.After.PartitionCountOf(name))
		}
		jobs = append(jobs, job{name: znode.TopicPath(name), weight: weight, plan: t.plan})
	}
	return jobs
}

func (t *topicJob) configResource() metadata.ConfigResource {
	return metadata.ConfigResource{Type: metadata.ConfigTopic, Name: t.name}
}

func (t *topicJob) plan(p *plan) {
	if !p.addressable(t.Delta.After, metadata.TopicKey(t.name)) {
		return
	}
	if !t.whole && !p.careful && !slices.ContainsFunc(t.partitions, t.needsRead) {
		if t.config && !t.Adopting {
			p.values(t.Delta, t.configResource(), t.options, false)
		}
		for _, partition := range t.partitions {
			t.stepState(p, partition, t.previous(partition).PartitionEpoch, nil)
		}
		return
	}
	if !p.load(znode.TopicPath(t.name), znode.DeletionPath(t.name), znode.ConfigPath(t.configResource())) {
		return
	}
	node := p.nodes[znode.TopicPath(t.name)]
	held, err := znode.DecodeTopic(node.Data)
	if t.Adopting {
		t.adopt(p, node, held, err == nil)
	} else {
		t.rewrite(p, node, held, err == nil)
	}
}

// previous returns what the partition was before the Delta, or nil.
func (t *topicJob) previous(partition *metadata.Partition) *metadata.Partition {
	return t.Delta.Before.Partition(partition.Topic.ID, partition.Index)
}

// needsRead is false if only the state has moved on, so that the znode's version is proof enough of its content.
func (t *topicJob) needsRead(partition *metadata.Partition) bool {
	old := t.previous(partition)
	return old == nil || old.PartitionEpoch >= partition.PartitionEpoch || !old.SameAssignment(partition)
}

// isOf reports whether a znode belongs to topic. One without an id does.
func isOf(held znode.Topic, topic *metadata.Topic) bool {
	return topic != nil && (held.ID == topic.ID || held.ID == metadata.UUID{})
}

// expected reports whether the topic's znode is as it was before the Delta.
func (t *topicJob) expected(node zktree.Node, held znode.Topic) bool {
	if t.before == nil || absent(node) {
		return t.before == nil && absent(node)
	}
	return isOf(held, t.before) && maps.EqualFunc(held.Partitions, znode.TopicOf(t.Delta.Before, t.before).Partitions, znode.Assignment.Equal)
}

// rewrite goes in Kafka's order: the old topic of that name, the config, the topic, the states.
func (t *topicJob) rewrite(p *plan, node zktree.Node, held znode.Topic, valid bool) {
	expected, marker := t.expected(node, held), p.nodes[znode.DeletionPath(t.name)]
	if t.after == nil {
		p.removeTopic(t.name, expected || absent(node))
		return
	}
	if !absent(marker) { // after a rollback it would delete a topic that the log has kept
		p.replace(marker.Path, false, p.remove(marker)...)
	}
	want := znode.TopicOf(t.Delta.After, t.after)
	for _, index := range held.Indexes() {
		if _, kept := want.Partitions[index]; !kept && isOf(held, t.after) {
			p.removeIfPresent(path.Dir(znode.StatePath(t.name, index)))
		}
	}
	start := len(p.units)
	if !absent(node) && !isOf(held, t.after) {
		p.replace(node.Path, expected, p.remove(node)...)
		start = len(p.units) - 1
		node, held, expected = zktree.Node{Path: node.Path, Err: zktree.ErrNoNode}, znode.Topic{}, true
	}
	whole := t.whole || absent(node)
	if whole || t.config {
		p.values(t.Delta, t.configResource(), t.options, true)
	}
	if want.Extra = held.Extra; !valid || !held.Equal(want) {
		recreated := absent(node) && t.before != nil && t.before.ID != t.after.ID
		p.replace(node.Path, expected || recreated, p.put(node, want.Encode()))
	}
	p.join(start) // a config without its topic is in no Image, so no repair would find it
	t.writeStates(p, t.covered(whole), absent(node))
}

func (t *topicJob) covered(whole bool) []*metadata.Partition {
	if whole {
		return slices.Collect(t.Delta.After.PartitionsOf(t.after.ID))
	}
	return slices.Clone(t.partitions)
}

// adopt changes only what no broker writes. Whatever else differs is a broker's
// late write, which the log has yet to take in.
func (t *topicJob) adopt(p *plan, node zktree.Node, held znode.Topic, valid bool) {
	if t.after == nil && !absent(p.nodes[znode.DeletionPath(t.name)]) {
		p.removeTopic(t.name, true)
	}
	if absent(node) || !isOf(held, t.after) {
		return
	}
	partitions := t.covered(t.whole)
	if valid {
		partitions = slices.DeleteFunc(partitions, func(partition *metadata.Partition) bool {
			return held.Partitions[partition.Index].Replicas == nil
		})
		merged := znode.Topic{ID: t.after.ID, Partitions: maps.Clone(held.Partitions), Extra: held.Extra}
		for _, partition := range partitions {
			if old := t.previous(partition); old != nil && (p.unsure || znode.AssignmentOf(old).Equal(held.Partitions[partition.Index])) {
				merged.Partitions[partition.Index] = znode.AssignmentOf(partition)
			}
		}
		if !merged.Equal(held) {
			p.add(put(node, merged.Encode()))
		}
	}
	t.writeStates(p, partitions, false)
}

// removeTopic takes the topic's own znode last, with its config and marker, so
// that a reader still finds the topic if the removal is cut short.
func (p *plan) removeTopic(name string, expected bool) {
	paths := []string{znode.TopicPath(name), znode.ConfigPath(metadata.ConfigResource{Type: metadata.ConfigTopic, Name: name}), znode.DeletionPath(name)}
	if !p.load(paths...) {
		return
	}
	var ops []zktree.Op
	for _, path := range paths {
		ops = append(ops, p.remove(p.nodes[path])...)
	}
	if len(ops) > 0 {
		p.replace(paths[0], expected, ops...)
	}
}
