package cli

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestDrainChecksItsCommandLineBeforeConnecting(t *testing.T) {
	for args, want := range map[string]string{
		"four":                     "want a broker's id",
		"2147483648":               "want a broker's id",
		"4 5":                      "accepts 1 arg",
		"4 --max-moves 0":          "want 1 to 500",
		"4 --max-moves 501":        "want 1 to 500",
		"4 --throttle 0":           "positive number",
		"4 --throttle 10 --cancel": "[cancel throttle]",
	} {
		got := invoke(t, "drain --bootstrap-server "+untouched(t)+" "+args)
		require.Equal(t, exitUsage, got.code, args)
		require.Contains(t, got.stderr, want)
	}
}
