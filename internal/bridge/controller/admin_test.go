package controller

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"errors"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/xdg-go/scram"

	"kraftbridge/internal/kafka/authz"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/topicconfig"
	"kraftbridge/metadata"
)

var overlong = strings.Repeat("x", maxStringBytes+1)

func aclFor(principal, topic string, op kmsg.ACLOperation) *kmsg.CreateACLsRequest {
	return &kmsg.CreateACLsRequest{Creations: []kmsg.CreateACLsRequestCreation{{
		ResourceType: kmsg.ACLResourceTypeTopic, ResourceName: topic, ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
		Principal: principal, Host: "*", Operation: op, PermissionType: kmsg.ACLPermissionTypeAllow,
	}}}
}

func quotaFor(kind, name, key string, value float64) *kmsg.AlterClientQuotasRequest {
	return &kmsg.AlterClientQuotasRequest{Entries: []kmsg.AlterClientQuotasRequestEntry{{
		Entity: []kmsg.AlterClientQuotasRequestEntryEntity{{Type: kind, Name: &name}}, Ops: []kmsg.AlterClientQuotasRequestEntryOp{{Key: key, Value: value}},
	}}}
}

func credentialFor(user string, salted []byte) *kmsg.AlterUserSCRAMCredentialsRequest {
	return &kmsg.AlterUserSCRAMCredentialsRequest{Upsertions: []kmsg.AlterUserSCRAMCredentialsRequestUpsertion{{
		Name: user, Mechanism: 1, Iterations: 4096, Salt: []byte("salt"), SaltedPassword: salted,
	}}}
}

func featureAt(name string, level int16) *kmsg.UpdateFeaturesRequest {
	return &kmsg.UpdateFeaturesRequest{FeatureUpdates: []kmsg.UpdateFeaturesRequestFeatureUpdate{{Feature: name, MaxVersionLevel: level, UpgradeType: 1}}}
}

func growing(count int32) *kmsg.CreatePartitionsRequest {
	return &kmsg.CreatePartitionsRequest{Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: "t", Count: count}}}
}

// sampleRequests has one of each admin request, for a cluster from running.
func sampleRequests(tokenPassword []byte) []kmsg.Request {
	return []kmsg.Request{
		topicOf("new", 1, 1), growing(2), setConfig(2, "t", "retention.ms", "1"), moving(1, 2, 4), electing(0),
		&kmsg.DeleteTopicsRequest{TopicNames: []string{"t"}, Topics: []kmsg.DeleteTopicsRequestTopic{{Topic: new("t")}}},
		&kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{{ResourceType: 4}}},
		aclFor("User:a", "t", kmsg.ACLOperationRead), quotaFor("user", "a", "producer_byte_rate", 1), credentialFor("a", []byte("x")),
		&kmsg.DeleteACLsRequest{Filters: []kmsg.DeleteACLsRequestFilter{{ResourceType: 1, ResourcePatternType: 1, Operation: 1, PermissionType: 1}}},
		&kmsg.CreateDelegationTokenRequest{OwnerPrincipalType: new("User"), OwnerPrincipalName: new("other")},
		&kmsg.RenewDelegationTokenRequest{HMAC: tokenPassword}, &kmsg.ExpireDelegationTokenRequest{HMAC: tokenPassword},
		&kmsg.ListPartitionReassignmentsRequest{}, &kmsg.UnregisterBrokerRequest{BrokerID: 4}, featureAt(metadata.FeatureMetadataVersion, 21),
		&kmsg.AddRaftVoterRequest{}, &kmsg.RemoveRaftVoterRequest{},
	}
}

func TestCallerWithNoRightsChangesNothing(t *testing.T) {
	c := running(t, secured)
	requests := sampleRequests(c.send(&kmsg.CreateDelegationTokenRequest{}).(*kmsg.CreateDelegationTokenResponse).HMAC)
	var denied []string
	c.controller.config.Denied = func(caller authz.Caller, what string) { denied = append(denied, caller.Principal+" "+what) }
	before := c.offset
	for _, v := range AdminRequests {
		i := slices.IndexFunc(requests, func(r kmsg.Request) bool { return r.Key() == v.Key })
		require.GreaterOrEqual(t, i, 0, "%s has no sample", kmsg.NameForKey(v.Key))
		requests[i].SetVersion(v.Max)
		err := firstError(c.sendAs(authz.Caller{Principal: "User:nobody", Host: "127.0.0.1"}, requests[i]))
		require.Contains(t, []*kerr.Error{
			kerr.ClusterAuthorizationFailed, kerr.TopicAuthorizationFailed, kerr.DelegationTokenAuthorizationFailed, kerr.DelegationTokenOwnerMismatch,
		}, err, kmsg.NameForKey(v.Key))
	}
	require.Equal(t, before, c.offset)
	require.Contains(t, denied, `User:nobody Create on Topic "new"`)
}

