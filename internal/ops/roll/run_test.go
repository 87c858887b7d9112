package roll

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"kraftbridge/phases"
)

func TestControllerGoesLastAndLeadersReturn(t *testing.T) {
	t.Parallel()
	c := simulate(t, phases.Mirror, phases.Unflagged)
	result := c.ends(t, c.options(Mirror), Done, "")
	require.Equal(t, []int32{2, 3, 1}, restarted(result))
	require.Equal(t, 3, result.Restarts[0].Compared)
	for _, topic := range c.topics {
		require.Equal(t, topic.replicas[0], topic.leader)
	}
	require.Empty(t, c.ends(t, c.options(Mirror), Done, "").Restarts)
}

func TestAnotherClustersQuorumIsRefused(t *testing.T) {
	c := simulate(t, phases.DualWrite, phases.ZooKeeper)
	c.status.ClusterID = "other"
	_, err := c.run(t.Context(), t, c.options(KRaft))
	require.ErrorContains(t, err, "two clusters")
	require.Empty(t, c.acts())
}

func TestAStepWrongForThePhaseIsRefused(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		step   Step
		phase  phases.Phase
		mode   phases.Mode
		change func(*simulated)
		says   string
	}{
		{KRaft, phases.Mirror, phases.ZooKeeper, nil, "takeover` first"},
		{ZooKeeper, phases.DualWrite, phases.ZooKeeper, nil, "the phase is dual-write"},
		{Mirror, phases.DualWrite, phases.KRaft, nil, "the phase is dual-write"},
		{KRaft, phases.Starting, phases.Unflagged, nil, "the phase is starting"},
		{Mirror, phases.Starting, phases.KRaft, nil, "not the ones that took over"},
		{Rollback, phases.HandedOver, phases.KRaft, nil, "the phase is handed-over"},
		{Rollback, phases.Mirror, phases.Unflagged, nil, "the phase is mirror"},
		{Rollback, phases.DualWrite, phases.KRaft, func(c *simulated) { c.status.Rollback.Open, c.status.Rollback.Reason = false, "formatted" }, "formatted"},
		{KRaft, phases.DualWrite, phases.ZooKeeper, func(c *simulated) { c.status.Lost = true }, "no longer owns"},
		{KRaft, phases.DualWrite, phases.ZooKeeper, func(c *simulated) { c.status.Verifier.Divergent = 1 }, "ZooKeeper and the log differ"},
		{KRaft, phases.DualWrite, phases.ZooKeeper, func(c *simulated) { c.status.Transition = phases.Rollback }, "rollback is under way"},
		{KRaft, phases.DualWrite, phases.ZooKeeper, func(c *simulated) { c.status.LeaderID = -1 }, "not serving"},
		{Mirror, phases.Mirror, phases.Unflagged, func(c *simulated) { c.brokers[3].release = "2.5-IV0" }, "roll upgrade` first"},
		{Upgrade, phases.Mirror, phases.ZooKeeper, func(c *simulated) { c.brokers[3].release = "3.6-IV2" }, "before the migration flag"},
	} {
		t.Run(string(test.step)+" "+test.says, func(t *testing.T) {
			c := simulate(t, test.phase, test.mode)
			if test.change != nil {
				test.change(c)
			}
			o := c.options(test.step)
			o.Timeout = time.Nanosecond
			c.ends(t, o, Refused, test.says)
			require.Empty(t, c.acts())
		})
	}
}

func TestUpgradeGoesByTheBinariesAndAsksNoQuorum(t *testing.T) {
	t.Parallel()
	c := simulate(t, phases.Mirror, phases.Unflagged)
	c.status, c.brokers[1].release, c.brokers[3].release = nil, "2.5-IV0", "3.4-IV0"
	require.Equal(t, []int32{3, 1}, restarted(c.ends(t, c.options(Upgrade), Done, "")))
}

