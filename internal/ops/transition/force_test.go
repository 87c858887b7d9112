package transition

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"kraftbridge/internal/ops/transition/salvage"
	"kraftbridge/metadata"
	"kraftbridge/zkreader"
)

func TestABrokerThatCannotBeReachedIsNotTakenForStopped(t *testing.T) {
	id := metadata.UUID{9, 9}
	image, err := metadata.Replay(&metadata.TopicRecord{Name: "t", TopicID: id}, &metadata.PartitionRecord{TopicID: id, Replicas: []int32{1, 2, 3}, ISR: []int32{1}})
	require.NoError(t, err)
	f := ForcedRollback{Stopped: []int32{3}, found: forceFacts{view: &zkreader.View{Image: image}}}
	problems := f.unheardBrokers([]salvage.Witness{{ID: 1}}, nil)
	require.Len(t, problems, 1)
	assert.Equal(t, "broker 2", problems[0].Subject)
}
