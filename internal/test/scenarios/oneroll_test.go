//go:build kafka && long

package scenarios

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"kraftbridge/internal/kafka/admin"
	"kraftbridge/internal/rehearsal"
	"kraftbridge/internal/test/realtest"
	"kraftbridge/testenv"
)

const (
	nodeID = 3001
	// librdkafka is the release of its makers' Python package, which bundles it.
	librdkafka = "confluent-kafka==2.16.2"
	// Security protocols, as UpdateMetadata numbers them.
	plaintext, saslPlaintext = 0, 2
)

// TestWhyThereIsNoRouteInOneRoll takes over brokers that lack the migration flag, and rolls one straight to KRaft mode.
// The brokers accept that. Admin clients fail even if the node serves every request that it is sent.
// If a step that expects a failure stops passing, the route is worth another look.
func TestWhyThereIsNoRouteInOneRoll(t *testing.T) {
	// A broker without the flag ignores news at its own leader epoch. At protocol 3.6 the bridge allows for that.
	c := open(t, rehearsal.Options{BridgeNodes: 1, Protocol: "3.6", ControllerProperties: testenv.Properties{
		"control.plane.listener.name": relayListener, "listener.security.protocol.map": "CONTROLLER:PLAINTEXT,INTERNAL:PLAINTEXT," + relayListener + ":PLAINTEXT",
	}})
	owner, tree := t, c.session(t.Context(), t)
	var (
		s      *standIn
		user   scram.Auth
		python string
		listed naming
	)
	c.must(t, "set up", func(ctx context.Context, t *testing.T) {
		python, s = c.installLibrdkafka(ctx, t), c.newStandIn(ctx, t, owner)
		user = c.setPassword(ctx, t, "team", "secret")
		c.createAssigned(ctx, t, "allowed", nil, []int32{1})
		c.allow(ctx, t, user, "allowed")
		require.NoError(t, c.StartTraffic(ctx))
	})
	c.must(t, "brokers without the flag obey the bridge, and their requests reach it", func(ctx context.Context, t *testing.T) {
		listed = naming{nodeID, []kmsg.UpdateMetadataRequestLiveBrokerEndpoint{endpointAt("INTERNAL", s.front, plaintext)}}
		s.naming = listed
		require.NoError(t, c.StartBridge(ctx))
		for _, b := range c.Brokers {
			go s.follow(owner.Context(), tree, b)
			_, err := c.AwaitStatus(ctx, rehearsal.BrokerIn(b.ID, rehearsal.ModeZooKeeper))
			require.NoError(t, err)
		}
		require.NoError(t, c.Takeover(ctx))
		require.NoError(t, c.RestartBroker(ctx, c.broker(2)))
		c.soon(ctx, t, "a producer id from the restarted broker", func() error {
			response, err := kmsg.NewPtrInitProducerIDRequest().RequestWith(ctx, c.direct(t, 2))
			return errors.Join(err, unless(err != nil || response.ErrorCode == 0, "it has none"))
		})
		for _, key := range []kmsg.Key{kmsg.ControlledShutdown, kmsg.AlterPartition, kmsg.AllocateProducerIDs} {
			require.Positive(t, s.answers()[key], key.Name())
		}
		require.NoError(t, c.Verify(ctx))
	})
	c.step(t, "until the roll, a node that serves clients lets each create a topic", func(ctx context.Context, t *testing.T) {
		require.Zero(t, c.refusedClients(ctx, t, python, "before"))
	})
	c.step(t, "but while it is down, a request to every broker fails", func(ctx context.Context, t *testing.T) {
		client, err := c.Client(kgo.RequestRetries(0))
		require.NoError(t, err)
		defer client.Close()
		_, err = kadm.NewClient(client).ListGroups(ctx)
		require.NoError(t, err)
		s.down.Store(true)
		defer s.down.Store(false)
		_, err = kadm.NewClient(client).ListGroups(ctx)
		require.Error(t, err)
	})
	c.step(t, "on a listener that the node lacks, clients find no controller", func(ctx context.Context, t *testing.T) {
		require.Empty(t, c.namedController(ctx, t, user, nodeID))
	})
	c.must(t, "a broker goes straight to KRaft mode", func(ctx context.Context, t *testing.T) {
		require.NoError(t, c.Roll(ctx, rehearsal.StepKRaft, c.broker(3)))
		require.NoError(t, c.Verify(ctx))
	})

	c.step(t, "the KRaft broker sends clients to brokers that do not forward", c.misdirection)
	c.step(t, "Java's tools, old and new, create and delete topics even so", c.javaRetries)
	c.step(t, "but fail at an election", func(ctx context.Context, t *testing.T) {
		c.await(ctx, t, "a refused election", func() error {
			_, err := c.Env.Tool(ctx, c.broker(3).Release, "leader-election", "--bootstrap-server", c.broker(3).Addr,
				"--election-type", "preferred", "--topic", "allowed", "--partition", "0")
			return unless(err != nil && strings.Contains(err.Error(), "NotControllerException"), "the tool says %v", err)
		})
	})
	c.step(t, "and librdkafka fails at topics, try after try", func(ctx context.Context, t *testing.T) {
		round := 0
		c.await(ctx, t, "a refused client", func() error {
			round++
			return unless(c.refusedClients(ctx, t, python, "during"+strconv.Itoa(round)) > 0, "none was")
		})
	})
	c.step(t, "the KRaft broker's address under the node's id forwards, but is not that broker", func(ctx context.Context, t *testing.T) {
		s.rename(ctx, t, naming{nodeID, append(slices.Clone(listed.listeners), endpointAt("SASL", c.broker(3).SASLAddr, saslPlaintext))})
		require.Equal(t, c.broker(3).SASLAddr, c.namedController(ctx, t, user, nodeID))
		c.forwardsAs(ctx, t, user)
		// kafka-configs describes, and kafka-reassign-partitions --verify unthrottles, every broker that is listed.
		_, err := admin.Client(c.direct(t, 3).Request).DescribeOne(ctx, admin.Resource{Type: kmsg.ConfigResourceTypeBroker, Name: strconv.Itoa(nodeID)})
		require.ErrorIs(t, err, kerr.InvalidRequest)
	})
	c.step(t, "naming the KRaft broker ends the others' ISR changes", func(ctx context.Context, t *testing.T) {
		s.rename(ctx, t, naming{id: 3})
		require.Equal(t, c.broker(3).SASLAddr, c.namedController(ctx, t, user, 3))
		request := &kmsg.AlterPartitionAssignmentsRequest{TimeoutMillis: 10_000, Topics: []kmsg.AlterPartitionAssignmentsRequestTopic{{
			Topic: "allowed", Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Replicas: []int32{1, 2}}},
		}}, AllowReplicationFactorChange: true}
		_, err := request.RequestWith(ctx, c.direct(t, 3))
		require.NoError(t, err)
		c.awaitReplicas(ctx, t, "allowed", []int32{1, 2})
		// It asks only once broker 2 has caught up. The next step waits for the ISR to grow after all.
		require.NoError(t, c.broker(1).AwaitLog(ctx, "does not support ALTER_PARTITION"))
		found, err := c.describe(ctx, 1, "allowed")
		require.NoError(t, err)
		require.Equal(t, []int32{1}, found.Partitions[0].ISR)
	})

	c.must(t, "the broker goes back, and so does the controller", func(ctx context.Context, t *testing.T) {
		s.rename(ctx, t, listed)
		require.NoError(t, c.Configure(ctx, c.broker(3), rehearsal.StepRollback))
		require.NoError(t, c.Roll(ctx, rehearsal.StepZooKeeper, c.broker(3)))
		require.NoError(t, c.Verify(ctx))
		require.NoError(t, c.Rollback(ctx))
	})
	c.step(t, "no record was lost", c.audit)
}

