package kraftwriter

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"kraftbridge/metadata"
)

// ReadDirectory replays the newest snapshot and the log after it. dir is the
// metadata.log.dir of a controller or broker, or its __cluster_metadata-0.
//
// An unfinished write at the very end is passed over and counted; damage
// anywhere else is an error. Kafka does not store its high watermark, so the
// last batches of a node that is or was running may be uncommitted.
func ReadDirectory(dir string) (*Log, error) {
	if dir = filepath.Clean(dir); filepath.Base(dir) == partitionDir {
		dir = filepath.Dir(dir)
	}
	id, err := readIdentity(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	log, err := readLog(filepath.Join(dir, partitionDir))
	if err != nil {
		return nil, err
	}
	log.ClusterID = id.cluster
	return log, nil
}

func readLog(dir string) (*Log, error) {
	snapshot, segments, err := listLog(dir)
	if err != nil {
		return nil, err
	}
	image := metadata.Empty()
	if snapshot.EndOffset > 0 {
		if image, err = ReadSnapshotFile(filepath.Join(dir, snapshotName(snapshot))); err != nil {
			return nil, err
		}
	}
	log, replayer := &Log{}, NewReplayer(image, snapshot)
	for i, base := range segments {
		last := i == len(segments)-1
		if !last && segments[i+1] <= snapshot.EndOffset {
			continue
		}
		if log.TornBytes, err = replaySegment(replayer, filepath.Join(dir, segmentName(base)), last); err != nil {
			return nil, err
		}
	}
	if log.EndOffset, log.Epoch = replayer.End(); log.EndOffset == 0 {
		return nil, fmt.Errorf("%s holds no records: no quorum has written to it yet", dir)
	}
	log.Image = replayer.Delta().After
	return log, nil
}

// listLog finds the newest snapshot and the segments' base offsets, in order.
// The snapshot at offset 0 holds bootstrap records, which the log repeats.
func listLog(dir string) (newest SnapshotID, segments []int64, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return newest, nil, fmt.Errorf("no metadata log found; give the metadata.log.dir of a KRaft controller or broker: %w", err)
	}
	for _, entry := range entries {
		if base, ok := parseSegmentName(entry.Name()); ok {
			segments = append(segments, base)
		} else if id, ok := parseSnapshotName(entry.Name()); ok && id.EndOffset > 0 {
			newest = id
		}
	}
	return newest, segments, nil
}

// ReadSnapshotFile is [ReadSnapshot] for a file, which its error names.
func ReadSnapshotFile(path string) (*metadata.Image, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	image, err := ReadSnapshot(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return image, nil
}

func replaySegment(replayer *Replayer, path string, last bool) (tornBytes int64, err error) {
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	var buf bytes.Buffer
	for r, at := bufio.NewReader(file), 0; ; at += buf.Len() {
		batch, err := readBatch(r, &buf)
		if errors.Is(err, io.EOF) {
			return 0, nil
		}
		if err != nil {
			if torn, is := tornTail(err, buf.Bytes(), r); is && last {
				return torn, nil
			}
			return 0, fmt.Errorf("%s is damaged at byte %d; use another node's copy: %w", path, at, err)
		}
		if err := replayer.Apply(batch); err != nil {
			return 0, fmt.Errorf("%s: %w", path, err)
		}
	}
}

// tornTail reports whether a batch that failed with err is an unfinished
// write: it runs past the end of the file, or it ends in zeros that go on to
// the end, which is what a file holds whose size reached the disk before its data.
func tornTail(err error, consumed []byte, rest io.ByteReader) (size int64, torn bool) {
	size = int64(len(consumed))
	if errors.Is(err, ErrTorn) {
		return size, true
	}
	// A whole batch ends in two zeros of its own, or a few more for empty fields.
	if !bytes.HasSuffix(consumed, make([]byte, epochAt)) {
		return 0, false
	}
	for ; ; size++ {
		if b, err := rest.ReadByte(); err != nil || b != 0 {
			return size, errors.Is(err, io.EOF)
		}
	}
}
