package cutover

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// The samples are from a cutover of real Kafka 2.5.1, with their directory renamed. They never change.
func TestStoredFilesOpenWhole(t *testing.T) {
	opensWhole[Record](t, recordFile)
	opensWhole[Report](t, reportFile(1))
	opensWhole[Build](t, buildFile)
	opensWhole[journal](t, journalFile)
}

func opensWhole[T stored](t *testing.T, name string) {
	path := filepath.Join("testdata/v1", name)
	want, err := os.ReadFile(path)
	require.NoError(t, err)
	file, err := load[T](path)
	require.NoError(t, err)
	again, err := json.Marshal(file)
	require.NoError(t, err)
	require.JSONEq(t, string(want), string(again), name)
}
