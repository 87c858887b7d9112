package controller

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/metadata"
)

func zooKeeperRegistration(id int32) *kmsg.BrokerRegistrationRequest {
	request := registration(id, 0)
	request.IsMigratingZkBroker = true
	return request
}

func TestABrokerThatCannotReadTheLogDoesNotFillIt(t *testing.T) {
	c := newCluster(t)
	c.expect(nil, zooKeeperRegistration(1))
	start := c.offset
	for range 100 {
		c.beat(1, wantFence, func(r *kmsg.BrokerHeartbeatRequest) { r.CurrentMetadataOffset = 0 })
	}
	require.Equal(t, start+1, c.offset)

	c.expect(nil, zooKeeperRegistration(2))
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
		c.join(zooKeeperRegistration(1))
		c.join(zooKeeperRegistration(2))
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
