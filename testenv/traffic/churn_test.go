package traffic

import (
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kerr"
)

func TestATopicWhoseCreationMayStillBeInFlightIsKept(t *testing.T) {
	assert.True(t, kept(1, slowCreation))
	assert.False(t, kept(1, time.Second))
	assert.True(t, kept(keepEvery, time.Second))
}

func TestAStartingControllersUnknownTopicIsNoDeletion(t *testing.T) {
	broker := func(lists bool, err error) func() (bool, error) { return func() (bool, error) { return lists, err } }
	assert.ErrorIs(t, settleDeletion(kerr.UnknownTopicOrPartition, broker(true, nil)), kerr.UnknownTopicOrPartition)
	assert.ErrorIs(t, settleDeletion(kerr.UnknownTopicOrPartition, broker(false, io.EOF)), io.EOF)
	assert.NoError(t, settleDeletion(kerr.UnknownTopicOrPartition, broker(false, nil)))
	assert.NoError(t, settleDeletion(nil, broker(true, nil)), "a broker may lag behind a deletion that was acknowledged")
	assert.ErrorIs(t, settleDeletion(kerr.RequestTimedOut, broker(false, nil)), kerr.RequestTimedOut)
}
