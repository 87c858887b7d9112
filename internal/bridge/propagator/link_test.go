package propagator

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/metadata"
)

// These tests use simulated brokers.

const (
	someMetadata = "UpdateMetadata 1"
	allMetadata  = "UpdateMetadata 2"
	someReplicas = "LeaderAndIsr 1"
	allReplicas  = "LeaderAndIsr 2"
	stop         = "StopReplica"
)

// prepared returns three brokers that hold topic a on 1 and 2, from before the takeover.
func prepared(t *testing.T) *cluster {
	c := newCluster(t, 3)
	c.create("a", []int32{1, 2})
	c.preload()
	return c
}

func started(t *testing.T) *cluster {
	c := prepared(t)
	c.start(t.Context())
	c.converge()
	for _, b := range c.brokers {
		b.takeRequests()
	}
	return c
}

func hasProblem(p Progress) bool { return p.Problem != "" }

func TestTakeoverClearsWhatWasLeft(t *testing.T) {
	c := prepared(t)
	c.create("marked", []int32{1})
	c.create("forgotten", []int32{1})
	c.preload()
	b, marked := c.brokers[1], c.image.PartitionByKey(first("marked"))
	b.topicIDs["forgotten"], b.cache[first("forgotten")] = c.image.Topic("forgotten").ID, kmsg.UpdateMetadataRequestTopicPartition{}
	c.remove("marked")
	c.remove("forgotten")

	c.start(t.Context(), marked)
	c.converge()
	require.Equal(t, []string{someMetadata, stop, someMetadata, allReplicas, allMetadata}, b.takeRequests())
	require.Equal(t, []metadata.PartitionKey{first("forgotten")}, b.strays)
	require.Equal(t, []metadata.PartitionKey{first("marked"), first("forgotten")}, b.erased)
	require.Equal(t, []string{someMetadata, someMetadata, allReplicas, allMetadata}, c.brokers[3].takeRequests())
}

func TestTheFirstControllerGivesTheStateBeforeItsName(t *testing.T) {
	c := prepared(t)
	config := c.config()
	config.First = true
	c.link = Start(t.Context(), config)
	c.first()
	c.converge()
	b := c.brokers[1]
	require.Equal(t, []string{someMetadata, allReplicas, someMetadata, allMetadata}, b.takeRequests())
	require.Equal(t, []int32{noController, config.ControllerID}, []int32{b.named[0].controller, b.named[1].controller})
	require.GreaterOrEqual(t, b.named[1].at.Sub(b.named[0].at), interregnum)
}

func TestOldDeletionsSpareATopicOfTheSameName(t *testing.T) {
	c := prepared(t)
	before := c.image
	c.remove("a")
	c.create("a", []int32{1, 3})
	c.preload()
	kept := c.brokers[1].logs[first("a")]

	deleted := slices.Collect(before.Partitions())
	c.start(t.Context(), deleted...)
	c.converge()
	c.tell(&metadata.Delta{After: c.image}, deleted...)
	c.converge()
	require.Same(t, kept, c.brokers[1].logs[first("a")])
	require.Empty(t, c.brokers[1].erased)
	require.Empty(t, c.brokers[2].strays, "the old replica was deleted")
}

func TestAChangeGoesOnlyWhereItMatters(t *testing.T) {
	c := started(t)
	c.apply(&metadata.ProducerIDsRecord{NextProducerID: 1000})
	c.converge()
	require.Empty(t, c.brokers[1].takeRequests())

	c.move("a", 2, 3)
	c.converge()
	require.Equal(t, []string{stop, someMetadata}, c.brokers[1].takeRequests())
	require.Equal(t, []string{someMetadata, someReplicas}, c.brokers[2].takeRequests())
	require.False(t, c.brokers[2].logs[first("a")].state.IsNew)
	require.True(t, c.brokers[3].logs[first("a")].isNew)
	require.Empty(t, c.brokers[1].erased)
}

func TestReusedName(t *testing.T) {
	c := started(t)
	c.apply(append([]metadata.Record{&metadata.RemoveTopicRecord{TopicID: c.image.Topic("a").ID}}, c.topicRecords("a", []int32{1})...)...)
	c.converge()
	require.Equal(t, []string{someMetadata, stop, someMetadata, someReplicas}, c.brokers[1].takeRequests())
	require.Equal(t, []metadata.PartitionKey{first("a")}, c.brokers[3].erased)
}

