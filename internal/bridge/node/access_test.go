//go:build kafka

package node_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/bridge/api"
	"kraftbridge/internal/kafka/transport"
	"kraftbridge/internal/kafka/wire"
	"kraftbridge/metadata"
	"kraftbridge/phases"
)

// A user is named after the one right that it holds. The token's owner holds none.
const (
	clusterAction = "Cluster.ClusterAction"
	alter         = "Cluster.Alter"
	describe      = "Cluster.Describe"
	alterConfigs  = "Cluster.AlterConfigs"
	createTopic   = "Topic.Create"
	alterTopic    = "Topic.Alter"
	configTopic   = "Topic.AlterConfigs"
	deleteTopic   = "Topic.Delete"
	createTokens  = "User.CreateTokens"
	tokenOwner    = "owner"
)

// accessRow is a request, and the user who may send it.
type accessRow struct {
	user      string
	forwarded bool // a broker may forward it
	writes    bool // it changes the log, if it is allowed
	request   func(*accessState) kmsg.Request
}

// accessState is what earlier rows were told.
type accessState struct {
	brokerEpoch int64
	topicID     [16]byte
	hmac        []byte
}

func fixed(request kmsg.Request) func(*accessState) kmsg.Request {
	return func(*accessState) kmsg.Request { return request }
}

func operation(op api.Op, transition phases.Transition) func(*accessState) kmsg.Request {
	body, _ := json.Marshal(api.Request{Op: op, Transition: transition, ClusterID: clusterID})
	return fixed(&wire.RawRequest{APIKey: wire.KeyOperator, Body: body})
}

func registering(id byte) *kmsg.BrokerRegistrationRequest {
	return &kmsg.BrokerRegistrationRequest{
		Version: 3, BrokerID: int32(id), ClusterID: clusterID, IncarnationID: [16]byte{id}, LogDirs: [][16]byte{{1, id}},
		Listeners: []kmsg.BrokerRegistrationRequestListener{{Name: "PLAINTEXT", Host: "127.0.0.1", Port: 1}},
		Features:  []kmsg.BrokerRegistrationRequestFeature{{Name: metadata.FeatureMetadataVersion, MaxSupportedVersion: 21}},
	}
}

