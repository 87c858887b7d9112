package kraftwriter

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"kraftbridge/internal/base/statefile"
	"kraftbridge/metadata"
)

// maxSegmentBytes is where Kafka rolls a segment of the metadata log.
const maxSegmentBytes = 1 << 30

// errFormatted marks a directory that has a meta.properties, so Kafka may be using it.
var errFormatted = errors.New("the directory is already formatted")

// Directory is what a stock controller needs in order to start.
type Directory struct {
	ClusterID   string
	NodeID      int32
	DirectoryID metadata.UUID // if zero, Kafka draws one
	Voters      []int32
	// Epoch is the highest that any broker has heard of. Kafka's first election goes above it and the log's.
	Epoch int32

	Snapshot     SnapshotID
	SnapshotPath string  // the file that holds Snapshot; empty if the log starts at offset 0
	Batches      []Batch // without gaps, starting at or before the snapshot's end
}

// WriteLog writes all of a controller's directory but meta.properties, syncs it
// and replays it as a check. It replaces what an earlier call wrote, and refuses
// a directory that is formatted or that Kafka has used. The digest covers the
// snapshot and the segments, so it is equal on nodes that hold the same log.
func WriteLog(dir string, d Directory) (digest string, err error) {
	if _, err := os.Lstat(filepath.Join(dir, metaFile)); err == nil {
		return "", fmt.Errorf("%s: %w", dir, errFormatted)
	}
	end, err := d.end()
	if err != nil {
		return "", fmt.Errorf("write a log to %s: %w", dir, err)
	}
	logDir := filepath.Join(dir, partitionDir)
	if err := prepare(logDir); err != nil {
		return "", err
	}
	if digest, err = d.writeRecords(logDir); err != nil {
		return "", err
	}
	if err := checkLog(logDir, end); err != nil {
		return "", err
	}
	topicID := fmt.Sprintf("version: 0\ntopic_id: %s", metadata.MetadataTopicID)
	if err := writeFile(filepath.Join(logDir, topicIDFile), strings.NewReader(topicID)); err != nil {
		return "", err
	}
	// quorum-state comes last: WriteMetaProperties takes it as the sign of a finished log.
	if err := writeFile(filepath.Join(logDir, quorumStateFile), strings.NewReader(quorumState(max(d.Epoch, end.Epoch), d.Voters))); err != nil {
		return "", err
	}
	return digest, errors.Join(statefile.SyncDir(logDir), statefile.SyncDir(dir))
}

// end checks that the snapshot and the batches make one log, and returns where it ends.
func (d Directory) end() (SnapshotID, error) {
	switch {
	case len(d.Voters) == 0:
		return SnapshotID{}, errors.New("there are no voters")
	case d.SnapshotPath == "" && (d.Snapshot != SnapshotID{} || len(d.Batches) == 0):
		return SnapshotID{}, errors.New("there is neither a snapshot file nor a log from offset 0")
	case d.SnapshotPath != "" && (d.Snapshot.EndOffset < 1 || d.Snapshot.Epoch < 1):
		return SnapshotID{}, errors.New("a snapshot needs an offset and an epoch of 1 or more")
	case len(d.Batches) == 0:
		return d.Snapshot, nil
	}
	end := SnapshotID{EndOffset: min(d.Batches[0].BaseOffset, d.Snapshot.EndOffset)}
	for _, batch := range d.Batches {
		if batch.BaseOffset != end.EndOffset || batch.Epoch < end.Epoch {
			return end, fmt.Errorf("a batch at offset %d, epoch %d follows offset %d, epoch %d", batch.BaseOffset, batch.Epoch, end.EndOffset, end.Epoch)
		}
		end = SnapshotID{EndOffset: batch.End(), Epoch: batch.Epoch}
	}
	if end.EndOffset < d.Snapshot.EndOffset {
		return end, fmt.Errorf("the batches end at offset %d, before the snapshot at %d", end.EndOffset, d.Snapshot.EndOffset)
	}
	return end, nil
}

// prepare leaves logDir empty, provided that it holds only what WriteLog writes.
func prepare(logDir string) error {
	if err := os.MkdirAll(logDir, 0o700); err != nil {
		return err
	}
	entries, err := os.ReadDir(logDir)
	if err != nil {
		return err
	}
	stale := []string{quorumStateFile} // first, so that the log is never taken for finished
	for _, entry := range entries {
		name := entry.Name()
		if name != quorumStateFile && name != topicIDFile && !segmentPattern.MatchString(name) && !snapshotPattern.MatchString(name) {
			return fmt.Errorf("%s holds %s, so Kafka or someone else has used it: move that directory away", logDir, name)
		}
		stale = append(stale, name)
	}
	for _, name := range stale {
		if err := os.Remove(filepath.Join(logDir, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// writeRecords writes the snapshot and the segments, and returns their digest.
func (d Directory) writeRecords(logDir string) (string, error) {
	digest := sha256.New()
	write := func(name string, content io.Reader) error {
		fmt.Fprintln(digest, name)
		return writeFile(filepath.Join(logDir, name), io.TeeReader(content, digest))
	}
	if d.SnapshotPath != "" {
		snapshot, err := os.Open(d.SnapshotPath)
		if err != nil {
			return "", err
		}
		defer snapshot.Close()
		if err := write(snapshotName(d.Snapshot), snapshot); err != nil {
			return "", err
		}
	}
	for rest := d.Batches; len(rest) > 0; {
		var parts []io.Reader
		name := segmentName(rest[0].BaseOffset)
		for size := 0; len(rest) > 0 && size <= maxSegmentBytes-maxReadBytes; rest = rest[1:] {
			parts, size = append(parts, bytes.NewReader(rest[0].Bytes)), size+len(rest[0].Bytes)
		}
		if err := write(name, io.MultiReader(parts...)); err != nil {
			return "", err
		}
	}
	return hex.EncodeToString(digest.Sum(nil)), nil
}

// checkLog reads the files back, because Kafka drops a log from its first bad batch on and starts anyway.
func checkLog(logDir string, end SnapshotID) error {
	log, err := readLog(logDir)
	switch {
	case err != nil:
		return fmt.Errorf("read back: %w", err)
	case log.TornBytes > 0 || log.EndOffset != end.EndOffset || log.Epoch != end.Epoch:
		return fmt.Errorf("read back: %s ends at offset %d, epoch %d and not at %d, %d", logDir, log.EndOffset, log.Epoch, end.EndOffset, end.Epoch)
	case log.Image.Level() == 0:
		return fmt.Errorf("read back: %s does not set metadata.version, so Kafka would take it for an empty cluster", logDir)
	}
	return nil
}

// quorumState says that nobody leads or has voted in epoch. Kafka reads one line.
func quorumState(epoch int32, voters []int32) string {
	entries := make([]string, len(voters))
	for i, voter := range voters {
		entries[i] = fmt.Sprintf(`{"voterId":%d}`, voter)
	}
	return fmt.Sprintf(`{"clusterId":"","leaderId":-1,"leaderEpoch":%d,"votedId":-1,"appliedOffset":0,"currentVoters":[%s],"data_version":0}`,
		epoch, strings.Join(entries, ","))
}

// writeFile writes and syncs a file that only its owner can read, since a log holds secrets.
func writeFile(path string, content io.Reader) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	// The wrapper hides ReadFrom, which would bypass the buffer.
	w := bufio.NewWriterSize(struct{ io.Writer }{file}, 1<<20)
	_, err = w.ReadFrom(content)
	return errors.Join(err, w.Flush(), file.Sync(), file.Close())
}
