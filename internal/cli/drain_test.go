package cli

import (
	"strings"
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
		var out strings.Builder
		code := Run(t.Context(), strings.Fields("drain --bootstrap-server 127.0.0.1:1 "+args), nil, &out, &out)
		require.Equal(t, exitUsage, code, args)
		require.Contains(t, out.String(), want)
	}
}
