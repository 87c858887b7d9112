package controller

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/metadata"
)

// directoryOnline trusts a ZooKeeper-mode broker whatever the log says: it
// halts when a directory fails, and never reports where a replica has moved.
func directoryOnline(broker *metadata.RegisterBrokerRecord, id metadata.UUID) bool {
	switch {
	case broker.IsMigratingZkBroker || id == metadata.DirectoryMigrating || id == metadata.DirectoryUnassigned:
		return true
	case id == metadata.DirectoryLost:
		return false
	}
	return len(broker.LogDirs) == 0 || slices.Contains(broker.LogDirs, id)
}

// directories lists where replicas live: as in p, which may be nil, or where a new one starts.
func (e elector) directories(p *metadata.Partition, replicas []int32) []metadata.UUID {
	if e.image().Level() < metadata.LevelDirectories {
		return nil
	}
	ids := make([]metadata.UUID, len(replicas))
	for i, replica := range replicas {
		switch broker := e.brokers[replica]; {
		case p != nil && slices.Contains(p.Replicas, replica):
			ids[i] = p.Directory(replica)
		case broker == nil || len(broker.LogDirs) > 1:
			ids[i] = metadata.DirectoryUnassigned
		case len(broker.LogDirs) == 1:
			ids[i] = broker.LogDirs[0]
		}
	}
	return ids
}

// failDirectories acts on the offline directories of a heartbeat, which repeats them for ever.
func (c *call) failDirectories(broker *metadata.RegisterBrokerRecord, offline [][16]byte) {
	failed := filter(broker.LogDirs, func(id metadata.UUID) bool { return slices.Contains(offline, [16]byte(id)) })
	if len(failed) == 0 {
		return
	}
	records := c.evictions(broker.BrokerID, func(yield func(*metadata.Partition) bool) {
		for p := range c.image().PartitionsOn(broker.BrokerID) {
			if slices.Contains(failed, p.Directory(broker.BrokerID)) && !yield(p) {
				return
			}
		}
	})
	// The record cannot say that none is left; such a broker halts anyway.
	change := registrationChange(broker)
	if change.LogDirs = without(broker.LogDirs, failed...); len(change.LogDirs) > 0 {
		records = append(records, change)
	}
	c.tx.must(records...)
}

func refuseAssignDirectories(_ *kmsg.AssignReplicasToDirsRequest, f *fault) *kmsg.AssignReplicasToDirsResponse {
	return &kmsg.AssignReplicasToDirsResponse{ErrorCode: f.code()}
}

func (c *call) assignDirectories(request *kmsg.AssignReplicasToDirsRequest) *kmsg.AssignReplicasToDirsResponse {
	if c.image().Level() < metadata.LevelDirectories {
		return refuseAssignDirectories(request, fail(kerr.UnsupportedVersion, "The metadata version has no directories."))
	}
	broker, f := c.sender(request.BrokerID, request.BrokerEpoch)
	if f != nil {
		return refuseAssignDirectories(request, f)
	}
	e, response, lost := c.elector(), &kmsg.AssignReplicasToDirsResponse{}, metadata.Keys{}
	for _, directory := range request.Directories {
		directoryAnswer := kmsg.AssignReplicasToDirsResponseDirectory{ID: directory.ID}
		for _, topic := range directory.Topics {
			answer := kmsg.AssignReplicasToDirsResponseDirectoryTopic{TopicID: topic.TopicID}
			for _, asked := range topic.Partitions {
				result := kmsg.AssignReplicasToDirsResponseDirectoryTopicPartition{Partition: asked.Partition}
				if p, err := e.assignDirectory(broker.BrokerID, directory.ID, topic.TopicID, asked.Partition); err != nil {
					result.ErrorCode = err.Code
				} else if !directoryOnline(broker, directory.ID) {
					lost.Add(p.Key())
				}
				answer.Partitions = append(answer.Partitions, result)
			}
			directoryAnswer.Topics = append(directoryAnswer.Topics, answer)
		}
		response.Directories = append(response.Directories, directoryAnswer)
	}
	c.tx.must(c.evictions(broker.BrokerID, partitionsOf(c.image(), lost))...)
	return response
}

func (e elector) assignDirectory(broker int32, directory, topic metadata.UUID, index int32) (*metadata.Partition, *kerr.Error) {
	p := e.image().Partition(topic, index)
	switch {
	case e.image().TopicByID(topic) == nil:
		return nil, kerr.UnknownTopicID
	case p == nil:
		return nil, kerr.UnknownTopicOrPartition
	case !slices.Contains(p.Replicas, broker):
		return nil, kerr.NotLeaderForPartition
	}
	e.tx.must(appendChange(nil, e.relocation(p, broker, directory))...)
	// A replica that was lost and has been made anew may be the only one that can lead.
	p = e.image().Partition(topic, index)
	e.tx.must(e.electLeaderless(slices.Values([]*metadata.Partition{p}))...)
	return p, nil
}

// relocation returns the record that moves a replica to directory. Like any
// change, it also ends a reassignment that is in sync.
func (e elector) relocation(p *metadata.Partition, broker int32, directory metadata.UUID) *metadata.PartitionChangeRecord {
	record := e.change(p, unchanged(p, electClean))
	if p.Directory(broker) == directory {
		return record
	}
	if record == nil {
		record = metadata.NewPartitionChange(p.Topic.ID, p.Index)
	}
	replicas := record.Replicas
	if replicas == nil {
		replicas = p.Replicas
	}
	record.Directories = e.directories(p, replicas)
	if i := slices.Index(replicas, broker); i >= 0 {
		record.Directories[i] = directory
	}
	return record
}
