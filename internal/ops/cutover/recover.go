package cutover

import (
	"fmt"
	"slices"
	"strings"

	"kraftbridge/internal/kafka/logdirs"
	"kraftbridge/metadata"
)

// producerIDsSkipped is more ids than the controllers of a failed start can have handed out: a million blocks.
const producerIDsSkipped = 1_000_000_000

// keptOfTopic is how much of a topic's name an asideName has room for.
const keptOfTopic = 200

var metadataLog = metadata.PartitionKey{Topic: "__cluster_metadata"}

// recoverFrom makes the conversion undo the harm of a KRaft start on unprepared directories.
func (c *conversion) recoverFrom(earlier *Build, verified bool) {
	switch {
	case earlier == nil || !earlier.whole():
		c.refuse(buildFile, "Recover in the directory of the build that the cluster started on.", "it is missing or damaged")
	case verified:
		c.refuse("--recover", "Restart the cluster as it is.", "the cutover passed its final check, and a recovery would take the metadata back to the stop")
	case earlier.ZooKeeper != c.build.ZooKeeper:
		c.refuse("ZooKeeper", "Keep every -stray directory, and find out what changed: a recovery would build on it.", "it has changed since the build that the cluster started on")
	default:
		c.earlier = map[metadata.PartitionKey]*Partition{}
		for i := range earlier.Partitions {
			c.earlier[earlier.Partitions[i].key()] = &earlier.Partitions[i]
		}
	}
}

// recoverPartition returns the partition's logs as they will be once prepare has renamed them, and which may lead.
func (c *conversion) recoverPartition(p *Partition, id metadata.UUID, logs []found) (after []found, eligible func(found) bool) {
	source := p.Copies[0]
	if _, lost := setAside(source, id, logs); !lost {
		// The source led first and elections were clean, so records of later epochs follow all of its own.
		return logs, func(f found) bool {
			twin := f.Epoch == source.Epoch && f.End == source.End // a reassignment may have removed the source
			return twin || f.End >= source.End && (f.broker() == source.Broker || f.Epoch > p.Epoch)
		}
	}
	// An empty log led. Whatever followed it has nothing in common with the old records.
	for _, f := range logs {
		if !f.Loaded() {
			continue
		}
		broker := c.build.Brokers[f.broker()]
		broker.Aside = append(broker.Aside, Rename{f.dir, move{f.Name, asideName(p.key(), c.build, len(broker.Aside))}})
		if f.broker() == source.Broker && f.End > f.Start {
			c.note(f.String(), "Its directory is renamed to end in -stray, and kept.", "it has offsets %d to %d, written after the stop, which the topic will not have", f.Start, f.End)
		}
	}
	for _, was := range p.Copies {
		if f, ok := setAside(was, id, logs); ok {
			restored := *f.Replica
			restored.Name, restored.Kind = fmt.Sprintf("%s-%d", p.Topic, p.Index), logdirs.Live
			restored.Start, restored.HighWatermark = was.Start, was.HighWatermark
			broker := c.build.Brokers[was.Broker]
			broker.Back = append(broker.Back, Rename{f.dir, move{f.Name, restored.Name}})
			after = append(after, found{&restored, f.report, f.dir})
		}
	}
	return after, func(f found) bool { return f.broker() == source.Broker }
}

// setAside finds the log that a broker renamed because it, or the controllers, lacked the topic's id. An empty one is no loss.
func setAside(was Copy, id metadata.UUID, logs []found) (found, bool) {
	i := slices.IndexFunc(logs, func(f found) bool {
		return f.Kind == logdirs.Stray && f.broker() == was.Broker && f.dir == was.Dir && f.End == was.End && f.Damage == "" &&
			(f.TopicID == metadata.UUID{} || f.TopicID == id)
	})
	if i < 0 || was.End == 0 {
		return found{}, false
	}
	return logs[i], true
}

func (c *conversion) finishRecovery() {
	back := 0
	for _, broker := range c.build.Brokers {
		back += len(broker.Back)
	}
	if back == 0 {
		c.refuse("--recover", "Inspect every broker again after stopping it, and copy the new reports here.", "no report shows a log that must be brought back")
	}
	c.note("--recover", "Make them again.", "topics, ACLs and settings that were made in KRaft mode are not carried over")
	c.records = append(c.records, &metadata.ProducerIDsRecord{BrokerID: -1, BrokerEpoch: -1, NextProducerID: c.view.Image.NextProducerID() + producerIDsSkipped})
}

// asideName is a name that Kafka takes for a stray log's, and that no other build uses.
// Like Kafka's own, it is cut to fit the 255 bytes of a file's name.
func asideName(key metadata.PartitionKey, b *Build, n int) string {
	return fmt.Sprintf("%.*s-%d.%08x%08x-stray", keptOfTopic, key.Topic, key.Index, b.Epoch, n)
}

func isAside(name string) bool { return strings.HasSuffix(name, "-stray") }
