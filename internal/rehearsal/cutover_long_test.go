//go:build kafka && long

package rehearsal

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"kraftbridge/internal/test/realtest"
	"kraftbridge/testenv"
)

func TestSecuredCutoverRehearsal(t *testing.T) {
	for _, security := range []Security{MutualTLS, SCRAM, Kerberos} {
		t.Run(string(security), func(t *testing.T) {
			opts := testOptions(t, "3.9.2", "4.2.2")
			opts.Security = security
			rehearse(t, Plan{Options: opts, Cutover: true})
		})
	}
}

func TestCutoverRehearsal(t *testing.T) {
	for _, from := range []string{"2.5.1", "2.8.2", "3.6.2"} {
		t.Run(from, func(t *testing.T) {
			result := rehearse(t, Plan{Options: testOptions(t, from, "4.2.2"), Cutover: true})
			require.Positive(t, result.Downtime)
		})
	}
}

// trial is one cluster that is stopped once and started several times from copies of its directories.
type trial struct {
	*cutoverRun
	t   *testing.T
	ctx context.Context
}

// One cluster shows an undo, two orders of starting, and a start without the preparation.
func TestCutoverUndoOrdersAndRecovery(t *testing.T) {
	plan := Plan{Options: testOptions(t, "2.5.1", "4.2.2"), Progress: t.Output()}
	// Without controlled shutdown the brokers stop at once. The controller's file has unclean election on for every topic.
	plan.BridgeNodes, plan.BrokerProperties = 1, testenv.Properties{"controlled.shutdown.enable": "false", uncleanKey: "true"}
	c := trial{&cutoverRun{run: &run{plan: plan, env: realtest.Env(t)}}, t, t.Context()}
	require.NoError(t, c.perform(c.ctx, c.setUp()))
	l, b := c.lab, c.lab.Brokers

	c.part("undo", func(c trial) {
		c.exit3("it is registered in ZooKeeper")(l.cutover(c.ctx, "inspect", append(l.toZooKeeper(), "--file", l.oldFile(b[0]))...))
		c.stopTogether()
		c.ok(l.cutover(c.ctx, "all", slices.Concat(l.toZooKeeper(), fileFlags(l.cutoverFiles()), []string{"--without-record"})...))
		c.ok(l.Migrator(c.ctx, append([]string{"cutover", "undo"}, fileFlags(l.cutoverFiles())...)...))
		require.NoError(c.t, startBrokers(c.ctx, b[0], b[1]))
		require.NoError(c.t, startBrokers(c.ctx, b[2]))
		c.exit3("a process holds its lock")(l.Migrator(c.ctx, "cutover", "undo", "--file", l.oldFile(b[0])))
		c.allData()
		require.NoError(c.t, c.hazards.lag(c.ctx))
		c.ok(l.cutover(c.ctx, "record", l.BrokerFlags()...))
		c.stopTogether()
		c.exit3("it is stale")(l.cutover(c.ctx, "build", l.toZooKeeper()...))
		require.NoError(c.t, c.hazards.checkStopped())
		require.NoError(c.t, l.switchBrokers())
		for _, broker := range b {
			c.copy(broker.Dir, broker.Dir+".stopped")
		}
		c.copy(l.path("cutover"), l.path("cutover.stopped"))
	})

	c.part("the broker that lagged starts first", func(c trial) {
		c.ok(l.cutover(c.ctx, "all", append(l.toZooKeeper(), fileFlags(l.cutoverFiles())...)...))
		require.NoError(c.t, l.startControllers())
		require.NoError(c.t, startBrokers(c.ctx, b[2]))
		c.exit3(laggedTopic + "-0\",\n      \"message\": \"it has no leader")(l.cutover(c.ctx, "verify", append(l.BrokerFlags(), "--wait", "2s", "--output", "json")...))
		require.NoError(c.t, startBrokers(c.ctx, b[1]))
		require.NoError(c.t, startBrokers(c.ctx, b[0]))
		c.passes()
		c.exit3("has already run in KRaft mode")(l.Migrator(c.ctx, "cutover", "undo", "--file", l.oldFile(b[0])))
	})

	c.part("unprepared brokers, and the way back in the opposite order", func(c trial) {
		c.reset()
		c.ok(l.cutover(c.ctx, "inspect", append(l.toZooKeeper(), fileFlags(l.cutoverFiles()[:len(b)])...)...))
		c.ok(l.cutover(c.ctx, "build", l.toZooKeeper()...))
		c.ok(l.cutover(c.ctx, "prepare", append(l.toZooKeeper(), "--file", l.Nodes[0].ConfigFile)...))
		require.NoError(c.t, l.startControllers())
		require.NoError(c.t, startBrokers(c.ctx, b...))
		require.NoError(c.t, l.AwaitHealthy(c.ctx), "the loss does not show in the cluster's health")
		// New records carry the end offset past the old one, and must not hide the loss.
		intruder := &hazards{lab: l, written: map[string][]written{}}
		require.NoError(c.t, intruder.write(c.ctx, compactedTopic, 2*len(c.hazards.written[compactedTopic]), 8))
		c.exit3(compactedTopic+"-0.*-stray", "started again at 0; look on broker", "cutover all --recover")(l.verifyCutover(c.ctx))

		c.stopTogether()
		require.NoError(c.t, l.Nodes[0].Stop(c.ctx))
		all := append(l.toZooKeeper(), fileFlags(l.cutoverFiles())...)
		c.exit3("give --recover")(l.cutover(c.ctx, "all", all...))
		c.ok(l.cutover(c.ctx, "all", append(all, "--recover")...))
		require.NoError(c.t, l.startControllers())
		for _, broker := range b {
			require.NoError(c.t, startBrokers(c.ctx, broker))
		}
		c.passes()
	})
}

