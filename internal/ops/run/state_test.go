package run

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/ops/clusterfile"
	"kraftbridge/internal/ops/compare"
	"kraftbridge/internal/ops/route"
	"kraftbridge/phases"
)

func TestATornLineCostsOnlyItself(t *testing.T) {
	path := filepath.Join(t.TempDir(), journalName)
	require.NoError(t, os.WriteFile(path, []byte(`{"version":1,"cluster_id":"a","text":"whole"}`+"\n"+`{"version":1,"te`), 0o600))
	for _, want := range []int{1, 2} {
		j, err := openJournal(path)
		require.NoError(t, err)
		require.Len(t, j.entries, want)
		require.Len(t, newReport(j).Notes, 1)
		require.Equal(t, "a", j.otherCluster("b"))
		require.Empty(t, j.otherCluster("a"))
		require.NoError(t, errors.Join(j.add(Entry{ClusterID: "a"}), j.file.Close()))
	}
}

func TestALaterJournalIsRefused(t *testing.T) {
	_, _, err := parseJournal([]byte(`{"version":2,"time":7}`))
	require.ErrorContains(t, err, "version 2")
}

func FuzzJournal(f *testing.F) {
	f.Add([]byte(`{"version":1,"who":"\u001b","text":"x","checks":[{"problems":[{}]}],"diff":{"notes":["\u001b"]},"levels":{"a":"b"}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		entries, damaged, _ := parseJournal(data)
		var text strings.Builder
		newReport(&journal{entries: entries, damaged: damaged}).writeRecord(&text)
		require.NotContains(t, text.String(), "\x1b")
	})
}

func TestTheReportSpansRuns(t *testing.T) {
	check := func(result phases.Result) []phases.Check {
		return []phases.Check{{Name: "n", Summary: "they agree", Result: result}}
	}
	last := &compare.Report{Looks: 2}
	r := newReport(&journal{entries: []Entry{
		{Who: "ann", Text: "started", Levels: protocolLevels([]route.Version{{Binaries: 309, Protocol: 208}, {Binaries: 309, Protocol: 208}})},
		{Who: "ann", Step: route.VerifyMirror, Checks: check(phases.Failed), Diff: &compare.Report{Looks: 1}},
		{Who: "bob", Step: route.VerifyMirror, Checks: check(phases.Passed), Diff: last},
		{Who: "bob", Step: route.Handover, Text: "begun", Levels: Levels{"metadata.version": "3.9-IV0"}},
	}})
	require.Same(t, last, r.FinalDiff)
	require.Len(t, r.Checks, 1)
	var text strings.Builder
	r.Outcome = Finished
	r.WriteText(&text)
	require.Regexp(t, `(?s)ann\n.*started\n  bob\n.*handover: begun.*ok +verify-mirror: they agree.*version +2\.8 +-\n  metadata.version +- +3\.9-IV0`, text.String())
}

func TestTheFeatureUpgradeIsLeftOnlyIfDue(t *testing.T) {
	file := &clusterfile.File{To: 402, Servers: []string{"b:1"}, CommandConfig: "/my dir/a"}
	at := func(level string) string { return featureUpgrade(Levels{"metadata.version": level}, file) }
	require.Equal(t, "kafka-features.sh --bootstrap-server b:1 --command-config '/my dir/a' upgrade --release-version 4.2", at("3.9-IV0"))
	file.To = 309
	require.Contains(t, at("3.6-IV2"), "--metadata 3.9")
	require.Empty(t, at("3.9-IV0"))
}

func TestOnlyTheSameLockFileCarriesALeaseOn(t *testing.T) {
	dir, copied := t.TempDir(), t.TempDir()
	first, err := takeLock(dir, "ann, with a long name")
	require.NoError(t, err)
	_, err = takeLock(dir, "bob")
	require.ErrorContains(t, err, "another run is using "+dir+" (ann, with a long name)")

	require.NoError(t, os.CopyFS(copied, os.DirFS(dir)))
	elsewhere, err := takeLock(copied, "bob")
	require.NoError(t, err)
	defer elsewhere.file.Close()
	require.NotEqual(t, first.holder, elsewhere.holder)

	require.NoError(t, first.file.Close())
	successor, err := takeLock(dir, "bob")
	require.NoError(t, err)
	defer successor.file.Close()
	require.Equal(t, first.holder, successor.holder)
}

func TestTheReportHasEachRollbackOnce(t *testing.T) {
	at := time.UnixMilli(1_800_000_000_000)
	j := &journal{entries: []Entry{{Phase: phases.DualWrite}}}
	_, missing := j.rollback(phases.DualWrite, time.Time{})
	require.False(t, missing)
	for _, rolledBackAt := range []time.Time{at, {}} { // by the quorum, and forced
		j.entries = append(j.entries, Entry{Phase: phases.DualWrite})
		entry, missing := j.rollback(phases.Mirror, rolledBackAt)
		require.True(t, missing)
		j.entries = append(j.entries, entry)
		_, missing = j.rollback(phases.Mirror, rolledBackAt)
		require.False(t, missing)
	}
	actions := newReport(j).Actions
	require.Len(t, actions, 2)
	require.Equal(t, at, actions[0].Time)
	require.Contains(t, actions[1].Text, "without its quorum")
}
