package cutover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"kraftbridge/internal/base/text"
	"kraftbridge/internal/base/wait"
	"kraftbridge/internal/kafka/effective"
	"kraftbridge/internal/ops/plan"
	"kraftbridge/metadata"
)

// horizon is how long after a record its bounds on retention hold.
const horizon = 24 * time.Hour

// Record is what clients saw of the cluster before the stop.
type Record struct {
	header
	Brokers    []int32              `json:"brokers"`
	Retention  map[string]Retention `json:"retention"`
	Partitions []Offsets            `json:"partitions"`
	Commits    []Commit             `json:"commits"`
	// Settings is nil in the record of a migrator that did not read them.
	Settings map[int32]*effective.Settings `json:"settings,omitempty"`
}

// Retention is the settings in force that decide when a topic's records are deleted.
type Retention struct {
	Policy string `json:"policy"`
	Millis int64  `json:"ms"`
	Bytes  int64  `json:"bytes"`
}

func (r Retention) deletes() bool {
	return strings.Contains(r.Policy, "delete") && (r.Millis >= 0 || r.Bytes >= 0)
}

// becomes reports whether now is the same but for what is waived, under the topic's key or the broker's.
func (r Retention) becomes(now Retention, waivers []plan.Waiver) bool {
	waived := func(key string) bool {
		return plan.Waives(waivers, plan.SettingChanged, key) || plan.Waives(waivers, plan.SettingChanged, "log."+key)
	}
	return (r.Policy == now.Policy || waived("cleanup.policy")) && (r.Millis == now.Millis || waived("retention.ms")) && (r.Bytes == now.Bytes || waived("retention.bytes"))
}

func (r Retention) String() string {
	return fmt.Sprintf("cleanup.policy=%s retention.ms=%d retention.bytes=%d", r.Policy, r.Millis, r.Bytes)
}

// Offsets is one partition's range.
type Offsets struct {
	Topic string `json:"topic"`
	Index int32  `json:"partition"`
	Start int64  `json:"start"`
	End   int64  `json:"end"`
	// Expiring is how far retention may move Start within the horizon.
	Expiring int64 `json:"expiring"`
}

// Commit is one group's offset in one partition.
type Commit struct {
	Group  string `json:"group"`
	Topic  string `json:"topic"`
	Index  int32  `json:"partition"`
	Offset int64  `json:"offset"`
}

func (r *Record) byPartition() map[metadata.PartitionKey]*Offsets {
	offsets := map[metadata.PartitionKey]*Offsets{}
	if r != nil {
		for i, p := range r.Partitions {
			offsets[metadata.PartitionKey{Topic: p.Topic, Index: p.Index}] = &r.Partitions[i]
		}
	}
	return offsets
}

// Record notes the offsets and settings of the running cluster, for the final check.
func (j *Job) Record(ctx context.Context, client *kgo.Client) (*Result, error) {
	admin := kadm.NewClient(client)
	return j.run(ctx, "record", "Stop every broker with SIGTERM, leave ZooKeeper running, and run cutover inspect on each.", j.checkTarget, func(w *work) error {
		if kraft, err := inKRaftMode(ctx, admin); err != nil {
			return err
		} else if kraft {
			w.refuse("--bootstrap-server", "Record before the stop. After the start, run cutover verify.", "the brokers are in KRaft mode")
			return nil
		}
		r, err := oncePartitionsSettle(ctx, func() (*Record, error) { return readRecord(ctx, client) })
		if err != nil {
			return err
		}
		w.did("cluster %s: %s and %s, recorded in %s", r.ClusterID, text.Counted(len(r.Partitions), "partition"), text.Counted(len(r.Commits), "committed offset"), j.path(recordFile))
		w.then(func() error { return j.disk.save(j.path(recordFile), r, privateMode) })
		return nil
	})
}

// oncePartitionsSettle outlasts an election: a new leader gives no offset until its followers have fetched.
func oncePartitionsSettle(ctx context.Context, read func() (*Record, error)) (r *Record, err error) {
	err = wait.Retry(ctx, wait.Options{Patience: 15 * time.Second, Every: verifyPause}, func() (again bool, err error) {
		r, err = read()
		return kerr.IsRetriable(err), err
	})
	return r, err
}

