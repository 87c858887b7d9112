package kraftwriter

import (
	"fmt"
	"regexp"
)

// The names of Kafka's files. All but the first two live in partitionDir.
const (
	metaFile        = "meta.properties"
	partitionDir    = "__cluster_metadata-0"
	topicIDFile     = "partition.metadata"
	quorumStateFile = "quorum-state"
)

var (
	segmentPattern  = regexp.MustCompile(`^0\d{19}\.log$`)
	snapshotPattern = regexp.MustCompile(`^0\d{19}-\d{10}\.checkpoint$`)
)

func segmentName(baseOffset int64) string { return fmt.Sprintf("%020d.log", baseOffset) }

func snapshotName(id SnapshotID) string {
	return fmt.Sprintf("%020d-%010d.checkpoint", id.EndOffset, id.Epoch)
}

func parseSegmentName(name string) (baseOffset int64, ok bool) {
	_, err := fmt.Sscanf(name, "%d", &baseOffset)
	return baseOffset, err == nil && segmentPattern.MatchString(name)
}

func parseSnapshotName(name string) (id SnapshotID, ok bool) {
	_, err := fmt.Sscanf(name, "%d-%d", &id.EndOffset, &id.Epoch)
	return id, err == nil && snapshotPattern.MatchString(name)
}
