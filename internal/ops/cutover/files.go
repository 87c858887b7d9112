package cutover

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"kraftbridge/internal/base/statefile"
	"kraftbridge/internal/kafka/logdirs"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/metadata"
)

// The files in Job.Dir.
const (
	recordFile  = "before.json"
	reportFiles = "broker-*.json"
	buildFile   = "build.json"
)

// maxFileBytes is several times the largest file of a cluster of 200,000 partitions.
const maxFileBytes = 512 << 20

// header opens every file.
type header struct {
	Version   int       `json:"version"`
	ClusterID string    `json:"clusterId"`
	Made      time.Time `json:"made"`
}

func newHeader(clusterID string) header {
	return header{Version: statefile.Version, ClusterID: clusterID, Made: time.Now().UTC()}
}

func (h header) version() int { return h.Version }

type stored interface{ version() int }

// Report is what one stopped broker holds.
type Report struct {
	header
	Broker int32 `json:"broker"`
	// Election is the zxid of the last election of a controller. The first broker to start changes it.
	Election int64         `json:"election"`
	Dirs     []logdirs.Dir `json:"dirs"`
}

// Build is what was decided for the whole cluster. The metadata itself is in a snapshot beside it.
type Build struct {
	header
	// Inputs is a digest of all that it was made from, and ZooKeeper one of the znodes alone.
	Inputs    string `json:"inputs"`
	ZooKeeper string `json:"zookeeper"`
	// Snapshot is the SHA-256 of the snapshot, which ends at Offset in Epoch. Later builds have higher epochs.
	Snapshot string `json:"snapshot"`
	Offset   int64  `json:"offset"`
	Epoch    int32  `json:"epoch"`
	Recovery bool   `json:"recovery,omitempty"`
	// Target is the release that the settings were fitted to. It is zero in the build of a migrator that named none.
	Target release.Release `json:"target,omitempty"`

	Brokers    map[int32]*Broker `json:"brokers"`
	Partitions []Partition       `json:"partitions"`
	Held       []Held            `json:"held"`
	Replaced   []Replaced        `json:"replaced,omitempty"`
	// Before is nil if the build was made without a record.
	Before *Record `json:"before"`
}

// Broker is a build's word on one broker.
type Broker struct {
	// State is a digest of its directories as they were reported.
	State string   `json:"state"`
	Dirs  []string `json:"dirs"`
	// Aside and Back are the replicas that a recovery renames.
	Aside []Rename `json:"aside,omitempty"`
	Back  []Rename `json:"back,omitempty"`
}

// Rename moves a replica within the log directory with index Dir.
type Rename struct {
	Dir int `json:"dir"`
	move
}

// Partition is one partition as it lay on the disks.
type Partition struct {
	Topic string `json:"topic"`
	Index int32  `json:"partition"`
	// Epoch is the leader epoch in the snapshot: every record of before the stop has a lower one.
	Epoch int32 `json:"epoch"`
	// Copies begins with the source: the one replica in the ISR, which leads first.
	Copies []Copy `json:"copies"`
}

func (p *Partition) key() metadata.PartitionKey {
	return metadata.PartitionKey{Topic: p.Topic, Index: p.Index}
}

// Copy is one replica's log, in the broker's log directory with index Dir.
type Copy struct {
	Broker        int32 `json:"broker"`
	Dir           int   `json:"dir,omitempty"`
	Start         int64 `json:"start,omitempty"`
	End           int64 `json:"end,omitempty"`
	Epoch         int32 `json:"epoch,omitempty"`
	HighWatermark int64 `json:"highWatermark,omitempty"`
}

// Held is a place where unclean election is switched off until the final check has passed.
type Held struct {
	// Topic is empty for the cluster's default.
	Topic string `json:"topic"`
	// Value is what to put back; nil if it was not set.
	Value *string `json:"value"`
}

// Replaced is a dynamic broker setting as ZooKeeper had it, before the build gave its value to the keys that succeed it.
type Replaced struct {
	// Broker is empty for the cluster's default.
	Broker string `json:"broker"`
	Key    string `json:"key"`
	// Value is nil if it was not set.
	Value *string `json:"value"`
}

func (j *Job) path(name string) string { return filepath.Join(j.Dir, name) }

func (j *Job) snapshotPath(b *Build) string {
	return j.path(fmt.Sprintf("build-%d.checkpoint", b.Epoch))
}

// verifiedPath exists once the cluster has passed the final check of a build.
func (j *Job) verifiedPath(b *Build) string { return j.path(fmt.Sprintf("build-%d.verified", b.Epoch)) }

func reportFile(broker int32) string { return fmt.Sprintf("broker-%d.json", broker) }

func (d disk) save(path string, file stored, mode os.FileMode) error {
	data, err := json.Marshal(file)
	if err != nil {
		return err
	}
	if err := d.mkdir(filepath.Dir(path)); err != nil {
		return err
	}
	return d.write(path, append(data, '\n'), mode)
}

// load returns nil if there is no such file.
func load[T stored](path string) (*T, error) {
	file, err := statefile.Load[T](path, maxFileBytes)
	return file, absentIsFine(err)
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