// accessRows run in order: each builds on what those before it made. The broker is simulated: it is only these requests.
var accessRows = []accessRow{
	{clusterAction, false, false, fixed(&kmsg.FetchRequest{Version: 13})},
	{clusterAction, false, false, fixed(&kmsg.FetchSnapshotRequest{})},
	{clusterAction, false, false, fixed(&wire.RawRequest{APIKey: wire.KeyPeer})},
	{clusterAction, false, false, fixed(envelope(nodeUser, &kmsg.DescribeQuorumRequest{}))},
	{describe, true, false, fixed(&kmsg.DescribeQuorumRequest{})},
	{alter, false, false, fixed(&kmsg.DescribeClusterRequest{Version: 1, EndpointType: 2})},
	{describe, false, false, operation(api.OpStatus, "")},
	{alter, false, false, operation(api.OpPlan, phases.Rollback)},
	{alter, false, false, operation(api.OpLease, "")},
	{clusterAction, false, false, operation(api.OpProbe, "")},
	{clusterAction, false, false, operation(api.OpExports, "")},

	{clusterAction, false, true, fixed(registering(1))},
	{clusterAction, false, true, func(s *accessState) kmsg.Request {
		return &kmsg.BrokerHeartbeatRequest{BrokerID: 1, BrokerEpoch: s.brokerEpoch, CurrentMetadataOffset: 1 << 40}
	}},
	{clusterAction, false, true, func(s *accessState) kmsg.Request {
		return &kmsg.AllocateProducerIDsRequest{BrokerID: 1, BrokerEpoch: s.brokerEpoch}
	}},
	{createTopic, true, true, fixed(&kmsg.CreateTopicsRequest{Version: 7, TimeoutMillis: 60_000, Topics: []kmsg.CreateTopicsRequestTopic{{Topic: "t", NumPartitions: 1, ReplicationFactor: 1}}})},
	{alterTopic, true, true, fixed(&kmsg.CreatePartitionsRequest{TimeoutMillis: 60_000, Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: "t", Count: 2}}})},
	{configTopic, true, true, fixed(&kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: "t", Configs: []kmsg.AlterConfigsRequestResourceConfig{{Name: "retention.ms", Value: new("1")}},
	}}})},
	{alterConfigs, true, true, fixed(&kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeBroker, Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "log.retention.ms", Value: new("1")}},
	}}})},
	{clusterAction, false, false, func(s *accessState) kmsg.Request {
		return &kmsg.AlterPartitionRequest{BrokerID: 1, BrokerEpoch: s.brokerEpoch, Topics: []kmsg.AlterPartitionRequestTopic{{
			Topic: "t", Partitions: []kmsg.AlterPartitionRequestTopicPartition{{NewISR: []int32{1}}},
		}}}
	}},
	{clusterAction, false, false, func(s *accessState) kmsg.Request {
		return &kmsg.AssignReplicasToDirsRequest{BrokerID: 1, BrokerEpoch: s.brokerEpoch}
	}},
	{alter, true, false, fixed(&kmsg.ElectLeadersRequest{Version: 2, Topics: []kmsg.ElectLeadersRequestTopic{{Topic: "t", Partitions: []int32{0}}}})},
	{clusterAction, false, true, fixed(registering(2))},
	{alter, true, true, fixed(&kmsg.AlterPartitionAssignmentsRequest{Topics: []kmsg.AlterPartitionAssignmentsRequestTopic{{
		Topic: "t", Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Replicas: []int32{1, 2}}},
	}}})},
	{describe, true, false, fixed(&kmsg.ListPartitionReassignmentsRequest{})},
	{deleteTopic, true, true, fixed(&kmsg.DeleteTopicsRequest{Version: 5, TimeoutMillis: 60_000, TopicNames: []string{"t"}})},
	{createTopic, true, true, fixed(&kmsg.CreateTopicsRequest{Version: 7, TimeoutMillis: 60_000, Topics: []kmsg.CreateTopicsRequestTopic{{Topic: "u", NumPartitions: 1, ReplicationFactor: 1}}})},
	{deleteTopic, true, true, func(s *accessState) kmsg.Request {
		return &kmsg.DeleteTopicsRequest{Version: 6, TimeoutMillis: 60_000, Topics: []kmsg.DeleteTopicsRequestTopic{{TopicID: s.topicID}}}
	}},
	{alter, true, true, fixed(&kmsg.CreateACLsRequest{Version: 1, Creations: []kmsg.CreateACLsRequestCreation{{
		ResourceType: kmsg.ACLResourceTypeGroup, ResourceName: "g", ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
		Principal: "User:x", Host: "*", Operation: kmsg.ACLOperationRead, PermissionType: kmsg.ACLPermissionTypeAllow,
	}}})},
	{alter, true, true, fixed(&kmsg.DeleteACLsRequest{Version: 1, Filters: []kmsg.DeleteACLsRequestFilter{{
		ResourceType: kmsg.ACLResourceTypeGroup, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
		Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}}})},
	{alterConfigs, true, true, fixed(&kmsg.AlterClientQuotasRequest{Entries: []kmsg.AlterClientQuotasRequestEntry{{
		Entity: []kmsg.AlterClientQuotasRequestEntryEntity{{Type: "client-id", Name: new("c")}},
		Ops:    []kmsg.AlterClientQuotasRequestEntryOp{{Key: "producer_byte_rate", Value: 1}},
	}}})},
	{alter, true, true, fixed(&kmsg.AlterUserSCRAMCredentialsRequest{Upsertions: []kmsg.AlterUserSCRAMCredentialsRequestUpsertion{{
		Name: "x", Mechanism: 1, Iterations: 4096, Salt: []byte("salt"), SaltedPassword: make([]byte, 32),
	}}})},
	// As on Kafka, anyone who has logged in may make a token of their own.
	{createTokens, true, true, fixed(&kmsg.CreateDelegationTokenRequest{Version: 3, OwnerPrincipalType: new("User"), OwnerPrincipalName: new(tokenOwner), MaxLifetimeMillis: -1})},
	{tokenOwner, true, true, func(s *accessState) kmsg.Request {
		return &kmsg.RenewDelegationTokenRequest{Version: 2, HMAC: s.hmac, RenewTimeMillis: 3_600_000}
	}},
	{tokenOwner, true, true, func(s *accessState) kmsg.Request {
		return &kmsg.ExpireDelegationTokenRequest{Version: 2, HMAC: s.hmac, ExpiryPeriodMillis: -1}
	}},
	{alter, true, false, fixed(&kmsg.UpdateFeaturesRequest{Version: 1, FeatureUpdates: []kmsg.UpdateFeaturesRequestFeatureUpdate{{Feature: metadata.FeatureMetadataVersion, MaxVersionLevel: 22, UpgradeType: 1}}})},
	{alter, true, false, fixed(&kmsg.AddRaftVoterRequest{})},
	{alter, true, false, fixed(&kmsg.RemoveRaftVoterRequest{})},
	{alter, true, true, fixed(&kmsg.UnregisterBrokerRequest{BrokerID: 1})},
	{alter, false, true, operation(api.OpBegin, phases.Rollback)},
}

