//go:build kafka

package node_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"kraftbridge/internal/bridge/api"
	nodeconfig "kraftbridge/internal/bridge/config"
	"kraftbridge/internal/cli"
	"kraftbridge/internal/test/realtest"
	"kraftbridge/phases"
	"kraftbridge/testenv"
	"kraftbridge/zktree"
)

func newMonitoredCluster(t *testing.T, size int, extra testenv.Properties) *cluster {
	c := newCluster(t, size, extra)
	for _, n := range c.nodes {
		address, err := c.env.FreeAddr()
		require.NoError(t, err)
		n.properties[nodeconfig.HTTPKey] = address
	}
	return c
}

// get returns 0 if the port does not answer.
func (n *bridgeNode) get(path string) (code int, body string) {
	response, err := http.Get("http://" + n.properties[nodeconfig.HTTPKey] + path)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	data, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(data)
}

// metrics names each series without its prefix and the cluster's label.
func (n *bridgeNode) metrics() map[string]float64 {
	_, body := n.get("/metrics")
	label := `cluster_id="` + clusterID + `"`
	body = strings.NewReplacer("{"+label+"}", "", label+",", "", ","+label, "", `"`, "").Replace(body)
	values := map[string]float64{}
	for line := range strings.Lines(body) {
		if series, ours := strings.CutPrefix(strings.TrimSpace(line), "kraftbridge_"); ours {
			name, value, _ := strings.Cut(series, " ")
			values[name], _ = strconv.ParseFloat(value, 64)
		}
	}
	return values
}

// awaitMetrics waits for one scrape that meets every condition, each NAME=VALUE or NAME>VALUE.
func (c *cluster) awaitMetrics(n *bridgeNode, conditions string) (values map[string]float64) {
	c.t.Helper()
	c.eventually("the metrics", func() error {
		values = n.metrics()
		for _, condition := range strings.Fields(conditions) {
			i := strings.LastIndexAny(condition, "=>")
			want, err := strconv.ParseFloat(condition[i+1:], 64)
			got, found := values[condition[:i]]
			if err != nil || !found || condition[i] == '=' && got != want || condition[i] == '>' && got <= want {
				return fmt.Errorf("want %s in %v", condition, values)
			}
		}
		return nil
	})
	return values
}

func (c *cluster) awaitRoute(n *bridgeNode, path string, wantCode int, wantText string) (body string) {
	c.t.Helper()
	c.eventually(path, func() error {
		var code int
		if code, body = n.get(path); code != wantCode || !strings.Contains(body, wantText) {
			return fmt.Errorf("it is %d %s", code, body)
		}
		return nil
	})
	return body
}

