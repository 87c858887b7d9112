package run

import (
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/base/problem"
)

func TestOnlyTheBrokerInHandMayBeStopped(t *testing.T) {
	absent := problem.Problem{Code: absentBroker, Severity: problem.Blocker}
	other := problem.Problem{Code: "custom-policy", Severity: problem.Blocker}
	require.Empty(t, blockersOf([]problem.Problem{absent, {Severity: problem.Warning}}, true))
	require.Len(t, blockersOf([]problem.Problem{absent}, false), 1)
	require.Len(t, blockersOf([]problem.Problem{absent, absent}, true), 2)
	require.Len(t, blockersOf([]problem.Problem{absent, other}, true), 1)
}
