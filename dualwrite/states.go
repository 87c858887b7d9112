package dualwrite

import (
	"fmt"
	"path"

	"kraftbridge/internal/zk/znode"
	"kraftbridge/metadata"
	"kraftbridge/zktree"
)

const (
	// stepsPerUnit keeps a long run of sets within a multi.
	stepsPerUnit = 500
	// maxSteps bounds the sets that bring one znode's version to its partition epoch.
	maxSteps = 2_000_000
)

// writeStates reads each state and repairs it. In a fresh topic there is none to read.
func (t *topicJob) writeStates(p *plan, partitions []*metadata.Partition, fresh bool) {
	if fresh {
		p.add(create(znode.PartitionsPath(t.name), nil))
	}
	for _, partition := range partitions {
		state := znode.StatePath(t.name, partition.Index)
		if fresh {
			t.stepState(p, partition, -1, []zktree.Op{create(path.Dir(state), nil)})
		} else if p.load(state) {
			t.repairState(p, partition, p.nodes[state])
		}
	}
}

func (t *topicJob) repairState(p *plan, partition *metadata.Partition, node zktree.Node) {
	held, _, err := znode.DecodeState(node.Data)
	// A ZooKeeper controller leaves alone a partition that a later epoch has written.
	if err == nil && held.Matches(node.Version, partition) && held.ControllerEpoch <= t.controllerEpoch {
		return
	}
	old, version := t.previous(partition), node.Version
	expected := err == nil && (held.Matches(node.Version, partition) || old != nil && held.Matches(node.Version, old))
	var first []zktree.Op
	switch {
	case absent(node):
		p.ensure(path.Dir(node.Path))
		version, expected = -1, old == nil || old.PartitionEpoch == 0 && old.Leader == metadata.NoLeader
	case version >= partition.PartitionEpoch: // only a new znode can have a lower version
		version, first = -1, p.remove(node)
	}
	start := len(p.units)
	if t.stepState(p, partition, version, first); start < len(p.units) {
		p.blame(start, node.Path, expected)
	}
}

// stepState takes a state znode from version, or from -1 for none, to the
// partition epoch. A version cannot be assigned, so that takes one set for each
// step. The operations in first share a multi with the first step.
func (t *topicJob) stepState(p *plan, partition *metadata.Partition, version int32, first []zktree.Op) {
	state, data := znode.StatePath(t.name, partition.Index), znode.StateOf(partition, t.controllerEpoch).Encode() // guards: state-epoch
	if steps := int64(partition.PartitionEpoch) - int64(version); steps > maxSteps || steps < 1 {
		p.fail(state, fmt.Errorf("its version cannot be stepped from %d to partition epoch %d", version, partition.PartitionEpoch))
		return
	}
	ops := first
	for ; version < partition.PartitionEpoch; version++ {
		if len(ops) >= stepsPerUnit {
			p.add(ops...)
			ops = nil
		}
		if version < 0 {
			ops = append(ops, create(state, data))
		} else {
			ops = append(ops, zktree.Op{Kind: zktree.OpSet, Path: state, Data: data, Version: version})
		}
	}
	p.add(ops...)
}
