package traffic

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var (
	plain         = partition{"plain", 0}
	transactional = partition{"transactional", 0}
	committedAt   = position{"group", plain}
)

// run is a made-up history with the evidence that agrees with it.
type run struct {
	history
	evidence evidence
	next     map[partition]int64
}

// send adds a write. If stored, the log holds it and the consumer got it.
func (r *run) send(p partition, f fate, transaction int, stored bool) int {
	id, _ := r.newRecord(p, transaction)
	offset := r.next[p]
	r.next[p]++
	r.writes[id].fate, r.writes[id].offset = f, offset
	if stored {
		r.evidence.log = append(r.evidence.log, entry{p, offset, id})
		r.deliveries = append(r.deliveries, entry{p, offset, id})
	}
	return id
}

func cleanRun() *run {
	r := &run{next: map[partition]int64{}}
	for range 200 {
		r.send(plain, acknowledged, 0, true)
	}
	for n := 1; n <= 10; n++ {
		r.send(transactional, acknowledged, 2*n, true)
		r.send(transactional, aborted, 2*n+1, false)
	}
	r.commits = 5
	r.evidence.readings = []reading{{committedAt, promise{100, 120}, 100}}
	r.topics = map[string]topicState{"kept": topicCreated, "deleted": topicDeleted, "doubtful": topicDeleting}
	r.evidence.topics = map[string]bool{"kept": true}
	return r
}

func TestJudge(t *testing.T) {
	for _, tc := range []struct {
		name   string
		change func(*run)
		want   []Kind
	}{
		{"nothing wrong", func(*run) {}, nil},
		{"an unanswered record is in the log", func(r *run) { r.send(plain, unknown, 0, true) }, nil},
		{"an unanswered record is not in the log", func(r *run) { r.send(plain, unknown, 0, false) }, nil},
		{"an unanswered commit took effect", func(r *run) {
			r.send(transactional, unknown, 99, true)
			r.send(transactional, unknown, 99, true)
		}, nil},
		{"a record is delivered twice", func(r *run) { r.deliveries = append(r.deliveries, r.deliveries[0]) }, nil},
		{"an unanswered offset commit took effect", func(r *run) { r.evidence.readings[0].got = 120 }, nil},
		{"an unanswered deletion did not happen", func(r *run) { r.evidence.topics["doubtful"] = true }, nil},

		{"an acknowledged record is gone", func(r *run) { r.evidence.log = r.evidence.log[1:] }, []Kind{Lost}},
		{"an acknowledged record moved", func(r *run) { r.evidence.log[199].offset++ }, []Kind{Lost}},
		{"an unanswered record was consumed and is gone", func(r *run) {
			r.send(plain, unknown, 0, true)
			r.evidence.log = r.evidence.log[:len(r.evidence.log)-1]
		}, []Kind{Lost}},
		{"a record is stored twice", func(r *run) { r.evidence.log = append(r.evidence.log, entry{plain, 200, 7}) }, []Kind{Duplicated}},
		{"two records were acknowledged out of order", func(r *run) {
			r.writes[0].offset, r.writes[1].offset = 1, 0
			r.evidence.log[0].id, r.evidence.log[1].id = 1, 0
		}, []Kind{Reordered}},
		{"a foreign record", func(r *run) { r.evidence.log = append(r.evidence.log, entry{plain, 200, -1}) }, []Kind{Unexpected}},
		{"a record in another partition", func(r *run) {
			r.evidence.log = append(r.evidence.log, entry{partition{"plain", 1}, 0, 7})
		}, []Kind{Unexpected}},
		{"an aborted record is in the final read", func(r *run) {
			r.evidence.log = append(r.evidence.log, entry{transactional, 1, 201})
		}, []Kind{AbortedVisible}},
		{"an aborted record was consumed", func(r *run) {
			r.deliveries = append(r.deliveries, entry{transactional, 1, 201})
		}, []Kind{AbortedVisible}},
		{"half a transaction", func(r *run) {
			r.send(transactional, unknown, 99, true)
			r.send(transactional, unknown, 99, false)
		}, []Kind{TornTransaction}},
		{"the consumer missed a record", func(r *run) { r.deliveries = slices.Delete(r.deliveries, 5, 6) }, []Kind{Skipped}},
		{"an offset is gone at the end", func(r *run) { r.evidence.readings[0].got = -1 }, []Kind{OffsetLost}},
		{"an offset is ahead of every commit", func(r *run) { r.evidence.readings[0].got = 121 }, []Kind{OffsetLost}},
		{"an offset fell back on the way", func(r *run) { r.readings = []reading{{committedAt, promise{50, 50}, 49}} }, []Kind{OffsetLost}},
		{"a topic is gone", func(r *run) { delete(r.evidence.topics, "kept") }, []Kind{TopicLost}},
		{"a topic has no leader", func(r *run) { r.evidence.topics["kept"] = false }, []Kind{TopicLost}},
		{"a deleted topic is back", func(r *run) { r.evidence.topics["deleted"] = false }, []Kind{TopicRevived}},
		{"a client gave up", func(r *run) { r.clients = []clientResult{{failure: errors.New("no answer")}} }, []Kind{Stalled}},
		{"aborted records never reached a broker", func(r *run) { r.writes[201].offset = -1 }, []Kind{TooLight}},
		{"no traffic at all", func(r *run) { *r = run{} }, []Kind{TooLight}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			r := cleanRun()
			tc.change(r)
			report := judge(&r.history, r.evidence)
			require.Equal(t, tc.want, kinds(report))
			require.Equal(t, tc.want == nil, report.Err() == nil)
		})
	}
}

func kinds(r Report) (kinds []Kind) {
	for _, v := range r.Violations {
		kinds = append(kinds, v.Kind)
	}
	return kinds
}

func TestJudgeCountsAllAndShowsAFew(t *testing.T) {
	r := cleanRun()
	r.evidence.log = r.evidence.log[50:]
	report := judge(&r.history, r.evidence)
	require.Equal(t, Load{Acknowledged: 210, Aborted: 10, Transactions: 10, Consumed: 210, OffsetCommits: 5, TopicsCreated: 3, TopicsDeleted: 1}, report.Load)
	require.Equal(t, 50, report.Violations[0].Count)
	require.Len(t, report.Violations[0].Examples, maxExamples)
	require.ErrorContains(t, report.Err(), "50 lost: record 0 was acknowledged in plain-0 at offset 0")
}

func TestMeterKeepsTheLongestWaitAndIgnoresOldWork(t *testing.T) {
	m, now := meter{name: "client"}, time.Now()
	m.observe(now.Add(-time.Hour), nil)
	m.observe(now.Add(-time.Minute), nil)
	pause := m.result().pause
	require.Equal(t, now.Add(-time.Hour), pause.Start)
	require.GreaterOrEqual(t, pause.Duration, time.Hour)

	require.Error(t, m.progressSince(now), "what began earlier is no progress")
	m.observe(now.Add(time.Nanosecond), errors.New("refused"))
	require.ErrorContains(t, m.progressSince(now), "refused")
	m.observe(now.Add(time.Nanosecond), nil)
	require.NoError(t, m.progressSince(now))

	m.forgetPause()
	m.observe(now.Add(-time.Hour), nil)
	require.Less(t, m.result().pause.Duration, time.Hour, "waiting from before the start does not count")
}
