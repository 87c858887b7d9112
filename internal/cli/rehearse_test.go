package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestRehearseRefusesAWrongRouteBeforeItFetches(t *testing.T) {
	t.Setenv("PATH", "") // no Maven
	for args, want := range map[string]string{
		"--from 3.9":                     "the known releases are",
		"--from 4.4.0":                   "cannot start from Kafka 4.4.0",
		"--security ssl":                 "want mtls, scram or kerberos",
		"--to 3.6.2":                     "cannot end on Kafka 3.6.2",
		"--from 3.9.2 --from-dist kafka": "from-dist",
	} {
		var stdout, stderr strings.Builder
		code := Run(t.Context(), strings.Fields("rehearse "+args), nil, &stdout, &stderr)
		require.Equal(t, exitUsage, code, args)
		require.Contains(t, stderr.String(), want)
		require.Empty(t, stdout.String())
	}
}

func TestRehearseReadsItsDumpBeforeItFetches(t *testing.T) {
	t.Setenv("PATH", "")
	result := invoke(t, "rehearse --dump rehearse.go")
	require.Equal(t, exitFailed, result.code)
	require.Contains(t, result.stderr, "rehearse.go: ")
}
