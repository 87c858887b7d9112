package salvage

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"kraftbridge/metadata"
)

var (
	topicID = metadata.UUID{9, 9}
	id      = ID{Topic: topicID}
)

// stale has leader 1 at leader epoch 5, and is moving from broker 1 to broker 4.
func stale(t *testing.T) *metadata.Image {
	image, err := metadata.Replay(&metadata.TopicRecord{Name: "t", TopicID: topicID}, &metadata.PartitionRecord{
		TopicID: topicID, Replicas: []int32{2, 3, 4, 1}, AddingReplicas: []int32{4}, RemovingReplicas: []int32{1},
		ISR: []int32{1, 2}, Leader: 1, LeaderEpoch: 5, PartitionEpoch: 20,
	})
	require.NoError(t, err)
	return image
}

func witness(broker int32, shown Shown, replica Replica) Witness {
	if shown.Replicas == nil {
		shown.Replicas = []int32{2, 3, 4, 1}
	}
	return Witness{ID: broker, Shown: map[ID]Shown{id: shown}, Replicas: map[ID]Replica{id: replica}}
}

func TestTheNewestStateWins(t *testing.T) {
	for name, c := range map[string]struct {
		witnesses           []Witness
		leader, epoch       int32
		isr                 []int32
		confirmed, finished bool
	}{
		"no broker runs": {leader: 1, epoch: 5, isr: []int32{1, 2}},
		"brokers know of a later leader": {
			witnesses: []Witness{
				witness(2, Shown{Leader: 2, LeaderEpoch: 7, ISR: []int32{2, 3}}, Replica{7, true}),
				witness(3, Shown{Leader: 1, LeaderEpoch: 6, ISR: []int32{1, 2, 3}}, Replica{6, false}),
			},
			leader: 2, epoch: 7, isr: []int32{2, 3}, confirmed: true,
		},
		"the ISR grew within the epoch": {
			witnesses: []Witness{witness(1, Shown{Leader: 1, LeaderEpoch: 5, ISR: []int32{1, 2, 3}}, Replica{5, true})},
			leader:    1, epoch: 5, isr: []int32{1, 2, 3}, confirmed: true,
		},
		"ZooKeeper was written and no broker was told": {
			witnesses: []Witness{witness(3, Shown{Leader: 3, LeaderEpoch: 4, ISR: []int32{1, 2, 3}}, Replica{4, true})},
			leader:    1, epoch: 5, isr: []int32{1, 2},
		},
		"a leader acts on a state that no one shows": {
			witnesses: []Witness{witness(2, Shown{Leader: 1, LeaderEpoch: 5, ISR: []int32{1, 2}}, Replica{6, true})},
			leader:    2, epoch: 6, isr: []int32{2}, confirmed: true,
		},
		"only a follower has heard of the next epoch": {
			witnesses: []Witness{
				witness(1, Shown{Leader: 1, LeaderEpoch: 5, ISR: []int32{1, 2}}, Replica{5, true}),
				witness(2, Shown{Leader: 1, LeaderEpoch: 5, ISR: []int32{1, 2}}, Replica{6, false}),
			},
			leader: 1, epoch: 6, isr: []int32{1, 2}, confirmed: true,
		},
		"the reassignment has ended": {
			witnesses: []Witness{witness(4, Shown{Leader: 2, LeaderEpoch: 6, Replicas: []int32{2, 3, 4}, ISR: []int32{2, 3, 4}}, Replica{6, false})},
			leader:    2, epoch: 6, isr: []int32{2, 3, 4}, finished: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			result, err := States(stale(t), c.witnesses)
			require.NoError(t, err)
			p := result.Image.Partition(topicID, 0)
			assert.Equal(t, c.leader, p.Leader)
			assert.Equal(t, c.isr, p.ISR)
			assert.Equal(t, c.epoch+EpochMargin, p.LeaderEpoch)
			assert.Equal(t, c.confirmed, len(result.Unconfirmed) == 0)
			assert.Equal(t, c.finished, !p.Reassigning())
			assert.Greater(t, p.PartitionEpoch, int32(20))
			if len(c.witnesses) > 0 {
				// In each leader epoch, one change for the epoch and one for each other replica that joins.
				assert.Greater(t, p.PartitionEpoch, 20+(c.epoch-5+1)*4)
			}
		})
	}
}

func TestATopicMadeAnewIsNotTheOneInZooKeeper(t *testing.T) {
	other := ID{Topic: metadata.UUID{7, 7}}
	result, err := States(stale(t), []Witness{{
		ID: 3, Shown: map[ID]Shown{other: {"t", 3, 9, []int32{3}, []int32{3}}}, Replicas: map[ID]Replica{other: {9, true}},
	}})
	require.NoError(t, err)
	assert.EqualValues(t, 1, result.Image.Partition(topicID, 0).Leader)
	assert.Equal(t, []string{"t"}, result.Unknown)
}

func TestABrokerThatKeepsItsOldEpochIsBehind(t *testing.T) {
	result, err := States(stale(t), nil)
	require.NoError(t, err)
	assert.Equal(t, []int32{1}, Behind(result.Image, []Witness{witness(1, Shown{}, Replica{5, true}), witness(2, Shown{}, Replica{5 + EpochMargin, false})}))
	inKRaftMode := witness(3, Shown{}, Replica{5 + EpochMargin, true})
	inKRaftMode.KRaft = true
	assert.Equal(t, []int32{3}, Behind(result.Image, []Witness{inKRaftMode}))
}
