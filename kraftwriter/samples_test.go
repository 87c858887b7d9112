package kraftwriter

import (
	"bytes"
	"encoding/binary"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/metadata"
	"kraftbridge/verify"
)

// The samples were written by Apache Kafka: by 3.9.2 while it migrated a
// cluster, and by 4.4.0 for a cluster that never knew ZooKeeper.
const (
	sample392         = "../testdata/controller-3.9.2"
	sample440         = "../testdata/controller-4.4.0"
	firstSegment      = "/__cluster_metadata-0/00000000000000000000.log"
	sample440Snapshot = sample440 + "/__cluster_metadata-0/00000000000000000112-0000000001.checkpoint"
)

var sampleFiles = map[string]metadata.Level{
	sample392 + firstSegment:            21,
	sample392 + "/bootstrap.checkpoint": 21,
	sample440 + firstSegment:            33,
	sample440Snapshot:                   33,
	sample440 + "/__cluster_metadata-0/00000000000000000000-0000000000.checkpoint": 33,
}

func readFile(t testing.TB, path string) []byte {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return data
}

func split(t testing.TB, data []byte) []Batch {
	batches, err := Split(data)
	require.NoError(t, err)
	return batches
}

// reencode writes a sample's batch anew from its decoded content.
func reencode(t *testing.T, dst []byte, batch Batch, level metadata.Level) []byte {
	at := Position{Offset: batch.BaseOffset, Epoch: batch.Epoch, Timestamp: batch.Timestamp}
	_, value, _, _ := cutRecord(batch.Bytes[headerBytes:])
	switch {
	case batch.opensWith(controlLeaderChange):
		leader := int32(binary.BigEndian.Uint32(value[2:])) // the samples' only voter
		return AppendLeaderChange(dst, at, leader, []int32{leader})
	case batch.opensWith(controlSnapshotHeader):
		return appendControl(dst, at, controlSnapshotHeader, value[2:10])
	case batch.opensWith(controlSnapshotFooter):
		return appendControl(dst, at, controlSnapshotFooter, nil)
	}
	records, err := batch.Records()
	require.NoError(t, err)
	dst, err = AppendBatches(dst, at, level, [][]metadata.Record{records})
	require.NoError(t, err)
	return dst
}

func TestSamplesReencodeToTheSameBytes(t *testing.T) {
	for path, level := range sampleFiles {
		t.Run(path, func(t *testing.T) {
			data := readFile(t, path)
			var again []byte
			for _, batch := range split(t, data) {
				before := len(again)
				again = reencode(t, again, batch, level)
				require.Equal(t, batch.Bytes, again[before:], "the batch at offset %d", batch.BaseOffset)
			}
			require.Equal(t, data, again)
		})
	}
}

// Kafka's snapshot is its own account of what replaying the log up to there gives.
func TestReplayAgreesWithKafkasSnapshot(t *testing.T) {
	replayer := NewReplayer(metadata.Empty(), SnapshotID{})
	for _, batch := range split(t, readFile(t, sample440+firstSegment)) {
		if batch.End() <= 112 {
			require.NoError(t, replayer.Apply(batch))
		}
	}
	end, _ := replayer.End()
	require.EqualValues(t, 112, end)
	snapshot, err := ReadSnapshot(bytes.NewReader(readFile(t, sample440Snapshot)))
	require.NoError(t, err)
	require.NotZero(t, snapshot.PartitionCount())
	require.Empty(t, verify.Compare(verify.Side{Image: snapshot}, verify.Side{Image: replayer.Delta().After}, nil))
}

func TestReadSampleDirectories(t *testing.T) {
	for dir, level := range map[string]metadata.Level{sample392: 21, sample440: 33, sample440 + "/__cluster_metadata-0/": 33} {
		log, err := ReadDirectory(dir)
		require.NoError(t, err)
		require.Len(t, log.ClusterID, 22)
		require.Equal(t, level, log.Image.Level())
		require.NotNil(t, log.Image.Credential("app", metadata.ScramSHA256))
		require.Zero(t, log.TornBytes)
	}
}
