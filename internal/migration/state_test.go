package migration

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/props"
	"kraftbridge/internal/views"
	"kraftbridge/phases"
)

const goodFile = "zookeeper.connect=zk:2181/kafka\nbootstrap.servers=PLAINTEXT://b1:9092, b2:9092\nbootstrap.controllers=3001@c1:9093\n" +
	"to=4.4.0\nhook=sh\nhook.arg.10=last; $(word)\nhook.arg.2=first\nstate.dir=state\ncommand.config=admin.properties\n"

func load(t *testing.T, text string) (*File, string, error) {
	path := filepath.Join(t.TempDir(), "run.properties")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	f, err := Load(path)
	return f, filepath.Dir(path), err
}

func TestAFileFromWindowsReadsAsACleanOne(t *testing.T) {
	f, dir, err := load(t, "\ufeff"+strings.NewReplacer("\n", " \r\n", "=", " = ").Replace(goodFile))
	require.NoError(t, err)
	require.Equal(t, []string{"b1:9092", "b2:9092"}, f.Servers)
	require.Equal(t, []string{"c1:9093"}, f.Controllers)
	require.Equal(t, []string{"sh", "first", "last; $(word)"}, f.Hook)
	require.Equal(t, filepath.Join(dir, "state"), f.StateDir)
	require.Equal(t, filepath.Join(dir, "admin.properties"), f.ControllerCommandConfig)
}

func TestAMistakeNamesItsLineAndKey(t *testing.T) {
	for _, line := range []string{
		"to=5.0", "to=", "state.dir=", "bootstrap.servers=b1", "bootstrap.controllers=,", "hook=./missing", "hook=sh -c x", "hook.arg.x=1",
		"roll.settle.ms=1s", "roll.timeout.ms=0", "roll.exempt.topics=[", "decommission.ignore.clients=yes", "sasl.jaas.config=secret",
	} {
		key, _, _ := strings.Cut(line, "=")
		_, _, err := load(t, goodFile+line)
		require.ErrorContains(t, err, "run.properties:10: "+key+": ", line)
		require.NotContains(t, err.Error(), "secret")
	}
}

func FuzzFile(f *testing.F) {
	f.Add([]byte(goodFile))
	f.Fuzz(func(t *testing.T, data []byte) {
		document, err := props.Parse("fuzz", data)
		if err != nil {
			return
		}
		if file, err := parse(document.Unresolved(), "/etc"); err == nil {
			require.True(t, filepath.IsAbs(file.StateDir) && file.Hook[0] != "" && len(file.Servers) > 0 && file.To != 0)
		}
	})
}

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
	f.Add([]byte(`{"version":1,"who":"\u001b","text":"x","checks":[{"problems":[{}]}],"diff":{},"levels":{"a":"b"}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		entries, damaged, _ := parseJournal(data)
		var text strings.Builder
		report := newReport(&journal{entries: entries, damaged: damaged})
		report.FinalDiff = nil
		report.writeRecord(&text)
		require.NotContains(t, text.String(), "\x1b")
	})
}

func TestTheReportSpansRuns(t *testing.T) {
	check := func(result phases.Result) []phases.Check {
		return []phases.Check{{Name: "n", Summary: "they agree", Result: result}}
	}
	last := &views.Report{Looks: 2}
	r := newReport(&journal{entries: []Entry{
		{Who: "ann", Text: "started", Levels: protocolLevels([]Version{{309, 208}, {309, 208}})},
		{Who: "ann", Step: VerifyMirror, Checks: check(phases.Failed), Diff: &views.Report{Looks: 1}},
		{Who: "bob", Step: VerifyMirror, Checks: check(phases.Passed), Diff: last},
		{Who: "bob", Step: Handover, Text: "begun", Levels: Levels{"metadata.version": "3.9-IV0"}},
	}})
	require.Same(t, last, r.FinalDiff)
	require.Len(t, r.Checks, 1)
	var text strings.Builder
	r.Outcome = Finished
	r.WriteText(&text)
	require.Regexp(t, `(?s)ann\n.*started\n  bob\n.*handover: begun.*ok +verify-mirror: they agree.*version +2\.8 +-\n  metadata.version +- +3\.9-IV0`, text.String())
}

func TestTheFeatureUpgradeIsLeftOnlyIfDue(t *testing.T) {
	file := &File{To: 404, Servers: []string{"b:1"}, CommandConfig: "/my dir/a"}
	at := func(level string) string { return featureUpgrade(Levels{"metadata.version": level}, file) }
	require.Equal(t, "kafka-features.sh --bootstrap-server b:1 --command-config '/my dir/a' upgrade --release-version 4.4", at("3.9-IV0"))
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
