//go:build promtool

package monitor

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"kraftbridge/phases"
)

func promtool(t *testing.T, stdin string, args ...string) {
	t.Helper()
	program, err := exec.LookPath("promtool")
	require.NoError(t, err, "put Prometheus's promtool on the PATH")
	command := exec.CommandContext(t.Context(), program, args...)
	command.Stdin = strings.NewReader(stdin)
	output, err := command.CombinedOutput()
	require.NoError(t, err, "%s", output)
}

// object is a piece of a file for promtool, whose YAML includes JSON.
type object map[string]any

func (o object) file(t *testing.T) string {
	data, err := json.Marshal(o)
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "file.yml")
	require.NoError(t, os.WriteFile(path, data, 0o600))
	return path
}

func TestPromtoolAcceptsTheMetricsAndTheRules(t *testing.T) {
	promtool(t, newFake(t).get("/metrics", http.StatusOK), "check", "metrics")
	promtool(t, "", "check", "rules", "--lint-fatal", rulesFile)
	promtool(t, "", "check", "config", filepath.Join(filepath.Dir(rulesFile), "prometheus.yml"))
}

func TestPromtoolAcceptsTheDashboardsQueries(t *testing.T) {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	require.NoError(t, json.Unmarshal([]byte(read(t, dashboardFile)), &dashboard))
	var rules []object
	for _, panel := range dashboard.Panels {
		require.NotEmpty(t, panel.Targets)
		for _, target := range panel.Targets {
			rules = append(rules, object{"record": fmt.Sprint("query", len(rules)), "expr": strings.ReplaceAll(target.Expr, "$__rate_interval", "1m")})
		}
	}
	require.NotEmpty(t, rules)
	promtool(t, "", "check", "rules", object{"groups": []object{{"name": "dashboard", "rules": rules}}}.file(t))
}

// minutes outlasts the longest wait of any rule.
const minutes = 17

// story is what happens to a quorum of which Prometheus scrapes one node, and pings another, every minute.
type story struct {
	fires  []string
	change func(f *fake, minute int)
	// silence is the state loop's. down counts the nodes that do not answer; twin has both export the same.
	silence time.Duration
	down    int
	twin    bool
}

func mirroring(f *fake) {
	f.vitals.Phase, f.vitals.Leader.Active, f.vitals.Leader.ZooKeeperController, f.vitals.Leader.Links = phases.Mirror, false, 1, nil
}

func leaderless(f *fake) { f.vitals.Leader, f.raft.Leader, f.raft.Voters = nil, -1, nil }

func fires(alerts string, change func(f *fake)) story {
	return story{fires: strings.Fields(alerts), change: func(f *fake, _ int) { change(f) }}
}

