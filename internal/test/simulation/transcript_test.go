package simulation

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/bridge/api"
	"kraftbridge/internal/zk/znode"
	"kraftbridge/phases"
)

var update = flag.Bool("update", false, "rewrite the transcripts; read the difference as carefully as code")

// A transcript tells one story. A line that starts with "> " is a command, and the indented lines below it are what
// followed in a cluster of three nodes and three idle brokers. Every rule of the simulation is checked meanwhile.
var commands = map[string]func(w *world, argument string){
	"run":  func(w *world, t string) { w.transit(phases.Transition(t)) },
	"roll": func(w *world, to string) { w.rollAll(map[string]mode{"kraft": kraft, "rollback": flagged}[to]) },
	"try": func(w *world, t string) {
		for _, p := range w.command(api.Request{Op: api.OpPlan, Transition: phases.Transition(t)}).Plan.Problems() {
			w.logf("REFUSED %s", p.Sentence())
		}
	},
	"start-in-dual-write": func(w *world, _ string) {
		w.transit(phases.Takeover)
		w.trace.Reset()
	},
	"wait": func(w *world, d string) { w.sleep(duration(w, d)) },
	"kill-leader": func(w *world, _ string) {
		old := w.leader().machine
		w.strike(crash, old, 5*time.Second)
		w.awaitOtherLeader(old)
	},
	// The occasion is the start of a task, or one that maybeStrike is given.
	"kill-leader-at": func(w *world, occasion string) {
		w.faults.traps[occasion] = func(m *machine) { w.after(0, func() { w.strike(crash, m, 5*time.Second) }) }
	},
	"busy-controller": func(w *world, d string) {
		w.ruler.resignsAt = w.now + duration(w, d)
		w.prolong(&w.faults.end, duration(w, d))
	},
	"delete-controller-znode": func(w *world, _ string) { w.zk.Remove(znode.ControllerPath) },
}

func duration(w *world, text string) time.Duration {
	d, err := time.ParseDuration(text)
	w.must(err)
	return d
}

// told turns the lines of a trace that matter into a transcript's.
var told = []struct {
	pattern *regexp.Regexp
	as      string
}{
	{regexp.MustCompile(`"node":(\d+),"stage":"([^"]+)"`), "node $1 is $2"},
	{regexp.MustCompile(`"node":(\d+),"controller_epoch":(\d+),"message":"claimed`), "node $1 holds ZooKeeper in controller epoch $2"},
	{regexp.MustCompile(`"node":(\d+),"transition":"handover","step":"export"`), "node $1 exports its log"},
	{regexp.MustCompile(`"level":"(?:warn|error)","node":(\d+),.*"message":"([^"]+)"`), "node $1 warns: $2"},
	{regexp.MustCompile(`(MOVED|REFUSED) (.*)`), "$1 $2"},
	{regexp.MustCompile(`^ *[\d.]+ (node \d+ st(?:ops|arts)|broker \d+ stops|broker \d+ is elected.*)$`), "$1"},
}

func tell(trace string) (lines string) {
	for line := range strings.SplitSeq(trace, "\n") {
		for _, t := range told {
			if match := t.pattern.FindStringSubmatchIndex(line); match != nil {
				lines += fmt.Sprintf("    %s\n", t.pattern.ExpandString(nil, t.as, line, match))
			}
		}
	}
	return lines
}

func TestTranscripts(t *testing.T) {
	paths, _ := filepath.Glob("testdata/*.txt")
	require.NotEmpty(t, paths)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			want, err := os.ReadFile(path)
			require.NoError(t, err)
			var got string
			w := simulate(t, 1, true, func(*world) setup { return setup{voters: 3, flagged: true} }, func(w *world) {
				w.awaitMirror()
				w.settle()
				w.clients.quiet = true
				for line := range strings.Lines(string(want)) {
					if !strings.HasPrefix(line, "    ") {
						got += line
					}
					if command, is := strings.CutPrefix(strings.TrimSpace(line), "> "); is {
						name, argument, _ := strings.Cut(command, " ")
						w.trace.Reset()
						commands[name](w, argument)
						got += tell(w.trace.String())
					}
				}
			})
			require.Empty(t, w.failure, got)
			require.Empty(t, w.faults.traps, "an occasion never came")
			if *update {
				require.NoError(t, os.WriteFile(path, []byte(got), 0o644))
				return
			}
			require.Equal(t, string(want), got, "if that is meant: go test ./internal/test/simulation -run Transcripts -update")
		})
	}
}
