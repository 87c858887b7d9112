package kraftwriter

import (
	"fmt"
	"regexp"
	"strconv"
)

// The names of Kafka's files. All but the first two live in partitionDir.
const (
	metaFile        = "meta.properties"
	partitionDir    = "__cluster_metadata-0"
	topicIDFile     = "partition.metadata"
	quorumStateFile = "quorum-state"
)

var (
	segmentPattern  = regexp.MustCompile(`^0(\d{19})\.log$`)
	snapshotPattern = regexp.MustCompile(`^0(\d{19})-(\d{10})\.checkpoint$`)
)

func segmentName(baseOffset int64) string { return fmt.Sprintf("%020d.log", baseOffset) }

func snapshotName(id SnapshotID) string {
	return fmt.Sprintf("%020d-%010d.checkpoint", id.EndOffset, id.Epoch)
}

func parseSegmentName(name string) (baseOffset int64, ok bool) {
	match := segmentPattern.FindStringSubmatch(name)
	if match == nil {
		return 0, false
	}
	baseOffset, err := strconv.ParseInt(match[1], 10, 64)
	return baseOffset, err == nil
}

func parseSnapshotName(name string) (SnapshotID, bool) {
	match := snapshotPattern.FindStringSubmatch(name)
	if match == nil {
		return SnapshotID{}, false
	}
	offset, offsetErr := strconv.ParseInt(match[1], 10, 64)
	epoch, epochErr := strconv.ParseInt(match[2], 10, 32)
	return SnapshotID{EndOffset: offset, Epoch: int32(epoch)}, offsetErr == nil && epochErr == nil
}
