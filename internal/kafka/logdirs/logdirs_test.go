package logdirs

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	sim "kraftbridge/internal/test/logdirstest"
	"kraftbridge/metadata"
)

var id = metadata.UUID{1, 2, 3}

func inspect(t testing.TB, dir string) Dir {
	inventory, err := Inspect([]string{dir})
	require.NoError(t, err)
	return inventory.Dirs[0]
}

func TestDirectory(t *testing.T) {
	dir := sim.Format(t, t.TempDir(), "c", 7)
	for _, name := range []string{"a.b-c-1", "a.b-c-1.0f-future", "d-2.0f-delete", "e-3.0f-stray", "lost+found", "-1", "x-stray", MetadataLog, remoteIndexCache} {
		sim.Log{ID: id, Start: 2, End: 9, Epoch: 4}.Write(t, filepath.Join(dir, name))
	}
	sim.Write(t, dir+"/log-start-offset-checkpoint", "0\r\n1\r\na.b-c 1 5\r\n")
	sim.Write(t, dir+"/replication-offset-checkpoint", "0\n1\na.b-c 1 8\n")
	found := inspect(t, dir)
	assert.Equal(t, &Meta{Broker: 7, ClusterID: "c"}, found.Meta)
	assert.True(t, found.CleanShutdown && found.MetadataLog && !found.Locked)
	assert.Equal(t, []string{"-1", "lost+found", "x-stray"}, found.Foreign)
	var lines []string
	for _, r := range found.Replicas {
		lines = append(lines, fmt.Sprintln(r.Topic, r.Partition, r.Kind, r.TopicID == id, r.Start, r.HighWatermark, r.End, r.Epoch))
	}
	assert.Equal(t, []string{"a.b-c 1 live true 5 8 9 4\n", "a.b-c 1 future true 5 8 9 4\n", "d 2 delete false 0 0 0 -1\n", "e 3 stray true 2 0 9 4\n"}, lines)

	_, err := Inspect([]string{dir, dir + "/."})
	assert.ErrorContains(t, err, "are the same")
	_, err = Inspect([]string{dir + "/absent"})
	assert.ErrorIs(t, err, os.ErrNotExist)
	sim.Write(t, dir+"/log-start-offset-checkpoint", "0\n2\na 1 5\n")
	_, err = Inspect([]string{dir})
	assert.ErrorContains(t, err, "log-start-offset-checkpoint: it is cut short")
}

func TestEndOfALog(t *testing.T) {
	const segment, index = "00000000000000000000.log", "00000000000000000000.index"
	oldFormat := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(nil, 41), 14)
	for name, c := range map[string]struct {
		files          map[string]string
		end            int64
		epoch, highest int32
		damage         string
	}{
		"padded index":           {map[string]string{index: "\x00\x00\x00\x01\x00\x00\x10\x00" + string(make([]byte, 800))}, 3, 4, 4, ""},
		"empty index":            {map[string]string{index: ""}, 3, 4, 4, ""},
		"empty last segment":     {map[string]string{"00000000000000000003.log": ""}, 3, 4, 4, ""},
		"epoch without a record": {map[string]string{epochFile: "0\n2\n4 0\n6 3\n"}, 3, 4, 6, ""},
		"many records":           {map[string]string{index: "", segment: string(sim.Batch(5, 20, 7))}, 21, 7, 7, ""},
		"old format":             {map[string]string{index: "", epochFile: "", segment: string(oldFormat) + string(make([]byte, 14))}, 42, -1, -1, ""},
		"empty topic id file":    {map[string]string{TopicIDFile: ""}, 3, 4, 4, ""},
		"only the tail is read":  {map[string]string{segment: strings.Repeat("x", 2*sim.BatchBytes) + string(sim.Batch(2, 2, 4))}, 3, 4, 4, ""},
		"torn":                   {map[string]string{index: "", segment: string(sim.Batch(0, 0, 4)) + "abc"}, 1, 4, 4, "byte 4096 is cut short"},
		"emptied segment":        {map[string]string{segment: ""}, 0, -1, 4, "points past its end"},
		"bad topic id":           {map[string]string{TopicIDFile: "version: 0\n"}, 0, -1, -1, "no valid topic id"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			sim.Log{End: 3, Epoch: 4}.Write(t, dir+"/t-0")
			for file, content := range c.files {
				sim.Write(t, filepath.Join(dir, "t-0", file), content)
			}
			r := inspect(t, dir).Replicas[0]
			assert.Equal(t, []int64{c.end, int64(c.epoch), int64(c.highest)}, []int64{r.End, int64(r.Epoch), int64(r.HighestEpoch)})
			assert.Contains(t, r.Damage, c.damage)
			assert.Equal(t, c.damage == "", r.Damage == "", r.Damage)
		})
	}
}