// part runs a subtest that the next ones build on.
func (c trial) part(name string, do func(trial)) {
	require.True(c.t, c.t.Run(name, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Second)
		defer cancel()
		do(trial{c.cutoverRun, t, ctx})
	}))
}

func fileFlags(files []string) (flags []string) {
	for _, file := range files {
		flags = append(flags, "--file", file)
	}
	return flags
}

func (c trial) ok(out string, err error) {
	c.t.Helper()
	c.t.Log(out)
	require.NoError(c.t, err)
}

func (c trial) exit3(texts ...string) func(string, error) {
	return func(out string, err error) {
		c.t.Helper()
		c.t.Log(out)
		var exit *exec.ExitError
		require.ErrorAs(c.t, err, &exit)
		require.Equal(c.t, 3, exit.ExitCode(), err)
		for _, text := range texts {
			require.Contains(c.t, out, text)
		}
	}
}

func (c trial) stopTogether() {
	stopped := make(chan error)
	for _, b := range c.lab.Brokers {
		go func() { stopped <- b.Stop(c.ctx) }()
	}
	for range c.lab.Brokers {
		require.NoError(c.t, <-stopped)
	}
}

// copy keeps the times of the files, by which a report knows its directories.
func (c trial) copy(from, to string) {
	require.NoError(c.t, os.RemoveAll(to))
	c.ok(c.env.Run(c.ctx, "cp", "cp", "-Rp", from, to))
}

// reset ends the KRaft cluster, and puts every directory back as it was at the stop.
func (c trial) reset() {
	for _, b := range c.lab.Brokers {
		b.Kill()
		c.copy(b.Dir+".stopped", b.Dir)
	}
	c.lab.Nodes[0].Kill()
	require.NoError(c.t, os.RemoveAll(c.lab.Nodes[0].Dir))
	c.copy(c.lab.path("cutover.stopped"), c.lab.path("cutover"))
}

// allData reads back every record and committed offset, and leaves the transaction and the moves as they are.
func (c trial) allData() {
	for _, topic := range []string{oldTopic, trimmedTopic, openTxnTopic, laggedTopic, movingTopic, shiftingTopic} {
		require.NoError(c.t, c.hazards.readsBack(c.ctx, topic))
	}
	require.NoError(c.t, c.hazards.compactedHolds(c.ctx))
	report, err := c.lab.Traffic.Audit(c.ctx)
	require.NoError(c.t, err)
	require.NoError(c.t, report.Err())
}

func (c trial) passes() {
	c.ok(c.lab.verifyCutover(c.ctx))
	c.allData()
	require.NoError(c.t, c.hazards.transactionHolds(c.ctx))
	require.NoError(c.t, c.hazards.laggedHolds(c.ctx))
	// The default that the cutover set is gone, so the brokers' files count again.
	require.NoError(c.t, c.lab.WithAdmin(func(admin *kadm.Client) error {
		return c.lab.Await(c.ctx, "the cluster's default to be unset", func() error {
			defaults, err := admin.DescribeBrokerConfigs(c.ctx)
			if err == nil && slices.ContainsFunc(defaults[0].Configs, func(c kadm.Config) bool { return c.Key == uncleanKey }) {
				return errors.New("it is still set")
			}
			return err
		})
	}))
}
