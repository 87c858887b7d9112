package logdirs

import (
	"fmt"
	"path/filepath"
	"slices"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/metadata"
)

// Strays names each replica that a start in KRaft mode, as broker and with
// image as its metadata, would set aside or delete. Directories that are
// already named -delete or -stray are left out.
func Strays(inventory *Inventory, broker int32, image *metadata.Image) (problems []problem.Problem) {
	for _, dir := range inventory.Dirs {
		for i := range dir.Replicas {
			if r := &dir.Replicas[i]; r.Loaded() {
				if message, remedy := whyStray(r, broker, image); message != "" {
					problems = append(problems, problem.Problem{Subject: filepath.Join(dir.Path, r.Name), Message: message, Remedy: remedy})
				}
			}
		}
	}
	return problems
}

func whyStray(r *Replica, broker int32, image *metadata.Image) (message, remedy string) {
	const moveAway = "Move the directory out of the log directory, and delete it once you are sure that nothing needs it."
	p := image.PartitionByKey(r.Key())
	switch {
	case p == nil:
		return "the cluster has no such partition, so a KRaft broker would set this log aside", moveAway
	case !slices.Contains(p.Replicas, broker):
		return fmt.Sprintf("the partition's replicas are %v, so broker %d would set this log aside in KRaft mode", p.Replicas, broker), moveAway
	case r.TopicID == p.Topic.ID:
		return "", ""
	case r.TopicID != metadata.UUID{}:
		return fmt.Sprintf("its topic id is %s and the cluster's is %s, so a KRaft broker would set this log aside and start the replica empty", r.TopicID, p.Topic.ID),
			"It is probably left from an earlier topic of the same name. " + moveAway
	case r.Damage != "":
		return "its topic id is unknown: " + r.Damage, "Make the directory readable, or repair the file from another replica of the topic."
	}
	return fmt.Sprintf("it has no topic id in %s, so a KRaft broker would set this log aside and start the replica empty", TopicIDFile),
		"Start the broker once more in ZooKeeper mode, with inter.broker.protocol.version 2.8 or later, and stop it when it is in sync: it then writes the file."
}

// Owner returns the broker whose settings are p, with a generated id from the directories. Their cluster id keeps
// another cluster's metadata from making every log look like a leftover.
func (inventory *Inventory) Owner(p *props.Props) (broker int32, clusterID string, err error) {
	if broker, _, err = config.BrokerID(p); err != nil {
		return 0, "", err
	}
	for _, dir := range inventory.Dirs {
		switch meta := dir.Meta; {
		case meta == nil || meta.ClusterID == "":
		case clusterID != "" && meta.ClusterID != clusterID:
			return 0, "", fmt.Errorf("%s belongs to cluster %.40q, and the directories before it to %.40q", dir.Path, meta.ClusterID, clusterID)
		case broker < 0:
			broker, clusterID = meta.Broker, meta.ClusterID
		default:
			clusterID = meta.ClusterID
		}
	}
	if clusterID == "" || broker < 0 {
		return 0, "", p.Errorf("log.dirs", "no broker has run in %v: run this on the broker's host, with its own file and its disks mounted", config.LogDirs(p))
	}
	return broker, clusterID, nil
}
