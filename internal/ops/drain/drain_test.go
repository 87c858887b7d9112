package drain

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/kafka/admin"
)

// trial drains broker 1 of five simulated ones, which share six partitions with broker 2, on a simulated clock.
type trial struct {
	*simulated
	Options
	said strings.Builder
}

func try(t *testing.T, test func(*testing.T, *trial)) {
	synctest.Test(t, func(t *testing.T) {
		tr := &trial{simulated: simulate(layout([]string{"", "", "", "", ""}, slices.Repeat([][]int32{{1, 2}}, 6)...))}
		tr.Options = Options{Broker: 1, MaxMoves: 2, Progress: func(line string) { tr.said.WriteString(line + "\n") }}
		test(t, tr)
	})
}

func (tr *trial) requireDrained(t *testing.T) *Result {
	t.Helper()
	result, err := Run(t.Context(), tr.simulated, tr.Options)
	require.NoError(t, err)
	require.Equal(t, Drained, result.Outcome)
	for _, p := range tr.Partitions {
		require.Len(t, p.Replicas, 2)
		require.NotContains(t, p.Replicas, int32(1))
	}
	return result
}

// interrupt leaves two throttled moves under way.
func (tr *trial) interrupt(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	tr.frozen, tr.Throttle = true, 1000
	_, err := Run(ctx, tr.simulated, tr.Options)
	require.ErrorContains(t, err, "again to resume")
	require.Equal(t, 2, tr.moving())
	tr.Throttle = 0
}

func TestADrainKeepsToItsLimitAndLeavesOthersThrottles(t *testing.T) {
	try(t, func(t *testing.T, tr *trial) {
		others := Throttles{{admin.TopicResource("t"), followerReplicas}: "0:3,5:9", {admin.TopicResource("t"), leaderReplicas}: "*", {admin.BrokerResource(2), leaderRate}: "77"}
		tr.throttles, tr.Throttle = maps.Clone(others), 1000
		result := tr.requireDrained(t)
		require.Len(t, result.Moves, 6)
		require.Equal(t, 2, tr.mostMoving)
		require.Empty(t, tr.unthrottled)
		require.Equal(t, others, tr.throttles)
		require.Equal(t, []string{"broker 2 keeps its own leader.replication.throttled.rate of 77"}, result.Notes)
	})
}

func TestARefusalOrADryRunChangesNothing(t *testing.T) {
	try(t, func(t *testing.T, tr *trial) {
		tr.Throttle, tr.DryRun = 1000, true
		result, err := Run(t.Context(), tr.simulated, tr.Options)
		require.NoError(t, err)
		require.Len(t, result.Moves, 6)

		tr.DryRun, tr.Partitions[5].Replicas = false, []int32{1, 2, 3, 4, 5}
		result, err = Run(t.Context(), tr.simulated, tr.Options)
		require.NoError(t, err)
		require.Equal(t, Refused, result.Outcome)
		require.Zero(t, tr.mostMoving)
		require.Empty(t, tr.throttles)
	})
}

func TestAResumedDrainKeepsTheThrottleAndThenRemovesIt(t *testing.T) {
	try(t, func(t *testing.T, tr *trial) {
		tr.interrupt(t)
		require.Contains(t, tr.said.String(), "slow: t-0 has been moving")
		tr.frozen = false
		require.Contains(t, tr.requireDrained(t).Notes[0], "1000 bytes per second")
		require.Equal(t, 2, tr.mostMoving)
		require.Empty(t, tr.unthrottled)
		require.Empty(t, tr.throttles)
	})
}

func TestAResumedDrainCountsTheMovesThatEndAtOnce(t *testing.T) {
	try(t, func(t *testing.T, tr *trial) {
		tr.interrupt(t)
		readings := 0
		tr.beforeRead = func() error {
			readings++
			tr.frozen = readings == 1
			return nil
		}
		require.Len(t, tr.requireDrained(t).Moves, 6)
	})
}

func TestCancelTouchesOnlyTheDrainsMoves(t *testing.T) {
	try(t, func(t *testing.T, tr *trial) {
		tr.interrupt(t)
		require.NoError(t, tr.Reassign(t.Context(), []Move{{ID: ID{"t", 5}, To: []int32{1, 3}}}))
		result, err := Cancel(t.Context(), tr.simulated, tr.Options)
		require.NoError(t, err)
		require.Len(t, result.Moves, 2)
		require.Equal(t, 6, result.Remaining)
		require.Equal(t, 1, tr.moving())
		require.Empty(t, tr.throttles)
	})
}

