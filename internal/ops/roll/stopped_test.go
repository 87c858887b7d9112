package roll

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/base/statefile"
	"kraftbridge/internal/kafka/admin"
	"kraftbridge/phases"
)

// twoStopped has brokers 2 and 3 down, and a topic that prefers 2 and that only 3 can lead.
func twoStopped(t *testing.T) (*simulated, Options) {
	c := simulate(t, phases.DualWrite, phases.ZooKeeper)
	c.brokers[2].down, c.brokers[3].down = true, true
	c.topics["t2"].leader, c.topics["t3"].leader = 1, 1
	c.topics["pair"] = &simulatedTopic{id: 1, replicas: []int32{2, 3}, leader: -1, last: 3, minISR: 1, end: 10}
	o := c.options(KRaft)
	o.Stopped = map[int32]string{2: "host2", 3: "host3"}
	return c, o
}

func (c *simulated) leaveInHand(t *testing.T, id int32, ends ...End) {
	b := &Baseline{Version: statefile.Version, ClusterID: "cluster", Broker: id, Host: "host", Ends: ends}
	require.NoError(t, b.Write(filepath.Join(c.dir, "roll-cluster.json")))
}

func TestTwoStoppedBrokersAreBothStartedAndGetTheirLeaders(t *testing.T) {
	t.Parallel()
	c, o := twoStopped(t)
	require.Equal(t, []int32{2, 3, 1}, restarted(c.ends(t, o, Done, "")))
	for name, topic := range c.topics {
		require.Equal(t, topic.replicas[0], topic.leader, name)
	}
	require.Len(t, o.Stopped, 2, "the caller's map is its own")
}

func TestOnlyWhatAStoppedBrokerExplainsIsExcused(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		onStart func(c *simulated, id int32)
		says    string
		starts  int
	}{
		"a running broker lags":    {func(c *simulated, _ int32) { c.brokers[1].lagging = true }, "has ISR [2] of", 1},
		"the second does not join": {func(c *simulated, id int32) { c.brokers[3].lagging = id == 3 }, "for broker 3 to rejoin", 2},
		"the first dies again":     {func(c *simulated, id int32) { c.brokers[2].down = id == 3 }, "broker 2: is not running", 2},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, o := twoStopped(t)
			c.onStart, o.Timeout = func(id int32) { test.onStart(c, id) }, 3*brief
			c.ends(t, o, Halted, test.says)
			require.Equal(t, []string{"stop 2", "kraft 2", "stop 3", "kraft 3"}[:2*test.starts], c.acts())
		})
	}
	require.False(t, stranded(admin.Partition{Leader: -1, Replicas: []int32{2, 3}, ISR: []int32{2}}, []int32{3}))
	require.False(t, stranded(admin.Partition{Leader: -1, Replicas: []int32{1, 2}}, []int32{3}))
	require.True(t, stranded(admin.Partition{Leader: -1, Replicas: []int32{2, 3}}, []int32{3}))
}

func TestOffsetsThatWaitForAStoppedBrokerAreComparedAfterIt(t *testing.T) {
	t.Parallel()
	c, o := twoStopped(t)
	c.topics["t2"].minISR, c.topics["t2"].end, o.Exempt = 3, 0, []string{"t2"} // an old checkpoint, until its ISR is full
	c.leaveInHand(t, 2, End{Topic: "t1", Offset: 10}, End{Topic: "t2", Offset: 10}, End{Topic: "pair", Offset: 10})
	o.Hook[2] = `test $2 != 3 && { ` + restartScript + `; }`
	require.Equal(t, 1, c.ends(t, o, Halted, "the hook failed on broker 3").Restarts[0].Compared)

	c.onStart = func(int32) { c.topics["t2"].end, c.topics["pair"].end = 10, 4 }
	o.Hook[2], o.Stopped = restartScript, nil
	result := c.ends(t, o, Halted, "pair-0: ended at offset 10 before the restart, and now at 4")
	require.Equal(t, "broker 3", result.Problems[1].Subject, "t2 has lost nothing")
}

func TestStoppedBrokersGoBeforeARunningOneInHand(t *testing.T) {
	t.Parallel()
	c, o := twoStopped(t)
	c.leaveInHand(t, 1)
	require.Equal(t, []int32{2, 3, 1}, restarted(c.ends(t, o, Done, "")))
}
