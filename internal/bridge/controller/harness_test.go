package controller

import (
	"maps"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/kafka/authz"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/metadata"
)

const (
	testClusterID = "dGVzdC1jbHVzdGVyLWlkMQ"
	testVoter     = 3000
	caughtUp      = 1 << 40 // a metadata offset beyond any record
)

var admin = authz.Caller{Principal: "User:admin", Host: "127.0.0.1"}

// secured are the properties of a controller that denies by default and issues tokens.
var secured = map[string]string{
	"authorizer.class.name":       "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
	"super.users":                 "User:admin;User:ANONYMOUS",
	"delegation.token.secret.key": "token-secret",
}

// cluster is a controller whose brokers are simulated: they are only requests.
// Requests, replies and records all pass through their encodings.
type cluster struct {
	t          testing.TB
	config     Config
	controller *Controller
	image      *metadata.Image
	offset     int64
	mode       Mode
	now        time.Time
	random     *rand.ChaCha8
}

func newCluster(t testing.TB, settings ...map[string]string) *cluster {
	values := map[string]string{"broker.session.timeout.ms": "9000"}
	for _, s := range settings {
		maps.Copy(values, s)
	}
	p := props.FromMap("controller.properties", values)
	config, err := ConfigFromProps(p)
	require.NoError(t, err)
	config.Policy, err = authz.FromProps(p)
	require.NoError(t, err)
	config.ClusterID, config.BrokerListener, config.Voters = testClusterID, "INTERNAL", []int32{testVoter}
	c := &cluster{t: t, config: config, image: metadata.Empty(), mode: Active, now: time.Unix(1_700_000_000, 0), random: rand.NewChaCha8([32]byte{})}
	c.replay(&metadata.FeatureLevelRecord{Name: metadata.FeatureMetadataVersion, Level: int16(metadata.LevelLastWithZK)})
	c.newTerm()
	return c
}

func (c *cluster) newTerm() { c.controller = New(c.config, c.image, c.now) }

// commit runs decide in a Txn, and replays its records as a follower would.
func (c *cluster) commit(decide func(*Txn)) {
	tx := NewTxn(c.image, c.offset, c.mode, c.now, c.random)
	decide(tx)
	builder := c.image.Edit()
	for _, group := range tx.Groups() {
		for _, record := range group {
			data, err := metadata.AppendRecord(nil, record, metadata.RecordVersion(record, tx.Image().Level()))
			require.NoError(c.t, err)
			decoded, _, err := metadata.DecodeRecord(data)
			require.NoError(c.t, err)
			require.NoError(c.t, builder.Replay(decoded))
			c.offset++
		}
	}
	require.Equal(c.t, c.offset, tx.NextOffset())
	c.image = builder.Freeze()
}

func (c *cluster) replay(records ...metadata.Record) {
	c.commit(func(tx *Txn) { require.NoError(c.t, tx.Append(records...)) })
}

func (c *cluster) tick(after time.Duration) {
	c.now = c.now.Add(after)
	c.commit(c.controller.Tick)
}

func (c *cluster) sendAs(caller authz.Caller, request kmsg.Request) kmsg.Response {
	received := kmsg.RequestForKey(request.Key())
	received.SetVersion(request.GetVersion())
	require.NoError(c.t, received.ReadFrom(request.AppendTo(nil)))
	response := request.ResponseKind()
	c.commit(func(tx *Txn) {
		require.NoError(c.t, response.ReadFrom(c.controller.Handle(tx, caller, received).AppendTo(nil)))
	})
	return response
}

// send sends a request as a super user, at the highest version unless it has one.
func (c *cluster) send(request kmsg.Request) kmsg.Response {
	if request.GetVersion() == 0 {
		request.SetVersion(routeOf(request).Max)
	}
	return c.sendAs(admin, request)
}

// expect sends a request and checks its first error; a refused request must add no record.
func (c *cluster) expect(want *kerr.Error, request kmsg.Request) {
	c.t.Helper()
	before := c.offset
	require.Equal(c.t, want, firstError(c.send(request)))
	if want != nil {
		require.Equal(c.t, before, c.offset, "a refused request wrote records")
	}
}

func directoryID(broker int32, n byte) [16]byte { return [16]byte{0: 1, 1: byte(broker), 2: n} }