func TestTopicsThatCanNeverPassAreNamedAndCanBeExempted(t *testing.T) {
	t.Parallel()
	c := simulate(t, phases.DualWrite, phases.ZooKeeper)
	c.topics["one"] = &simulatedTopic{replicas: []int32{3}, leader: 3, minISR: 1}
	c.topics["app-strict"] = &simulatedTopic{replicas: []int32{2, 3}, leader: 2, minISR: 2}
	o := c.options(KRaft)
	result := c.ends(t, o, Refused, "topic one: has one replica")
	require.Equal(t, "topic app-strict", result.Problems[0].Subject)
	o.Exempt = []string{"one"}
	require.Len(t, c.ends(t, o, Refused, "2 replicas and min.insync.replicas=2").Problems, 1)
	require.Empty(t, c.acts())
	o.Exempt = []string{"one", " app-*"}
	c.ends(t, o, Done, "")
}

func TestTheGateBeforeStaysShut(t *testing.T) {
	t.Parallel()
	for says, change := range map[string]func(*simulated){
		"would be below min.insync.replicas=2": func(c *simulated) { c.brokers[3].lagging = true },
		"has ISR [1 2] of replicas [1 2 3]": func(c *simulated) {
			c.brokers[3].lagging, c.topics["t1"].minISR, c.topics["t2"].minISR, c.topics["t3"].minISR = true, 1, 1, 1
		},
		"broker 3: does not answer":      func(c *simulated) { c.brokers[3].frozen = true },
		"roll --stopped 3=HOST":          func(c *simulated) { c.brokers[3].down = true },
		"DescribeConfigs on every topic": func(c *simulated) { c.topics["t2"].denied = true },
	} {
		t.Run(says, func(t *testing.T) {
			c := simulate(t, phases.DualWrite, phases.ZooKeeper)
			change(c)
			o := c.options(KRaft)
			o.Timeout = time.Nanosecond
			c.ends(t, o, Refused, says)
			require.Empty(t, c.acts())
		})
	}
}

func TestTroubleAfterARestartHalts(t *testing.T) {
	t.Parallel()
	for says, spoil := range map[string]func(*simulatedBroker){
		"is not serving":                         func(b *simulatedBroker) { b.down = true },
		"has ISR":                                func(b *simulatedBroker) { b.lagging = true },
		"not registered and unfenced":            func(b *simulatedBroker) { b.fenced = true },
		"runs Kafka 3.9 with the migration flag": func(b *simulatedBroker) { b.mode = phases.ZooKeeper },
	} {
		t.Run(says, func(t *testing.T) {
			t.Parallel()
			c := simulate(t, phases.DualWrite, phases.ZooKeeper)
			c.onStart = func(id int32) { spoil(c.brokers[id]) }
			o := c.options(KRaft)
			o.Timeout = 3 * brief
			require.Equal(t, []int32{1, 2, 3}, c.ends(t, o, Halted, says).Remaining)
			require.Equal(t, []string{"stop 1", "kraft 1"}, c.acts())
		})
	}
}

func TestARelapseInTheSettleTimeHalts(t *testing.T) {
	t.Parallel()
	for says, spoil := range map[string]func(*simulatedBroker){
		"failed after it had rejoined": func(b *simulatedBroker) { b.frozen = true },
		"the ISRs to stay full":        func(b *simulatedBroker) { b.lagging = true },
	} {
		t.Run(says, func(t *testing.T) {
			t.Parallel()
			c := simulate(t, phases.DualWrite, phases.ZooKeeper)
			c.onEvent = func(e Event) {
				if e.Kind == Rejoined {
					spoil(c.brokers[e.Broker])
				}
			}
			o := c.options(KRaft)
			o.Settle, o.Timeout = brief, 3*brief
			c.ends(t, o, Halted, says)
			require.Len(t, c.acts(), 2)
		})
	}
}

