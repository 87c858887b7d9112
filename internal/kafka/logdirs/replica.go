package logdirs

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sort"
	"strconv"
	"strings"
)

// Where the fields of a batch start. The old message formats share the offset, length and magic.
const (
	lengthAt    = 8
	epochAt     = 12 // the length counts from here
	magicAt     = 16
	lastDeltaAt = 23
	headerBytes = 27 // as far as it is read

	smallestBatch   = 26 // an empty message of format 0
	indexEntryBytes = 8
	offsetDigits    = 20
	epochFile       = "leader-epoch-checkpoint"
)

// read fills in what the files say. Start comes in as the checkpointed one.
func (r *Replica) read(dir string) error {
	if r.Kind == Delete {
		return nil
	}
	text, err := readText(filepath.Join(dir, TopicIDFile))
	if err != nil {
		return err
	}
	if r.TopicID, err = parseTopicID(text); err != nil {
		return err
	}
	first, last, err := segmentRange(dir)
	if err != nil {
		return err
	}
	if last >= 0 {
		err = r.readTail(filepath.Join(dir, fmt.Sprintf("%0*d", offsetDigits, last)), last)
	}
	// Kafka empties a log that ends before its checkpointed start.
	r.Start = max(r.Start, first)
	r.End = max(r.End, r.Start)
	return errors.Join(err, r.readEpochs(dir))
}

// segmentRange returns the base offsets of the first and last segments, or -1.
// A compacted segment that a stop left as .swap replaces older ones, never the last.
func segmentRange(dir string) (first, last int64, err error) {
	file, err := os.Open(dir)
	if err != nil {
		return -1, -1, err
	}
	defer file.Close()
	names, err := file.Readdirnames(0)
	first, last = -1, -1
	for _, name := range names {
		digits, suffix, _ := strings.Cut(name, ".")
		if suffix != "log" && suffix != "log.swap" {
			continue
		}
		base, err := strconv.ParseInt(digits, 10, 64)
		if err != nil || base < 0 {
			return -1, -1, fmt.Errorf("%s is not named as a segment", name)
		}
		if first < 0 || base < first {
			first = base
		}
		if suffix == "log" {
			last = max(last, base)
		}
	}
	return first, last, err
}

// readTail finds the end of a segment as Kafka does: from the index's last entry on.
func (r *Replica) readTail(stem string, base int64) error {
	segment, err := os.Open(stem + ".log")
	if err != nil {
		return err
	}
	defer segment.Close()
	info, err := segment.Stat()
	if err != nil {
		return err
	}
	r.End, r.Written, r.TailBytes = base, info.ModTime().UTC(), info.Size()
	from := lastIndexed(stem + ".index")
	if from > 0 && from >= info.Size() {
		return fmt.Errorf("%s: its index points past its end", info.Name())
	}
	if err := r.walk(segment, from, info.Size()); err != nil {
		return fmt.Errorf("%s: %w", info.Name(), err)
	}
	return nil
}

// lastIndexed returns the position in an index's last entry, or 0. The index of
// an open segment is padded with zeros, and no real entry has position 0.
func lastIndexed(path string) int64 {
	index, err := os.Open(path)
	if err != nil {
		return 0 // Kafka rebuilds it
	}
	defer index.Close()
	size, _ := index.Seek(0, io.SeekEnd)
	position := func(i int) int64 {
		var entry [indexEntryBytes]byte
		if _, err := index.ReadAt(entry[:], int64(i)*indexEntryBytes); err != nil {
			return 0
		}
		return int64(binary.BigEndian.Uint32(entry[4:]))
	}
	entries := int(size / indexEntryBytes)
	if last := position(entries - 1); last > 0 {
		return last
	}
	return position(sort.Search(entries, func(i int) bool { return position(i) == 0 }) - 1)
}

// walk reads the header of each batch from at on.
func (r *Replica) walk(segment io.ReaderAt, at, size int64) error {
	for at < size {
		var header [headerBytes]byte
		if _, err := segment.ReadAt(header[:], at); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		length := epochAt + int64(binary.BigEndian.Uint32(header[lengthAt:]))
		// The offset of a compressed message in the old formats is that of its last record.
		last, epoch := int64(binary.BigEndian.Uint64(header[:])), int32(-1)
		if header[magicAt] == 2 {
			last += int64(binary.BigEndian.Uint32(header[lastDeltaAt:]))
			epoch = int32(binary.BigEndian.Uint32(header[epochAt:]))
		}
		if length < smallestBatch || at+length > size || header[magicAt] > 2 || last+1 <= r.End {
			return fmt.Errorf("the batch at byte %d is cut short or malformed", at)
		}
		r.End, r.Epoch, at = last+1, epoch, at+length
	}
	return nil
}

// readEpochs consults the epoch cache, which also knows of epochs in earlier segments and of those without a record.
func (r *Replica) readEpochs(dir string) error {
	text, err := readText(filepath.Join(dir, epochFile))
	if err != nil {
		return err
	}
	r.HighestEpoch = r.Epoch
	if err := parseCheckpoint(text, 2, func(entry []string) error {
		epoch, epochErr := strconv.ParseInt(entry[0], 10, 32)
		start, startErr := strconv.ParseInt(entry[1], 10, 64)
		if r.HighestEpoch = max(r.HighestEpoch, int32(epoch)); start < r.End {
			r.Epoch = max(r.Epoch, int32(epoch))
		}
		return errors.Join(epochErr, startErr)
	}); err != nil {
		return fmt.Errorf("%s: %w", epochFile, err)
	}
	return nil
}
