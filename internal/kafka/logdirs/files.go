package logdirs

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"kraftbridge/internal/base/statefile"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/metadata"
)

// maxTextBytes bounds a checkpoint file: 200,000 partitions with the longest names fit.
const maxTextBytes = 64 << 20

// Meta is a directory's meta.properties.
type Meta struct {
	// Version is 0 as a ZooKeeper-mode broker writes it, and 1 as KRaft's tools do.
	Version int `json:"version"`
	// Broker is -1, and the strings are empty, if the file does not say.
	Broker      int32  `json:"broker"`
	ClusterID   string `json:"clusterId,omitempty"`
	DirectoryID string `json:"directoryId,omitempty"`
}

// ReadMeta reads a directory's meta.properties, and returns nil if there is none.
func ReadMeta(dir string) (*Meta, error) {
	document, err := props.Read(filepath.Join(dir, MetaFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	p := document.Unresolved()
	version, err := p.Int("version", 0, 0, 1)
	if err != nil {
		return nil, err
	}
	broker, err := p.Int([]string{"broker.id", "node.id"}[version], -1, -1, math.MaxInt32)
	if err != nil {
		return nil, err
	}
	return &Meta{Version: int(version), Broker: int32(broker), ClusterID: p.String("cluster.id", ""), DirectoryID: p.String("directory.id", "")}, nil
}

// Locked reports whether another process holds the lock that Kafka takes on each of its directories.
func Locked(dir string) (bool, error) {
	file, err := os.Open(filepath.Join(dir, LockFile))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer file.Close()
	lock := syscall.Flock_t{Type: syscall.F_WRLCK}
	if err := syscall.FcntlFlock(file.Fd(), syscall.F_GETLK, &lock); err != nil {
		return false, fmt.Errorf("test the lock on %s: %w", file.Name(), err)
	}
	return lock.Type != syscall.F_UNLCK, nil
}

// TopicIDContent is the partition.metadata of a topic's replicas.
func TopicIDContent(id metadata.UUID) []byte {
	return []byte("version: 0\ntopic_id: " + id.String())
}

// readText returns a small file, or nothing if it does not exist.
func readText(path string) (string, error) {
	data, err := statefile.Read(path, maxTextBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return string(data), err
}

// parseTopicID takes an empty file for none: Kafka 2.8 creates it before it knows the id.
func parseTopicID(text string) (metadata.UUID, error) {
	if text == "" {
		return metadata.UUID{}, nil
	}
	if words := strings.Fields(text); len(words) >= 4 && words[0] == "version:" && words[2] == "topic_id:" {
		if id, err := metadata.ParseUUID(words[3]); err == nil && id != (metadata.UUID{}) {
			return id, nil
		}
	}
	return metadata.UUID{}, errors.New(TopicIDFile + " holds no valid topic id")
}

// parseCheckpoint visits the entries of a file that holds a version, a count, and entries of width words.
func parseCheckpoint(text string, width int, visit func(entry []string) error) error {
	words := strings.Fields(text)
	if len(words) == 0 {
		return nil
	}
	if len(words) < 2 || words[0] != "0" || (len(words)-2)%width != 0 || words[1] != strconv.Itoa((len(words)-2)/width) {
		return errors.New("it is cut short, or not a checkpoint of version 0")
	}
	for entry := range slices.Chunk(words[2:], width) {
		if err := visit(entry); err != nil {
			return err
		}
	}
	return nil
}

func readOffsets(path string) (map[metadata.PartitionKey]int64, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	offsets := map[metadata.PartitionKey]int64{}
	if err := parseCheckpoint(text, 3, func(entry []string) error {
		index, indexErr := strconv.ParseInt(entry[1], 10, 32)
		offset, offsetErr := strconv.ParseInt(entry[2], 10, 64)
		offsets[metadata.PartitionKey{Topic: entry[0], Index: int32(index)}] = offset
		return errors.Join(indexErr, offsetErr)
	}); err != nil {
		return nil, fmt.Errorf("%s: %w", filepath.Base(path), err)
	}
	return offsets, nil
}

// OffsetsContent is the checkpoint file at path as it would be with some offsets replaced.
func OffsetsContent(path string, replace map[metadata.PartitionKey]int64) ([]byte, error) {
	offsets, err := readOffsets(path)
	if err != nil {
		return nil, err
	}
	maps.Copy(offsets, replace)
	var lines []string
	for key, offset := range offsets {
		lines = append(lines, fmt.Sprintf("%s %d %d\n", key.Topic, key.Index, offset))
	}
	slices.Sort(lines)
	return fmt.Appendf(nil, "0\n%d\n%s", len(lines), strings.Join(lines, "")), nil
}
