package rehearsal

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/kafka/admin"
	"kraftbridge/testenv"
	"kraftbridge/testenv/traffic"
)

func TestStepsEndAtTheFirstFailure(t *testing.T) {
	var shown strings.Builder
	r := &run{plan: Plan{Progress: &shown}}
	err := r.perform(t.Context(), []step{
		{"first", func(context.Context) error { return nil }},
		{"second", func(context.Context) error { return errors.New("refused") }},
		{"third", func(context.Context) error { panic("ran after a failure") }},
	})
	require.EqualError(t, err, `step "second": refused`)
	require.False(t, r.result.Passed)
	require.Regexp(t, `^\[ 1/3\] first .* ok\n\[ 2/3\] second .* FAILED\n$`, shown.String())
}

func TestOneFailedCheckFailsTheVerdict(t *testing.T) {
	for _, problem := range []error{nil, errors.New("three\nare lost")} {
		var shown strings.Builder
		r := &run{plan: Plan{Progress: &shown}}
		require.NoError(t, r.perform(t.Context(), []step{{"audit", func(context.Context) error {
			r.check(checkOf("fine", "measured", nil), checkOf("records", "measured", problem))
			return nil
		}}}))
		r.result.WriteText(&shown)
		require.Equal(t, problem == nil, r.result.Passed)
		require.Equal(t, problem == nil, strings.Contains(shown.String(), "PASSED"))
		require.Equal(t, problem != nil, strings.Contains(shown.String(), "three are lost"))
	}
}

func TestPauseIsPlacedInItsStep(t *testing.T) {
	t0 := time.Now()
	r := &run{begun: []time.Time{t0, t0.Add(time.Minute)}, result: Result{Steps: []StepResult{{Name: "a"}, {Name: "b"}}}}
	require.Equal(t, "a", r.stepAt(t0.Add(time.Second)))
	require.Equal(t, "b", r.stepAt(t0.Add(time.Hour)))
}

func TestEveryViolationFailsOneCheck(t *testing.T) {
	failed := func(report traffic.Report) (names []string) {
		for _, c := range trafficChecks(report) {
			if !c.Passed {
				names = append(names, c.Name)
			}
		}
		return names
	}
	require.Empty(t, failed(traffic.Report{}))
	for kind, want := range map[traffic.Kind]string{
		traffic.Lost:           "no record lost, duplicated or reordered",
		traffic.AbortedVisible: "no aborted record visible",
		traffic.OffsetLost:     "committed offsets kept",
		traffic.TopicRevived:   "topics created and deleted",
		traffic.TooLight:       "enough traffic",
		"a kind added later":   "enough traffic",
	} {
		require.Equal(t, []string{want}, failed(traffic.Report{Violations: []traffic.Violation{{Kind: kind, Count: 1}}}))
	}
}

func TestEachGapInRunsReportFailsItsCheck(t *testing.T) {
	const whole = `{"outcome":"finished","checks":[{"result":"passed"}],"levels_before":{"inter.broker.protocol.version":"3.9"},
		"levels_after":{"metadata.version":"3.9-IV0"},"final_diff":{"differences":[]}}`
	passes := func(old, replacement string) bool {
		path := filepath.Join(t.TempDir(), "report.json")
		require.NoError(t, os.WriteFile(path, []byte(strings.Replace(whole, old, replacement, 1)), 0o600))
		return reportCheck(path).Passed
	}
	require.True(t, passes("", ""))
	for old, replacement := range map[string]string{"finished": "stopped", "passed": "failed", "levels_before": "x", "levels_after": "x", "final_diff": "x", "[]": "[{}]"} {
		require.False(t, passes(old, replacement), old)
	}
}

func TestSameRegistrations(t *testing.T) {
	status := func(b ...BrokerStatus) Status { return Status{Brokers: b} }
	before := status(BrokerStatus{ID: 1, Epoch: 7, Incarnation: "a"})
	require.NoError(t, sameRegistrations([]int{1}, before, before))
	require.ErrorContains(t, sameRegistrations([]int{1}, before, status(BrokerStatus{ID: 1, Epoch: 9, Incarnation: "b"})), "registered again")
	require.ErrorContains(t, sameRegistrations([]int{1}, before, status(BrokerStatus{ID: 1, Epoch: 7, Incarnation: "a", Fenced: true})), "fenced")
	require.ErrorContains(t, sameRegistrations([]int{1}, status(), status()), "no registration")
}

func TestDivergenceIsRememberedAfterItHeals(t *testing.T) {
	var diverged Status
	require.NoError(t, json.Unmarshal([]byte(`{"phase":"mirror","verifier":{"compared":true,"divergent":1,"differences":[{"resource":"topic t"}]}}`), &diverged))
	var l Lab
	l.noteVerifier(Status{})
	require.NoError(t, l.divergence)
	l.noteVerifier(diverged)
	l.noteVerifier(Status{})
	require.ErrorContains(t, l.divergence, "topic t")
}

func TestHealthy(t *testing.T) {
	view := func(leader int32, isr ...int32) *admin.Metadata {
		return &admin.Metadata{
			Addresses:  map[int32]string{1: "one:9092", 2: "two:9092"},
			Partitions: []admin.Partition{{TopicPartition: admin.TopicPartition{Topic: "t"}, Leader: leader, Replicas: []int32{1, 2, 3}, ISR: isr}},
		}
	}
	require.NoError(t, healthy(view(1, 1, 2), []int32{1, 2}), "broker 3 is down on purpose")
	require.ErrorContains(t, healthy(view(1, 1, 2), []int32{1, 2, 3}), "broker 3 is not listed")
	require.ErrorContains(t, healthy(view(1, 1), []int32{1, 2}), "broker 2 is not in the ISR of t-0")
	require.ErrorContains(t, healthy(view(3, 1, 2, 3), []int32{1, 2}), "no live leader")
}

func TestCheckRoute(t *testing.T) {
	route := func(from, to string) error {
		return CheckRoute(&testenv.Release{Version: from}, &testenv.Release{Version: to}, false)
	}
	require.NoError(t, route("3.6.2", "4.2.2"))
	require.NoError(t, route("3.9.2", "3.9.2"))
	require.NoError(t, route("2.5.1", "4.2.2"))
	require.ErrorContains(t, route("2.4.1", "4.2.2"), "cannot start")
	require.ErrorContains(t, route("4.0.2", "4.2.2"), "cannot start")
	require.ErrorContains(t, route("3.6.2", "3.7.2"), "cannot end")
	last := &testenv.Release{Version: LastZooKeeperRelease}
	require.ErrorContains(t, CheckRoute(last, last, true), "the cutover ends on 4.0")
}
