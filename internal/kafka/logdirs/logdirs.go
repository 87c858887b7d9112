// Package logdirs reads a broker's log directories, and but for [ForZooKeeper] changes nothing. Of each
// replica it reads the names of its files and the tail of its last segment, so
// the cost follows the number of replicas and not their size.
package logdirs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"kraftbridge/metadata"
)

// The names of Kafka's files.
const (
	MetaFile          = "meta.properties"
	CleanShutdownFile = ".kafka_cleanshutdown"
	LockFile          = ".lock"
	StartsFile        = "log-start-offset-checkpoint"
	WatermarksFile    = "replication-offset-checkpoint"
	MetadataLog       = "__cluster_metadata-0"
	// TopicIDFile is in a replica's directory.
	TopicIDFile = "partition.metadata"

	remoteIndexCache = "remote-log-index-cache"
)

// readers is how many replicas are read at once, which hides the seeks of a cold disk.
const readers = 8

// Inventory is what a broker's log directories hold.
type Inventory struct {
	Dirs []Dir `json:"dirs"`
}

// Dir is one entry of log.dirs.
type Dir struct {
	Path string `json:"path"`
	// Meta is nil if there is no meta.properties.
	Meta          *Meta `json:"meta"`
	CleanShutdown bool  `json:"cleanShutdown"`
	// Stopped is when the clean-shutdown marker was written. Every stop writes a new one.
	Stopped time.Time `json:"stopped,omitzero"`
	// Locked says that a process holds Kafka's lock on the directory.
	Locked bool `json:"locked"`
	// MetadataLog says that the broker has run here in KRaft mode or with the migration flag.
	MetadataLog bool `json:"metadataLog"`
	// Foreign names the subdirectories that are no replica's. Kafka does not start beside them.
	Foreign  []string  `json:"foreign,omitempty"`
	Replicas []Replica `json:"replicas"`
}

// Kind is what the name of a replica's directory says of it.
type Kind string

// The kinds of replica.
const (
	Live   Kind = "live"
	Future Kind = "future" // the copy that a move between log directories is making
	Delete Kind = "delete" // Kafka removes it at the next start
	Stray  Kind = "stray"  // set aside by a KRaft broker
)

// Replica is one partition's directory. Of a Delete, only the name is read.
type Replica struct {
	Name      string `json:"name"`
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Kind      Kind   `json:"kind"`
	// TopicID is zero if there is no partition.metadata, or an empty one.
	TopicID metadata.UUID `json:"topicId,omitzero"`
	Start   int64         `json:"start"`
	End     int64         `json:"end"`
	// HighWatermark is the checkpointed one, or 0.
	HighWatermark int64 `json:"highWatermark"`
	// Epoch is the leader epoch of the last record, and HighestEpoch the highest that
	// the replica has heard of. They are -1 if unknown, as in the old message formats.
	Epoch        int32 `json:"epoch"`
	HighestEpoch int32 `json:"highestEpoch"`
	// Written is when the last segment was last changed, and TailBytes its size.
	Written   time.Time `json:"written,omitzero"`
	TailBytes int64     `json:"tailBytes"`
	// Damage says what could not be read. The offsets are then not to be trusted.
	Damage string `json:"damage,omitempty"`
}

// Key names the replica's partition.
func (r *Replica) Key() metadata.PartitionKey {
	return metadata.PartitionKey{Topic: r.Topic, Index: r.Partition}
}

// Loaded reports whether a broker that starts takes the replica up.
func (r *Replica) Loaded() bool { return r.Kind == Live || r.Kind == Future }

// Inspect reads the directories, which must exist. Replicas are in the order of
// their names. A replica that cannot be read is no error: it has a Damage.
func Inspect(dirs []string) (*Inventory, error) {
	if len(dirs) == 0 {
		return nil, errors.New("no log directory was named")
	}
	inventory := &Inventory{}
	var seen []fs.FileInfo
	for _, path := range dirs {
		info, err := os.Stat(path)
		if err != nil {
			return nil, fmt.Errorf("log directory: %w", err)
		}
		if i := slices.IndexFunc(seen, func(other fs.FileInfo) bool { return os.SameFile(info, other) }); i >= 0 {
			return nil, fmt.Errorf("log directories %s and %s are the same: name it once", dirs[i], path)
		}
		dir, err := inspectDir(path)
		if err != nil {
			return nil, fmt.Errorf("log directory %s: %w", path, err)
		}
		seen, inventory.Dirs = append(seen, info), append(inventory.Dirs, dir)
	}
	return inventory, nil
}

func inspectDir(path string) (dir Dir, err error) {
	if dir.Path, err = filepath.Abs(path); err != nil {
		return dir, err
	}
	if err := dir.list(); err != nil {
		return dir, err
	}
	if dir.Meta, err = ReadMeta(path); err != nil {
		return dir, err
	}
	if dir.Locked, err = Locked(path); err != nil {
		return dir, err
	}
	if marker, err := os.Stat(filepath.Join(path, CleanShutdownFile)); err == nil {
		dir.CleanShutdown, dir.Stopped = true, marker.ModTime().UTC()
	}
	starts, err := readOffsets(filepath.Join(path, StartsFile))
	if err != nil {
		return dir, err
	}
	watermarks, err := readOffsets(filepath.Join(path, WatermarksFile))
	if err != nil {
		return dir, err
	}
	var group sync.WaitGroup
	for first := range readers {
		group.Go(func() {
			for i := first; i < len(dir.Replicas); i += readers {
				r := &dir.Replicas[i]
				if r.Loaded() {
					r.Start, r.HighWatermark = starts[r.Key()], watermarks[r.Key()]
				}
				if err := r.read(filepath.Join(path, r.Name)); err != nil {
					r.Damage = err.Error()
				}
			}
		})
	}
	group.Wait()
	return dir, nil
}

// list sorts the subdirectories by what Kafka would take them for.
func (d *Dir) list() error {
	entries, err := os.ReadDir(d.Path)
	for _, entry := range entries {
		name := entry.Name()
		if !entry.IsDir() { // Kafka follows links
			if target, err := os.Stat(filepath.Join(d.Path, name)); err != nil || !target.IsDir() {
				continue
			}
		}
		switch replica, ok := parseName(name); {
		case name == MetadataLog:
			d.MetadataLog = true
		case ok:
			d.Replicas = append(d.Replicas, replica)
		case name != remoteIndexCache:
			d.Foreign = append(d.Foreign, name)
		}
	}
	return err
}

// parseName reads TOPIC-N, or TOPIC-N.UNIQUE-KIND.
func parseName(name string) (Replica, bool) {
	r, rest := Replica{Name: name, Kind: Live, Epoch: -1, HighestEpoch: -1}, name
	for _, kind := range []Kind{Future, Delete, Stray} {
		if strings.HasSuffix(name, "-"+string(kind)) {
			r.Kind, rest = kind, name[:max(strings.LastIndexByte(name, '.'), 0)]
		}
	}
	dash := strings.LastIndexByte(rest, '-')
	index, err := strconv.ParseInt(rest[dash+1:], 10, 32)
	if dash < 1 || err != nil {
		return r, false
	}
	r.Topic, r.Partition = rest[:dash], int32(index)
	return r, true
}