func TestRefuseReachesTheClientAtEveryVersion(t *testing.T) {
	requests := append(sampleRequests(nil), registration(1, 0), &kmsg.BrokerHeartbeatRequest{}, &kmsg.AlterPartitionRequest{},
		&kmsg.AllocateProducerIDsRequest{}, &kmsg.AssignReplicasToDirsRequest{})
	require.Len(t, requests, len(AdminRequests)+len(BrokerRequests))
	for _, request := range requests {
		for version := range routeOf(request).Max + 1 {
			request.SetVersion(version)
			response := request.ResponseKind()
			require.NoError(t, response.ReadFrom(Refuse(request, kerr.RequestTimedOut, "later").AppendTo(nil)))
			require.Equal(t, kerr.RequestTimedOut, firstError(response), "%T v%d", request, version)
		}
	}
}

func TestWhatZooKeeperCannotHoldIsNotWritten(t *testing.T) {
	c := running(t, secured)
	c.controller.config.CanHold = func(image *metadata.Image, key metadata.Key) error {
		require.True(t, image.Keys().Covers(key), "asked about %s before the change", key)
		return errors.New("too large")
	}
	c.expect(kerr.PolicyViolation, topicOf("new", 1, 1))
	c.expect(kerr.PolicyViolation, growing(2))
	c.expect(kerr.PolicyViolation, moving(1, 2, 4))
	c.expect(kerr.InvalidConfig, setConfig(2, "t", "retention.ms", "1"))
	c.expect(kerr.InvalidRequest, aclFor("User:a", "a/b", kmsg.ACLOperationRead))
	c.expect(kerr.InvalidRequest, quotaFor("user", "a", "producer_byte_rate", 1))
	c.expect(kerr.UnacceptableCredential, credentialFor("a", []byte("x")))
	c.expect(kerr.InvalidRequest, &kmsg.CreateDelegationTokenRequest{})
}

func TestAResourceIsCheckedOnceForAllItsNewACLs(t *testing.T) {
	c, checks := running(t, secured), map[metadata.Key]int{}
	c.controller.config.CanHold = func(_ *metadata.Image, key metadata.Key) error {
		checks[key]++
		return nil
	}
	request := aclFor("User:a", "t", kmsg.ACLOperationRead)
	for _, principal := range []string{"User:a", "User:b", "User:c"} {
		request.Creations = append(request.Creations, aclFor(principal, "t", kmsg.ACLOperationRead).Creations...)
	}
	c.expect(nil, request)
	require.Equal(t, map[metadata.Key]int{metadata.ResourcePattern{Type: metadata.ResourceTopic, Pattern: metadata.PatternLiteral, Name: "t"}: 1}, checks)
}

