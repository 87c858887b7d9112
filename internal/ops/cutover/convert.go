package cutover

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/kafka/logdirs"
	"kraftbridge/metadata"
	"kraftbridge/zkreader"
)

// found is a replica in a report.
type found struct {
	*logdirs.Replica
	report *Report
	dir    int
}

func (f found) broker() int32 { return f.report.Broker }

func (f found) String() string {
	return fmt.Sprintf("broker %d, %s", f.broker(), filepath.Join(f.report.Dirs[f.dir].Path, f.Name))
}

// conversion decides, without I/O, what the KRaft cluster starts from.
type conversion struct {
	*Result
	build   *Build
	view    *zkreader.View
	reports []*Report
	logs    map[metadata.PartitionKey][]found
	// earlier is what a recovery starts from, and otherwise nil.
	earlier map[metadata.PartitionKey]*Partition

	records []metadata.Record // to replay on ZooKeeper's image
	leads   map[int32]int     // how many partitions each broker is the source of
}

func newConversion(r *Result, b *Build, view *zkreader.View, reports []*Report) *conversion {
	c := &conversion{Result: r, build: b, view: view, reports: reports, logs: map[metadata.PartitionKey][]found{}, leads: map[int32]int{}}
	for _, report := range reports {
		for i, dir := range report.Dirs {
			for k := range dir.Replicas {
				replica := &dir.Replicas[k]
				c.logs[replica.Key()] = append(c.logs[replica.Key()], found{replica, report, i})
			}
		}
	}
	return c
}

// convert returns the first image. It has no registrations, and no feature but metadata.version:
// with eligible leader replicas on, a broker's first registration would empty every ISR that it is in.
func (c *conversion) convert() (*metadata.Image, error) {
	c.checkFindings()
	if c.checkBrokers(); c.Failed() {
		return nil, nil
	}
	c.records = append(c.records, &metadata.FeatureLevelRecord{Name: metadata.FeatureMetadataVersion, Level: int16(metadata.LevelLastWithZK)})
	c.convertSettings()
	c.noteUnassigned()
	c.checkRecorded()
	recorded := c.build.Before.byPartition()
	for topic := range c.view.Image.Topics() {
		for p := range c.view.Image.PartitionsOf(topic.ID) {
			c.convertPartition(p, recorded[p.Key()])
		}
	}
	if c.earlier != nil {
		c.finishRecovery()
	}
	builder := c.view.Image.Edit()
	err := builder.Replay(c.records...)
	return builder.Freeze(), err
}

func (c *conversion) checkFindings() {
	for _, f := range c.view.Findings {
		switch {
		case f.Severity == problem.Blocker:
			c.refuse(f.Path, f.Remedy, "%s", f.Message)
		case f.Code != zkreader.CodeMissingTopicID: // it gets one here
			c.note(f.Path, "The cutover leaves this behind in ZooKeeper.", "%s", f.Message)
		}
	}
}

func (c *conversion) checkBrokers() {
	needed := c.view.Image.ReplicaHolders()
	if c.build.Before != nil {
		needed = append(needed, c.build.Before.Brokers...)
	}
	slices.Sort(needed)
	for _, id := range slices.Compact(needed) {
		if c.build.Brokers[id] == nil {
			c.refuse(fmt.Sprintf("broker %d", id), remedyInspect+" If it is gone for good, start the cluster on ZooKeeper and reassign its replicas.", "its report is missing")
		}
	}
}

// checkRecorded refuses a partition that clients saw and that ZooKeeper has lost without a deletion.
func (c *conversion) checkRecorded() {
	if c.build.Before == nil {
		return
	}
	deleting := map[string]bool{}
	for _, p := range c.view.Deleting {
		deleting[p.Topic.Name] = true
	}
	for _, p := range c.build.Before.Partitions {
		key := metadata.PartitionKey{Topic: p.Topic, Index: p.Index}
		if c.view.Image.PartitionByKey(key) == nil && !deleting[p.Topic] && slices.ContainsFunc(c.logs[key], found.Loaded) {
			c.refuse(key.String(), "Restore its znodes. If the topic is meant to go, move its logs out of the log directories and inspect again.",
				"clients saw it and a broker has its log, but ZooKeeper does not have it")
		}
	}
}

// noteUnassigned names the logs that Kafka will set aside, rightly.
func (c *conversion) noteUnassigned() {
	for _, r := range c.reports {
		for i, dir := range r.Dirs {
			for k := range dir.Replicas {
				if f := (found{&dir.Replicas[k], r, i}); f.Loaded() && assigned(c.view.Image, r.Broker, f.Replica) == nil {
					c.note(f.String(), "The broker will rename the directory to end in -stray, and keep it. Delete it when you are sure.",
						"ZooKeeper does not assign this partition to the broker; the log has offsets %d to %d", f.Start, f.End)
				}
			}
		}
	}
}

// assigned returns a replica's partition, if the broker is meant to have it.
func assigned(image *metadata.Image, broker int32, r *logdirs.Replica) *metadata.Partition {
	if p := image.PartitionByKey(r.Key()); p != nil && slices.Contains(p.Replicas, broker) {
		return p
	}
	return nil
}