func readRecord(ctx context.Context, client *kgo.Client) (*Record, error) {
	admin := kadm.NewClient(client)
	s, err := look(ctx, admin)
	if err != nil {
		return nil, err
	}
	r := &Record{header: newHeader(s.Cluster), Brokers: s.Brokers.NodeIDs(), Retention: s.retention}
	if r.Settings, err = readSettings(ctx, client, s.Metadata); err != nil {
		return nil, err
	}
	expiring, err := r.expiring(ctx, admin)
	if err != nil {
		return nil, err
	}
	for _, topic := range s.Topics.Sorted() {
		for _, index := range topic.Partitions.Numbers() {
			start, end, err := s.offsets(topic.Topic, index)
			if err != nil {
				return nil, fmt.Errorf("%s-%d: %w; every partition must be online before the stop", topic.Topic, index, err)
			}
			p := Offsets{Topic: topic.Topic, Index: index, Start: start, End: end, Expiring: start}
			if r.Retention[topic.Topic].deletes() {
				p.Expiring = math.MaxInt64
			}
			if first, ok := expiring.Lookup(topic.Topic, index); ok && first.Err == nil && first.Offset >= 0 && first.Offset < end {
				p.Expiring = first.Offset
			}
			r.Partitions = append(r.Partitions, p)
		}
	}
	groups, err := admin.ListGroups(ctx)
	if err != nil {
		return nil, fmt.Errorf("list the groups: %w", err)
	}
	r.Commits, err = readCommits(ctx, admin, groups.Groups())
	return r, err
}

// expiring finds, where age alone deletes records, the first that will outlive the horizon.
func (r *Record) expiring(ctx context.Context, admin *kadm.Client) (kadm.ListedOffsets, error) {
	topics := map[int64][]string{}
	for name, retention := range r.Retention {
		if retention.deletes() && retention.Bytes < 0 {
			oldest := max(r.Made.Add(horizon).UnixMilli()-retention.Millis, 0)
			topics[oldest] = append(topics[oldest], name)
		}
	}
	all := kadm.ListedOffsets{}
	for oldest, names := range topics {
		listed, err := admin.ListOffsetsAfterMilli(ctx, oldest, names...)
		if err != nil {
			return nil, fmt.Errorf("list offsets by time: %w", err)
		}
		maps.Copy(all, listed)
	}
	return all, nil
}

func readRetention(ctx context.Context, admin *kadm.Client, topics []string) (map[string]Retention, error) {
	all := map[string]Retention{}
	for batch := range slices.Chunk(topics, requestBatch) {
		described, err := admin.DescribeTopicConfigs(ctx, batch...)
		if err != nil {
			return nil, fmt.Errorf("describe the topics' settings: %w", err)
		}
		for _, topic := range described {
			values := map[string]string{}
			for _, c := range topic.Configs {
				values[c.Key] = c.MaybeValue()
			}
			millis, millisErr := strconv.ParseInt(values["retention.ms"], 10, 64)
			size, sizeErr := strconv.ParseInt(values["retention.bytes"], 10, 64)
			if err := cmp.Or(topic.Err, errors.Join(millisErr, sizeErr)); err != nil {
				return nil, fmt.Errorf("describe the settings of topic %s: %w", topic.Name, err)
			}
			policy := strings.Fields(strings.ReplaceAll(values["cleanup.policy"], ",", " "))
			slices.Sort(policy)
			all[topic.Name] = Retention{Policy: strings.Join(slices.Compact(policy), ","), Millis: max(millis, -1), Bytes: max(size, -1)}
		}
	}
	return all, nil
}

func readCommits(ctx context.Context, admin *kadm.Client, groups []string) (commits []Commit, err error) {
	for batch := range slices.Chunk(groups, requestBatch) {
		fetched := admin.FetchManyOffsets(ctx, batch...)
		for _, group := range batch {
			answer, answered := fetched[group]
			if !answered {
				answer.Err = errNoAnswer
			}
			if err := cmp.Or(answer.Err, answer.Fetched.Error()); err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
				return nil, fmt.Errorf("fetch the offsets of group %q: %w", group, err)
			}
			for _, o := range answer.Fetched.Sorted() {
				if o.At >= 0 {
					commits = append(commits, Commit{Group: group, Topic: o.Topic, Index: o.Partition, Offset: o.At})
				}
			}
		}
	}
	return commits, nil
}