// direct reaches one broker on new connections, since those of an older client may have ended with a restart.
func (c *cluster) direct(t *testing.T, id int) *kgo.Broker {
	client, err := c.Client(kgo.SeedBrokers(c.broker(id).Addr))
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return client.SeedBrokers()[0]
}

func brokersOf(ctx context.Context, t *testing.T, broker *kgo.Broker) *kmsg.MetadataResponse {
	response, err := (&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}}).RequestWith(ctx, broker)
	require.NoError(t, err)
	return response
}

// namedController requires that broker 1 names id to a user as the controller, and gives the address listed for it.
func (c *cluster) namedController(ctx context.Context, t *testing.T, user scram.Auth, id int32) string {
	client, err := loginTo(c.broker(1), user)
	require.NoError(t, err)
	defer client.Close()
	response := brokersOf(ctx, t, client.SeedBrokers()[0])
	require.Equal(t, id, response.ControllerID)
	for _, b := range response.Brokers {
		if b.NodeID == id {
			return admin.Address(b.Host, b.Port)
		}
	}
	return ""
}

func createVia(ctx context.Context, t *testing.T, broker *kgo.Broker, topic string) error {
	request := kmsg.NewPtrCreateTopicsRequest()
	request.Topics = []kmsg.CreateTopicsRequestTopic{{Topic: topic, NumPartitions: 1, ReplicationFactor: 1}}
	response, err := request.RequestWith(ctx, broker)
	require.NoError(t, err)
	return kerr.ErrorForCode(response.Topics[0].ErrorCode)
}

