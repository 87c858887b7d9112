package verify_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"kraftbridge/internal/test/metadatatest"
	"kraftbridge/metadata"
	. "kraftbridge/verify"
)

const settle = 5 * time.Second

// simulatedView is a store that the test writes to.
type simulatedView struct {
	store   Store
	builder *metadata.Builder
	offset  int64
}

func (v *simulatedView) write(records ...metadata.Record) {
	if err := v.builder.Replay(records...); err != nil {
		panic(err)
	}
	if v.offset != NoOffset {
		v.offset += int64(len(records))
	}
}

func (v *simulatedView) observe() Observation {
	delta := v.builder.Delta()
	return Observation{Side: Side{Store: v.store, Image: delta.After}, Moved: delta.Keys, Offset: v.offset}
}

// pair is ZooKeeper and a log, on a simulated clock.
type pair struct {
	*Tracker
	zk, log simulatedView
	now     time.Time
}

func newPair(zkOffset int64) *pair {
	return &pair{Tracker: NewTracker(settle), zk: simulatedView{ZooKeeper, base.Edit(), zkOffset}, log: simulatedView{Log, base.Edit(), 0}, now: time.Unix(1, 0)}
}

// run looks once a second, after calling each.
func (p *pair) run(seconds int, each func(second int)) {
	for second := range seconds {
		if each != nil {
			each(second)
		}
		p.now = p.now.Add(time.Second)
		p.Observe(p.now, p.zk.observe(), p.log.observe())
	}
}

func setting(broker int, name string, value int) metadata.Record {
	return config(metadata.ConfigBroker, fmt.Sprint(broker), name, fmt.Sprint(value))
}

func TestAQuietDifferenceDivergesAndHeals(t *testing.T) {
	for _, zkOffset := range []int64{NoOffset, 0} {
		p := newPair(zkOffset)
		require.False(t, p.Decided())
		p.zk.write(setting(1, "num.io.threads", 1))
		p.log.write(&metadata.NoOpRecord{})
		p.run(5, nil)
		require.Empty(t, p.Differences())
		require.False(t, p.Decided())
		p.run(1, nil)
		require.Equal(t, []string{"config of broker 1: num.io.threads: only on the left (1)"}, lines(p.Differences()))
		require.True(t, p.Decided())

		p.run(1, func(int) { p.log.write(setting(1, "num.io.threads", 2), setting(1, "b", 2)) })
		require.Equal(t, []string{"config of broker 1: num.io.threads: 1 on the left, 2 on the right"}, lines(p.Differences()), "b may be lag")
		p.run(1, func(int) { p.zk.write(setting(1, "num.io.threads", 2)) })
		require.Empty(t, p.Differences())
	}
}

func TestWriteBackMayLagForAsLongAsItAdvances(t *testing.T) {
	p := newPair(0)
	for range 100 {
		p.log.write(&metadata.NoOpRecord{})
	}
	p.log.write(setting(1, "a", 1))
	p.run(99, func(int) {
		p.zk.write(&metadata.NoOpRecord{})
		require.Empty(t, p.Differences())
	})
	p.run(19, nil)
	require.Empty(t, p.Differences())
	p.run(1, nil)
	require.Len(t, p.Differences(), 1, "it has stood still for four settling times")
}

func TestAMirrorMayLagForAsLongAsItClearsItsBacklog(t *testing.T) {
	p := newPair(NoOffset)
	for broker := range 30 {
		p.zk.write(setting(broker, "a", 1))
	}
	p.run(29, func(second int) {
		p.log.write(setting(second, "a", 1))
		require.Empty(t, p.Differences())
	})
	p.run(5, nil)
	require.Len(t, p.Differences(), 1)
}

func TestARestlessKeyIsUnsettled(t *testing.T) {
	p := newPair(NoOffset)
	p.run(11, func(second int) {
		require.False(t, p.Decided())
		p.zk.write(setting(1, "a", second))
	})
	require.True(t, p.Decided())
	require.Empty(t, p.Differences())
	require.Equal(t, []metadata.Key{metadata.ConfigResource{Type: metadata.ConfigBroker, Name: "1"}}, p.Unsettled())
	p.run(5, nil)
	require.Len(t, p.Differences(), 1)
	require.Empty(t, p.Unsettled())
}

func TestAnOutageIsNotQuiet(t *testing.T) {
	p := newPair(NoOffset)
	p.run(1, func(int) { p.zk.write(setting(1, "a", 1)) })
	p.now = p.now.Add(time.Hour)
	p.Interrupt(p.now)
	p.run(4, nil)
	require.Empty(t, p.Differences())
}

func TestLogsAtOneOffsetNeedNoTime(t *testing.T) {
	p := newPair(0)
	p.zk.store = Log
	p.run(1, func(int) { p.zk.write(setting(1, "a", 1)); p.log.write(setting(1, "a", 2)) })
	require.Len(t, p.Differences(), 1)
}

func TestATopicThatReturnsWithoutItsConfig(t *testing.T) {
	p := newPair(NoOffset)
	p.log.write(&metadata.RemoveTopicRecord{TopicID: ordersID})
	p.run(6, nil)
	require.Equal(t, []string{"topic orders: only on the left (partitions: 1)"}, lines(p.Differences()))
	p.log.write(&metadata.TopicRecord{Name: "orders", TopicID: ordersID}, partition(func(*metadata.PartitionRecord) {}))
	p.run(6, nil)
	require.Equal(t, []string{"config of topic orders: retention.ms: only on the left (1)"}, lines(p.Differences()))
}

// ZooKeeper falls behind by any amount and pauses for up to 15 seconds at a time.
func TestChurnRaisesOnlyThePlantedAlarm(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := newPair(0)
		p.zk.builder = with(base, setting(77, "planted", 1)).Edit()
		records := metadatatest.Changes(base, metadatatest.Options{ZooKeeper: true}).Draw(t, "churn")
		committed, written := 0, 0
		check := func(int) {
			for _, difference := range p.Differences() {
				require.Equal(t, "planted", difference.Field)
			}
		}
		for written < len(records) {
			next := min(committed+rapid.IntRange(1, 8).Draw(t, "commit"), len(records))
			p.log.write(records[committed:next]...)
			p.run(rapid.IntRange(0, 15).Draw(t, "pause"), check)
			upTo := rapid.IntRange(written+1, next).Draw(t, "write back")
			p.zk.write(records[written:upTo]...)
			committed, written = next, upTo
		}
		p.run(7, check)
		require.Len(t, p.Differences(), 1)
		require.True(t, p.Decided())
	})
}
