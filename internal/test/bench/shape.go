package bench

import (
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"

	"kraftbridge/internal/zk/znode"
	"kraftbridge/metadata"
)

const (
	brokerCount = 12
	replication = 3
	topicPrefix = "topic-"
	clusterID   = "HYM-lfgvTN68zf3vcBYsdA"
	// oldEpoch is the controller epoch before the takeover.
	oldEpoch = 3
	// The limits of a Shape keep a topic within one znode, and the cluster within a workstation's memory.
	maxPerTopic   = 10_000
	maxPartitions = 10_000_000
)

// Shape is the size of a cluster. Its partitions are numbered from 0, topic by topic.
type Shape struct {
	Topics   int `json:"topics"`
	PerTopic int `json:"partitions_per_topic"`
}

// ParseShape reads TOPICSxPARTITIONS.
func ParseShape(text string) (Shape, error) {
	left, right, _ := strings.Cut(strings.ToLower(strings.TrimSpace(text)), "x")
	topics, _ := strconv.Atoi(left) // 0 is refused below
	perTopic, _ := strconv.Atoi(right)
	if topics < 1 || perTopic < 1 || perTopic > maxPerTopic || topics > maxPartitions/perTopic || topics*perTopic < brokerCount {
		return Shape{}, fmt.Errorf("size %q: want TOPICSxPARTITIONS, such as 2000x100, with at most %d partitions to a topic and %d to %d in all",
			text, maxPerTopic, brokerCount, maxPartitions)
	}
	return Shape{topics, perTopic}, nil
}

func (s Shape) String() string { return fmt.Sprintf("%dx%d", s.Topics, s.PerTopic) }

func (s Shape) partitions() int { return s.Topics * s.PerTopic }

func (s Shape) statePath(partition int) string {
	return znode.StatePath(topicName(partition/s.PerTopic), int32(partition%s.PerTopic))
}

func topicName(topic int) string { return topicPrefix + strconv.Itoa(topic) }

// topicID scatters the ids, as random ones are, and ends in the topic's number.
func topicID(topic int) (id metadata.UUID) {
	const goldenRatio = 0x9e3779b97f4a7c15
	binary.BigEndian.PutUint64(id[:], uint64(topic+1)*goldenRatio>>1)
	binary.BigEndian.PutUint64(id[8:], uint64(topic))
	return id
}

// replicasOf spreads a broker's followers over all the others.
func replicasOf(partition int) [replication]int32 {
	first, shift := partition%brokerCount, partition/brokerCount
	replicas := [replication]int32{int32(first)}
	for i := 1; i < replication; i++ {
		replicas[i] = int32((first + 1 + (shift+i)%(brokerCount-1)) % brokerCount)
	}
	return replicas
}

// brokerSet has a bit for each broker.
type brokerSet uint16

func setOf(brokers ...int32) (set brokerSet) {
	for _, id := range brokers {
		set |= 1 << id
	}
	return set
}

func (s brokerSet) has(id int32) bool { return s&(1<<id) != 0 }

func replicaSet(partition int) brokerSet {
	replicas := replicasOf(partition)
	return setOf(replicas[:]...)
}