func TestRatesStayWhileAnotherDrainNeedsThem(t *testing.T) {
	try(t, func(t *testing.T, tr *trial) {
		tr.interrupt(t)
		before := maps.Clone(tr.throttles)
		tr.Broker = 9
		_, err := Run(t.Context(), tr.simulated, tr.Options)
		require.NoError(t, err)
		require.Equal(t, before, tr.throttles)
	})
}

func TestABrokerThatLagsDoesNotRaiseTheReplicationFactor(t *testing.T) {
	try(t, func(t *testing.T, tr *trial) {
		tr.lag = 5
		tr.requireDrained(t)
	})
}

func TestThePlanFollowsTheCluster(t *testing.T) {
	try(t, func(t *testing.T, tr *trial) {
		reads := 0
		tr.beforeRead = func() error {
			switch reads++; reads {
			case 2:
				delete(tr.Racks, 3)
			case 4, 5:
				return kerr.NotController
			case 6:
				tr.Partitions[5].Replicas = []int32{1, 4}
				tr.Partitions = append(tr.Partitions, Partition{ID: ID{"t", 6}, Replicas: []int32{2, 1}, Leader: 2})
			}
			return nil
		}
		require.Len(t, tr.requireDrained(t).Moves, 7)
		require.Equal(t, int32(4), tr.Partitions[5].Replicas[1], "someone else's change is kept")
	})
}

func TestFailuresEndADrainAtOnceOrAfterItsPatience(t *testing.T) {
	for failure, want := range map[error]time.Duration{kerr.ClusterAuthorizationFailed: pollInterval, errors.New("no route"): patience + pollInterval} {
		try(t, func(t *testing.T, tr *trial) {
			begun := time.Now()
			tr.beforeRead = func() error {
				tr.beforeRead = func() error { return failure }
				return nil
			}
			_, err := Run(t.Context(), tr.simulated, tr.Options)
			require.ErrorIs(t, err, failure)
			require.Equal(t, want, time.Since(begun))
		})
	}
}

func TestWhatCannotBeCopiedIsLeftAndNamed(t *testing.T) {
	try(t, func(t *testing.T, tr *trial) {
		tr.Cluster = layout([]string{"-", "", ""}, []int32{1}, []int32{1, 2})
		result, err := Run(t.Context(), tr.simulated, tr.Options)
		require.NoError(t, err)
		require.Equal(t, Stuck, result.Outcome)
		require.Equal(t, 1, result.Remaining)
		require.Equal(t, ID{"t", 0}, result.Problems[0].ID)
	})
}

func TestTopicsThatACLsHideAreNamed(t *testing.T) {
	try(t, func(t *testing.T, tr *trial) {
		tr.onDisk = []string{"hidden", "t"}
		require.Equal(t, []string{"hidden"}, tr.requireDrained(t).Unlisted)
	})
}

// A flagged 3.6 broker hands its config change to the ZooKeeper controller, which takes only its own.
func TestAThrottleThatKafka36RefusesMovesNothing(t *testing.T) {
	try(t, func(t *testing.T, tr *trial) {
		tr.Throttle = 1000
		tr.alterError = func(e Edit) error {
			if e.Name == "1" {
				return nil
			}
			return alterError(&kmsg.IncrementalAlterConfigsResponse{Resources: []kmsg.IncrementalAlterConfigsResponseResource{{
				ResourceType: e.Type, ResourceName: e.Name, ErrorCode: kerr.InvalidRequest.Code, ErrorMessage: new("Unexpected broker id, expected 1, but received 2"),
			}}})
		}
		_, err := Run(t.Context(), tr.simulated, tr.Options)
		require.ErrorContains(t, err, "drain without --throttle")
		require.Zero(t, tr.mostMoving)
		require.Empty(t, tr.throttles)
	})
}

func FuzzOnlyMarkedEntriesAreRemoved(f *testing.F) {
	f.Add("0:1,00:1, 07:2,007:2,-01:3,*")
	f.Fuzz(func(t *testing.T, list string) {
		s := simulate(&Cluster{})
		setting := Setting{admin.TopicResource("t"), leaderReplicas}
		s.throttles[setting] = list
		edits, _ := s.throttles.removeReplicas([]admin.Resource{setting.Resource}, s.Cluster, 1)
		require.NoError(t, s.Alter(t.Context(), edits))
		for _, entry := range entries(list) {
			if !strings.HasPrefix(entry, "0") || strings.HasPrefix(entry, "0:") {
				require.Contains(t, entries(s.throttles[setting]), entry)
			}
		}
	})
}
