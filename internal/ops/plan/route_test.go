package plan_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/ops/plan"
)

func endsDowngrade(s plan.Step) bool { return s.EndsDowngrade }

func TestTheLiveRouteSaysWhereADowngradeEnds(t *testing.T) {
	steps := scene{sample: "2.5.1", facts: running("2.5", 205)}.plan(t).Route.Steps
	require.Equal(t, "Start the bridge", steps[0].Title, "as run does")
	require.Contains(t, steps[1].Commands[0], "config upgrade --file server.properties --from 2.5 ")
	require.Contains(t, steps[slices.IndexFunc(steps, endsDowngrade)].Commands[0], "config mirror")
	require.False(t, slices.ContainsFunc(scene{}.plan(t).Route.Steps, endsDowngrade), "no protocol version is raised")
}

func TestTheCutoverRoute(t *testing.T) {
	s := scene{sample: "2.5.1", broker: "create.topic.policy.class.name=com.example.Policy"}
	require.Equal(t, plan.Blocked, s.plan(t).Verdict)
	s.cutover = true
	assessed := s.plan(t)
	require.Equal(t, plan.Ready, assessed.Verdict, "a stock controller runs the policy: %v", assessed.Findings)
	require.Contains(t, codes(assessed), "plugin-rebuild")
	require.NotContains(t, codes(assessed), "low-protocol-version")
	require.Equal(t, []int{0, 3}, []int{assessed.Route.Rolls, assessed.Route.Restarts})
	require.Contains(t, assessed.Route.Alternative, "3 rolling restarts")
	s.to = 309
	require.Contains(t, codes(s.plan(t)), "version-unfit")
}

func TestTieredTopicsCloseOnlyTheCutover(t *testing.T) {
	s := setting(orders, "remote.storage.enable", "TRUE")
	live := s.plan(t)
	require.Equal(t, plan.Ready, live.Verdict)
	require.Contains(t, live.Route.Alternative, "closed to this cluster")
	s.cutover = true
	require.Equal(t, plan.Blocked, s.plan(t).Verdict)
}
