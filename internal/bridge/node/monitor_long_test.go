//go:build kafka && long

package node_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"kraftbridge/internal/test/realtest"
	"kraftbridge/phases"
	"kraftbridge/testenv"
)

// Broker 2 stops, first under a ZooKeeper controller and then under the bridge. The counts must be the same both times.
func TestMetricsOfRealBrokers(t *testing.T) {
	c := newMonitoredCluster(t, 1, nil)
	ctx, n := t.Context(), c.nodes[0]
	c.start(n)
	c.await(settled(phases.Mirror))
	var brokers []*testenv.Server
	for id := 1; id <= 2; id++ {
		broker, err := c.env.NewBroker(realtest.Release(t, "3.9.2"), id, realtest.MigrationBroker(n.properties["controller.quorum.voters"]).
			With(testenv.Properties{"zookeeper.connect": c.zooKeeper.Connect()}))
		require.NoError(t, err)
		brokers = append(brokers, broker)
	}
	require.NoError(t, testenv.StartServers(ctx, brokers...))
	c.awaitMetrics(n, "brokers{mode=zookeeper}=2 zookeeper_controller_id>0 active_controller=0")

	client, err := kgo.NewClient(kgo.SeedBrokers(brokers[0].Addr))
	require.NoError(t, err)
	defer client.Close()
	for replicas := int16(1); replicas <= 2; replicas++ {
		_, err := kadm.NewClient(client).CreateTopic(ctx, 2, replicas, nil, fmt.Sprint("replicas-", replicas))
		require.NoError(t, err)
	}
	const (
		whole  = "topics=2 partitions=4 offline_partitions=0 under_replicated_partitions=0 active_brokers=2 "
		halved = "offline_partitions=1 under_replicated_partitions=2 non_preferred_leader_partitions=2 "
	)
	c.awaitMetrics(n, whole+"mirror_lag_resources=0")
	require.NoError(t, brokers[1].Stop(ctx))
	c.awaitMetrics(n, halved+"zookeeper_controller_id=1")
	require.NoError(t, testenv.StartServers(ctx, brokers[1]))
	c.awaitMetrics(n, whole)

	c.must("takeover", "--wait", "1m")
	c.awaitMetrics(n, whole+"active_controller=1 broker_update_lag_records{broker=1}=0 broker_update_lag_records{broker=2}=0 broker_update_failing{broker=2}=0")
	require.NoError(t, brokers[1].Stop(ctx))
	c.awaitMetrics(n, halved+"fenced_brokers=1 write_back_lag_records=0 broker_update_lag_records{broker=1}=0 divergent_resources=0")
}