// subject is what a row covers: a key, or an operation under the operator's key.
func subject(request kmsg.Request) string {
	var call api.Request
	if raw, is := request.(*wire.RawRequest); is && json.Unmarshal(raw.Body, &call) == nil {
		return "operation " + string(call.Op)
	}
	return wire.KeyName(request.Key())
}

func envelope(user string, request kmsg.Request) *kmsg.EnvelopeRequest {
	return &kmsg.EnvelopeRequest{
		RequestData:       kmsg.NewRequestFormatter().AppendRequest(nil, request, 1)[4:],
		RequestPrincipal:  transport.EncodePrincipal(transport.Principal{Type: "User", Name: user}),
		ClientHostAddress: []byte{127, 0, 0, 1},
	}
}

// send returns the answer to request, or the Envelope's own if that failed.
func send(t testing.TB, client *wire.Client, request kmsg.Request, forwardedFor string) kmsg.Response {
	sent := request
	if forwardedFor != "" {
		sent = envelope(forwardedFor, request)
	}
	response, err := client.Do(t.Context(), sent)
	require.NoError(t, err)
	outer, is := response.(*kmsg.EnvelopeResponse)
	if !is || forwardedFor == "" || outer.ErrorCode != 0 {
		return response
	}
	inner, header := request.ResponseKind(), 4
	if inner.IsFlexible() {
		header++
	}
	require.NoError(t, inner.ReadFrom(outer.ResponseData[header:]))
	return inner
}

// errorsIn lists the errors at any depth of a response.
func errorsIn(v reflect.Value) (errs []error) {
	switch v = reflect.Indirect(v); v.Kind() {
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.Name == "ErrorCode" && value.Int() != 0 {
				errs = append(errs, kerr.ErrorForCode(int16(value.Int())))
			}
			errs = append(errs, errorsIn(value)...)
		}
	case reflect.Slice:
		for _, item := range v.Seq2() {
			errs = append(errs, errorsIn(item)...)
		}
	}
	return errs
}

func denied(response kmsg.Response) bool {
	return slices.ContainsFunc(errorsIn(reflect.ValueOf(response)), func(err error) bool {
		return strings.Contains(err.Error(), "AUTHORIZATION_FAILED") || strings.Contains(err.Error(), "OWNER_MISMATCH")
	})
}

// guarded returns one node in dual-write that denies by default, and a connection for each user.
func guarded(t *testing.T) (*cluster, map[string]*wire.Client) {
	users := []string{nodeUser, stranger}
	for _, row := range accessRows {
		users = append(users, row.user)
	}
	users = slices.Compact(slices.Sorted(slices.Values(users)))
	c := newCluster(t, 1, passwordListener(users...))
	c.flags = []string{"--command-config", commandFile(t, login(nodeUser))}
	acls := map[string][]string{}
	for _, user := range users {
		if resource, op, holds := strings.Cut(user, "."); holds {
			acls[resource] = append(acls[resource], fmt.Sprintf(`{"principal":"User:%s","permissionType":"Allow","operation":%q,"host":"*"}`, user, op))
		}
	}
	c.create("/kafka-acl", "")
	for resource, name := range map[string]string{"Cluster": "kafka-cluster", "Topic": "*", "User": "*"} {
		c.create("/kafka-acl/"+resource, "")
		c.create("/kafka-acl/"+resource+"/"+name, `{"version":1,"acls":[`+strings.Join(acls[resource], ",")+`]}`)
	}
	c.start(c.nodes...)
	c.await(settled(phases.Mirror))
	c.must("takeover", "--wait", "30s")
	c.await(settled(phases.DualWrite))
	clients := map[string]*wire.Client{}
	for _, user := range users {
		clients[user] = dialAs(t, c.nodes[0], user)
	}
	return c, clients
}

