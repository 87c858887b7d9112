// Package drain moves every replica off one broker, through Kafka's admin API alone.
//
// It keeps no state outside the cluster: a reassignment that takes a replica
// off the broker counts as the drain's, and its throttles bear a mark.
// A [Plan] decides, [Run] and [Cancel] carry out, and [Kafka] does the I/O.
package drain

import (
	"cmp"
	"fmt"
	"slices"
)

// ID names a partition.
type ID struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
}

func (id ID) String() string { return fmt.Sprintf("%s-%d", id.Topic, id.Partition) }

func (id ID) compare(other ID) int {
	return cmp.Or(cmp.Compare(id.Topic, other.Topic), cmp.Compare(id.Partition, other.Partition))
}

// Partition is an assignment. During a reassignment Replicas holds both Adding and Removing.
type Partition struct {
	ID
	Replicas, Adding, Removing []int32
	// Leader is -1 if there is none.
	Leader int32
}

func (p Partition) moving() bool { return len(p.Adding)+len(p.Removing) > 0 }

// origin is the assignment before the reassignment under way, and target the one after it.
func (p Partition) origin() []int32 { return without(p.Replicas, p.Adding...) }
func (p Partition) target() []int32 { return without(p.Replicas, p.Removing...) }

func without(brokers []int32, gone ...int32) []int32 {
	return slices.DeleteFunc(slices.Clone(brokers), func(id int32) bool { return slices.Contains(gone, id) })
}

// Cluster is what the admin API shows.
type Cluster struct {
	// Racks has an entry for each running broker, empty if it has no rack. Kafka does not tell the rack of any other.
	Racks map[int32]string
	// Partitions are sorted.
	Partitions []Partition
}

func (c *Cluster) runs(broker int32) bool {
	_, ok := c.Racks[broker]
	return ok
}

// down returns those of brokers that do not run.
func (c *Cluster) down(brokers []int32) []int32 {
	return slices.DeleteFunc(slices.Clone(brokers), c.runs)
}

func (c *Cluster) partition(id ID) (Partition, bool) {
	i, ok := slices.BinarySearchFunc(c.Partitions, id, Partition.compare)
	if !ok {
		return Partition{}, false
	}
	return c.Partitions[i], true
}

func (c *Cluster) topics() (names []string) {
	for _, p := range c.Partitions {
		names = append(names, p.Topic)
	}
	return slices.Compact(names)
}
