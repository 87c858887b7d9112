package controller

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"kraftbridge/metadata"
)

// candidate is a broker that can take new replicas.
type candidate struct {
	id     int32
	rack   string
	fenced bool
	load   int // replicas placed on it by this request
}

// place assigns replicas to new partitions. Leaders go round the unfenced
// brokers. Each follower goes to the rack that holds fewest of its partition's
// replicas, and there to an unfenced broker before a fenced one, and to the
// least loaded.
func (e elector) place(partitions int, factor int) ([][]int32, *fault) {
	seed := metadata.NewUUID(e.tx.random)
	random := rand.New(rand.NewChaCha8([32]byte(append(seed[:], seed[:]...))))
	all := e.candidates(random)
	leaders := filter(all, func(c *candidate) bool { return !c.fenced })
	if len(leaders) == 0 {
		return nil, fail(kerr.InvalidReplicationFactor, "Unable to replicate the partition %d time(s): all brokers are fenced or shutting down.", factor)
	}
	if factor > len(all) {
		return nil, fail(kerr.InvalidReplicationFactor, "Unable to replicate the partition %d time(s): only %d broker(s) are registered and not shutting down.", factor, len(all))
	}
	for i := range partitions {
		leaders[i%len(leaders)].load++
	}
	assignments := make([][]int32, partitions)
	for i := range assignments {
		leader := leaders[i%len(leaders)]
		replicas, racks := []int32{leader.id}, map[string]int{leader.rack: 1}
		for len(replicas) < factor {
			follower := bestFollower(all, random.IntN(len(all)), replicas, racks)
			follower.load++
			racks[follower.rack]++
			replicas = append(replicas, follower.id)
		}
		assignments[i] = replicas
	}
	return assignments, nil
}

// candidates lists the brokers in a random order that alternates between racks.
func (e elector) candidates(random *rand.Rand) []*candidate {
	ids := slices.Sorted(maps.Keys(e.brokers))
	random.Shuffle(len(ids), func(i, j int) { ids[i], ids[j] = ids[j], ids[i] })
	var all []*candidate
	rackSize, round := map[string]int{}, map[int32]int{}
	for _, id := range ids {
		broker := e.brokers[id]
		if broker.InControlledShutdown && !broker.Fenced {
			continue
		}
		c := &candidate{id: id, fenced: broker.Fenced}
		if broker.Rack != nil {
			c.rack = *broker.Rack
		}
		round[id] = rackSize[c.rack]
		rackSize[c.rack]++
		all = append(all, c)
	}
	slices.SortStableFunc(all, func(a, b *candidate) int { return cmp.Compare(round[a.id], round[b.id]) })
	return all
}

// bestFollower breaks ties from a random start, so that a dead leader's load spreads.
func bestFollower(all []*candidate, start int, taken []int32, racks map[string]int) *candidate {
	var best *candidate
	for i := range all {
		c := all[(start+i)%len(all)]
		if !slices.Contains(taken, c.id) && (best == nil || c.betterThan(best, racks)) {
			best = c
		}
	}
	return best
}

func (c *candidate) betterThan(other *candidate, racks map[string]int) bool {
	if racks[c.rack] != racks[other.rack] {
		return racks[c.rack] < racks[other.rack]
	}
	if c.fenced != other.fenced {
		return other.fenced
	}
	return c.load < other.load
}

// checkReplicas checks one partition of an assignment that an admin wrote.
func (e elector) checkReplicas(replicas []int32) *fault {
	if len(replicas) == 0 {
		return fail(kerr.InvalidReplicaAssignment, "The assignment has an empty list of replicas.")
	}
	for _, id := range replicas {
		if e.brokers[id] == nil {
			return fail(kerr.InvalidReplicaAssignment, "The assignment names broker %d, which is not registered.", id)
		}
	}
	if hasRepeats(replicas) {
		return fail(kerr.InvalidReplicaAssignment, "The assignment names a broker twice for one partition.")
	}
	return nil
}

// newPartitions returns the records of partitions first, first+1 and so on, each with factor replicas.
func (e elector) newPartitions(topic metadata.UUID, first int, factor int, assignments [][]int32) ([]metadata.Record, *fault) {
	records := make([]metadata.Record, len(assignments))
	for i, replicas := range assignments {
		if f := e.checkReplicas(replicas); f != nil {
			return nil, f
		}
		if len(replicas) != factor {
			return nil, fail(kerr.InvalidReplicaAssignment, "Partition %d has %d replica(s), but the others have %d.", first+i, len(replicas), factor)
		}
		isr := filter(replicas, e.active)
		if len(isr) == 0 {
			return nil, fail(kerr.InvalidReplicaAssignment, "All brokers of partition %d are fenced or shutting down.", first+i)
		}
		records[i] = &metadata.PartitionRecord{
			TopicID: topic, PartitionID: int32(first + i),
			Replicas: replicas, ISR: isr, Leader: isr[0], Directories: e.directories(nil, replicas),
		}
	}
	return records, nil
}
