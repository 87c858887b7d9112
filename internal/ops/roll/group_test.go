package roll

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"kraftbridge/phases"
)

// racked is a cluster with brokers 1, 4, ... in rack a, 2, 5, ... in b, and 3, 6, ... in c. Each partition has a
// replica in each rack.
type racked struct {
	*simulated
	events []Event
}

func simulateRacks(t *testing.T, n int32, phase phases.Phase, mode phases.Mode) *racked {
	c := &racked{simulated: simulate(t, phase, mode)}
	for id := int32(1); id <= n; id++ {
		c.brokers[id] = &simulatedBroker{mode: mode, release: "3.9-IV0", kraft: "4.2", retention: "-1", rack: string('a' + (id-1)%3)}
		c.topics[fmt.Sprint("t", id)] = &simulatedTopic{id: 1, replicas: []int32{id, id%n + 1, (id+1)%n + 1}, leader: id, minISR: 2, end: 10}
	}
	c.onEvent = func(e Event) { c.events = append(c.events, e) }
	return c
}

func (c *racked) byRack(step Step) Options {
	o := c.options(step)
	o.ByRack = true
	return o
}

// groups lists the brokers whose hooks began between one pass and the next.
func (c *racked) groups() (groups [][]int32) {
	passed := true
	for _, e := range c.events {
		switch {
		case e.Kind == Restarting && passed:
			groups, passed = append(groups, []int32{e.Broker}), false
		case e.Kind == Restarting:
			groups[len(groups)-1] = append(groups[len(groups)-1], e.Broker)
		case e.Kind == Passed:
			passed = true
		}
	}
	return groups
}

func (c *racked) said() string { return fmt.Sprint(c.events) }

func (c *racked) inHand(t *testing.T) []int32 {
	inHand, err := stateIn(c.dir, "cluster").inHand()
	require.NoError(t, err)
	return inHand.ids()
}

func TestSixtyBrokersInThreeRacksTakeThreeWaits(t *testing.T) {
	t.Parallel()
	c := simulateRacks(t, 60, phases.Mirror, phases.Unflagged)
	result := c.ends(t, c.byRack(Mirror), Done, "")
	groups := c.groups()
	require.Len(t, groups, 3)
	for i, rack := range []string{"b", "c", "a"} {
		require.Len(t, groups[i], 20)
		for _, id := range groups[i] {
			require.Equal(t, rack, c.brokers[id].rack)
		}
	}
	require.Equal(t, []string{"stop 1", "mirror 1"}, c.acts()[118:], "the controller stops once every other broker is past its stop")
	require.Len(t, result.Restarts, 60)
	for _, restart := range result.Restarts {
		require.Equal(t, 3, restart.Compared)
		require.NotZero(t, restart.Settings)
	}
	for name, topic := range c.topics {
		require.Equal(t, topic.replicas[0], topic.leader, name)
	}
	require.Regexp(t, `20 of 60 brokers done, about \w+ left.*40 of 60 brokers done, about.*60 of 60 brokers done]`, c.said())
	require.Zero(t, InHand(c.dir, "cluster"))
}

func TestARackGoesTogetherOnlyWhereEveryPartitionCanSpareIt(t *testing.T) {
	t.Parallel()
	whole, split := [][]int32{{1, 4, 7}, {2, 5, 8}, {3, 6, 9}}, [][]int32{{1, 7}, {2, 5, 8}, {3, 6, 9}, {4}}
	for name, test := range map[string]struct {
		replicas []int32
		minISR   int
		want     [][]int32
	}{
		"its only two replicas":      {[]int32{1, 4}, 1, split},
		"below min.insync.replicas":  {[]int32{1, 4, 2}, 2, split},
		"at min.insync.replicas":     {[]int32{1, 4, 2}, 1, whole},
		"exempt, but not for two":    {[]int32{1, 4, 2}, 3, split},
		"exempt, with one in a rack": {[]int32{1, 2, 3}, 3, whole},
		"exempt, with one replica":   {[]int32{4}, 1, whole},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := simulateRacks(t, 9, phases.DualWrite, phases.ZooKeeper)
			c.topics["odd"] = &simulatedTopic{replicas: test.replicas, leader: test.replicas[0], minISR: test.minISR}
			o := c.byRack(KRaft)
			o.Exempt = []string{"odd"}
			c.ends(t, o, Done, "")
			require.Equal(t, test.want, c.groups())
			require.Equal(t, len(test.want) > 3, strings.Contains(c.said(), "the rack is split: partition odd-0"), c.said())
		})
	}
}

