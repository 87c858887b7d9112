package controller

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/metadata"
)

func zkRegistration(id int32, incarnation byte) *kmsg.BrokerRegistrationRequest {
	request := registration(id, incarnation)
	request.IsMigratingZkBroker = true
	return request
}

func TestABrokerThatCannotReadTheLogDoesNotFillIt(t *testing.T) {
	c := newCluster(t)
	c.expect(nil, zkRegistration(1, 0))
	start := c.offset
	for range 100 {
		c.beat(1, wantFence, func(r *kmsg.BrokerHeartbeatRequest) { r.CurrentMetadataOffset = 0 })
	}
	require.Equal(t, start+1, c.offset)

	c.expect(nil, zkRegistration(2, 0))
	start = c.offset
	for offset := range int64(3) {
		c.beat(2, wantFence, func(r *kmsg.BrokerHeartbeatRequest) { r.CurrentMetadataOffset = offset })
	}
	require.Equal(t, start+3, c.offset, "one that reads gets a record each time")
}

func TestALostReplyRaisesTheLeaderEpochOnlyForBrokersThatNeedIt(t *testing.T) {
	for level, raised := range map[metadata.Level]int32{metadata.LevelTokens: 1, metadata.LevelLastWithZK: 0} {
		c := newCluster(t)
		c.image = metadata.Empty()
		c.replay(&metadata.FeatureLevelRecord{Name: metadata.FeatureMetadataVersion, Level: int16(level)})
		c.join(zkRegistration(1, 0))
		c.join(zkRegistration(2, 0))
		c.expect(nil, topicOn("t", 1, 2))
		c.expect(nil, isrChange(c.image, c.partition("t"), 1))

		grow := isrChange(c.image, c.partition("t"), 1, 2)
		c.expect(nil, grow)
		c.requireState(1, 1, 1, 2)
		require.Equal(t, kerr.InvalidUpdateVersion, firstError(c.send(grow)))
		c.requireState(1, 1+raised, 1, 2)
		c.send(grow)
		c.requireState(1, 1+raised, 1, 2)
	}
}

func TestZooKeeperModeBrokerLeadsFromANewDisk(t *testing.T) {
	c := running(t)
	c.expect(nil, isrChange(c.image, c.partition("t"), 1))
	c.beat(1, wantFence)
	replaced := zkRegistration(1, 1)
	replaced.LogDirs[0] = directoryID(1, 7)
	c.join(replaced)
	c.requireState(1, 3, 1)
}

// A ZooKeeper-mode broker reports the start of its last read plus the number of batches in it.
func TestAZooKeeperBrokersLowOffsetHoldsNothingUp(t *testing.T) {
	c := running(t)
	lagging := func(r *kmsg.BrokerHeartbeatRequest) { r.CurrentMetadataOffset = 1 }
	c.expect(nil, zkRegistration(5, 0))
	end := c.offset
	require.False(t, c.beat(5, lagging).IsCaughtUp)
	require.Equal(t, end+1, c.offset, "one more batch lets it report the right offset")
	require.False(t, c.beat(5).IsFenced)

	require.False(t, c.beat(1, wantShutdown).ShouldShutdown)
	for _, id := range []int32{2, 3, 4} {
		c.beat(id)
	}
	require.True(t, c.beat(1, wantShutdown).ShouldShutdown)
}
