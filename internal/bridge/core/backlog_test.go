package core

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"kraftbridge/metadata"
)

// topicSteps returns n steps. Step i ends at offset i+1 and creates one topic.
func topicSteps(t *testing.T, n int) (steps []step) {
	image := metadata.Empty()
	for i := range n {
		builder := image.Edit()
		require.NoError(t, builder.Replay(&metadata.TopicRecord{Name: fmt.Sprint(i), TopicID: metadata.UUID{1, byte(i >> 8), byte(i)}}))
		delta := builder.Delta()
		image, steps = delta.After, append(steps, step{end: int64(i + 1), delta: delta})
	}
	return steps
}

func TestALongBacklogIsMergedAndLosesNothing(t *testing.T) {
	steps, b := topicSteps(t, 2*maxSteps), &backlog{}
	keys := len(steps[0].delta.Keys)
	for _, s := range steps {
		b.add(s)
	}
	assert.Len(t, b.steps, maxSteps)
	assert.EqualValues(t, len(steps), b.end())
	all := merge(b.steps)
	assert.Same(t, steps[0].delta.Before, all.Before)
	assert.Same(t, steps[len(steps)-1].delta.After, all.After)
	assert.Equal(t, merge(steps).Keys, all.Keys)
	assert.Len(t, steps[maxSteps-1].delta.Keys, keys, "the link shares this Delta, so it must not be extended")
}

func TestAWriteUnderWayEndsAtAStep(t *testing.T) {
	const pinned = maxSteps + 10
	steps, b := topicSteps(t, pinned+10), &backlog{}
	for _, s := range steps {
		if b.add(s); s.end == pinned {
			b.pinned = pinned
		}
	}
	b.advance(pinned)
	assert.Same(t, steps[pinned-1].delta.After, b.base(nil))
	assert.Equal(t, merge(steps[pinned:]).Keys, merge(b.steps).Keys)
}

func TestAMergedStepStaysUntilAllOfItIsWritten(t *testing.T) {
	steps, b := topicSteps(t, maxSteps+10), &backlog{}
	for _, s := range steps {
		b.add(s)
	}
	b.advance(maxSteps + 5)
	assert.Equal(t, merge(steps[maxSteps-1:]).Keys, merge(b.steps).Keys)
	b.advance(3)
	assert.EqualValues(t, maxSteps+5, b.written, "it never goes back")
	b.advance(b.end())
	assert.True(t, b.empty())
}

func TestASnapshotStandsInForTheStepsThatItCovers(t *testing.T) {
	steps, b := topicSteps(t, 3), &backlog{steps: []step{{end: 2}}}
	b.restored = steps[1].delta.After
	b.add(steps[1])
	b.add(steps[2])
	assert.Len(t, b.steps, 2, "the snapshot covers the first")
	assert.Same(t, b.restored, b.base(steps[2].delta.After))
	b.advance(2)
	assert.Same(t, steps[2].delta.Before, b.base(steps[2].delta.After))
}
