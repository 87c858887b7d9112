package roll

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/base/statefile"
	"kraftbridge/internal/kafka/effective"
	"kraftbridge/metadata"
)

const (
	baselineVersion = 1
	// maxBaselineSize is room for 200,000 partitions with names of the greatest length.
	maxBaselineSize = 128 << 20
)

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

// End is a partition's high watermark.
type End struct {
	Topic     string        `json:"topic"`
	TopicID   metadata.UUID `json:"topic_id"`
	Partition int32         `json:"partition"`
	Offset    int64         `json:"offset"`
}

type place struct {
	topic string
	index int32
}

func (p place) String() string { return fmt.Sprintf("%s-%d", p.topic, p.index) }

// ReadBaseline reads what [Baseline.Write] wrote.
func ReadBaseline(path string) (*Baseline, error) {
	if info, err := os.Stat(path); err == nil && (!info.Mode().IsRegular() || info.Size() > maxBaselineSize) {
		return nil, fmt.Errorf("%s is not a roll's file of offsets", path)
	}
	data, err := os.ReadFile(path)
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
	var b Baseline
	switch err := json.Unmarshal(data, &b); {
	case err != nil:
		return nil, err
	case b.Version != baselineVersion:
		return nil, fmt.Errorf("its version is %d, and this migrator reads %d", b.Version, baselineVersion)
	case b.Broker < 0:
		return nil, fmt.Errorf("it names broker %d", b.Broker)
	}
	return &b, nil
}

// Write replaces path, whole or not at all.
func (b *Baseline) Write(path string) error {
	data, err := json.Marshal(b)
	if err != nil {
		return err
	}
	return statefile.Write(path, append(data, '\n'))
}

func (b *Baseline) record(partitions []partition, offsets map[place]int64) {
	for _, p := range partitions {
		if offset, read := offsets[place{p.topic, p.index}]; read {
			b.Ends = append(b.Ends, End{p.topic, p.topicID, p.index, offset})
		}
	}
}

// keep adds the ends from an earlier try at the same broker, where they are higher or there is no other.
// It keeps the earlier settings, since that try may have changed them.
func (b *Baseline) keep(earlier *Baseline) {
	b.Settings, b.Changed = cmp.Or(earlier.Settings, b.Settings), earlier.Changed
	index := make(map[place]int, len(b.Ends))
	for i, end := range b.Ends {
		index[place{end.Topic, end.Partition}] = i
	}
	for _, end := range earlier.Ends {
		if i, has := index[place{end.Topic, end.Partition}]; !has {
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
func (b *Baseline) surviving(v *view) (partitions []partition, former []int64) {
	ends := make(map[place]End, len(b.Ends))
	for _, end := range b.Ends {
		ends[place{end.Topic, end.Partition}] = end
	}
	for _, p := range v.partitions {
		if end, had := ends[place{p.topic, p.index}]; had && sameTopic(end.TopicID, p.topicID) {
			partitions, former = append(partitions, p), append(former, end.Offset)
		}
	}
	return partitions, former
}

// shrunk names the partitions that end lower than they did.
func shrunk(partitions []partition, former []int64, now map[place]int64) ([]problem.Problem, error) {
	var f findings
	for i, p := range partitions {
		switch offset, read := now[place{p.topic, p.index}]; {
		case !read:
			return nil, fmt.Errorf("broker %d does not know %s, which it leads", p.leader, p)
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
		return &Trouble{fmt.Sprintf("broker %d has not passed the gate after its restart", earlier.Broker), []problem.Problem{brokerProblem(earlier.Broker,
			"had other values of "+strings.Join(earlier.Changed, ", "), "put them right or waive them, and run `gate after` for it with "+path)}}
	}
	return b.Write(path)
}

func (t *Trouble) kept(path string) *Trouble {
	t.Problems = append(t.Problems, clusterProblem("no roll goes on from here", "to accept the loss, delete "+path)...)
	return t
}