func registration(id int32, incarnation byte) *kmsg.BrokerRegistrationRequest {
	return &kmsg.BrokerRegistrationRequest{
		BrokerID: id, ClusterID: testClusterID, IncarnationID: [16]byte{0: byte(id), 1: incarnation},
		Listeners: []kmsg.BrokerRegistrationRequestListener{{Name: "INTERNAL", Host: "127.0.0.1", Port: 1}},
		Features:  []kmsg.BrokerRegistrationRequestFeature{{Name: metadata.FeatureMetadataVersion, MinSupportedVersion: 7, MaxSupportedVersion: 21}},
		LogDirs:   [][16]byte{directoryID(id, 0)}, PreviousBrokerEpoch: -1,
	}
}

func (c *cluster) beat(id int32, edit ...func(*kmsg.BrokerHeartbeatRequest)) *kmsg.BrokerHeartbeatResponse {
	request := &kmsg.BrokerHeartbeatRequest{BrokerID: id, BrokerEpoch: c.image.Broker(id).BrokerEpoch, CurrentMetadataOffset: c.offset - 1}
	for _, e := range edit {
		e(request)
	}
	return c.send(request).(*kmsg.BrokerHeartbeatResponse)
}

func wantFence(r *kmsg.BrokerHeartbeatRequest)    { r.WantFence = true }
func wantShutdown(r *kmsg.BrokerHeartbeatRequest) { r.WantShutdown = true }

func (c *cluster) join(request *kmsg.BrokerRegistrationRequest) {
	c.expect(nil, request)
	require.False(c.t, c.beat(request.BrokerID).IsFenced)
}

// running returns a cluster of brokers 1 to 4, with topic "t" on 1, 2 and 3.
func running(t testing.TB, settings ...map[string]string) *cluster {
	c := newCluster(t, settings...)
	for id := range int32(4) {
		c.join(registration(id+1, 0))
	}
	c.expect(nil, topicOn("t", 1, 2, 3))
	return c
}

func topicOn(name string, replicas ...int32) *kmsg.CreateTopicsRequest {
	request := topicOf(name, -1, -1)
	request.Topics[0].ReplicaAssignment = []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: replicas}}
	return request
}

func topicOf(name string, partitions int32, factor int16) *kmsg.CreateTopicsRequest {
	return &kmsg.CreateTopicsRequest{TimeoutMillis: 60_000, Topics: []kmsg.CreateTopicsRequestTopic{{Topic: name, NumPartitions: partitions, ReplicationFactor: factor}}}
}

func setConfig(kind kmsg.ConfigResourceType, resource, name, value string) *kmsg.IncrementalAlterConfigsRequest {
	return &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kind, ResourceName: resource, Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: name, Value: &value}},
	}}}
}

func (c *cluster) partition(topic string) *metadata.Partition {
	return c.image.PartitionByKey(metadata.PartitionKey{Topic: topic})
}

// requireState checks partition 0 of topic "t".
func (c *cluster) requireState(leader, leaderEpoch int32, isr ...int32) {
	c.t.Helper()
	p := c.partition("t")
	require.Equal(c.t, [][]int32{{leader, leaderEpoch}, isr}, [][]int32{{p.Leader, p.LeaderEpoch}, p.ISR}, "leader and leader epoch; ISR")
}

// isrChange is what the leader of p sends at any version.
func isrChange(image *metadata.Image, p *metadata.Partition, isr ...int32) *kmsg.AlterPartitionRequest {
	proposal := kmsg.AlterPartitionRequestTopicPartition{Partition: p.Index, LeaderEpoch: p.LeaderEpoch, PartitionEpoch: p.PartitionEpoch, NewISR: isr}
	for _, id := range isr {
		proposal.NewEpochISR = append(proposal.NewEpochISR, kmsg.AlterPartitionRequestTopicPartitionNewEpochISR{BrokerID: id, BrokerEpoch: brokerEpoch(image, id)})
	}
	return &kmsg.AlterPartitionRequest{
		BrokerID: p.Leader, BrokerEpoch: brokerEpoch(image, p.Leader),
		Topics: []kmsg.AlterPartitionRequestTopic{{Topic: p.Topic.Name, TopicID: p.Topic.ID, Partitions: []kmsg.AlterPartitionRequestTopicPartition{proposal}}},
	}
}

func brokerEpoch(image *metadata.Image, id int32) int64 {
	if broker := image.Broker(id); broker != nil {
		return broker.BrokerEpoch
	}
	return -1
}
