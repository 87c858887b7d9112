package run

import (
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/base/problem"
)

func TestOnlyTheBrokerInHandMayBeStopped(t *testing.T) {
	absent := problem.Problem{Code: absentBroker, Severity: problem.Blocker}
	other := problem.Problem{Code: "custom-policy", Severity: problem.Blocker}
	require.Empty(t, blockersOf([]problem.Problem{absent, {Severity: problem.Warning}}, 1))
	require.Len(t, blockersOf([]problem.Problem{absent}, 0), 1)
	require.Len(t, blockersOf([]problem.Problem{absent, absent}, 1), 2)
	require.Empty(t, blockersOf([]problem.Problem{absent, absent}, 2))
	require.Len(t, blockersOf([]problem.Problem{absent, other}, 1), 1)
}