// forwardsAs requires that the bridge judges a request to broker 3 by the user's own ACLs.
func (c *cluster) forwardsAs(ctx context.Context, t *testing.T, user scram.Auth) {
	client, err := loginTo(c.broker(3), user)
	require.NoError(t, err)
	defer client.Close()
	require.ErrorIs(t, createVia(ctx, t, client.SeedBrokers()[0], "allowed"), kerr.TopicAlreadyExists)
	require.ErrorIs(t, createVia(ctx, t, client.SeedBrokers()[0], "another"), kerr.TopicAuthorizationFailed)
}

func (c *cluster) misdirection(ctx context.Context, t *testing.T) {
	named, rolled := map[int32]int{}, c.direct(t, 3)
	for range 300 {
		named[brokersOf(ctx, t, rolled).ControllerID]++
	}
	t.Logf("in 300 answers it named %v", named)
	require.NoError(t, createVia(ctx, t, rolled, "forwarded"))
	for _, id := range []int{1, 2} {
		require.Positive(t, named[int32(id)])
		require.ErrorIs(t, createVia(ctx, t, c.direct(t, id), "refused"), kerr.NotController)
	}
}

func (c *cluster) javaRetries(ctx context.Context, t *testing.T) {
	for _, version := range []string{"2.8.2", "4.2.2"} {
		for _, action := range []string{"--create --partitions 1 --replication-factor 3", "--delete"} {
			args := fmt.Sprintf("--bootstrap-server %s --topic by-%s %s", c.broker(3).Addr, strings.ReplaceAll(version, ".", ""), action)
			_, err := c.Env.Tool(ctx, realtest.Release(t, version), "topics", strings.Fields(args)...)
			require.NoError(t, err, version)
		}
	}
}

func (c *cluster) installLibrdkafka(ctx context.Context, t *testing.T) (python string) {
	dir := filepath.Join(c.Env.Dir, "python")
	python = filepath.Join(dir, "bin", "python")
	for _, argv := range [][]string{{"python3", "-m", "venv", dir}, {python, "-m", "pip", "install", librdkafka}} {
		_, err := c.Env.Run(ctx, "python", argv...)
		require.NoError(t, err)
	}
	return python
}

// refusedClients has librdkafka clients create a topic each, and counts those that were told NOT_CONTROLLER at each of
// their application's tries.
func (c *cluster) refusedClients(ctx context.Context, t *testing.T, python, prefix string) int {
	const clients = 40
	script, err := filepath.Abs("testdata/create_topics.py")
	require.NoError(t, err)
	servers := c.broker(1).Addr + "," + c.broker(2).Addr + "," + c.broker(3).Addr
	out, err := c.Env.Run(ctx, "librdkafka", python, script, servers, prefix, strconv.Itoa(clients))
	require.NoError(t, err)
	refused := strings.Count(out, "refused\n")
	require.Equal(t, clients, refused+strings.Count(out, "created\n"), out)
	t.Logf("%d of %d clients were refused at every try", refused, clients)
	return refused
}
