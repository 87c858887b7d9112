// Package salvage works out the partition states for a forced rollback, from ZooKeeper, which may be behind the lost
// log, and from what the running brokers know.
package salvage

import (
	"cmp"
	"maps"
	"slices"

	"kraftbridge/metadata"
)

// EpochMargin is added to leader epochs and to the controller epoch, since a broker that does not answer may have
// heard of later ones. It is far more than the changes that fit in an outage.
const EpochMargin = 10_000

// ID names a partition. A topic that was made anew under its old name is another.
type ID struct {
	Topic metadata.UUID
	Index int32
}

// Shown is a partition as a broker shows it to clients.
type Shown struct {
	Topic               string
	Leader, LeaderEpoch int32
	Replicas, ISR       []int32
}

// Replica is what a broker acts on, which can be a step ahead of what it shows.
type Replica struct {
	LeaderEpoch int32
	Leads       bool
}

// Witness is all that one running broker has said.
type Witness struct {
	ID       int32
	KRaft    bool
	Shown    map[ID]Shown
	Replicas map[ID]Replica
}

// Result is what ZooKeeper is to hold, and what is in doubt.
type Result struct {
	Image *metadata.Image
	// Corrected are the partitions for which brokers knew better than ZooKeeper.
	Corrected []metadata.PartitionKey
	// Unconfirmed are those for which no running leader vouches.
	Unconfirmed []metadata.PartitionKey
	// Unknown are the topics of which brokers show a partition that ZooKeeper lacks.
	Unknown []string
}

// States gives each partition of zk its newest known state, under epochs above every broker's.
func States(zk *metadata.Image, witnesses []Witness) (*Result, error) {
	result, builder := &Result{}, zk.Edit()
	for p := range zk.Partitions() {
		record, confirmed := newest(p, witnesses)
		if record.Leader != p.Leader || !sameSet(record.ISR, p.ISR) || !slices.Equal(record.Replicas, p.Replicas) {
			result.Corrected = append(result.Corrected, p.Key())
		}
		if !confirmed {
			result.Unconfirmed = append(result.Unconfirmed, p.Key())
		}
		raise(record, p, witnesses)
		if err := builder.Replay(record); err != nil {
			return nil, err
		}
	}
	unknown := map[string]bool{}
	for _, w := range witnesses {
		for id, shown := range w.Shown {
			if zk.Partition(id.Topic, id.Index) == nil {
				unknown[shown.Topic] = true
			}
		}
	}
	result.Image, result.Unknown = builder.Freeze(), slices.Sorted(maps.Keys(unknown))
	return result, nil
}

// newest relies on the rule of dual-write that an ISR shrinks only with a new leader epoch. So within one epoch the
// largest ISR is the latest, and every member of it has all acknowledged records.
func newest(p *metadata.Partition, witnesses []Witness) (r *metadata.PartitionRecord, confirmed bool) {
	r, id := p.Record(), ID{p.Topic.ID, p.Index}
	for _, w := range witnesses {
		shown, known := w.Shown[id]
		if !known || len(shown.ISR) == 0 || cmp.Or(cmp.Compare(shown.LeaderEpoch, r.LeaderEpoch), cmp.Compare(len(shown.ISR), len(r.ISR))) <= 0 {
			continue
		}
		if !slices.Equal(shown.Replicas, r.Replicas) { // a reassignment has ended
			r.Replicas, r.AddingReplicas, r.RemovingReplicas, r.Directories = shown.Replicas, nil, nil, nil
		}
		if shown.LeaderEpoch > r.LeaderEpoch {
			r.Leader = shown.Leader
		}
		r.LeaderEpoch, r.ISR = shown.LeaderEpoch, shown.ISR
	}
	for _, w := range witnesses {
		replica := w.Replicas[id]
		if !replica.Leads || replica.LeaderEpoch < r.LeaderEpoch {
			continue
		}
		if replica.LeaderEpoch > r.LeaderEpoch { // no one shows its ISR, so only the leader is sure to be in it
			r.ISR = []int32{w.ID}
		}
		r.Leader, r.LeaderEpoch, confirmed = w.ID, replica.LeaderEpoch, true
	}
	if r.Leader != metadata.NoLeader && !slices.Contains(r.Replicas, r.Leader) {
		r.Replicas, r.Directories = append(slices.Clone(r.Replicas), r.Leader), nil
	}
	if len(r.ISR) > 1 {
		r.LeaderRecoveryState = metadata.Recovered
	}
	return r, confirmed
}

// raise takes both epochs above the brokers'. No broker tells its partition epoch, and a znode's version rises one
// write at a time, so that one gets a bound instead of a margin: in each leader epoch every replica can join the ISR
// and name its directory. It matters only to a broker that keeps running.
func raise(r *metadata.PartitionRecord, zk *metadata.Partition, witnesses []Witness) {
	running := false
	for _, w := range witnesses {
		if replica, hosts := w.Replicas[ID{r.TopicID, r.PartitionID}]; hosts {
			r.LeaderEpoch, running = max(r.LeaderEpoch, replica.LeaderEpoch), running || !w.KRaft
		}
	}
	r.PartitionEpoch++
	if running {
		perLeaderEpoch := 2*max(len(r.Replicas), len(zk.Replicas)) + 1
		r.PartitionEpoch += (r.LeaderEpoch - zk.LeaderEpoch + 1) * int32(perLeaderEpoch)
	}
	r.LeaderEpoch += EpochMargin
}

func sameSet(a, b []int32) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}

// Behind lists the brokers that host a replica in KRaft mode, or under an older leader epoch than zk gives it.
func Behind(zk *metadata.Image, witnesses []Witness) (brokers []int32) {
	for _, w := range witnesses {
		for id, replica := range w.Replicas {
			// A new controller's own changes are on their way, and stay well within the margin.
			if p := zk.Partition(id.Topic, id.Index); p != nil && (w.KRaft || replica.LeaderEpoch < p.LeaderEpoch-EpochMargin/2) {
				brokers = append(brokers, w.ID)
				break
			}
		}
	}
	return brokers
}
