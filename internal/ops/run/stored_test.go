package run

import (
	"bytes"
	"encoding/json"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// The sample is from a migration of real Kafka 3.6.2, with its user, host and directory renamed. It never changes.
func TestAStoredJournalOpensWhole(t *testing.T) {
	data, err := os.ReadFile("testdata/v1/journal.jsonl")
	require.NoError(t, err)
	entries, damaged, err := parseJournal(data)
	require.NoError(t, err)
	require.Zero(t, damaged)

	lines := slices.Collect(bytes.Lines(data))
	require.Len(t, entries, len(lines))
	for i, line := range lines {
		again, err := json.Marshal(entries[i])
		require.NoError(t, err)
		require.JSONEq(t, string(line), string(again))
	}
}
