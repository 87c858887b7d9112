package roll

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/base/statefile"
	"kraftbridge/internal/kafka/effective"
	"kraftbridge/internal/ops/plan"
	"kraftbridge/phases"
)

func waived(t *testing.T, lines string) []plan.Waiver {
	waivers, err := plan.ParseWaivers("test", lines)
	require.NoError(t, err)
	return waivers
}

const shortened = "STOP BROKER 1 NOW: Kafka deletes records by them, from 30 s after its start\n  broker 1: log.retention.ms is 5, and was -1"

// halted is a cluster whose first broker has come back with a shorter retention, as each will.
func halted(t *testing.T) *simulated {
	c := simulate(t, phases.DualWrite, phases.ZooKeeper)
	c.onStart = func(id int32) { c.brokers[id].retention, c.brokers[id].lagging = "5", true }
	c.ends(t, c.options(KRaft), Halted, shortened)
	require.EqualValues(t, 2, c.topics["t1"].leader, "it is found before the broker is in sync, or leads")
	c.brokers[1].lagging, c.onStart = false, func(id int32) { c.brokers[id].retention = "5" }
	return c
}

func TestAChangedSettingHaltsUntilItIsMendedOrAccepted(t *testing.T) {
	t.Parallel()
	mend := func(c *simulated) { c.onStart = func(id int32) { c.brokers[id].retention = "-1" } }
	for name, then := range map[string]func(*testing.T, *simulated){
		"again": func(t *testing.T, c *simulated) {
			o := c.options(KRaft)
			o.Waivers = waived(t, "setting-changed num.io.threads")
			c.ends(t, o, Halted, shortened)
			require.NotContains(t, c.acts(), "stop 2")
		},
		"accepted": func(t *testing.T, c *simulated) {
			o := c.options(KRaft)
			o.Waivers = waived(t, "setting-changed log.retention.ms")
			require.NotZero(t, c.ends(t, o, Done, "").Restarts[0].Settings)
			require.Len(t, c.acts(), 6, "each broker was restarted once")
		},
		"mended by the hook": func(t *testing.T, c *simulated) {
			mend(c)
			c.ends(t, c.options(KRaft), Done, "")
			require.Len(t, c.acts(), 8)
		},
		"stopped, as told": func(t *testing.T, c *simulated) {
			c.brokers[1].down = true
			c.ends(t, c.options(KRaft), Halted, shortened)
		},
		"rolled back": func(t *testing.T, c *simulated) {
			mend(c)
			require.Equal(t, []int32{1}, restarted(c.ends(t, c.options(Rollback), Done, "")))
		},
		"rolled back in vain": func(t *testing.T, c *simulated) { c.ends(t, c.options(Rollback), Halted, shortened) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			then(t, halted(t))
		})
	}
}

func TestABrokerThatIgnoresADynamicSettingHoldsBackARollFromAnywhere(t *testing.T) {
	t.Parallel()
	c := simulate(t, phases.DualWrite, phases.ZooKeeper)
	c.dynamic, c.brokers[1].mode, c.brokers[1].retention = "-1", phases.KRaft, "5"
	c.ends(t, c.options(KRaft), Refused, "broker 1: log.retention.ms is 5, and the cluster's dynamic setting is -1")
}

func TestADynamicChangeDuringTheRestartIsNoFault(t *testing.T) {
	t.Parallel()
	c := simulate(t, phases.DualWrite, phases.ZooKeeper)
	c.onStart = func(int32) {
		c.dynamic += "7"
		for _, b := range c.brokers {
			b.retention = c.dynamic
		}
	}
	c.ends(t, c.options(KRaft), Done, "")
}

func TestAJournalWithoutSettingsIsSaidToHaveNone(t *testing.T) {
	t.Parallel()
	c := simulate(t, phases.DualWrite, phases.KRaft)
	require.NoError(t, (&Baseline{Version: statefile.Version, ClusterID: "cluster", Broker: 1}).Write(stateIn(c.dir, "cluster").journal()))
	var last Event
	c.onEvent = func(e Event) { last = e }
	require.Zero(t, c.ends(t, c.options(KRaft), Done, "").Restarts[0].Settings)
	require.Contains(t, last.Message, "settings were not compared")
}

func TestSaveKeepsTheSettingsOfBeforeAFailedTry(t *testing.T) {
	path := filepath.Join(t.TempDir(), "offsets")
	at := func(step Step, broker int32, value string) *Baseline {
		settings := &effective.Settings{Broker: map[string]effective.Setting{"k": {Value: value}}}
		return &Baseline{Version: statefile.Version, ClusterID: "c", Broker: broker, Step: step, Settings: settings}
	}
	saved := func(b *Baseline) string {
		require.NoError(t, b.Save(path))
		return b.Settings.Broker["k"].Value
	}
	require.Equal(t, []string{"a", "b", "b"}, []string{saved(at(Mirror, 1, "a")), saved(at(KRaft, 1, "b")), saved(at(KRaft, 1, "c"))})
	failed := at(KRaft, 1, "b")
	failed.Changed = []string{"k"}
	require.NoError(t, failed.Write(path))
	require.ErrorContains(t, at(KRaft, 2, "b").Save(path), "broker 1: had other values of k")
	require.Equal(t, "b", saved(at(Rollback, 1, "c")))
}
