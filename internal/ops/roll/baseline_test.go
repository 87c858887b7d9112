package roll

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/base/statefile"
)

func TestSaveKeepsWhatARerunCannotRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "offsets")
	first := &Baseline{Version: statefile.Version, ClusterID: "c", Broker: 1, Ends: []End{{Topic: "t", Offset: 7}}}
	down := &Baseline{Version: statefile.Version, ClusterID: "c", Broker: 1}
	require.NoError(t, first.Save(path))
	require.NoError(t, down.Save(path))
	read, err := ReadBaseline(path)
	require.NoError(t, err)
	require.Equal(t, first, read)

	first.Lost = clusterProblem("gone", "")
	require.NoError(t, first.Write(path))
	require.ErrorContains(t, down.Save(path), "to accept the loss")

	require.NoError(t, os.WriteFile(path, []byte("broker.id=1\n"), 0o600))
	require.ErrorContains(t, down.Save(path), "not a roll's file", "another file is not overwritten")
}

// The sample is from a roll of real Kafka 3.6.2. It never changes.
func TestAStoredBaselineOpensWhole(t *testing.T) {
	const path = "testdata/v1/roll.json"
	stored, err := os.ReadFile(path)
	require.NoError(t, err)
	read, err := ReadBaseline(path)
	require.NoError(t, err)
	again, err := json.Marshal(read)
	require.NoError(t, err)
	require.JSONEq(t, string(stored), string(again))
}

func FuzzBaseline(f *testing.F) {
	f.Add([]byte(`{"version":1,"cluster_id":"c","broker":1,"host":"h","ends":[{"topic":"t","topic_id":"AAAAAAAAAAAAAAAAAAAAAA","partition":0,"offset":7}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if b, err := parseBaseline(data); err == nil {
			require.Equal(t, statefile.Version, b.Version)
			require.GreaterOrEqual(t, b.Broker, int32(0))
		}
	})
}