// convertPartition leaves the partition without a leader and with one replica in its ISR. A controller takes each
// broker that registers out of every ISR but the last, so any wider ISR would end as whoever started last.
func (c *conversion) convertPartition(p *metadata.Partition, recorded *Offsets) {
	logs := slices.DeleteFunc(slices.Clone(c.logs[p.Key()]), func(f found) bool { return !slices.Contains(p.Replicas, f.broker()) })
	eligible := func(f found) bool { return slices.Contains(p.ISR, f.broker()) }
	epoch := p.LeaderEpoch
	for _, f := range logs {
		if f.Loaded() {
			c.checkLog(p, f)
			epoch = max(epoch, f.HighestEpoch)
		}
	}
	if earlier := c.earlier[p.Key()]; earlier != nil {
		epoch = max(epoch, earlier.Epoch)
		logs, eligible = c.recoverPartition(earlier, p.Topic.ID, logs)
	}
	logs = slices.DeleteFunc(logs, func(f found) bool { return f.Kind != logdirs.Live })
	candidates := slices.DeleteFunc(slices.Clone(logs), func(f found) bool { return !eligible(f) })
	if len(candidates) == 0 {
		c.refuse(p.Key().String(), "Check that every log directory is mounted and in log.dirs. Or start the cluster on ZooKeeper, and bring the partition online or delete its topic.",
			"no in-sync replica was found: no report has its log on any of the brokers %v", p.ISR)
		return
	}
	source := slices.MaxFunc(candidates, func(a, b found) int { return c.compare(p, a, b) })
	c.checkSource(p, source, logs, recorded)
	c.leads[source.broker()]++

	record := p.Record()
	record.Leader, record.ISR = metadata.NoLeader, []int32{source.broker()}
	record.LeaderEpoch, record.PartitionEpoch = epoch+1, p.PartitionEpoch+1
	c.records = append(c.records, record)

	made := Partition{Topic: p.Topic.Name, Index: p.Index, Epoch: record.LeaderEpoch}
	for _, f := range slices.Insert(slices.DeleteFunc(logs, func(f found) bool { return f == source }), 0, source) {
		made.Copies = append(made.Copies, Copy{Broker: f.broker(), Dir: f.dir, Start: f.Start, End: f.End, HighWatermark: f.HighWatermark, Epoch: f.Epoch})
	}
	c.build.Partitions = append(c.build.Partitions, made)
}

// compare ranks the fuller log higher. Among equals it spreads the leaders, and avoids a replica that is
// being added: as the only one in sync, it would end its reassignment and have the old replica deleted.
func (c *conversion) compare(p *metadata.Partition, a, b found) int {
	adding := func(f found) int { return min(slices.Index(p.Adding(), f.broker()), 0) }
	return cmp.Or(cmp.Compare(a.Epoch, b.Epoch), cmp.Compare(a.End, b.End), cmp.Compare(b.Start, a.Start), cmp.Compare(adding(b), adding(a)),
		cmp.Compare(c.leads[b.broker()], c.leads[a.broker()]),
		cmp.Compare(slices.Index(p.Replicas, b.broker()), slices.Index(p.Replicas, a.broker())))
}

func (c *conversion) checkLog(p *metadata.Partition, f found) {
	switch {
	case conflicts(f.Replica, p):
		refuseConflict(c.Result, f.String(), f.Replica, p)
	case f.HighestEpoch > p.LeaderEpoch && c.earlier == nil:
		c.refuse(f.String(), "If the broker has already run in KRaft mode, do not cut over again; after a failed cutover verify, give --recover. "+
			"If the log is left from an earlier topic of the same name: "+remedyMoveAway,
			"it has leader epoch %d, and ZooKeeper has only reached %d", f.HighestEpoch, p.LeaderEpoch)
	}
}

func conflicts(r *logdirs.Replica, p *metadata.Partition) bool {
	return r.TopicID != metadata.UUID{} && r.TopicID != p.Topic.ID
}

func refuseConflict(r *Result, subject string, replica *logdirs.Replica, p *metadata.Partition) {
	r.refuse(subject, "If the log is the topic's present one, delete its partition.metadata and inspect the broker again. "+
		"If it is left from an earlier topic of the same name: "+remedyMoveAway,
		"its topic id %s conflicts with the topic's, %s", replica.TopicID, p.Topic.ID)
}

// checkSource refuses a source that lacks committed records, since the other replicas would truncate to it.
func (c *conversion) checkSource(p *metadata.Partition, source found, logs []found, recorded *Offsets) {
	for _, f := range logs {
		if committed := min(f.HighWatermark, f.End); committed > source.End {
			c.refuse(f.String(), "Find out which log is right. To give those records up: "+remedyMoveAway,
				"it has committed records up to offset %d, and the best in-sync replica, on broker %d, ends at %d", committed, source.broker(), source.End)
		}
		if recorded != nil && source.Start > recorded.Expiring && f.Start < source.Start {
			c.refuse(f.String(), "Start the cluster on ZooKeeper, and stop it with this replica in sync. To give those records up, give --without-record.",
				"it starts at offset %d, and the best in-sync replica, on broker %d, only at %d, which retention does not explain", f.Start, source.broker(), source.Start)
		}
	}
	switch {
	case recorded != nil && recorded.End > source.End:
		c.refuse(p.Key().String(), "Check the log directories. If the topic was made anew after cutover record, record again or give --without-record.",
			"clients saw it end at offset %d, and the best in-sync replica, on broker %d, ends at %d", recorded.End, source.broker(), source.End)
	case recorded == nil && c.build.Before != nil:
		c.note(p.Key().String(), "It is newer than the record, or hidden from the principal that recorded. Only its offsets on disk will be compared.", "it is not in %s", recordFile)
	}
	for _, id := range p.Replicas {
		if !slices.ContainsFunc(logs, func(f found) bool { return f.broker() == id }) {
			c.note(p.Key().String(), "The broker will copy it from the leader.", "broker %d has no log of it", id)
		}
	}
}