var stories = map[string]story{
	"all is well in dual-write": fires("", func(f *fake) { f.Committed(5 * time.Millisecond) }),
	"all is well in mirror":     fires("", mirroring),
	"a flag was rolled off":     fires("", func(f *fake) { mirroring(f); f.vitals.Leader.Brokers[0].Fenced = true }),
	"a short failover": {change: func(f *fake, minute int) {
		if minute == minutes {
			leaderless(f)
		}
	}},
	"no majority in dual-write": fires("NoActiveController NoLeader", leaderless),
	"no majority in mirror":     fires("NoLeader", func(f *fake) { mirroring(f); leaderless(f) }),
	"two nodes lead":            {fires: []string{"TwoControllers"}, twin: true},
	"a broker obeys another":    fires("TwoControllers", func(f *fake) { f.vitals.Leader.Links[0].Deposed = true }),
	"no broker is elected":      fires("NoZooKeeperController", func(f *fake) { mirroring(f); f.vitals.Leader.ZooKeeperController = -1 }),
	"the claim is lost":         fires("ClaimLost NoActiveController", func(f *fake) { f.vitals.Leader.ClaimLost, f.vitals.Leader.Active = true, false }),
	"a rollback hangs":          fires("TransitionStuck", func(f *fake) { f.vitals.Transition = phases.Rollback }),
	"a partition has no leader": fires("OfflinePartitions", func(f *fake) { f.vitals.Log.Image = imageOf(f.t, leadless) }),
	"a replica is behind":       fires("UnderReplicatedPartitions", func(f *fake) { f.vitals.Log.Image = imageOf(f.t, behind) }),
	"a broker is fenced":        fires("BrokersFenced", func(f *fake) { f.vitals.Leader.Brokers[0].Fenced = true }),
	"a broker refuses updates":  fires("BrokerUpdatesFailing", func(f *fake) { f.vitals.Leader.Links[0].Problem = "refused" }),
	"ZooKeeper is away":         fires("ZooKeeperUnreachable", func(f *fake) { f.vitals.Leader.ZooKeeperUp = false }),
	"ZooKeeper is slow":         fires("WriteBackLagging", func(f *fake) { f.vitals.Leader.UnwrittenFor = time.Minute }),
	"the mirror is slow":        fires("MirrorLagging", func(f *fake) { mirroring(f); f.vitals.Leader.MirrorLag = 9 }),
	"another program writes":    fires("StoresDiverged", func(f *fake) { f.vitals.Leader.Divergent = 1 }),
	"a voter is silent":         fires("VoterDown", func(f *fake) { f.raft.Voters[1].LastHeard = time.Time{} }),
	"disks are slow":            fires("SlowCommits", func(f *fake) { f.Committed(3 * time.Second) }),
	"elections do not end":      {fires: []string{"FrequentElections"}, change: func(f *fake, minute int) { f.raft.Term = uint64(minute) }},
	"the state loop is stuck":   {fires: []string{"StateLoopStalled"}, silence: time.Minute},
	"one port is closed":        {fires: []string{"NodeUnreachable"}, down: 1},
	"every port is closed":      {fires: []string{"QuorumUnreachable"}, down: 2},
}

// series scrapes a Monitor through the story, so that the rules are tested on the names and labels that it exports.
func (s story) series(t *testing.T) (input []object) {
	f, values := newFake(t), map[string][]string{}
	defer f.stop()
	note := func(series string, node, minute int, value string) {
		series = strings.Replace(series, "{", fmt.Sprintf(`{job="kraftbridge",instance="node%d",`, node), 1)
		if values[series] == nil {
			values[series] = slices.Repeat([]string{"stale"}, minutes+1)
		}
		values[series][minute] = value
	}
	for minute := range minutes + 1 {
		f.set(func(f *fake) {
			if s.change != nil {
				s.change(f, minute)
			}
		})
		f.stall(s.silence)
		note("up{}", 0, minute, fmt.Sprint(bit(s.down < 2)))
		note("up{}", 1, minute, fmt.Sprint(bit(s.down < 1)))
		for line := range strings.Lines(f.get("/metrics", http.StatusOK)) {
			if series, value, _ := strings.Cut(strings.TrimSpace(line), " "); strings.HasPrefix(series, "kraftbridge_") && s.down < 2 {
				if note(series, 0, minute, value); s.twin {
					note(series, 1, minute, value)
				}
			}
		}
	}
	for series, values := range values {
		input = append(input, object{"series": series, "values": strings.Join(values, " ")})
	}
	return input
}

func TestEachAlertFiresOnItsFaultAndOnNoOther(t *testing.T) {
	var tests []object
	fired := map[string]bool{}
	for name, story := range stories {
		expected := []object{}
		for _, alert := range story.fires {
			fired["Kraftbridge"+alert] = true
			expected = append(expected, object{"labels": `{alertname="Kraftbridge` + alert + `"}`, "value": 1})
		}
		tests = append(tests, object{"name": name, "interval": "1m", "input_series": story.series(t), "promql_expr_test": []object{{
			"expr": `count by (alertname) (ALERTS{alertstate="firing"}) # ` + name, "eval_time": fmt.Sprint(minutes, "m"), "exp_samples": expected,
		}}})
	}
	assert.ElementsMatch(t, alertNames(t), slices.Collect(maps.Keys(fired)), "every alert needs a story")
	rules, err := filepath.Abs(rulesFile)
	require.NoError(t, err)
	promtool(t, "", "test", "rules", object{"rule_files": []string{rules}, "evaluation_interval": "1m", "tests": tests}.file(t))
}