// The brokers are SIMULATED. The one topic has the partitions [0,1,2] and [1,2,3].
func TestMetricsFollowAMigration(t *testing.T) {
	c := newMonitoredCluster(t, 3, testenv.Properties{"bridge.zookeeper.wait.ms": "100"})
	const topic = "/brokers/topics/topic-0"
	c.create("/config/topics/topic-0", `{"version":1,"config":{}}`)
	c.create(topic, `{"version":3,"topic_id":"AQAAAAAAAAAAAAAAAAAAAA","partitions":{"0":[0,1,2],"1":[1,2,3]}}`)
	c.create(topic+"/partitions", "")
	for index, replicas := range []string{"[0,1,2]", "[1,2,3]"} {
		partition := fmt.Sprint(topic, "/partitions/", index)
		c.create(partition, "")
		c.create(partition+"/state", fmt.Sprintf(`{"version":1,"leader":%d,"leader_epoch":0,"controller_epoch":3,"isr":%s}`, index, replicas))
	}
	c.start(c.nodes[0])
	c.awaitRoute(c.nodes[0], "/healthz", http.StatusOK, "ok")
	c.awaitRoute(c.nodes[0], "/readyz", http.StatusServiceUnavailable, "")
	c.awaitMetrics(c.nodes[0], "phase{phase=starting}=1 raft_leader_id=-1")

	c.start(c.nodes[1:]...)
	leader := c.leader(phases.Mirror)
	standby := c.others(leader)[0]
	c.awaitMetrics(leader, "phase{phase=mirror}=1 phase{phase=starting}=0 active_controller=0 topics=1 partitions=2 brokers{mode=absent}=4 zookeeper_up=1")
	var brokers []*simulatedBroker
	for id := range int32(4) {
		brokers = append(brokers, c.startSimulatedBroker(id))
	}
	c.awaitMetrics(leader, "brokers{mode=zookeeper}=4 brokers{mode=absent}=0 last_comparison_timestamp_seconds>0")
	assert.NotContains(t, c.awaitMetrics(standby, "phase{phase=mirror}=1"), "partitions", "only the leader speaks for the cluster")
	c.awaitRoute(standby, "/readyz", http.StatusOK, "ok")
	var status api.Status
	require.NoError(t, json.Unmarshal([]byte(c.awaitRoute(standby, "/status.json", http.StatusOK, "migrator takeover")), &status))
	assert.Equal(t, leader.id, status.NodeID, "a standby shows the leader's view")

	c.must("takeover", "--wait", "30s")
	leader = c.leader(phases.DualWrite)
	const commits = "commit_duration_seconds_count"
	before := c.awaitMetrics(leader, `phase{phase=dual-write}=1 active_controller=1 active_brokers=4 under_replicated_partitions=0
		zookeeper_controller_id=-1 broker_update_lag_records{broker=0}=0 broker_follows_other_controller{broker=0}=0`)
	client := c.dial(leader)
	for i := range 10 {
		require.Zero(t, c.setQuota(client, "app", float64(1000+i)))
	}
	c.awaitMetrics(leader, fmt.Sprintf("%s>%v log_end_offset>%v commit_duration_seconds_sum>0", commits, before[commits]+9, before["log_end_offset"]+9))

	require.NoError(t, c.tree.Multi(t.Context(), zktree.Op{
		Kind: zktree.OpSet, Path: "/config/clients/app", Data: []byte(`{"version":1,"config":{"producer_byte_rate":"5"}}`), Version: zktree.AnyVersion,
	}))
	c.awaitMetrics(leader, "divergent_resources=1")
	c.must("repair", "--confirm", clusterID)
	c.awaitMetrics(leader, "divergent_resources=0")

	realtest.KillZooKeeper(c.zooKeeper)
	close(brokers[0].leave)
	c.awaitMetrics(leader, `zookeeper_up=0 write_back_lag_records>0 write_back_lag_seconds>0.1
		fenced_brokers=1 under_replicated_partitions=1 non_preferred_leader_partitions=1 offline_partitions=0`)
	require.NoError(t, c.zooKeeper.Start(t.Context()))
	c.awaitMetrics(leader, "zookeeper_up=1 write_back_lag_records=0 write_back_lag_seconds=0")
	for _, broker := range brokers[1:] {
		close(broker.leave)
	}
	c.awaitMetrics(leader, "offline_partitions=2 active_brokers=0")

	leader.stop()
	next := c.leader(phases.DualWrite)
	c.awaitMetrics(next, fmt.Sprintf("active_controller=1 raft_term>%v raft_voter_up{voter=%d}=0 raft_voter_lag_entries{voter=%[2]d}>0 raft_voter_up{voter=%d}=1",
		before["raft_term"], leader.id, next.id))
	for _, n := range c.others(next) {
		n.stop()
	}
	c.awaitRoute(next, "/readyz", http.StatusServiceUnavailable, "no leader")
	c.awaitMetrics(next, "active_controller=0 raft_leader_id=-1")
}

func TestALostClaimShowsInTheMetrics(t *testing.T) {
	c := newMonitoredCluster(t, 1, nil)
	c.start(c.nodes...)
	c.await(settled(phases.Mirror))
	c.must("takeover")
	c.awaitMetrics(c.nodes[0], "active_controller=1 zookeeper_claim_lost=0")
	c.electBroker()
	c.awaitMetrics(c.nodes[0], "active_controller=0 zookeeper_claim_lost=1 zookeeper_controller_id=1")
}

func TestTheHTTPPortIsNeededAtStartAndFreeAfterTheHandover(t *testing.T) {
	c := newMonitoredCluster(t, 1, nil)
	n := c.nodes[0]
	taken, err := net.Listen("tcp", n.properties[nodeconfig.HTTPKey])
	require.NoError(t, err)
	c.start(n)
	assert.Equal(t, 1, c.exitCode(n))
	assert.Regexp(t, "bridge.http.listener.*address already in use", n.stderr.String())
	assert.NoDirExists(t, n.dir)
	require.NoError(t, taken.Close())

	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	watch, ended := &syncBuffer{}, make(chan int, 1)
	go func() {
		ended <- cli.Run(ctx, []string{"status", "--bootstrap-controller", n.address, "--watch", "--interval", "100ms"}, nil, watch, watch)
	}()
	watched := func(text string) {
		c.eventually("the watch", func() error {
			if !strings.Contains(watch.String(), text) {
				return fmt.Errorf("no %q in %s", text, watch)
			}
			return nil
		})
	}
	watched("NO CONTACT")
	c.start(n)
	watched("migrator takeover")
	c.must("takeover")
	watched("migrator handover")
	interrupt()
	assert.Zero(t, <-ended)

	c.awaitRoute(n, "/", http.StatusOK, "<!doctype html>")
	c.must("handover", "--confirm", clusterID, "--wait", "30s")
	require.Zero(t, c.exitCode(n))
	free, err := net.Listen("tcp", n.properties[nodeconfig.HTTPKey])
	require.NoError(t, err)
	free.Close()
}
