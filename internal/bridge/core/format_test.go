package core

import (
	"bytes"
	"math"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"kraftbridge/internal/bridge/raft"
	"kraftbridge/kraftwriter"
	"kraftbridge/metadata"
	"kraftbridge/phases"
)

// The samples are what format 1 wrote. They never change: a later release must still read them.
const (
	sampleEntryFile  = "testdata/entry-v1.bin"
	sampleEpoch      = 1001
	sampleCheckpoint = `{"version":1,"control":{"phase":"dual-write","transition":"rollback","controller_epoch":7,` +
		`"producer_id_limit":9000,"formatted":[3]},"end":3,"leader":100,"timestamp":1700000000000,` +
		`"epochs":[{"epoch":1001,"start":0}],"written":1}`
)

var sampleHeader = header{
	Leader: 100, Written: 1, Snapshot: true,
	Control: control{Phase: phases.DualWrite, Transition: phases.Rollback, ControllerEpoch: 7, ProducerIDLimit: 9000, Formatted: []int32{3}},
}

func sampleEntry(t testing.TB) []byte {
	data, err := os.ReadFile(sampleEntryFile)
	require.NoError(t, err)
	return data
}

func encodeEntry(h header, batches []byte) []byte { return encodeEntries(h, batches, math.MaxInt)[0] }

func applyTo(l *ledger, data []byte, epoch int32) (*applied, error) {
	return l.apply(raft.Entry{Index: l.index + 1, Term: 1, Data: data}, epoch, time.Time{})
}

func TestAnEntryOfFormat1IsReadAndWrittenAsItWas(t *testing.T) {
	data := sampleEntry(t)
	h, batches, err := decodeEntry(data)
	require.NoError(t, err)
	assert.Equal(t, sampleHeader, h)
	assert.Equal(t, data, encodeEntry(h, batches))

	l := newLedger()
	result, err := applyTo(l, data, sampleEpoch)
	require.NoError(t, err)
	assert.False(t, result.snapshot, "ZooKeeper lacks the topic")
	assert.Equal(t, metadata.LevelLastWithZK, l.image.Level())
	assert.NotNil(t, l.image.Topic("orders"))
	assert.Equal(t, sampleCheckpoint, string(l.takeSnapshot("").State))
}

func TestACheckpointOfFormat1IsRestored(t *testing.T) {
	l := newLedger()
	require.NoError(t, l.restore(Restored{Index: 9, Term: 1, State: []byte(sampleCheckpoint), Image: metadata.Empty(), Path: "/dir/file"}, time.Time{}))
	assert.Equal(t, sampleHeader.Control, l.Control)
	assert.Equal(t, Export{Epoch: sampleEpoch, Snapshot: kraftwriter.SnapshotID{EndOffset: 3, Epoch: sampleEpoch}, SnapshotName: "file"}, l.export())
	assert.True(t, l.backlog.blind(), "offsets 1 to 3 are not in ZooKeeper, and what they changed is unknown")
}

func TestACheckpointThatCannotBeReadStopsTheNode(t *testing.T) {
	for state, want := range map[string]string{
		`{"version":2}`:       "it has format 2 and this release reads format 1",
		`{}`:                  "it has format 0",
		sampleCheckpoint[:40]: "the snapshot at raft index 9 cannot be read",
	} {
		assert.ErrorContains(t, New(Config{}).Step(time.Time{}, Restored{Index: 9, State: []byte(state)}), want)
	}
}

func TestAnEntryThatDoesNotFitStopsTheNode(t *testing.T) {
	data := sampleEntry(t)
	_, batches, err := decodeEntry(data)
	require.NoError(t, err)
	flipped := bytes.Clone(data)
	flipped[len(flipped)-1] ^= 1
	for name, c := range map[string]struct {
		data  []byte
		epoch int32
		want  string
	}{
		"a later format":  {append([]byte{3}, data[1:]...), sampleEpoch, "it has format 3"},
		"no header":       {data[:1], sampleEpoch, "its header is cut short"},
		"half a header":   {data[:20], sampleEpoch, "its header is cut short"},
		"half a batch":    {data[:len(data)-5], sampleEpoch, "raft entry 1 cannot be applied"},
		"a flipped bit":   {flipped, sampleEpoch, "raft entry 1 cannot be applied"},
		"a gap":           {encodeEntry(header{Base: 5}, batches), sampleEpoch, "it continues from offset 5, but the log ends at 0"},
		"another's epoch": {data, sampleEpoch + 1, "of epoch 1001, not 0 of 1002"},
	} {
		_, err := applyTo(newLedger(), c.data, c.epoch)
		assert.ErrorContains(t, err, c.want, name)
	}
}

