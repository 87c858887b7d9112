package traffic

import (
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kerr"
)

func TestAStartingControllersUnknownTopicIsNoDeletion(t *testing.T) {
	broker := func(lists bool, err error) func() (bool, error) { return func() (bool, error) { return lists, err } }
	assert.ErrorIs(t, settleDeletion(kerr.UnknownTopicOrPartition, broker(true, nil)), kerr.UnknownTopicOrPartition)
	assert.ErrorIs(t, settleDeletion(kerr.UnknownTopicOrPartition, broker(false, io.EOF)), io.EOF)
	assert.NoError(t, settleDeletion(kerr.UnknownTopicOrPartition, broker(false, nil)))
	assert.NoError(t, settleDeletion(nil, broker(true, nil)), "a broker may lag behind a deletion that was acknowledged")
	assert.ErrorIs(t, settleDeletion(kerr.RequestTimedOut, broker(false, nil)), kerr.RequestTimedOut)
}
