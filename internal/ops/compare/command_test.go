package compare_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/cli"
	"kraftbridge/internal/ops/compare"
	"kraftbridge/internal/test/metadatatest"
	"kraftbridge/internal/zk/znode"
	"kraftbridge/metadata"
	"kraftbridge/zktree"
)

// The samples are a real ZooKeeper before and after Apache's migration, and the log that it made.
const (
	sampleBefore    = "dump:../../../testdata/znodes-3.9.2.jsonl"
	sampleDualWrite = "dump:../../../testdata/znodes-3.9.2-dual-write.jsonl"
	sampleLog       = "dir:../../../testdata/controller-3.9.2"
	sampleOtherLog  = "dir:../../../testdata/controller-4.4.0"
)

func notCompared(r *compare.Report) (what []string) {
	for _, gap := range r.NotCompared {
		what = append(what, gap.What...)
	}
	return what
}

func TestApachesMigrationIsAudited(t *testing.T) {
	b := newBench(t)
	r := report(b.ctx, t, 0, sampleBefore, sampleLog, b.secret)
	require.Equal(t, compare.Position{View: sampleLog, ClusterID: clusterID, Position: "end offset 89, epoch 1", EndOffset: 89, Topics: 6, Partitions: 27}, r.Right)
	require.Contains(t, notCompared(r), "registrations")
	require.NotContains(t, notCompared(r), "partition epochs")

	config := writeFile(t, b.dir, "client.properties", "password.encoder.secret=new\npassword.encoder.old.secret="+encoderSecret)
	r = report(b.ctx, t, 0, sampleLog, sampleDualWrite, "--command-config", config)
	require.EqualValues(t, 90, r.Right.EndOffset)
	require.Contains(t, notCompared(r), "partition epochs")

	secrets := writeFile(t, b.dir, "secrets", "\ufeffanother\r\n "+encoderSecret+"\r\n")
	require.Contains(t, runVerify(b.ctx, sampleBefore, sampleDualWrite, "--password-secret-file", secrets, "-o", "json").stdout, `"differences": []`)
}

func TestABlockerIsReported(t *testing.T) {
	r := report(t.Context(), t, 3, sampleBefore, sampleLog)
	require.Empty(t, r.Differences)
	require.Len(t, r.Blockers, 1)
	require.Equal(t, "/config/brokers/1", r.Blockers[0].Path)
	require.Contains(t, notCompared(r), "password configs")
	require.Contains(t, runVerify(t.Context(), sampleBefore, sampleLog).stdout, "No differences. 1 blocker.")
}

func TestARedactedDumpIsComparedOnTheRest(t *testing.T) {
	b := newBench(t)
	image := metadatatest.Apply(clusters.Example(1), setConfig(metadata.ConfigBroker, "7", "plugin.secret", new("hunter2"))).After
	dump := dumpView(t, b.dir, znodesOf(t, image), zktree.DumpOptions{Transform: znode.Redact, Redacted: true})
	require.Contains(t, notCompared(report(b.ctx, t, 0, dump, dirView(t, b.dir, image))), "SCRAM salts and keys")

	image = metadatatest.Apply(image, edited(subjectCredential, func(c *credential) { c.Iterations++ })).After
	require.Len(t, report(b.ctx, t, 3, dump, dirView(t, b.dir, image)).Differences, 1)
}

func TestConfigsThatKafka4DroppedAreNotCompared(t *testing.T) {
	b, after := newBench(t), clusters.Example(1)
	before := metadatatest.Apply(after, setConfig(metadata.ConfigTopic, "subject", "message.format.version", new("2.5"))).After
	dump := dumpView(t, b.dir, znodesOf(t, before), zktree.DumpOptions{})
	require.Len(t, report(b.ctx, t, 3, dump, dirView(t, b.dir, after), b.secret).Differences, 1, "Kafka 3 keeps it")

	// A handover leaves the level as it was, so only the controllers tell.
	after = metadatatest.Apply(after, &metadata.RegisterControllerRecord{
		ControllerID: 3000, Features: []metadata.Feature{{Name: metadata.FeatureMetadataVersion, Min: 7, Max: 33}},
	}).After
	require.Contains(t, fmt.Sprint(notCompared(report(b.ctx, t, 0, dump, dirView(t, b.dir, after), b.secret))), "message.format.version")
}

func TestTextIsBoundedAndInert(t *testing.T) {
	b, image := newBench(t), clusters.Example(1)
	records := []metadata.Record{setConfig(metadata.ConfigTopic, "subject", "a\x1b[2J\nb", new(strings.Repeat("v", 9000)))}
	for i := range 119 {
		records = append(records, setConfig(metadata.ConfigTopic, "subject", fmt.Sprint("key", i), new("1")))
	}
	zk, log := b.views(t, image, metadatatest.Apply(image, records...).After)
	out := runVerify(b.ctx, zk, log, b.secret)
	require.Equal(t, 3, out.code)
	require.Contains(t, out.stdout, "120 differences: 0 missing, 120 extra, 0 different.")
	require.Contains(t, out.stdout, "and 70 more")
	require.Contains(t, out.stdout, `a\x1b[2J\nb`)
	require.Less(t, len(out.stdout), 8000)
	require.Len(t, report(b.ctx, t, 3, zk, log, b.secret).Differences, 120)
}

