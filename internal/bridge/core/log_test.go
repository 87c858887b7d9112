package core

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"kraftbridge/kraftwriter"
	"kraftbridge/metadata"
)

// servedLog has epoch 1001 up to offset 20, and 1003 from there to 30. Batches are kept from offset 10.
func servedLog() *Log {
	return &Log{
		Serving: true, EpochBase: 1000, Epoch: 1003, End: 30,
		epochs: []epochStart{{1001, 0}, {1003, 20}},
		batches: []kraftwriter.Batch{
			{BaseOffset: 10, Count: 10, Bytes: []byte("aaaa")}, {BaseOffset: 20, Count: 5, Bytes: []byte("bb")}, {BaseOffset: 25, Count: 5, Bytes: []byte("c")},
		},
		marks: []mark{{4, 20}, {7, 30}},
	}
}

func TestAPositionThatTheLogNeverIssuedIsForeign(t *testing.T) {
	for name, c := range map[string]struct {
		offset              int64
		epoch               int32
		toLeader, toStandby bool
	}{
		"an empty reader":               {0, 0, false, false},
		"the end":                       {30, 1003, false, false},
		"the end of a batch":            {25, 1003, false, false},
		"the end of an earlier epoch":   {20, 1001, false, false},
		"before the batches kept":       {7, 1001, false, false},
		"a successor's epoch":           {31, 1004, false, false},
		"a negative offset":             {-1, 1001, true, true},
		"an earlier log's epoch":        {25, 1000, true, true},
		"an epoch that had no leader":   {20, 1002, true, false},
		"within a batch":                {27, 1003, true, false},
		"past the end":                  {31, 1003, true, false},
		"past the end of its epoch":     {25, 1001, true, false},
		"before its epoch wrote a word": {20, 1003, true, false},
	} {
		log := servedLog()
		assert.Equal(t, c.toLeader, log.Foreign(c.offset, c.epoch), name)
		log.Serving = false
		assert.Equal(t, c.toStandby, log.Foreign(c.offset, c.epoch), "%s, on a standby", name)
	}
}

func TestAnEpochTooOldToBeKeptIsJudgedByItsOffset(t *testing.T) {
	l := newLedger()
	const first, last = 1001, 1001 + 2*keptEpochs
	for epoch := int32(first); epoch <= last; epoch++ {
		_, err := l.append(kraftwriter.AppendLeaderChange(nil, kraftwriter.Position{Offset: l.End, Epoch: epoch}, 1, []int32{1}), epoch)
		assert.NoError(t, err)
	}
	assert.Len(t, l.Epochs, keptEpochs+1)
	log := &Log{Serving: true, EpochBase: first - 1, Epoch: last, End: l.End, epochs: l.Epochs, batches: l.batches}
	for epoch := int32(first); epoch <= last; epoch++ {
		assert.False(t, log.Foreign(int64(epoch-first+1), epoch), epoch)
	}
	assert.True(t, log.Foreign(l.Epochs[0].Start+1, first))
}

func TestOnlyAReadThatReachesTheEndHasAHighWatermark(t *testing.T) {
	for _, c := range []struct {
		offset        int64
		maxBytes      int
		data          string
		highWatermark int64
	}{{10, 7, "aaaabbc", 30}, {10, 6, "aaaabb", -1}, {10, 1, "aaaa", -1}, {25, 0, "c", 30}, {30, 9, "", 30}} {
		data, highWatermark := servedLog().Read(c.offset, c.maxBytes)
		assert.Equal(t, c.data, string(data))
		assert.Equal(t, c.highWatermark, highWatermark, c.data)
	}
}

func TestARaftIndexIsToldAsAnOffset(t *testing.T) {
	for index, want := range map[uint64]int64{3: -1, 4: 20, 6: 20, 7: 30, 9: 30} {
		assert.Equal(t, want, servedLog().OffsetAt(index), index)
	}
}

func TestAnImageWithAnOldLeaderEpochIsNotABrokersFirst(t *testing.T) {
	for leader, want := range map[int32]bool{1: true, metadata.NewPartitionChange(metadata.UUID{}, 0).Leader: false} {
		change := metadata.NewPartitionChange(metadata.UUID{1}, 0)
		change.Leader = leader
		builder := withTopic(t, 1, 1).Edit()
		assert.NoError(t, builder.Replay(change))
		assert.Equal(t, want, reshapes(builder.Delta()), leader)
	}
}
