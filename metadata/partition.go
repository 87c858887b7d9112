package metadata

import "slices"

// Topic is a topic's identity.
type Topic struct {
	Name string
	ID   UUID
}

// Partition is a partition's assignment and state.
type Partition struct {
	Topic          *Topic
	Index          int32
	Leader         int32
	LeaderEpoch    int32
	PartitionEpoch int32
	// LeaderRecoveryState is Recovering from an unclean election until the leader says otherwise.
	LeaderRecoveryState int8

	// Replicas lists, during a reassignment, the target replicas and then those leaving.
	Replicas []int32
	ISR      []int32
	Adding   []int32
	Removing []int32
	// Directories is as long as Replicas, or empty while all are DirectoryMigrating.
	Directories []UUID

	elr *eligible // rare, so kept out of line
}

type eligible struct{ replicas, lastKnown []int32 }

// Key returns the partition's key.
func (p *Partition) Key() PartitionKey { return PartitionKey{Topic: p.Topic.Name, Index: p.Index} }

// Directory returns the log directory of the replica on broker.
func (p *Partition) Directory(broker int32) UUID {
	if i := slices.Index(p.Replicas, broker); i >= 0 && i < len(p.Directories) {
		return p.Directories[i]
	}
	return DirectoryMigrating
}

// Reassigning reports whether a reassignment is under way.
func (p *Partition) Reassigning() bool { return len(p.Adding)+len(p.Removing) > 0 }

// Record returns the record that creates the partition as it is.
func (p *Partition) Record() *PartitionRecord {
	record := &PartitionRecord{
		PartitionID: p.Index, TopicID: p.Topic.ID,
		Replicas: p.Replicas, ISR: p.ISR, RemovingReplicas: p.Removing, AddingReplicas: p.Adding,
		Leader: p.Leader, LeaderEpoch: p.LeaderEpoch, PartitionEpoch: p.PartitionEpoch,
		Directories: p.Directories, LeaderRecoveryState: p.LeaderRecoveryState,
	}
	if p.elr != nil {
		record.EligibleLeaderReplicas, record.LastKnownELR = p.elr.replicas, p.elr.lastKnown
	}
	return record
}

// SameState reports whether the two agree on all that ZooKeeper holds of a partition.
func (p *Partition) SameState(o *Partition) bool {
	return p.Leader == o.Leader && p.LeaderEpoch == o.LeaderEpoch && p.PartitionEpoch == o.PartitionEpoch &&
		p.LeaderRecoveryState == o.LeaderRecoveryState && slices.Equal(p.ISR, o.ISR) && p.SameAssignment(o)
}

// SameAssignment reports whether the two have the same replicas and reassignment.
func (p *Partition) SameAssignment(o *Partition) bool {
	return slices.Equal(p.Replicas, o.Replicas) && slices.Equal(p.Adding, o.Adding) && slices.Equal(p.Removing, o.Removing)
}

func newPartition(topic *Topic, r *PartitionRecord) *Partition {
	p := &Partition{
		Topic: topic, Index: r.PartitionID,
		Leader: r.Leader, LeaderEpoch: r.LeaderEpoch, PartitionEpoch: r.PartitionEpoch,
		LeaderRecoveryState: r.LeaderRecoveryState,
		Replicas:            r.Replicas, ISR: r.ISR, Adding: orNil(r.AddingReplicas), Removing: orNil(r.RemovingReplicas),
	}
	if len(p.ISR) > 0 && slices.Equal(p.ISR, p.Replicas) {
		p.ISR = p.Replicas // the usual case, so worth sharing
	}
	if slices.ContainsFunc(r.Directories, func(id UUID) bool { return id != DirectoryMigrating }) {
		p.Directories = r.Directories
	}
	if len(r.EligibleLeaderReplicas)+len(r.LastKnownELR) > 0 {
		p.elr = &eligible{orNil(r.EligibleLeaderReplicas), orNil(r.LastKnownELR)}
	}
	return p
}

// apply makes r the record of the partition as it is after c.
func (r *PartitionRecord) apply(c *PartitionChangeRecord) {
	r.PartitionEpoch++
	if c.Leader != NoLeaderChange {
		r.Leader = c.Leader
		r.LeaderEpoch++
	}
	if c.LeaderRecoveryState != NoRecoveryChange {
		r.LeaderRecoveryState = c.LeaderRecoveryState
	}
	replace(&r.ISR, c.ISR)
	replace(&r.Replicas, c.Replicas)
	replace(&r.RemovingReplicas, c.RemovingReplicas)
	replace(&r.AddingReplicas, c.AddingReplicas)
	replace(&r.EligibleLeaderReplicas, c.EligibleLeaderReplicas)
	replace(&r.LastKnownELR, c.LastKnownELR)
	replace(&r.Directories, c.Directories)
}

func replace[T any](field *[]T, value []T) {
	if value != nil {
		*field = value
	}
}

func orNil[T any](items []T) []T {
	if len(items) == 0 {
		return nil
	}
	return items
}