// A broker's fencing changes every partition that it holds, in one decision.
func TestADecisionBeyondRaftsLimitIsSplitAndAppliedAtOnce(t *testing.T) {
	const limit = 4 << 10
	id := metadata.UUID{1}
	records := []metadata.Record{
		&metadata.FeatureLevelRecord{Name: metadata.FeatureMetadataVersion, Level: int16(metadata.LevelTokens)},
		&metadata.TopicRecord{Name: "wide", TopicID: id},
	}
	for index := range int32(1000) {
		records = append(records, &metadata.PartitionRecord{TopicID: id, PartitionID: index, Replicas: []int32{1}, ISR: []int32{1}, Leader: 1})
	}
	batches, err := kraftwriter.AppendBatches(nil, kraftwriter.Position{Epoch: sampleEpoch}, metadata.LevelTokens, [][]metadata.Record{records})
	require.NoError(t, err)
	require.Len(t, encodeEntries(sampleHeader, batches, len(encodeEntry(sampleHeader, batches))), 1, "what fits stays in format 1")
	entries := encodeEntries(sampleHeader, batches, limit)
	require.Greater(t, len(entries), 10)

	l, last := newLedger(), len(entries)-1
	applyParts := func(term uint64) {
		for _, entry := range entries[:last] {
			require.LessOrEqual(t, len(entry), limit)
			result, err := l.apply(raft.Entry{Index: l.index + 1, Term: term, Data: entry}, sampleEpoch, time.Time{})
			require.NoError(t, err)
			require.Nil(t, result)
			require.Zero(t, l.End, "no broker may see a part")
		}
	}
	applyParts(1) // that leader dies before its last entry
	applyParts(2)
	result, err := l.apply(raft.Entry{Index: l.index + 1, Term: 2, Data: entries[last]}, sampleEpoch, time.Time{})
	require.NoError(t, err)
	assert.Equal(t, 1000, result.delta.After.PartitionCount())
	assert.EqualValues(t, len(records), l.End)
}

func TestNothingFollowsTheSeal(t *testing.T) {
	l := newLedger()
	_, err := applyTo(l, encodeEntry(header{Control: control{Phase: phases.HandedOver}}, nil), sampleEpoch)
	require.NoError(t, err)
	result, err := applyTo(l, sampleEntry(t), sampleEpoch)
	require.NoError(t, err)
	assert.Nil(t, result)
	assert.True(t, l.sealed())
	assert.Zero(t, l.End)
}

func TestAnOutdatedLogStaysSo(t *testing.T) {
	l := newLedger()
	for _, data := range [][]byte{encodeEntry(header{Control: control{Outdated: "found"}}, nil), sampleEntry(t)} {
		_, err := applyTo(l, data, sampleEpoch)
		require.NoError(t, err)
		assert.Equal(t, "found", l.Control.Outdated)
	}
	require.NoError(t, l.restore(Restored{State: []byte(sampleCheckpoint), Image: metadata.Empty()}, time.Time{}))
	assert.Equal(t, "found", l.Control.Outdated)
}

// Whatever is accepted must survive a snapshot.
func FuzzEntry(f *testing.F) {
	f.Add(sampleEntry(f))
	f.Add(encodeEntry(sampleHeader, nil))
	f.Fuzz(func(t *testing.T, data []byte) {
		l := newLedger()
		if _, err := applyTo(l, data, sampleEpoch); err == nil {
			requireRestorable(t, l)
		}
	})
}

func FuzzCheckpoint(f *testing.F) {
	f.Add([]byte(sampleCheckpoint))
	f.Fuzz(func(t *testing.T, state []byte) {
		l := newLedger()
		if l.restore(Restored{State: state, Image: metadata.Empty()}, time.Time{}) == nil {
			requireRestorable(t, l)
		}
	})
}

func requireRestorable(t *testing.T, l *ledger) {
	snapshot, restored := l.takeSnapshot(""), newLedger()
	require.NoError(t, restored.restore(Restored{State: snapshot.State, Image: snapshot.Image}, time.Time{}))
	require.Equal(t, snapshot.ID, restored.snapshot)
	require.Equal(t, string(snapshot.State), string(restored.takeSnapshot("").State))
}