func TestBrokerThatWasDownLeavesNoStrays(t *testing.T) {
	c := started(t)
	c.fence(2, true)
	c.remove("a")
	c.create("a", []int32{1, 2})
	c.converge()
	require.Empty(t, c.brokers[2].takeRequests())

	c.register(2, true)
	c.converge()
	require.Equal(t, []string{someMetadata, stop, someMetadata, allReplicas}, c.brokers[2].takeRequests())
	require.Empty(t, c.brokers[2].strays)
	require.True(t, c.brokers[2].logs[first("a")].isNew)
}

func TestBrokerBackFromKRaftModeKeepsWhatItMadeThere(t *testing.T) {
	c := started(t)
	c.register(2, false)
	c.remove("a")
	c.create("a", []int32{1, 2})
	c.converge()
	require.Empty(t, c.brokers[2].takeRequests())
	made := &simulatedLog{id: c.image.Topic("a").ID}
	c.brokers[2].logs[first("a")] = made

	c.register(2, true)
	c.converge()
	require.Same(t, made, c.brokers[2].logs[first("a")])
}

func TestFencedBrokerIsListedOnlyWhileItLeads(t *testing.T) {
	c := started(t)
	c.fence(1, true)
	c.converge()
	require.True(t, c.brokers[3].live[1])
	c.move("a", 2, 1)
	c.converge()
	require.False(t, c.brokers[3].live[1])
	require.Equal(t, []int32{1}, c.brokers[3].cache[first("a")].OfflineReplicas)
}

func TestNewReplicasWaitForZooKeeper(t *testing.T) {
	c := started(t)
	c.lagging = true
	c.create("b", []int32{1})
	c.move("a", 1, 2, 3)
	c.register(1, true)
	c.settle()
	require.NotContains(t, c.brokers[1].takeRequests(), allReplicas)
	require.NotContains(t, c.brokers[1].logs, first("b"))
	require.EqualValues(t, 1, c.brokers[1].logs[first("a")].state.LeaderEpoch)
	require.Empty(t, c.brokers[3].logs)
	require.Equal(t, 1, c.progress[3].Held)
	c.brokers[3].takeRequests()

	c.catchUp()
	c.converge()
	require.Equal(t, []string{allReplicas}, c.brokers[1].takeRequests())
	require.Equal(t, []string{someReplicas}, c.brokers[3].takeRequests())
	require.True(t, c.brokers[3].logs[first("a")].isNew)
}

func TestElectionsGoOutIfZooKeeperIsBehindFromTheStart(t *testing.T) {
	c := prepared(t)
	c.lagging, c.inZooKeeper = true, c.image
	c.create("unwritten", []int32{2})
	c.start(t.Context())
	c.move("a", 2, 1)
	c.settle()
	require.EqualValues(t, 2, c.brokers[2].logs[first("a")].state.Leader)
	require.Len(t, c.brokers[2].logs, 1)
	require.NotContains(t, c.brokers[2].takeRequests(), allReplicas)
	c.catchUp()
	c.converge()
}

func TestSlowBrokerGetsMergedChangesAndDelaysNoOther(t *testing.T) {
	c := prepared(t)
	release := make(chan struct{})
	c.brokers[1].intercept = func(kmsg.Request) (int16, error) { <-release; return 0, nil }
	c.start(t.Context())
	for range 20 {
		c.move("a", 2, 1)
		c.settle(2, 3)
	}
	close(release)
	c.converge()
	require.LessOrEqual(t, len(c.brokers[1].takeRequests()), 5)
}

func TestTooLargeForOneRequestIsNeverFull(t *testing.T) {
	c := prepared(t)
	for i := range 10 {
		c.create(fmt.Sprint("t", i), []int32{1}, []int32{1, 2})
	}
	const limit = 300
	c.brokers[1].intercept = func(r kmsg.Request) (int16, error) {
		if size := len(r.AppendTo(nil)); size > limit+200 {
			t.Errorf("a request of %d bytes", size)
		}
		return 0, nil
	}
	c.link = start(t.Context(), c.config(), limit)
	c.first()
	c.converge()
	requests := c.brokers[1].takeRequests()
	require.Greater(t, len(requests), 4)
	require.Equal(t, []string{someMetadata, someReplicas}, slices.Compact(requests))
}