func TestRefusalsOfTheBridge(t *testing.T) {
	c := running(t, secured)
	c.expect(nil, topicOf("a.b_c", 1, 1))
	c.expect(kerr.InvalidTopicException, topicOf("a_b.c", 1, 1))
	c.expect(kerr.PolicyViolation, topicOf("huge", math.MaxInt32, 1))
	c.expect(kerr.PolicyViolation, growing(math.MaxInt32))
	c.expect(kerr.InvalidRequest, setConfig(16, "subscription", "interval.ms", "1000"))
	c.expect(kerr.UnsupportedVersion, setConfig(32, "group", "consumer.session.timeout.ms", "50000"))
	c.expect(kerr.InvalidRequest, setConfig(4, "01", "log.retention.ms", "1"))
	c.expect(kerr.InvalidConfig, setConfig(2, "t", topicconfig.RemoteCopyDisable, "true"))
	c.expect(kerr.InvalidConfig, setConfig(4, "", "log.cleanup.policy", overlong))
	c.expect(kerr.InvalidRequest, aclFor("alice", "t", kmsg.ACLOperationRead))
	c.expect(kerr.InvalidRequest, aclFor("User:a", overlong, kmsg.ACLOperationRead))
	c.expect(kerr.InvalidRequest, aclFor("User:a", "t", kmsg.ACLOperationDescribeTokens+1))
	c.expect(kerr.InvalidRequest, quotaFor("ip", "localhost", "connection_creation_rate", 1))
	c.expect(kerr.InvalidRequest, quotaFor("user", overlong, "request_percentage", 1))
	c.expect(kerr.InvalidRequest, quotaFor("user", "a", "request_percentage", math.NaN()))
	c.expect(kerr.UnacceptableCredential, credentialFor(overlong, []byte("x")))
	c.expect(kerr.InvalidRequest, &kmsg.CreateDelegationTokenRequest{OwnerPrincipalName: &overlong})
	c.expect(kerr.InvalidUpdateVersion, featureAt(metadata.FeatureMetadataVersion, 22))
	c.expect(kerr.InvalidUpdateVersion, featureAt("kraft.version", 1))
	c.expect(nil, featureAt("kraft.version", 0))
	c.expect(kerr.UnsupportedVersion, &kmsg.AddRaftVoterRequest{})
}

func TestSwitchesInTheControllersFile(t *testing.T) {
	c := running(t, map[string]string{"delete.topic.enable": "false"})
	c.expect(kerr.TopicDeletionDisabled, &kmsg.DeleteTopicsRequest{Version: 3, TopicNames: []string{"t"}})
	c.expect(kerr.InvalidRequest, &kmsg.DeleteTopicsRequest{Version: 2, TopicNames: []string{"t"}})
	c.expect(kerr.SecurityDisabled, aclFor("User:a", "t", kmsg.ACLOperationRead))
	c.expect(kerr.DelegationTokenAuthDisabled, &kmsg.CreateDelegationTokenRequest{})
	c.expect(kerr.InvalidConfig, setConfig(2, "t", "remote.storage.enable", "true"))
	running(t, map[string]string{"remote.log.storage.system.enable": "true"}).expect(nil, setConfig(2, "t", "remote.storage.enable", "true"))
}

func TestConfigNamesEveryBadKey(t *testing.T) {
	_, err := ConfigFromProps(props.FromMap("file", map[string]string{"num.partitions": "0", topicconfig.UncleanElection: "yes"}))
	require.ErrorContains(t, err, "num.partitions")
	require.ErrorContains(t, err, topicconfig.UncleanElection)
}

func TestCreateTopicsReportsEffectiveConfigs(t *testing.T) {
	c := running(t, map[string]string{"log.retention.hours": "2", "num.partitions": "3"})
	c.expect(nil, setConfig(4, "", "min.insync.replicas", "2"))
	c.replay(&metadata.ConfigRecord{ResourceType: metadata.ConfigTopic, ResourceName: "new", Name: "flush.ms", Value: new("1")}) // left in ZooKeeper
	request := topicOf("new", -1, -1)
	request.Topics[0].Configs = []kmsg.CreateTopicsRequestTopicConfig{{Name: "cleanup.policy", Value: new("compact")}}
	for _, request.ValidateOnly = range []bool{true, false} {
		result := c.send(request).(*kmsg.CreateTopicsResponse).Topics[0]
		require.EqualValues(t, 3, result.NumPartitions)
		require.Subset(t, result.Configs, []kmsg.CreateTopicsResponseTopicConfig{
			{Name: "cleanup.policy", Value: new("compact"), Source: 1}, {Name: "min.insync.replicas", Value: new("2"), Source: 3},
			{Name: "retention.ms", Value: new("7200000"), Source: 4}, {Name: "preallocate", Value: new("false"), Source: 5},
		})
		require.Equal(t, request.ValidateOnly, c.image.Topic("new") == nil)
	}
	require.Equal(t, map[string]string{"cleanup.policy": "compact"}, c.image.Config(topicResource("new")))
}

