package server

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/bridge/api"
	"kraftbridge/internal/bridge/controller"
	"kraftbridge/internal/bridge/core"
	"kraftbridge/internal/bridge/raft/raftloop"
	"kraftbridge/internal/kafka/authz"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/transport"
	"kraftbridge/internal/kafka/wire"
	"kraftbridge/metadata"
)

const fuzzClusterID = "HYM-lfgvTN68zf3vcBYsdA"

var (
	superUser = authz.Caller{Principal: "User:admin", Host: "127.0.0.1"}
	nobody    = authz.Caller{Principal: "User:nobody", Host: "127.0.0.1"}
)

// scratchNode decides with the real controller, and keeps a decision only when told to.
type scratchNode struct {
	config controller.Config
	log    core.Log
	last   *controller.Txn
}

func (n *scratchNode) Log() (*core.Log, <-chan struct{})          { return &n.log, nil }
func (*scratchNode) Peer(context.Context, []byte) ([]byte, error) { return nil, nil }
func (*scratchNode) Voters() []raftloop.VoterStatus               { return []raftloop.VoterStatus{{NodeID: 91}} }
func (*scratchNode) Fetched(context.Context, core.Fetch)          {}

func (*scratchNode) Operate(context.Context, authz.Caller, api.Request) (api.Response, error) {
	return api.Response{}, nil
}

func (n *scratchNode) Decide(_ context.Context, request core.Request) (core.Reply, error) {
	now := time.Unix(1_700_000_000, 0)
	n.last = controller.NewTxn(n.log.Image, n.log.End, controller.Active, now, rand.NewChaCha8([32]byte{byte(n.log.End)}))
	return core.Reply{Response: controller.New(n.config, n.log.Image, now).Handle(n.last, request.Caller, request.Body)}, nil
}

func newScratchServer(t testing.TB) (*Server, *scratchNode) {
	p := props.FromMap("f", map[string]string{
		"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users": superUser.Principal,
		"allow.everyone.if.no.acl.found": "false", "delegation.token.secret.key": "k",
	})
	config, err := controller.ConfigFromProps(p)
	require.NoError(t, err)
	config.Policy, err = authz.FromProps(p)
	require.NoError(t, err)
	config.ClusterID = fuzzClusterID
	builder := metadata.Empty().Edit()
	require.NoError(t, builder.Replay(&metadata.FeatureLevelRecord{Name: metadata.FeatureMetadataVersion, Level: int16(metadata.LevelLastWithZK)}))
	n := &scratchNode{config: config, log: core.Log{Leader: 91, Serving: true, Complete: true, Replayed: true, End: 1, Image: builder.Freeze()}}
	s := New(Config{ClusterID: fuzzClusterID, Dir: t.TempDir(), Policy: config.Policy, Log: zerolog.Nop()}, n)
	t.Cleanup(s.snapshots.close)
	return s, n
}

func frameOf(request kmsg.Request) []byte {
	return kmsg.NewRequestFormatter().AppendRequest(nil, request, 1)[4:]
}

// FuzzDispatch checks that no frame panics the listener or the controller, and that none from a stranger writes
// anything but that user's own token.
func FuzzDispatch(f *testing.F) {
	s, n := newScratchServer(f)
	requests := []kmsg.Request{
		&kmsg.BrokerRegistrationRequest{
			Version: 3, BrokerID: 1, ClusterID: fuzzClusterID, LogDirs: [][16]byte{{1}},
			Features: []kmsg.BrokerRegistrationRequestFeature{{Name: metadata.FeatureMetadataVersion, MaxSupportedVersion: 21}},
		},
		&kmsg.BrokerHeartbeatRequest{BrokerID: 1, BrokerEpoch: 1, CurrentMetadataOffset: 9},
		&kmsg.CreateTopicsRequest{Topics: []kmsg.CreateTopicsRequestTopic{{Topic: "t", NumPartitions: 2, ReplicationFactor: 1}}},
	}
	for _, request := range requests {
		_, err := n.Decide(f.Context(), core.Request{Caller: superUser, Body: request})
		require.NoError(f, err)
		n.log.Image, n.log.End = n.last.Image(), n.last.NextOffset()
	}
	require.NotNil(f, n.log.Image.PartitionByKey(metadata.PartitionKey{Topic: "t"}))
	requests = append(requests, &kmsg.DeleteTopicsRequest{TopicNames: []string{"t"}},
		&kmsg.FetchRequest{Version: 17, Topics: []kmsg.FetchRequestTopic{{TopicID: metadata.MetadataTopicID, Partitions: make([]kmsg.FetchRequestTopicPartition, 1)}}},
		&kmsg.FetchSnapshotRequest{Topics: []kmsg.FetchSnapshotRequestTopic{{Topic: metadataTopic, Partitions: make([]kmsg.FetchSnapshotRequestTopicPartition, 1)}}},
		&wire.RawRequest{APIKey: wire.KeyOperator, Body: []byte(`{"op":"begin","transition":"takeover"}`)})
	for _, key := range slices.Sorted(maps.Keys(table)) {
		if request := kmsg.RequestForKey(key); request != nil {
			request.SetVersion(table[key].max)
			requests = append(requests, request)
		}
	}
	for _, request := range requests {
		f.Add(frameOf(request))
	}
	f.Fuzz(func(t *testing.T, frame []byte) {
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond) // ends a Fetch that waits
		defer cancel()
		forwarded := frameOf(&kmsg.EnvelopeRequest{
			RequestData: frame, ClientHostAddress: make([]byte, 4), RequestPrincipal: transport.EncodePrincipal(transport.Principal{Type: "User", Name: "nobody"}),
		})
		for i, way := range []struct {
			caller authz.Caller
			frame  []byte
		}{{superUser, frame}, {superUser, forwarded}, {nobody, frame}} {
			header, body, err := wire.ParseRequest(way.frame)
			if n.last = nil; err != nil {
				continue
			}
			if answer, err := s.dispatch(ctx, call{way.caller, header, body}); err == nil {
				wire.AppendResponse(nil, header.CorrelationID, answer.response)
			}
			if i == 0 || n.last == nil {
				continue
			}
			for _, record := range slices.Concat(n.last.Groups()...) {
				require.IsType(t, &metadata.DelegationTokenRecord{}, record)
				require.Equal(t, nobody.Principal, record.(*metadata.DelegationTokenRecord).Owner)
			}
		}
	})
}
