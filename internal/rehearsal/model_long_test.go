//go:build kafka && long

package rehearsal

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestRehearsalOnADump(t *testing.T) {
	options := testOptions(t, "3.9.2", "4.2.2")
	options.Model = sampleModel(t, "3.9.2")
	result := rehearse(t, Plan{Options: options})
	require.True(t, slices.ContainsFunc(result.Checks, func(c Check) bool { return c.Name == "the dump's metadata" }))
	require.NotEmpty(t, result.Scaled)
}