func TestStrays(t *testing.T) {
	b := metadata.Empty().Edit()
	require.NoError(t, b.Replay(&metadata.TopicRecord{Name: "t", TopicID: id}))
	for i, broker := range []int32{1, 1, 1, 2} {
		require.NoError(t, b.Replay(&metadata.PartitionRecord{TopicID: id, PartitionID: int32(i), Replicas: []int32{broker}}))
	}
	dir := t.TempDir()
	for name, id := range map[string]metadata.UUID{"t-0": id, "t-0.a-future": {}, "t-1": {}, "t-2": {9}, "t-3": id, "t-4": id, "u-0.a-delete": {}, "u-0.a-stray": {}} {
		sim.Log{ID: id}.Write(t, filepath.Join(dir, name))
	}
	problems := Strays(&Inventory{Dirs: []Dir{inspect(t, dir)}}, 1, b.Freeze())
	want := []string{"t-0.a-future: it has no topic id", "t-1: it has no topic id", "t-2: its topic id is", "t-3: the partition's replicas are [2]", "t-4: the cluster has no such"}
	require.Len(t, problems, len(want))
	for i := range want {
		assert.Contains(t, problems[i].String(), want[i])
	}
}

func FuzzFiles(f *testing.F) {
	for _, seed := range []string{"t-0.a-future", "0\n1\n4 0\n", string(TopicIDContent(id)), string(sim.Batch(0, 1, 2)[:80])} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if r, ok := parseName(string(data)); ok {
			assert.True(t, strings.HasPrefix(string(data), r.Topic+"-"))
		}
		if id, err := parseTopicID(string(data)); err == nil && len(data) > 0 {
			assert.NotZero(t, id)
		}
		_ = parseCheckpoint(string(data), 2, func(entry []string) error { assert.Len(t, entry, 2); return nil })
		var r Replica
		if r.walk(bytes.NewReader(data), 0, int64(len(data))) == nil && len(data) > 0 {
			assert.Positive(t, r.End)
		}
	})
}

// BenchmarkInspect reads 4,000 simulated replicas. Segments and indexes are sparse files with a real tail.
func BenchmarkInspect(b *testing.B) {
	for _, size := range []int64{1 << 20, 1 << 30} {
		b.Run(fmt.Sprintf("%dMiB", size>>20), func(b *testing.B) {
			dir, batches := sim.Format(b, b.TempDir(), "c", 1), size/sim.BatchBytes
			end := func(path string, size int64, tail []byte) {
				file, err := os.Create(path)
				require.NoError(b, err)
				_, err = file.WriteAt(tail, size-int64(len(tail)))
				require.NoError(b, err)
				require.NoError(b, file.Close())
			}
			for i := range 4000 {
				replica := fmt.Sprintf("%s/t-%d", dir, i)
				sim.Log{ID: id}.Write(b, replica)
				end(replica+"/00000000000000000000.log", size, sim.Batch(batches-1, batches-1, 0))
				end(replica+"/00000000000000000000.index", (batches-1)*indexEntryBytes, binary.BigEndian.AppendUint64(nil, uint64((batches-1)<<32|(size-sim.BatchBytes))))
			}
			for b.Loop() {
				require.Equal(b, batches, inspect(b, dir).Replicas[3999].End)
			}
		})
	}
}