func TestRefusalsAreReportedAndRetried(t *testing.T) {
	c := prepared(t)
	var code atomic.Int32
	code.Store(int32(kerr.ClusterAuthorizationFailed.Code))
	c.brokers[1].intercept = func(kmsg.Request) (int16, error) { return int16(code.Load()), nil }
	c.brokers[2].controllerEpoch = testControllerEpoch + 1
	c.start(t.Context())

	p := c.await(1, hasProblem)
	require.Contains(t, p.Problem, "ClusterAction")
	require.Equal(t, Progress{Broker: 1, Problem: p.Problem}, p)
	require.True(t, c.await(2, hasProblem).Deposed)

	code.Store(0)
	c.fence(2, true)
	c.await(2, func(p Progress) bool { return !hasProblem(p) })
	c.converge()
}

func TestMissingListenerIsNamed(t *testing.T) {
	c := prepared(t)
	config := c.config()
	config.Listener = "CONTROL"
	c.link = Start(t.Context(), config)
	c.first()
	require.Contains(t, c.await(1, hasProblem).Problem, "no listener CONTROL")
}

func TestEqualLeaderEpochIsAnErrorOnlyFrom37(t *testing.T) {
	for level, want := range map[metadata.Level]string{
		metadata.LevelTokens:     "",
		metadata.LevelLastWithZK: "it answered STALE_CONTROLLER_EPOCH for partition a-0; see its state-change.log",
	} {
		c := prepared(t)
		c.apply(&metadata.FeatureLevelRecord{Name: metadata.FeatureMetadataVersion, Level: int16(level)})
		c.brokers[1].before362 = true
		c.brokers[1].logs[first("a")].state = &kmsg.LeaderAndISRRequestTopicPartition{}
		ctx, cancel := context.WithCancel(t.Context())
		c.start(ctx)
		c.settle()
		require.Equal(t, Progress{Broker: 1, Offset: c.offset, Problem: want}, c.await(1, func(Progress) bool { return true }))
		c.move("a", 2, 1)
		c.converge()
		cancel()
	}
}

func TestLogsWithoutTopicID(t *testing.T) {
	c := prepared(t)
	c.brokers[1].logs[first("a")] = &simulatedLog{}
	c.brokers[2].logs[first("orphan")] = &simulatedLog{}
	c.start(t.Context())
	c.settle()
	require.Equal(t, []string{someMetadata, allReplicas, someReplicas, allReplicas, allMetadata}, c.brokers[1].takeRequests())
	require.Empty(t, c.progress[1].Problem)
	require.Contains(t, c.progress[2].Problem, "partition.metadata")
	require.NotNil(t, c.brokers[2].logs[first("a")].state)
}

// partitionIn has its one replica on broker 1, in dir.
func partitionIn(t *testing.T, dir metadata.UUID) *metadata.Partition {
	id := metadata.UUID{9}
	image, err := metadata.Replay(&metadata.TopicRecord{Name: "t", TopicID: id},
		&metadata.PartitionRecord{TopicID: id, Replicas: []int32{1}, Directories: []metadata.UUID{dir}})
	require.NoError(t, err)
	return image.Partition(id, 0)
}

func TestAZooKeeperModeBrokersReplacedDiskIsOnline(t *testing.T) {
	live := roster{1: {IsMigratingZkBroker: true, LogDirs: []metadata.UUID{{1}}}}
	require.False(t, live.offline(partitionIn(t, metadata.UUID{2}), 0))
}

func TestFailedDirectoryIsOffline(t *testing.T) {
	good, bad := metadata.UUID{0: 1}, metadata.UUID{0: 2}
	live := roster{1: {LogDirs: []metadata.UUID{good}}}
	for dir, want := range map[metadata.UUID]bool{good: false, bad: true, metadata.DirectoryLost: true, metadata.DirectoryUnassigned: false} {
		require.Equal(t, want, live.offline(partitionIn(t, dir), 0))
	}
	require.Equal(t, []int32{1}, roster{1: {LogDirs: []metadata.UUID{good, bad}}}.shifted(live))
}