func TestMistakesAreExplained(t *testing.T) {
	dir := t.TempDir()
	bridge, junk := t.TempDir(), writeFile(t, dir, "junk", "junk\n")
	writeFile(t, bridge, "kraftbridge.db", "")
	for _, test := range []struct {
		code int
		want string
		args []string
	}{
		{2, "want two views", []string{sampleLog}},
		{2, "is not a view", []string{"localhost:2181", sampleLog}},
		{2, "is not a view", []string{"dir:", sampleLog}},
		{2, "want broker://HOST:PORT", []string{sampleLog, "broker://localhost"}},
		{2, "--settle", []string{sampleLog, sampleLog, "--settle=-1s"}},
		{1, "different clusters", []string{sampleBefore, sampleOtherLog}},
		{1, "different clusters", []string{sampleLog, sampleOtherLog, "--watch"}},
		{1, "no such file", []string{"dump:" + dir + "/absent", sampleLog}},
		{1, "dump:" + junk, []string{"dump:" + junk, sampleLog}},
		{1, "metadata.log.dir", []string{sampleLog, "dir:" + dir}},
		{1, "use controller://", []string{sampleLog, "dir:" + bridge}},
		{1, "is empty", []string{sampleLog, sampleLog, "--password-secret-file", writeFile(t, dir, "empty", "\n")}},
	} {
		out := runVerify(t.Context(), test.args...)
		require.Equal(t, test.code, out.code, "%v: %s", test.args, out.stderr)
		require.Contains(t, out.stderr, test.want)
		require.Empty(t, out.stdout)
	}
}

// watch is a run of verify --watch.
type watch struct {
	reports chan *compare.Report // closed when the command has ended
	cancel  context.CancelFunc
	code    int
	stderr  strings.Builder
}

func startWatch(ctx context.Context, args ...string) *watch {
	w := &watch{reports: make(chan *compare.Report, 1000)}
	ctx, w.cancel = context.WithCancel(ctx)
	reader, writer := io.Pipe()
	go func() {
		w.code = cli.Run(ctx, append([]string{"verify", "--watch", "--output", "json"}, args...), strings.NewReader(""), writer, &w.stderr)
		writer.Close()
	}()
	go func() {
		defer close(w.reports)
		for decoder := json.NewDecoder(reader); ; {
			var r compare.Report
			if decoder.Decode(&r) != nil {
				return
			}
			w.reports <- &r
		}
	}()
	return w
}

func (w *watch) next(t *testing.T) *compare.Report {
	select {
	case r, ok := <-w.reports:
		if !ok {
			require.FailNow(t, "the watch has ended", w.stderr.String())
		}
		return r
	case <-time.After(2 * time.Minute):
		require.FailNow(t, "the watch has printed nothing")
		return nil
	}
}

// stop interrupts the command and returns what it printed last.
func (w *watch) stop() (reports []*compare.Report) {
	w.cancel()
	for r := range w.reports {
		reports = append(reports, r)
	}
	return reports
}

func TestWatchPrintsEachChangeOfVerdict(t *testing.T) {
	image, dir := clusters.Example(1), t.TempDir()
	left, right := dirView(t, t.TempDir(), image), dirView(t, dir, image)
	replace := func(image *metadata.Image) {
		const segment = "/log/__cluster_metadata-0/00000000000000000000.log"
		scratch := t.TempDir()
		dirView(t, scratch, image)
		require.NoError(t, os.Rename(scratch+segment, dir+segment))
	}
	w := startWatch(t.Context(), left, right, "--settle", "100ms")
	require.False(t, w.next(t).Found())

	replace(metadatatest.Apply(image, setConfig(metadata.ConfigTopic, "subject", "flush.ms", new("1"))).After)
	r := w.next(t)
	require.Equal(t, compare.Counts{Extra: 1}, r.Counts)
	require.Contains(t, r.Notes[0], "it is at end offset")

	replace(image)
	require.False(t, w.next(t).Found())
	require.Len(t, w.stop(), 1)
	require.Equal(t, 3, w.code, "it found something on the way")
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"zk://a:1/b", " DIR:x", "controller://1@a:1, [::1]:2/", "broker://a:0"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if spec, err := compare.Parse(text); err == nil {
			again, err := compare.Parse(spec.String())
			require.NoError(t, err)
			require.Equal(t, spec, again)
		}
	})
}
