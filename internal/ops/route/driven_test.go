package route

import (
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/phases"
)

func TestADriverActsWithoutNodesOnlyWhileNoBrokerNeedsThem(t *testing.T) {
	f := Facts{To: to, Driven: true, Phase: phases.Starting}
	require.Equal(t, Wait, Decide(f, everything).Verdict, "the nodes may only be down")
	require.Equal(t, Wait, Decide(f, Goal{Back: true}).Verdict)
	f.Untouched = true
	require.Equal(t, Decision{Verdict: Do, Step: RemoveNodes}, Decide(f, Goal{Back: true}))
	for _, step := range []Step{Plan, StartNodes} {
		require.Equal(t, Decision{Verdict: Do, Step: step}, Decide(f, everything))
		f.Done = append(f.Done, step)
	}
	require.Equal(t, Wait, Decide(f, everything).Verdict)
}

func TestTheWayBack(t *testing.T) {
	back, mixed := Goal{Back: true}, []phases.Mode{phases.KRaft, phases.ZooKeeper}
	f := Facts{Driven: true, Led: true, Phase: phases.DualWrite, Modes: mixed, Trouble: "the claim is lost"}
	require.Equal(t, []Step{RollRollback, Rollback, RollZooKeeper, RemoveNodes}, back.Left(f))
	require.Equal(t, Decision{Verdict: Do, Step: RollRollback}, Decide(f, back))

	f.Phase, f.Done = phases.Mirror, []Step{RollZooKeeper}
	require.Equal(t, Wait, Decide(f, back).Verdict, "a broker has the flag again, or is down")
	f.Untouched = true
	require.Equal(t, RemoveNodes, Decide(f, back).Step)

	f.Phase, f.Underway = phases.DualWrite, phases.Handover
	require.Equal(t, Wait, Decide(f, back).Verdict, "it may yet be given up")
	f.Phase, f.Underway = phases.HandedOver, phases.None
	require.Equal(t, Halt, Decide(f, back).Verdict)
}

func TestTheStayComesBeforeTheHandoverIsOffered(t *testing.T) {
	f := Facts{To: to, Led: true, Stays: true, Phase: phases.DualWrite, Modes: []phases.Mode{phases.KRaft}, Done: []Step{VerifyDualWrite}}
	require.Equal(t, Arrived, Decide(f, Goal{Until: DualWrite}).Verdict)
	require.Equal(t, Decision{Verdict: Do, Step: Stay}, Decide(f, Goal{Until: Decommissioned}))
	f.Done = append(f.Done, Stay)
	require.Equal(t, Decision{Verdict: Unconfirmed, Step: Handover}, Decide(f, Goal{Until: Decommissioned}))
}
