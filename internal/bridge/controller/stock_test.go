//go:build kafka

package controller

import (
	"context"
	"io"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/kafka/authz"
	"kraftbridge/internal/kafka/transport"
	"kraftbridge/internal/kafka/wire"
	"kraftbridge/internal/test/realtest"
	"kraftbridge/kraftwriter"
	"kraftbridge/metadata"
	"kraftbridge/testenv"
)

// stock is a real Kafka controller, with its log followed on disk.
type stock struct {
	t        *testing.T
	ctx      context.Context
	client   *wire.Client
	segment  *os.File
	replayer *kraftwriter.Replayer
	image    *metadata.Image
}

func startStock(t *testing.T, settings testenv.Properties) *stock {
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
	t.Cleanup(cancel)
	server, err := realtest.NewController(realtest.Env(t), realtest.Release(t, "3.9.2"), testVoter, settings.With(testenv.Properties{
		"controller.quorum.append.linger.ms": "0",
		"metadata.max.idle.interval.ms":      "0", // so that it writes only when asked
	}))
	require.NoError(t, err)
	require.NoError(t, server.Format(ctx, testClusterID, "--release-version", "3.9"))
	require.NoError(t, testenv.StartServers(ctx, server))
	conn, err := net.Dial("tcp", server.Addr)
	require.NoError(t, err)
	s := &stock{t: t, ctx: ctx, client: wire.NewClient(conn, "differential"), replayer: kraftwriter.NewReplayer(metadata.Empty(), kraftwriter.SnapshotID{})}
	s.segment, err = os.Open(filepath.Join(server.Dir, "__cluster_metadata-0", "00000000000000000000.log"))
	require.NoError(t, err)
	t.Cleanup(func() { _, _ = s.client.Close(), s.segment.Close() })
	require.NoError(t, testenv.Await(ctx, "the controller to lead", func() error {
		if err := firstError(s.send(&admin, &kmsg.ListPartitionReassignmentsRequest{TimeoutMillis: timeoutMillis})); err != nil {
			return err
		}
		return nil
	}))
	return s
}

// send sends a request bare or, for a caller, in an Envelope, and then catches up with the log.
func (s *stock) send(caller *authz.Caller, request kmsg.Request) kmsg.Response {
	defer s.follow()
	if caller == nil {
		response, err := s.client.Do(s.ctx, request)
		require.NoError(s.t, err)
		return response
	}
	kind, name, _ := strings.Cut(caller.Principal, ":")
	reply, err := s.client.Do(s.ctx, &kmsg.EnvelopeRequest{
		RequestData:       kmsg.NewRequestFormatter(kmsg.FormatterClientID("differential")).AppendRequest(nil, request, 1)[4:],
		RequestPrincipal:  transport.EncodePrincipal(transport.Principal{Type: kind, Name: name, Token: caller.Token}),
		ClientHostAddress: netip.MustParseAddr(caller.Host).AsSlice(),
	})
	require.NoError(s.t, err)
	require.Nil(s.t, firstError(reply), "Envelope of %+v", request)
	response := request.ResponseKind()
	header := 4
	if response.IsFlexible() {
		header++
	}
	require.NoError(s.t, response.ReadFrom(reply.(*kmsg.EnvelopeResponse).ResponseData[header:]))
	return response
}

func (s *stock) follow() {
	data, err := io.ReadAll(s.segment)
	require.NoError(s.t, err)
	batches, err := kraftwriter.Split(data)
	require.NoError(s.t, err)
	for _, batch := range batches {
		require.NoError(s.t, s.replayer.Apply(batch))
	}
	s.image = s.replayer.Delta().After
}

// awaitACL waits until the authorizer has an ACL on the named group, and the
// clock has moved on. Stock's authorizer and token cache trail its log, and
// this shows that they have passed all that came before that ACL.
func (s *stock) awaitACL(group string) {
	since := time.Now().UnixMilli()
	request := &kmsg.DescribeACLsRequest{Version: 1, ResourceType: 3, ResourceName: &group, ResourcePatternType: 3, Operation: 1, PermissionType: 1}
	for len(s.send(nil, request).(*kmsg.DescribeACLsResponse).Resources) == 0 || time.Now().UnixMilli() == since {
		require.NoError(s.t, s.ctx.Err())
	}
}
