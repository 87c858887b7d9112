//go:build kafka

package propagator

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/kafka/transport"
	"kraftbridge/internal/test/realtest"
	zkclient "kraftbridge/internal/zk/client"
	"kraftbridge/metadata"
	"kraftbridge/testenv"
	"kraftbridge/zktree"
)

// A flagged broker that has never reached a quorum takes any broker epoch, so
// the Link can command it with no controller behind it.
func TestRealBroker(t *testing.T) {
	for _, version := range []string{"3.9.2", "3.6.2"} {
		t.Run(version, func(t *testing.T) { testRealBroker(t, startRealBroker(t, version)) })
	}
}

type realBroker struct {
	*testenv.Server
	t      *testing.T
	dialer *transport.Dialer
}

func startRealBroker(t *testing.T, version string) realBroker {
	ctx, env, kafka := t.Context(), realtest.Env(t), realtest.Release(t, version)
	zk, err := env.StartZooKeeper(ctx, kafka, testenv.ZooKeeperOptions{})
	require.NoError(t, err)
	tree, err := zkclient.Connect(ctx, zk.Connect(), nil, zerolog.Nop())
	require.NoError(t, err)
	defer tree.Close()
	require.NoError(t, tree.Multi(ctx, zktree.Op{
		Kind: zktree.OpCreate, Path: "/controller", Data: []byte(`{"version":2,"brokerid":3000,"timestamp":"1","kraftControllerEpoch":1}`),
	}))
	quorum, err := env.FreeAddr()
	require.NoError(t, err)
	server, err := env.NewBroker(kafka, 1, realtest.MigrationBroker("3000@"+quorum).With(testenv.Properties{
		"zookeeper.connect": zk.Connect(), "controlled.shutdown.enable": "false", "initial.broker.registration.timeout.ms": "600000",
	}))
	require.NoError(t, err)
	require.NoError(t, testenv.StartServers(ctx, server))
	dialer, err := transport.CommandDialer(nil)
	require.NoError(t, err)
	return realBroker{server, t, dialer}
}

func (b realBroker) ask(request kmsg.Request) kmsg.Response {
	client, err := b.dialer.Dial(b.t.Context(), b.Addr)
	require.NoError(b.t, err)
	defer client.Close()
	response, err := client.Do(b.t.Context(), request)
	require.NoError(b.t, err)
	return response
}

// agrees checks what the broker tells clients, and that it leads what it should.
func (b realBroker) agrees(c *cluster) {
	c.settle()
	require.Empty(b.t, c.await(1, func(Progress) bool { return true }).Problem)
	var want, got []string
	for p := range c.image.Partitions() {
		want = append(want, fmt.Sprint(p.Key(), p.Topic.ID, p.Leader, p.LeaderEpoch, p.Replicas))
		if p.Leader == 1 {
			response := b.ask(&kmsg.ListOffsetsRequest{Version: 4, ReplicaID: -1, Topics: []kmsg.ListOffsetsRequestTopic{{
				Topic: p.Topic.Name, Partitions: []kmsg.ListOffsetsRequestTopicPartition{{Partition: p.Index, CurrentLeaderEpoch: p.LeaderEpoch, Timestamp: -2}},
			}}}).(*kmsg.ListOffsetsResponse)
			require.Zero(b.t, response.Topics[0].Partitions[0].ErrorCode, p.Key())
		}
	}
	for _, t := range b.ask(&kmsg.MetadataRequest{Version: 12}).(*kmsg.MetadataResponse).Topics {
		for _, p := range t.Partitions {
			key := metadata.PartitionKey{Topic: *t.Topic, Index: p.Partition}
			got = append(got, fmt.Sprint(key, metadata.UUID(t.TopicID), p.Leader, p.LeaderEpoch, p.Replicas))
		}
	}
	require.ElementsMatch(b.t, want, got)
}

func (b realBroker) directories(pattern string) int {
	found, err := filepath.Glob(filepath.Join(b.Dir, pattern))
	require.NoError(b.t, err)
	return len(found)
}

func testRealBroker(t *testing.T, b realBroker) {
	// Broker 2 is in KRaft mode and only listed. Its address is ours, and never answers.
	other, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer other.Close()
	c := newCluster(t, 0)
	for id, address := range map[int32]string{1: b.Addr, 2: other.Addr().String()} {
		at := netip.MustParseAddrPort(address)
		c.apply(&metadata.RegisterBrokerRecord{
			BrokerID: id, IsMigratingZkBroker: id == 1, BrokerEpoch: 5, Rack: new("rack"),
			Endpoints: []metadata.Endpoint{{Name: "PLAINTEXT", Host: at.Addr().String(), Port: at.Port()}},
		})
	}
	takeOver := func(epoch int32) context.CancelFunc {
		ctx, cancel := context.WithCancel(t.Context())
		config := c.config()
		config.ControllerEpoch, config.Listener, config.Dial = epoch, "PLAINTEXT", b.dialer.Dial
		c.link = Start(ctx, config)
		c.offset++
		c.first()
		return func() { cancel(); c.link = nil }
	}
	for _, name := range []string{"kept", "moved", "reused", "missed"} {
		c.create(name, []int32{1}, []int32{1})
	}
	resign := takeOver(7)
	b.agrees(c)
	require.Equal(t, 8, b.directories("[a-z]*-[01]"))

	c.move("kept", 1)
	c.move("moved", 2)
	c.apply(append([]metadata.Record{&metadata.RemoveTopicRecord{TopicID: c.image.Topic("reused").ID}}, c.topicRecords("reused", []int32{1})...)...)
	b.agrees(c)
	require.Zero(t, b.directories("moved-0")+b.directories("reused-1"))

	c.fence(1, true)
	c.remove("reused")
	c.create("reused", []int32{1})
	c.fence(1, false)
	b.agrees(c)
	require.Zero(t, b.directories("*-stray"))

	// Only the full requests of the next controller can clear what this one never sent.
	resign()
	c.remove("missed")
	resign = takeOver(8)
	b.agrees(c)
	require.Eventually(t, func() bool { return b.directories("missed-*-stray") == 2 }, testPatience, 10*time.Millisecond)
	require.Equal(t, 4, b.directories("[a-z]*-[01]"))

	resign()
	defer takeOver(7)()
	require.True(t, c.await(1, hasProblem).Deposed)
}
