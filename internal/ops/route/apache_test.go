package route

import (
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/phases"
)

func TestDecideAroundApache(t *testing.T) {
	const z, u, k = phases.ZooKeeper, phases.Unflagged, phases.KRaft
	forward, back, checked := Goal{Until: Decommissioned}, Goal{Back: true}, []Step{Plan, TopicIDs}
	do := func(step Step) Decision { return Decision{Verdict: Do, Step: step} }
	for name, c := range map[string]struct {
		facts Facts
		goal  Goal
		want  Decision
	}{
		"run starts the controllers":         {Facts{Phase: phases.Starting, Untouched: true, Done: []Step{Plan}}, forward, do(StartNodes)},
		"but not beside flagged brokers":     {Facts{Phase: phases.Starting}, forward, Decision{Verdict: Wait}},
		"nor beside an old /migration":       {Facts{Phase: phases.Starting, Untouched: true, Hazard: true, Trouble: "old"}, forward, Decision{Verdict: Halt, Reason: "old"}},
		"two brokers are left":               {Facts{Phase: phases.Mirror, Led: true, Whole: true, Modes: []phases.Mode{z, u, u}, Done: checked}, forward, do(RollMirror)},
		"the last is the takeover's":         {Facts{Phase: phases.Mirror, Led: true, Whole: true, Modes: []phases.Mode{z, z, u}, Done: checked}, forward, do(Takeover)},
		"and --until mirror stops before it": {Facts{Phase: phases.Mirror, Led: true, Whole: true, Modes: []phases.Mode{z, z, u}, Done: checked}, Goal{Until: Mirror}, Decision{Verdict: Arrived}},
		"nobody else finishes a handover":    {Facts{Phase: phases.HandedOver, Underway: phases.Handover}, Goal{Until: Decommissioned, Confirmed: true}, do(Handover)},
		"it needs the id, also after a hand": {Facts{Phase: phases.HandedOver, Led: true, Unmarked: true}, forward, Decision{Verdict: Unconfirmed, Step: Handover}},
		"back from mid-roll":                 {Facts{Phase: phases.DualWrite, Led: true, Modes: []phases.Mode{k, z, z}}, back, do(RollRollback)},
		"not without a leader":               {Facts{Phase: phases.DualWrite}, back, Decision{Verdict: Wait}},
		"nobody else finishes a rollback":    {Facts{Phase: phases.DualWrite, Underway: phases.Rollback, Modes: []phases.Mode{u}}, back, do(Rollback)},
		"controllers stop before the flags":  {Facts{Phase: phases.Mirror, Led: true, Modes: []phases.Mode{z, u, u}}, back, do(Rollback)},
		"which go with no controller":        {Facts{Phase: phases.Starting}, back, do(RollZooKeeper)},
	} {
		c.facts.Apache = true
		require.Equal(t, c.want, Decide(c.facts, c.goal), name)
	}
}
