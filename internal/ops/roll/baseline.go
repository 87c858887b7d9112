package roll

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/base/statefile"
	"kraftbridge/internal/kafka/admin"
	"kraftbridge/internal/kafka/effective"
	"kraftbridge/metadata"
)

// maxBaselineSize is room for 200,000 partitions with names of the greatest length.
const maxBaselineSize = 128 << 20

// Baseline is what was true of a broker before it was stopped.
type Baseline struct {
	Version   int    `json:"version"`
	ClusterID string `json:"cluster_id"`
	Broker    int32  `json:"broker"`
	Host      string `json:"host"`
	Ends      []End  `json:"ends"`
	// Lost keeps a failed comparison, which new records would soon hide.
	Lost []problem.Problem `json:"lost,omitempty"`

	Step Step `json:"step,omitempty"`
	// Settings is nil if the broker was down, or the file is from a migrator that did not read them.
	Settings *effective.Settings `json:"settings,omitempty"`
	// Changed has the keys that differed at the last look after the restart.
	Changed []string `json:"changed,omitempty"`
}

// SettingCount is how many settings there are to compare. b may be nil.
func (b *Baseline) SettingCount() int {
	if b == nil || b.Settings == nil {
		return 0
	}
	return len(b.Settings.Broker) + len(b.Settings.Topics)
}

// baselines has at most one for each broker.
type baselines []*Baseline

func (bs baselines) ids() (brokers []int32) {
	for _, b := range bs {
		brokers = append(brokers, b.Broker)
	}
	return brokers
}

func (bs baselines) where(holds func(*Baseline) bool) baselines {
	return slices.DeleteFunc(slices.Clone(bs), func(b *Baseline) bool { return !holds(b) })
}

func (bs baselines) except(brokers ...int32) baselines {
	return bs.where(func(b *Baseline) bool { return !slices.Contains(brokers, b.Broker) })
}

// with adds b, which keeps what an earlier baseline of its broker knows.
func (bs baselines) with(b *Baseline) baselines {
	if i := slices.Index(bs.ids(), b.Broker); i >= 0 {
		b.keep(bs[i])
		b.Host = cmp.Or(bs[i].Host, b.Host)
	}
	return append(bs.except(b.Broker), b)
}

func (b *Baseline) hasLost() bool    { return len(b.Lost) > 0 }
func (b *Baseline) hasChanged() bool { return len(b.Changed) > 0 }

// End is a partition's high watermark.
type End struct {
	Topic     string        `json:"topic"`
	TopicID   metadata.UUID `json:"topic_id"`
	Partition int32         `json:"partition"`
	Offset    int64         `json:"offset"`
}

func (e End) at() admin.TopicPartition {
	return admin.TopicPartition{Topic: e.Topic, Index: e.Partition}
}

// ReadBaseline reads what [Baseline.Write] wrote.
func ReadBaseline(path string) (*Baseline, error) {
	data, err := statefile.Read(path, maxBaselineSize)
	if err != nil {
		return nil, err
	}
	b, err := parseBaseline(data)
	if err != nil {
		return nil, fmt.Errorf("%s is not a roll's file of offsets: %w", path, err)
	}
	return b, nil
}

func parseBaseline(data []byte) (*Baseline, error) {
	b, err := statefile.Decode[Baseline](data)
	if err == nil && b.Broker < 0 {
		return nil, fmt.Errorf("it names broker %d", b.Broker)
	}
	return b, err
}

// Write replaces path, whole or not at all.
func (b *Baseline) Write(path string) error { return statefile.Save(path, b) }

func (b *Baseline) record(partitions []admin.Partition, offsets map[admin.TopicPartition]int64) {
	for _, p := range partitions {
		if offset, read := offsets[p.TopicPartition]; read {
			b.Ends = append(b.Ends, End{p.Topic, p.TopicID, p.Index, offset})
		}
	}
}

// keep adds the ends from an earlier try at the same broker, where they are higher or there is no other.
// It keeps the earlier settings, since that try may have changed them.
func (b *Baseline) keep(earlier *Baseline) {
	b.Settings, b.Changed = cmp.Or(earlier.Settings, b.Settings), earlier.Changed
	index := make(map[admin.TopicPartition]int, len(b.Ends))
	for i, end := range b.Ends {
		index[end.at()] = i
	}
	for _, end := range earlier.Ends {
		if i, has := index[end.at()]; !has {
			b.Ends = append(b.Ends, end)
		} else if sameTopic(end.TopicID, b.Ends[i].TopicID) {
			b.Ends[i].Offset = max(b.Ends[i].Offset, end.Offset)
		}
	}
}

// sameTopic is false for a topic that has been deleted and made again. An old protocol gives no id.
func sameTopic(a, b metadata.UUID) bool {
	return a == b || a == metadata.UUID{} || b == metadata.UUID{}
}

// surviving returns the baseline's partitions that the view still has, and their former ends.
func (b *Baseline) surviving(v *view) (partitions []admin.Partition, former []int64) {
	ends := make(map[admin.TopicPartition]End, len(b.Ends))
	for _, end := range b.Ends {
		ends[end.at()] = end
	}
	for _, p := range v.Partitions {
		if end, had := ends[p.TopicPartition]; had && sameTopic(end.TopicID, p.TopicID) {
			partitions, former = append(partitions, p), append(former, end.Offset)
		}
	}
	return partitions, former
}

// shrunk names the partitions that end lower than they did.
func shrunk(partitions []admin.Partition, former []int64, now map[admin.TopicPartition]int64) ([]problem.Problem, error) {
	var f findings
	for i, p := range partitions {
		switch offset, read := now[p.TopicPartition]; {
		case !read:
			return nil, fmt.Errorf("broker %d does not know %s, which it leads", p.Leader, p)
		case offset < former[i]:
			f.addf(p, "ended at offset %d before the restart, and now at %d", former[i], offset)
		}
	}
	return f.list(), nil
}

// Save is Write for a loop that may be run again. It keeps a file that records a loss or another broker's changed
// settings, and the same broker's earlier offsets and settings: it may now be down and give none.
func (b *Baseline) Save(path string) error {
	if info, err := os.Stat(path); err != nil || info.Size() == 0 {
		return b.Write(path)
	}
	switch earlier, err := ReadBaseline(path); {
	case err != nil:
		return err
	case earlier.ClusterID != b.ClusterID:
	case len(earlier.Lost) > 0:
		return lost(earlier).kept(path)
	case earlier.Broker == b.Broker:
		if earlier.Step != b.Step && len(earlier.Changed) == 0 && b.Settings != nil {
			earlier.Settings = nil // those of a step that it has passed
		}
		b.keep(earlier)
	case len(earlier.Changed) > 0:
		return &Trouble{fmt.Sprintf("broker %d has not passed the gate after its restart", earlier.Broker), []problem.Problem{problem.OfBroker(earlier.Broker,
			"had other values of "+strings.Join(earlier.Changed, ", "), "put them right or waive them, and run `gate after` for it with "+path)}}
	}
	return b.Write(path)
}

func (t *Trouble) kept(path string) *Trouble {
	t.Problems = append(t.Problems, clusterProblem("no roll goes on from here", "to accept the loss, delete "+path)...)
	return t
}
