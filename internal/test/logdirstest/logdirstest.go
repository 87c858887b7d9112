// Package logdirstest writes simulated log directories for unit tests and
// benchmarks. Batches have real headers and no records, so Kafka cannot read them.
package logdirstest

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/metadata"
)

// BatchBytes is the size of every batch, and of Kafka's index interval.
const BatchBytes = 4096

// Write writes a file and the directories above it.
func Write(t testing.TB, path, content string) {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, []byte(content), 0o644))
}

// Format makes dir the log directory of a ZooKeeper-mode broker that has stopped cleanly.
func Format(t testing.TB, dir, cluster string, broker int32) string {
	t.Helper()
	Write(t, filepath.Join(dir, "meta.properties"), fmt.Sprintf("#\nversion=0\nbroker.id=%d\ncluster.id=%s\n", broker, cluster))
	Write(t, filepath.Join(dir, ".kafka_cleanshutdown"), "")
	return dir
}

// Log is a replica of one segment, with one record to a batch.
type Log struct {
	ID         metadata.UUID // zero for no partition.metadata
	Start, End int64
	Epoch      int32
}

// Batch returns a batch of format 2 that spans the offsets from first to last.
func Batch(first, last int64, epoch int32) []byte {
	batch := make([]byte, BatchBytes)
	binary.BigEndian.PutUint64(batch, uint64(first))
	binary.BigEndian.PutUint32(batch[8:], BatchBytes-12)
	binary.BigEndian.PutUint32(batch[12:], uint32(epoch))
	batch[16] = 2
	binary.BigEndian.PutUint32(batch[23:], uint32(last-first))
	return batch
}

// Write writes the replica's directory.
func (l Log) Write(t testing.TB, dir string) {
	t.Helper()
	var segment, index []byte
	for offset := l.Start; offset < l.End; offset++ {
		if offset > l.Start {
			index = binary.BigEndian.AppendUint64(index, uint64(offset-l.Start)<<32|uint64(len(segment)))
		}
		segment = append(segment, Batch(offset, offset, l.Epoch)...)
	}
	stem := filepath.Join(dir, fmt.Sprintf("%020d", l.Start))
	Write(t, stem+".log", string(segment))
	Write(t, stem+".index", string(index))
	Write(t, filepath.Join(dir, "leader-epoch-checkpoint"), fmt.Sprintf("0\n1\n%d %d\n", l.Epoch, l.Start))
	if l.ID != (metadata.UUID{}) {
		Write(t, filepath.Join(dir, "partition.metadata"), "version: 0\ntopic_id: "+l.ID.String())
	}
}
