//go:build kafka

package rehearsal

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// chaosShare is the one seed that every build runs; "make chaos" runs the rest.
const chaosShare = 1

func TestChaos(t *testing.T) {
	series, err := RunChaos(t.Context(), Plan{Options: testOptions(t, "3.9.2", "4.2.2"), Progress: t.Output()}, chaosShare, 1)
	series.WriteText(t.Output())
	require.NoError(t, err)
	require.True(t, series.Passed)
	require.NotEmpty(t, series.Runs[0].Faults)
	for _, strike := range series.Runs[0].Faults {
		require.Equal(t, strike.Aimed, strike.Landed)
	}
}