func TestPlacementSpreadsOverRacksAndBrokers(t *testing.T) {
	c, rack := newCluster(t), func(id int32) string { return string('a' + id%3) }
	for id := range int32(6) {
		request := registration(id, 0)
		request.Rack = new(rack(id))
		c.join(request)
	}
	count := func(topic string) (leads, holds map[int32]int) {
		c.expect(nil, topicOf(topic, 60, 3))
		leads, holds = map[int32]int{}, map[int32]int{}
		for p := range c.image.PartitionsOf(c.image.Topic(topic).ID) {
			require.ElementsMatch(t, []string{"a", "b", "c"}, []string{rack(p.Replicas[0]), rack(p.Replicas[1]), rack(p.Replicas[2])})
			require.Equal(t, p.Replicas[0], p.Leader)
			leads[p.Leader]++
			for _, id := range p.Replicas {
				holds[id]++
			}
		}
		return leads, holds
	}
	leads, holds := count("even")
	require.Equal(t, slices.Repeat([]int{10}, 6), slices.Collect(maps.Values(leads)))
	require.Equal(t, slices.Repeat([]int{30}, 6), slices.Collect(maps.Values(holds)))

	c.beat(0, wantFence)
	_, holds = count("one-fenced")
	require.Zero(t, holds[0])
	c.beat(3, wantFence)
	leads, _ = count("rack-down")
	require.Zero(t, leads[0]+leads[3])
}

func TestCredentialMatchesAnotherSCRAMImplementation(t *testing.T) {
	client, err := scram.SHA256.NewClient("alice", "pencil", "")
	require.NoError(t, err)
	want, err := client.GetStoredCredentialsWithError(scram.KeyFactors{Salt: "salt", Iters: 4096})
	require.NoError(t, err)
	salted, err := pbkdf2.Key(sha256.New, "pencil", []byte("salt"), 4096, sha256.Size)
	require.NoError(t, err)
	c := newCluster(t)
	c.expect(nil, credentialFor("alice", salted))
	got := c.image.Credential("alice", metadata.ScramSHA256)
	require.Equal(t, [][]byte{want.StoredKey, want.ServerKey}, [][]byte{got.StoredKey, got.ServerKey})
}

func TestTokenIsRenewedWithinItsLifetimeAndThenSwept(t *testing.T) {
	const day = 24 * time.Hour
	c := newCluster(t, secured)
	token := c.send(&kmsg.CreateDelegationTokenRequest{MaxLifetimeMillis: (36 * time.Hour).Milliseconds()}).(*kmsg.CreateDelegationTokenResponse)
	require.Equal(t, c.now.Add(day).UnixMilli(), token.ExpiryTimestamp)
	renew := &kmsg.RenewDelegationTokenRequest{HMAC: token.HMAC, RenewTimeMillis: math.MaxInt64}
	require.Equal(t, kerr.DelegationTokenRequestNotAllowed, firstError(c.sendAs(authz.Caller{Principal: admin.Principal, Token: true}, renew)))

	c.tick(day)
	require.Equal(t, token.MaxTimestamp, c.send(renew).(*kmsg.RenewDelegationTokenResponse).ExpiryTimestamp)
	c.expect(nil, &kmsg.ExpireDelegationTokenRequest{HMAC: token.HMAC, ExpiryPeriodMillis: math.MaxInt64})
	require.Equal(t, token.MaxTimestamp, c.image.Token(token.TokenID).ExpirationTimestamp)
	c.now = c.now.Add(day)
	c.expect(kerr.DelegationTokenExpired, renew)
	c.tick(0)
	c.expect(kerr.DelegationTokenNotFound, renew)
}

// FuzzHandle checks that no request that decodes can panic the controller or yield a record that cannot be stored.
func FuzzHandle(f *testing.F) {
	start := running(f, secured)
	for step := range 200 {
		request, _ := newGenerator(0, step, start.image, nil).next(0)
		f.Add(request.Key(), request.GetVersion(), request.AppendTo(nil))
	}
	served := slices.Concat(BrokerRequests, AdminRequests)
	f.Fuzz(func(t *testing.T, key, version int16, body []byte) {
		if !slices.ContainsFunc(served, func(v Versions) bool { return v.Key == key && within(version, v.Min, v.Max) }) {
			return
		}
		request := kmsg.RequestForKey(key)
		if request.SetVersion(version); request.ReadFrom(body) != nil {
			return
		}
		c := *start
		c.t = t
		c.newTerm()
		c.sendAs(admin, request)
	})
}
