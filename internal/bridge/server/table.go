package server

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/bridge/controller"
	"kraftbridge/internal/bridge/core"
	"kraftbridge/internal/bridge/raft/raftloop"
	"kraftbridge/internal/kafka/authz"
	"kraftbridge/internal/kafka/wire"
	"kraftbridge/metadata"
)

// Size limits of a request.
const (
	smallRequest = 64 << 10
	// adminRequest holds more than the 10,000 records that stock Kafka lets one request write.
	adminRequest = 8 << 20
	// brokerRequest holds an ISR change for every partition of a very large broker.
	brokerRequest = 32 << 20
)

// Access rules that are not one operation on the cluster.
const (
	// open needs no right.
	open metadata.Operation = -1
	// perResource leaves the decision to the handler, which knows what the request touches.
	perResource metadata.Operation = -2
)

// route is one row of the table.
type route struct {
	min, max int16
	limit    int
	// access is the operation on the cluster that the caller must be allowed.
	access metadata.Operation
	// forwardable requests may come in an Envelope.
	forwardable bool
	serve       func(s *Server, ctx context.Context, caller authz.Caller, request kmsg.Request) (answer, error)
	// refuse builds the reply to a caller without access.
	refuse func(request kmsg.Request, code *kerr.Error, message string) kmsg.Response
}

type answer struct {
	response kmsg.Response
	// notController must be repeated on an Envelope, or the broker does not look for the leader.
	notController bool
}

var table = map[int16]route{}

func init() {
	const cluster, describe = metadata.OpClusterAction, metadata.OpDescribe
	add := func(key kmsg.Key, r route) { table[int16(key)] = r }
	add(kmsg.ApiVersions, route{0, 4, smallRequest, open, false, typed((*Server).serveAPIVersions), nil})
	add(kmsg.Fetch, route{13, 18, smallRequest, cluster, false, typed((*Server).fetch), refuseFetch})
	add(kmsg.FetchSnapshot, route{0, 1, smallRequest, cluster, false, typed((*Server).fetchSnapshot), refuseFetchSnapshot})
	add(kmsg.DescribeQuorum, route{0, 2, smallRequest, describe, true, typed((*Server).describeQuorum), refuseDescribeQuorum})
	add(kmsg.DescribeCluster, route{1, 2, smallRequest, metadata.OpAlter, false, typed((*Server).describeCluster), refuseDescribeCluster})
	add(kmsg.Envelope, route{0, 0, adminRequest, cluster, false, typed((*Server).envelope), refuseEnvelope})
	table[wire.KeyPeer] = route{0, 0, raftloop.MaxRequestBytes, cluster, false, typed((*Server).peer), refuseRaw}
	table[wire.KeyOperator] = route{0, 0, smallRequest, perResource, false, typed((*Server).operate), nil}
	for _, v := range controller.BrokerRequests {
		table[v.Key] = route{v.Min, v.Max, brokerRequest, cluster, false, decided(core.Broker), controller.Refuse}
	}
	for _, v := range controller.AdminRequests {
		class := core.Admin
		if kmsg.Key(v.Key) == kmsg.ListPartitionReassignments {
			class = core.Query
		}
		table[v.Key] = route{v.Min, v.Max, adminRequest, perResource, true, decided(class), nil}
	}
}

type handler[R kmsg.Request] func(s *Server, ctx context.Context, caller authz.Caller, request R) (answer, error)

func typed[R kmsg.Request](serve handler[R]) handler[kmsg.Request] {
	return func(s *Server, ctx context.Context, caller authz.Caller, request kmsg.Request) (answer, error) {
		return serve(s, ctx, caller, request.(R))
	}
}

// decided serves a request by passing it to the controller.
func decided(class core.Class) handler[kmsg.Request] {
	return func(s *Server, ctx context.Context, caller authz.Caller, request kmsg.Request) (answer, error) {
		reply, err := s.backend.Decide(ctx, core.Request{Class: class, Caller: caller, Body: request})
		return answer{reply.Response, reply.NotController}, err
	}
}

type call struct {
	caller authz.Caller
	header wire.Header
	body   []byte
}

// errUnsupported is wrapped by the error for a key or version that is not in the table.
var errUnsupported = errors.New("this controller does not serve it")

// sizeLimit keeps a caller who will be refused from making the node read much. A request that is authorized only once
// it has been decoded, to many times its size, may be large only from an administrator or a broker.
func (s *Server) sizeLimit(caller authz.Caller, key int16) int {
	r, known := table[key]
	needs := []metadata.Operation{r.access}
	if r.access == perResource {
		needs = []metadata.Operation{metadata.OpAlter, metadata.OpClusterAction}
	}
	if known && slices.ContainsFunc(needs, func(op metadata.Operation) bool { return s.allowed(caller, op) }) {
		return r.limit
	}
	return smallRequest
}

// dispatch serves one request. An error closes the connection, as on Kafka.
func (s *Server) dispatch(ctx context.Context, c call) (answer, error) {
	key, version := c.header.Key, c.header.Version
	r, known := table[key]
	if known && kmsg.Key(key) == kmsg.ApiVersions && version > r.max {
		return answer{response: s.apiVersions(&kmsg.ApiVersionsRequest{Version: version})}, nil
	}
	if !known || version < r.min || version > r.max {
		return answer{}, fmt.Errorf("%s version %d: %w; clients belong on a broker's listener", wire.KeyName(key), version, errUnsupported)
	}
	request := kmsg.RequestForKey(key)
	if request == nil {
		request = &wire.RawRequest{APIKey: key}
	}
	request.SetVersion(version)
	if err := request.ReadFrom(c.body); err != nil {
		return answer{}, fmt.Errorf("%s version %d is malformed: %w", wire.KeyName(key), version, err)
	}
	if denial := s.authorize(c.caller, r.access, wire.KeyName(key)); denial != "" {
		// A denied Fetch ends a broker, so only the leader, whose ACLs are current, may say so.
		if log, _ := s.backend.Log(); !log.Serving && key < wire.KeyPeer {
			return answer{}, errHangUp
		}
		return answer{response: r.refuse(request, kerr.ClusterAuthorizationFailed, denial)}, nil
	}
	return r.serve(s, ctx, c.caller, request)
}
