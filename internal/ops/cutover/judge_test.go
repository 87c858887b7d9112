package cutover

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

// simulated is what brokers say of partition old-0.
type simulated struct {
	cluster          string
	id               kadm.TopicID
	detail           kadm.PartitionDetail
	start, end, kept int64
	err              error
	retention        Retention
	commits          []Commit
	late             time.Duration
}

func (s simulated) sight() *sight {
	return &sight{
		Metadata:  kadm.Metadata{Cluster: s.cluster, Topics: kadm.TopicDetails{"old": {ID: s.id, Partitions: kadm.PartitionDetails{0: s.detail}}}},
		starts:    kadm.ListedOffsets{"old": {0: {Offset: s.start}}},
		ends:      kadm.ListedOffsets{"old": {0: {Offset: s.end, Err: s.err}}},
		kept:      kadm.OffsetsForLeaderEpochs{"old": {0: {EndOffset: s.kept}}},
		retention: map[string]Retention{"old": s.retention},
		commits:   s.commits,
	}
}

func TestTheFinalCheck(t *testing.T) {
	w, week := newWorld(t), Retention{Policy: "delete", Millis: 604800000, Bytes: -1}
	w.zk.Remove("/brokers/topics/new")
	w.write("1a/log-start-offset-checkpoint", "0\n1\nold 0 1\n")
	w.record(Record{
		Retention: map[string]Retention{"old": week}, Partitions: []Offsets{{Topic: "old", Start: 1, End: 3, Expiring: 2}},
		Commits: []Commit{{Group: "g", Topic: "old", Offset: 2}, {Group: "g", Topic: "deleted", Offset: 2}},
	})
	w.must(inspect, build)
	b := w.built()
	for name, c := range map[string]struct {
		change        func(*simulated)
		failed, final bool
		want          string
	}{
		"as before":              {func(*simulated) {}, false, false, "1 committed offset: 1 as recorded"},
		"written since":          {func(s *simulated) { s.end, s.commits[0].Offset = 9, 9 }, false, false, "1 have grown"},
		"expired":                {func(s *simulated) { s.start = 2 }, false, false, "trimmed 1"},
		"expired days later":     {func(s *simulated) { s.start, s.late = 4, 2*horizon }, false, false, "trimmed 1"},
		"deleted too early":      {func(s *simulated) { s.start = 3 }, true, true, "retention does not explain"},
		"deleted records back":   {func(s *simulated) { s.start = 0 }, true, false, "deleted records are back"},
		"empty":                  {func(s *simulated) { s.start, s.end, s.kept = 0, 0, 0 }, true, true, "look on broker 1 in " + w.path("1a/old-0.*-stray")},
		"empty and then written": {func(s *simulated) { s.end, s.kept = 9, 0 }, true, true, "cutover build --recover"},
		"one record short":       {func(s *simulated) { s.kept = 3 }, true, true, "started again at 3"},
		"epoch unknown":          {func(s *simulated) { s.kept = -1 }, true, false, "cannot be read"},
		"watermark behind":       {func(s *simulated) { s.end = 3 }, true, false, "only to offset 3 of 4"},
		"no leader":              {func(s *simulated) { s.detail.Leader = -1 }, true, false, "broker 1 must be the first"},
		"no answer":              {func(s *simulated) { s.err = kerr.NotLeaderForPartition }, true, false, "NOT_LEADER"},
		"replica behind":         {func(s *simulated) { s.detail.ISR = []int32{1} }, true, false, "broker 2 is not yet in sync"},
		"other topic":            {func(s *simulated) { s.id = kadm.TopicID{1} }, true, true, "every controller was prepared"},
		"other cluster":          {func(s *simulated) { s.cluster = "other" }, true, true, "this is cluster other"},
		"other retention":        {func(s *simulated) { s.retention.Millis = 5 }, true, true, "retention.ms=5"},
		"commit gone":            {func(s *simulated) { s.commits = nil }, true, false, "committed offset 2, and has none"},
		"commit lower":           {func(s *simulated) { s.commits[0].Offset = 1 }, true, false, "committed offset 2, and has 1"},
	} {
		t.Run(name, func(t *testing.T) {
			s := simulated{
				cluster: clusterID, id: kadm.TopicID(b.image.Topic("old").ID), start: 1, end: 4, kept: 4, retention: week,
				detail:  kadm.PartitionDetail{Leader: 1, Replicas: []int32{1, 2}, ISR: []int32{1, 2}},
				commits: []Commit{{Group: "g", Topic: "old", Offset: 2}},
			}
			c.change(&s)
			v := w.job.judge(b, s.sight(), time.Now().Add(s.late))
			assert.Equal(t, []bool{c.failed, c.final}, []bool{v.Failed(), v.final})
			assert.Contains(t, rendered(&v.Result), c.want)
		})
	}
}