func TestLostRecordsHaltUntilTheLossIsAccepted(t *testing.T) {
	t.Parallel()
	c := simulate(t, phases.DualWrite, phases.ZooKeeper)
	c.onStart = func(int32) { c.topics["t1"].end, c.topics["t2"].end, c.topics["t2"].id = 4, 0, 2 }
	result := c.ends(t, c.options(KRaft), Halted, "t1-0: ended at offset 10 before the restart, and now at 4")
	require.NotContains(t, result.Problems[1].Subject, "t2", "a topic that was made again has lost nothing")

	c.onStart, c.topics["t1"].end = func(int32) {}, 99
	c.ends(t, c.options(KRaft), Halted, "now at 4")
	require.NoError(t, os.Remove(filepath.Join(c.dir, "roll-cluster.json")))
	require.Equal(t, []int32{2, 3}, restarted(c.ends(t, c.options(KRaft), Done, "")))
}

func TestCanaryDeadlineAndPause(t *testing.T) {
	t.Parallel()
	c := simulate(t, phases.DualWrite, phases.ZooKeeper)
	o := c.options(KRaft)
	o.Until = time.Now()
	require.Empty(t, c.ends(t, o, Stopped, "").Restarts)
	o.Until, o.Limit = time.Time{}, 1
	require.Equal(t, []int32{2, 3}, c.ends(t, o, Stopped, "").Remaining)

	o.Limit, o.Pause, o.PauseFile = 0, brief, filepath.Join(c.dir, "pause")
	require.NoError(t, os.WriteFile(o.PauseFile, nil, 0o600))
	var passed time.Time
	c.onEvent = func(e Event) {
		switch {
		case strings.HasPrefix(e.Message, "paused while"):
			require.Len(t, c.acts(), 2)
			require.NoError(t, os.Remove(o.PauseFile))
		case e.Kind == Passed:
			passed = time.Now()
		case e.Kind == Restarting:
			require.NoFileExists(t, o.PauseFile)
			require.GreaterOrEqual(t, time.Since(passed), o.Pause)
		}
	}
	c.ends(t, o, Done, "")
}

func TestABrokerLeftStoppedIsResumedWithItsOffsets(t *testing.T) {
	t.Parallel()
	for _, step := range []Step{KRaft, Rollback} {
		c := simulate(t, phases.DualWrite, phases.ZooKeeper)
		o := c.options(KRaft)
		o.Hook[2] = `echo "stop $2" >>"$0/acts"; echo no such unit; exit 5`
		c.ends(t, o, Halted, "(exit status 5)\n  hook: no such unit")

		o = c.options(step)
		o.Hook[2], o.Until = `test "$3" = host1 && `+restartScript, time.Now()
		result, err := c.run(t.Context(), t, o)
		require.NoError(t, err)
		require.Equal(t, []string{"stop 1", "stop 1", string(step) + " 1"}, c.acts())
		require.Equal(t, 3, result.Restarts[0].Compared)
	}
}

func TestABrokerThatIsStillOnItsWayDownStaysInHand(t *testing.T) {
	t.Parallel()
	c := simulate(t, phases.DualWrite, phases.ZooKeeper)
	o := c.options(KRaft)
	o.Hook = []string{"false"}
	c.ends(t, o, Halted, "exit status 1")
	o = c.options(KRaft)
	o.Until = time.Now()
	require.Empty(t, c.ends(t, o, Stopped, "").Restarts)
	c.brokers[1].down = true
	require.Equal(t, []int32{1, 2, 3}, restarted(c.ends(t, c.options(KRaft), Done, "")))
}

func TestABrokerNamedAsStoppedGoesFirst(t *testing.T) {
	t.Parallel()
	c := simulate(t, phases.DualWrite, phases.ZooKeeper)
	c.brokers[3].down = true
	o := c.options(KRaft)
	o.Stopped = map[int32]string{3: "host3"}
	require.Equal(t, []int32{3, 1, 2}, restarted(c.ends(t, o, Done, "")))
}