func TestSomeBrokersGoAlone(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		change  func(*racked, *Options)
		outcome Outcome
		want    [][]int32
		says    string
	}{
		"without a rack": {
			func(c *racked, _ *Options) { c.brokers[2].rack, c.brokers[5].rack = "", "" },
			Done, [][]int32{{2}, {3, 6}, {5}, {4, 1}}, "broker 5 has no broker.rack",
		},
		"stopped": {
			func(c *racked, o *Options) { c.brokers[5].down, o.Stopped = true, map[int32]string{5: "host5"} },
			Done, [][]int32{{5}, {2}, {3, 6}, {4, 1}}, "1 of 6 brokers done",
		},
		"the first on a new protocol": {
			func(c *racked, _ *Options) {
				for _, b := range c.brokers {
					b.protocol = "2.8"
				}
			},
			Done, [][]int32{{2}, {3, 6}, {5}, {4, 1}}, "cannot be undone",
		},
		"the controller of a split rack": {
			func(c *racked, _ *Options) {
				c.topics["odd"] = &simulatedTopic{replicas: []int32{1, 4}, leader: 1, minISR: 1}
			},
			Done, [][]int32{{2, 5}, {3, 6}, {4}, {1}}, "cannot spare broker 1",
		},
		"a canary":            {func(_ *racked, o *Options) { o.Limit = 1 }, Stopped, [][]int32{{2}}, "1 of 6"},
		"the last of a limit": {func(_ *racked, o *Options) { o.Limit = 5 }, Stopped, [][]int32{{2, 5}, {3, 6}, {4}}, "5 of 6"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := simulateRacks(t, 6, phases.Mirror, phases.Unflagged)
			o := c.byRack(Mirror)
			test.change(c, &o)
			c.ends(t, o, test.outcome, "")
			require.Equal(t, test.want, c.groups())
			require.Contains(t, c.said(), test.says)
		})
	}
}

func TestTheControllerDoesNotFollowIntoTrouble(t *testing.T) {
	t.Parallel()
	c := simulateRacks(t, 6, phases.Mirror, phases.Unflagged)
	c.onStart = func(id int32) { c.brokers[2].lagging = id == 4 }
	o := c.byRack(Mirror)
	o.Timeout = 3 * brief
	c.ends(t, o, Halted, "for broker 4 to rejoin")
	require.NotContains(t, c.acts(), "stop 1")
}

// killedInRackA interrupts a roll while the hooks of brokers 1, 4 and 7 run. Then 1 is started, and the others are not.
func killedInRackA(t *testing.T) *racked {
	c := simulateRacks(t, 9, phases.DualWrite, phases.ZooKeeper)
	o := c.byRack(KRaft)
	o.Hook[2] = `echo "stop $2" >>"$0/acts"; while test -e "$0/hold$2"; do sleep 0.05; done; test $2 = 1 && echo "$1 $2" >>"$0/acts"`
	hold := func(id int) string { return filepath.Join(c.dir, fmt.Sprint("hold", id)) }
	for _, id := range []int{1, 4, 7} {
		require.NoError(t, os.WriteFile(hold(id), nil, 0o600))
	}
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	ended := make(chan error, 1)
	go func() {
		_, err := c.run(ctx, t, o)
		ended <- err
	}()
	require.Eventually(t, func() bool { return len(c.acts()) == 3 }, o.Timeout, 10*time.Millisecond, "the hooks run at the same time")
	interrupt()
	require.ErrorContains(t, <-ended, "the hook goes on")
	require.Equal(t, []int32{1, 4, 7}, c.inHand(t))
	_, err := ReadBaseline(stateIn(c.dir, "cluster").journal())
	require.ErrorContains(t, err, "names broker -1", "the reader of one broker's file refuses a group's")

	require.NoError(t, os.Remove(hold(1)))
	require.NoError(t, os.Remove(hold(4)))
	require.Eventually(t, func() bool { return len(c.acts()) == 4 }, o.Timeout, 10*time.Millisecond)
	o.Timeout = brief
	c.ends(t, o, Refused, "the hook of an earlier roll")
	require.NoError(t, os.Remove(hold(7)))
	c.events = nil
	return c
}

