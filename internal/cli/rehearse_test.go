package cli

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestRehearseRefusesAWrongRouteBeforeItFetches(t *testing.T) {
	t.Setenv("PATH", "") // no Maven
	for args, want := range map[string]string{
		"--from 3.9":                     "the known releases are",
		"--from 4.4.0":                   "cannot start from Kafka 4.4.0",
		"--protocol 2.9":                 "want MAJOR.MINOR, from 2.5 to 3.9",
		"--from 2.8.2 --protocol 3.0":    "from 2.5 to 2.8",
		"--from 2.8.2 --via 3.7.2":       "cannot go via Kafka 3.7.2",
		"--from 2.5.1 --security scram":  "starts from 2.7 or later",
		"--protocol 2.8 --dump x":        "the old route without it",
		"--security ssl":                 "want mtls, scram or kerberos",
		"--seed 3":                       "--seed needs --chaos",
		"--chaos --runs 0":               "want 1 to",
		"--chaos --security mtls":        "cannot be combined",
		"--partitions 10001":             "give 0 to 10000",
		"--to 3.6.2":                     "cannot end on Kafka 3.6.2",
		"--from 3.9.2 --from-dist kafka": "from-dist",
	} {
		got := invoke(t, "rehearse "+args)
		require.Equal(t, exitUsage, got.code, args)
		require.Contains(t, got.stderr, want)
		require.Empty(t, got.stdout)
	}
}

func TestRehearseReadsItsDumpBeforeItFetches(t *testing.T) {
	t.Setenv("PATH", "")
	result := invoke(t, "rehearse --dump rehearse.go")
	require.Equal(t, exitFailed, result.code)
	require.Contains(t, result.stderr, "rehearse.go: ")
}
