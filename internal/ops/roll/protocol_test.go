package roll

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/phases"
)

func TestMirrorRefusesBinariesThatLackTheRaisedProtocol(t *testing.T) {
	t.Parallel()
	c := simulate(t, phases.Mirror, phases.Unflagged)
	c.brokers[3].release, c.brokers[3].protocol = "3.7-IV4", "2.8"
	c.ends(t, c.options(Mirror), Refused, "roll upgrade` first")
	require.Empty(t, c.acts())
}

func TestMirrorSaysOnceThatTheDowngradeEnds(t *testing.T) {
	t.Parallel()
	for protocol, want := range map[string]int{"2.8": 1, "3.7": 0} {
		c := simulate(t, phases.Mirror, phases.Unflagged)
		for _, b := range c.brokers {
			b.protocol = protocol
		}
		warnings := 0
		c.onEvent = func(e Event) {
			if e.Kind == Warning && strings.Contains(e.Message, "no way back to older binaries") {
				warnings++
			}
		}
		c.ends(t, c.options(Mirror), Done, "")
		require.Equal(t, want, warnings, protocol)
	}
}