func TestARollKilledInAGroupIsResumed(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		step   Step
		byRack bool
		want   [][]int32
	}{
		"by rack":        {KRaft, true, [][]int32{{4, 7}, {2, 5, 8}, {3, 6, 9}}},
		"by broker":      {KRaft, false, [][]int32{{4}, {7}, {2}, {3}, {5}, {6}, {8}, {9}}},
		"back by rack":   {Rollback, true, [][]int32{{4, 7}, {1}}},
		"back by broker": {Rollback, false, [][]int32{{4}, {7}, {1}}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := killedInRackA(t)
			o := c.options(test.step)
			o.ByRack, o.Hook[2] = test.byRack, `test "$3" = host$2 && { `+restartScript+`; }`
			result := c.ends(t, o, Done, "")
			require.Equal(t, test.want, c.groups())
			require.ElementsMatch(t, []int32{1, 4, 7}, restarted(result)[:3])
			for _, restart := range result.Restarts {
				require.Equal(t, 3, restart.Compared)
				require.NotZero(t, restart.Settings)
			}
			require.Empty(t, c.inHand(t))
		})
	}
}

func TestALossOnAnyBrokerOfAResumedGroupHalts(t *testing.T) {
	t.Parallel()
	c := killedInRackA(t)
	c.topics["t7"].end = 4
	c.ends(t, c.byRack(KRaft), Halted, "records were lost in the restart of broker 7")
	c.topics["t7"].end = 99
	c.ends(t, c.options(KRaft), Halted, "now at 4")
}

func TestAFailedHookLeavesTheOthersToFinish(t *testing.T) {
	t.Parallel()
	c := simulateRacks(t, 9, phases.DualWrite, phases.ZooKeeper)
	o := c.byRack(KRaft)
	o.Hook[2] = `echo "stop $2" >>"$0/acts"; echo "output of $2"; test $2 != 4 || { touch "$0/failed"; exit 5; }
		until test -e "$0/failed"; do sleep 0.05; done; echo "$1 $2" >>"$0/acts"`
	result := c.ends(t, o, Halted, "the hook failed on broker 4 (exit status 5)\n  hook: output of 4\n  broker 4: may be stopped")
	require.Len(t, result.Problems, 2)
	require.Equal(t, []int32{1, 7}, restarted(result))
	require.Equal(t, []int32{4}, c.inHand(t))
	require.Equal(t, []int32{4, 2, 5, 8, 3, 6, 9}, restarted(c.ends(t, c.byRack(KRaft), Done, "")))
}

func TestARackThatCannotCatchUpIsRolledBack(t *testing.T) {
	t.Parallel()
	for _, byRack := range []bool{true, false} {
		c := simulateRacks(t, 6, phases.DualWrite, phases.ZooKeeper)
		c.onStart = func(id int32) { c.brokers[id].lagging = c.brokers[id].mode == phases.KRaft }
		o := c.byRack(KRaft)
		o.Timeout = 3 * brief
		c.ends(t, o, Halted, "for brokers 1, 4 to rejoin")
		o = c.options(Rollback)
		o.ByRack = byRack
		require.Equal(t, []int32{1, 4}, restarted(c.ends(t, o, Done, "")))
	}
}

func TestAChangedSettingIsToldBeforeTheSlowestHookEnds(t *testing.T) {
	t.Parallel()
	c := simulateRacks(t, 6, phases.DualWrite, phases.ZooKeeper)
	c.onStart = func(id int32) { c.brokers[id].retention = "5" }
	c.onEvent = func(e Event) {
		if strings.Contains(e.Message, "STOP BROKER 1 NOW") {
			require.NoError(t, os.WriteFile(filepath.Join(c.dir, "told"), nil, 0o600))
		}
	}
	o := c.byRack(KRaft)
	o.Hook[2] = `until test $2 = 1 -o -e "$0/told"; do sleep 0.05; done; ` + restartScript
	require.Contains(t, c.ends(t, o, Halted, "STOP BROKER 4 NOW").Reason, "STOP BROKER 1 NOW")

	c.onStart = func(id int32) { c.brokers[id].retention = "-1" }
	c.ends(t, c.options(KRaft), Done, "")
	require.True(t, slices.Equal([]string{"stop 1", "kraft 1", "stop 4", "kraft 4"}, c.acts()[4:8]), "both are mended first: %v", c.acts())
}

func TestTheTimeLeftCountsWaitsAndPauses(t *testing.T) {
	measured := pace{groups: 2, spent: 3 * time.Minute}
	require.Equal(t, "40 of 60 brokers done, about 2m30s left", measured.line(40, 60, 1, time.Minute))
	require.Equal(t, "2 of 60 brokers done, about 1h27m left", measured.line(2, 60, 58, 0))
	require.Equal(t, "60 of 60 brokers done", measured.line(60, 60, 0, time.Minute))
	require.Equal(t, "1 of 3 brokers done", pace{}.line(1, 3, 2, 0), "nothing has been measured")
}
