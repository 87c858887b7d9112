//go:build kafka

package node_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/bridgeapi"
	"kraftbridge/internal/znode"
	"kraftbridge/metadata"
	"kraftbridge/phases"
	"kraftbridge/zktree"
)

const scaleBrokers = 12

// BenchmarkLifeOfAQuorum times three nodes on a real ZooKeeper with SIMULATED
// brokers, all in one process. Run it with -benchtime 1x.
func BenchmarkLifeOfAQuorum(b *testing.B) {
	for _, topics := range []int{10, 2000} {
		b.Run(fmt.Sprint(topics*100, "-partitions"), func(b *testing.B) {
			for b.Loop() {
				lifeOfAQuorum(b, topics, 100)
			}
		})
	}
}

func lifeOfAQuorum(b *testing.B, topics, partitions int) {
	c := newCluster(b, 3, nil)
	for topic := range topics {
		c.createTopic(topic, partitions)
	}
	var brokers []*simulatedBroker
	for id := range int32(scaleBrokers) {
		brokers = append(brokers, c.startSimulatedBroker(id))
	}
	timed := func(unit string, work func()) {
		start := time.Now()
		work()
		b.ReportMetric(time.Since(start).Seconds(), unit)
	}
	allCommandedAfter := func(start time.Time) {
		require.Eventually(b, func() bool {
			return !slices.ContainsFunc(brokers, func(s *simulatedBroker) bool { return s.commanded.Load() < start.UnixNano() })
		}, patience, time.Millisecond)
	}

	timed("s/first-copy", func() {
		c.start(c.nodes...)
		c.await(func(s *bridgeapi.Status) bool { return s.Phase == phases.Mirror })
	})
	timed("s/takeover-command", func() { c.must("takeover", "--wait", "1m") })
	leader := c.leader(phases.DualWrite)
	const changes = 100
	client, start := c.dial(leader), time.Now()
	for i := range changes {
		require.Zero(b, c.setQuota(client, "app", float64(1+i)))
	}
	b.ReportMetric(time.Since(start).Seconds()*1000/changes, "ms/small-change")
	timed("s/failover", func() {
		leader.stop()
		allCommandedAfter(time.Now())
	})
	c.await(settled(phases.DualWrite))
	timed("s/controlled-shutdown", func() {
		close(brokers[0].leave)
		<-brokers[0].left
	})
	require.Zero(b, c.await(settled(phases.DualWrite)).Verifier.Divergent)
	timed("s/rollback-checks", func() { c.must("rollback", "--dry-run") })
	if testing.Verbose() {
		for _, n := range c.nodes {
			b.Logf("node %d:\n%s", n.id, n.stderr)
		}
	}
}

func (c *cluster) createTopic(number, partitions int) {
	name := fmt.Sprint("topic-", number)
	var ops []zktree.Op
	var assignments []string
	create := func(path string, data []byte) {
		ops = append(ops, zktree.Op{Kind: zktree.OpCreate, Path: path, Data: data})
	}
	for p := range partitions {
		first := (number + p) % scaleBrokers
		replicas := fmt.Sprintf("[%d,%d,%d]", first, (first+1)%scaleBrokers, (first+2)%scaleBrokers)
		assignments = append(assignments, fmt.Sprintf(`"%d":%s`, p, replicas))
		create(fmt.Sprint(znode.PartitionsPath(name), "/", p), nil)
		create(znode.StatePath(name, int32(p)), fmt.Appendf(nil, `{"version":1,"leader":%d,"leader_epoch":0,"controller_epoch":3,"isr":%s}`, first, replicas))
	}
	id := metadata.UUID{0: 1, 1: byte(number >> 16), 2: byte(number >> 8), 3: byte(number)}
	children := ops
	ops = nil
	create("/config/topics/"+name, []byte(`{"version":1,"config":{}}`))
	create(znode.TopicPath(name), fmt.Appendf(nil, `{"version":3,"topic_id":"%s","partitions":{%s}}`, id, strings.Join(assignments, ",")))
	create(znode.PartitionsPath(name), nil)
	require.NoError(c.t, c.tree.Multi(c.t.Context(), append(ops, children...)...))
}
