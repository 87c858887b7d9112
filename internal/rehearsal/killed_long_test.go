//go:build kafka && long

package rehearsal

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"kraftbridge/testenv"
)

var killSeed = flag.Uint64("kill-seed", 1, "seeds the points at which run is killed")

const (
	// Each line that no earlier process printed is a point to kill at, with this chance and up to this much later.
	killChance = 0.6
	killJitter = 300 * time.Millisecond
	leastKills = 15
)

// varying is what differs when a later process prints the same line, a broker's id aside.
var varying = regexp.MustCompile(`(broker \d+)|\d+`)

// killer starts "migrator run" again and again. Tying the points to new lines reaches even the short steps, and ends.
type killer struct {
	random *rand.Rand
	seen   map[string]bool
	points []string
}

// watch returns once the process has been killed, or has ended by itself.
func (k *killer) watch(ctx context.Context, p *testenv.Process) (killed bool, err error) {
	for poll := time.Tick(2 * time.Millisecond); p.Running() && ctx.Err() == nil; <-poll {
		log, err := p.Log()
		if err != nil {
			return false, err
		}
		for line := range strings.Lines(log) {
			kind := varying.ReplaceAllString(line, "$1")
			if k.seen[kind] || !strings.HasSuffix(line, "\n") || line[0] < '0' || line[0] > '9' {
				continue
			}
			if k.seen[kind] = true; k.random.Float64() < killChance {
				<-time.After(time.Duration(k.random.Float64() * k.random.Float64() * float64(killJitter)))
				p.Kill()
				k.points = append(k.points, line)
				return true, nil
			}
		}
	}
	return false, p.Wait(ctx)
}

func TestRunKilledAgainAndAgain(t *testing.T) {
	opts := testOptions(t, "3.9.2", "4.2.2")
	ctx, lab := openLab(t, opts)
	r := &run{plan: Plan{Options: opts, Progress: t.Output()}, env: lab.Env, lab: lab, result: Result{From: "3.9.2", To: "4.2.2"}}
	k := &killer{random: rand.New(rand.NewPCG(*killSeed, 0)), seen: map[string]bool{}}

	var restarts []string
	var file, rival string
	hook, stopHook, err := lab.ServeHook(ctx, func(ctx context.Context, step Step, b *Broker) error {
		restarts = append(restarts, fmt.Sprintf("%s%d", step, b.ID))
		// Whether or not run lives just now, its lease keeps out one from another directory.
		if _, err := lab.Migrator(ctx, "run", "--file", rival); err == nil || !strings.Contains(err.Error(), "another run is driving this cluster") {
			return errors.Join(errors.New("a second run was not refused"), err)
		}
		return nil
	})
	require.NoError(t, err)

	migrate := func(context.Context) error { // longer than one step may take
		for {
			p, err := lab.Env.Start("run", lab.migrator(nil, "run", "--file", file, "--confirm", lab.ClusterID)...)
			require.NoError(t, err)
			if killed, err := k.watch(ctx, p); !killed {
				log, _ := p.Log()
				t.Log(log)
				return errors.Join(err, stopHook())
			}
		}
	}
	require.NoError(t, r.perform(ctx, []step{{"seed", r.seed}, {"start the traffic", lab.StartTraffic}, {"start the bridge", lab.StartBridge}}))
	file, err = lab.WriteRunFile("run.properties", hook, "")
	require.NoError(t, err)
	rival, err = lab.WriteRunFile("rival.properties", hook, "rival")
	require.NoError(t, err)

	r.begun, r.result.Steps = nil, nil
	err = r.perform(ctx, []step{
		{"migrate", migrate},
		{"stop ZooKeeper", func(ctx context.Context) error {
			r.check(reportCheck(lab.path("report.json")))
			return errors.Join(lab.Settle(ctx, PhaseDecommissioned), lab.ZooKeeper.Stop(ctx))
		}},
		{"guarantees", r.tryGuarantees},
		{"audit", r.audit},
	})
	t.Logf("seed %d: killed %d times, after\n%s", *killSeed, len(k.points), strings.Join(k.points, ""))
	r.result.WriteText(t.Output())
	require.NoError(t, err)
	require.True(t, r.result.Passed)
	require.GreaterOrEqual(t, len(k.points), leastKills)
	require.ElementsMatch(t, []string{"mirror1", "mirror2", "mirror3", "kraft1", "kraft2", "kraft3"}, restarts, "no broker is restarted twice for a step")
}
