//go:build kafka && long

package bench

import (
	"context"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// This keeps the benchmark working. It judges no speed.
func TestBothSidesAtASmallSize(t *testing.T) {
	migrator := filepath.Join(t.TempDir(), "migrator")
	output, err := exec.Command("go", "build", "-o", migrator, "kraftbridge/cmd/migrator").CombinedOutput()
	require.NoError(t, err, "%s", output)
	measured := map[Measure]bool{}
	for _, side := range []Side{Bridge, Apache} {
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
		result, err := Run(ctx, Options{Side: side, Shape: small, Dir: t.TempDir(), Migrator: migrator, Extras: Extras, Changes: 1000, Progress: t.Output()})
		cancel()
		require.NoError(t, err)
		require.Positive(t, result.Measures[takeoverGap])
		for measure := range result.Measures {
			measured[measure] = true
		}
	}
	for _, row := range rows {
		require.True(t, measured[row.measure], row.measure)
	}
}
