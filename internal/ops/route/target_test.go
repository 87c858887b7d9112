package route

import (
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/bridge/api"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/phases"
)

func TestATargetOtherThanTheNodesHalts(t *testing.T) {
	for target, want := range map[string]Verdict{"": Do, "4.2": Do, "4.1": Halt} {
		f := Facts{To: release.Kafka42}
		f.Note(&api.Status{Phase: phases.DualWrite, Target: target})
		require.Equal(t, want, Decide(f, Goal{Until: DualWrite}).Verdict, target)
	}
}