func TestEveryRequestNeedsItsRight(t *testing.T) {
	for _, forward := range []bool{false, true} {
		t.Run(fmt.Sprintf("allowed requests are forwarded=%v", forward), func(t *testing.T) {
			c, clients := guarded(t)
			state, covered := &accessState{}, map[string]bool{}
			for _, row := range accessRows {
				request := row.request(state)
				covered[subject(request)] = true
				before := c.requireRefused(clients, row, request)

				client, forwardedFor := clients[row.user], ""
				if forward && row.forwarded {
					client, forwardedFor = clients[clusterAction], row.user
				}
				response := send(t, client, request, forwardedFor)
				require.False(t, denied(response), "%s as %s: %+v", subject(request), row.user, response)
				if row.writes {
					require.Empty(t, errorsIn(reflect.ValueOf(response)), "%s: %+v", subject(request), response)
					c.await(func(s *api.Status) bool { return s.EndOffset > before.EndOffset || s.Transition != phases.None })
				}
				state.note(response)
			}
			assert.ElementsMatch(t, served(t, clients[stranger]), slices.Collect(maps.Keys(covered)), "each request and operation needs a row")
		})
	}
}

// requireRefused sends a request in each way that lacks the right, and returns the status that stayed as it was.
func (c *cluster) requireRefused(clients map[string]*wire.Client, row accessRow, request kmsg.Request) *api.Status {
	t, name := c.t, subject(request)
	before, znodes := c.await(settled(phases.DualWrite)), c.znodes()
	require.True(t, denied(send(t, clients[stranger], request, "")), "%s from a stranger", name)
	require.True(t, denied(send(t, clients[stranger], request, nodeUser)), "%s that a stranger forwards for a super user", name)
	if row.forwarded {
		require.True(t, denied(send(t, clients[nodeUser], request, stranger)), "%s that a super user forwards for a stranger", name)
	} else {
		require.Equal(t, []error{kerr.InvalidRequest}, errorsIn(reflect.ValueOf(send(t, clients[nodeUser], request, nodeUser))), "%s in an Envelope", name)
	}
	require.Equal(t, before.EndOffset, c.await(settled(phases.DualWrite)).EndOffset, name)
	require.Equal(t, znodes, c.znodes(), name)
	return before
}

func (s *accessState) note(response kmsg.Response) {
	switch r := response.(type) {
	case *kmsg.BrokerRegistrationResponse:
		s.brokerEpoch = r.BrokerEpoch
	case *kmsg.CreateTopicsResponse:
		s.topicID = r.Topics[0].TopicID
	case *kmsg.CreateDelegationTokenResponse:
		s.hmac = r.HMAC
	}
}

// served lists the listener's table, as ApiVersions gives it, less the requests that come before a login.
func served(t *testing.T, client *wire.Client) (subjects []string) {
	for _, api := range send(t, client, kmsg.NewPtrApiVersionsRequest(), "").(*kmsg.ApiVersionsResponse).ApiKeys {
		if !slices.Contains([]kmsg.Key{kmsg.ApiVersions, kmsg.SASLHandshake, kmsg.SASLAuthenticate, kmsg.Key(wire.KeyOperator)}, kmsg.Key(api.ApiKey)) {
			subjects = append(subjects, wire.KeyName(api.ApiKey))
		}
	}
	for op := range api.Rights {
		subjects = append(subjects, "operation "+string(op))
	}
	return subjects
}
