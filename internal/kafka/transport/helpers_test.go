package transport_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/netip"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/xdg-go/scram"

	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/transport"
	"kraftbridge/internal/kafka/wire"
	"kraftbridge/internal/test/wiretest"
	"kraftbridge/metadata"
	"kraftbridge/testenv"
	"kraftbridge/testenv/secure"
)

type settings = testenv.Properties

const (
	own      = "listener.name.controller."
	password = `s3cret "é,=\ pass`
)

func testContext(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func load(s ...settings) *props.Props { return props.FromMap("test.properties", settings{}.With(s...)) }

func listening(protocol string) settings {
	return settings{"listener.security.protocol.map": "CONTROLLER:" + protocol}
}

func saslClient(protocol, mechanism, login string) settings {
	return settings{"security.protocol": protocol, "sasl.mechanism": mechanism, "sasl.jaas.config": login}
}

func authority(t *testing.T, name string) *secure.Authority {
	ca, err := secure.NewAuthority(t.TempDir(), name)
	require.NoError(t, err)
	return ca
}

func issue(t *testing.T, ca *secure.Authority, request secure.Request, format secure.Format) secure.Stores {
	stores, err := ca.Issue(request, format)
	require.NoError(t, err)
	return stores
}

func imageOf(t *testing.T, records ...metadata.Record) *metadata.Image {
	image, err := metadata.Replay(records...)
	require.NoError(t, err)
	return image
}

func credential(t *testing.T, name, password string, mechanism metadata.Mechanism) metadata.Record {
	hash := map[metadata.Mechanism]scram.HashGeneratorFcn{metadata.ScramSHA256: scram.SHA256, metadata.ScramSHA512: scram.SHA512}
	client, err := hash[mechanism].NewClientUnprepped(name, password, "")
	require.NoError(t, err)
	stored, err := client.GetStoredCredentialsWithError(scram.KeyFactors{Salt: "salt", Iters: 4096})
	require.NoError(t, err)
	return &metadata.UserScramCredentialRecord{
		Name: name, Mechanism: mechanism, Salt: []byte("salt"), StoredKey: stored.StoredKey, ServerKey: stored.ServerKey, Iterations: 4096,
	}
}

// server is a real Listener in front of a simulated broker. It gives a client's
// principal as the cluster id in Metadata and DescribeCluster, and in reply to KeyOperator.
type server struct {
	addr     string
	refusals chan error
}

func serve(t *testing.T, image *metadata.Image, s ...settings) *server {
	listener, err := transport.Listen(load(s...), "CONTROLLER", "127.0.0.1:0", func() *metadata.Image { return image })
	require.NoError(t, err)
	srv := &server{addr: listener.Addr().String(), refusals: make(chan error, 1000)}
	var running sync.WaitGroup
	t.Cleanup(func() { listener.Close(); running.Wait() })
	running.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() {
				defer conn.Close()
				defer context.AfterFunc(t.Context(), func() { conn.Close() })()
				if who, err := conn.Authenticate(t.Context(), apiVersions); err == nil {
					srv.answer(conn, who)
				} else if !errors.Is(err, io.EOF) {
					srv.refusals <- err
				}
			})
		}
	})
	return srv
}

func apiVersions(request *kmsg.ApiVersionsRequest) kmsg.Response {
	response := kmsg.NewPtrApiVersionsResponse()
	response.Version = request.Version
	response.ApiKeys = []kmsg.ApiVersionsResponseApiKey{
		{ApiKey: int16(kmsg.ApiVersions), MaxVersion: response.MaxVersion()},
		{ApiKey: int16(kmsg.Metadata), MaxVersion: 12}, {ApiKey: int16(kmsg.DescribeCluster)},
	}
	return response
}

func (s *server) answer(conn *transport.Conn, who transport.Principal) {
	host, port := splitAddress(s.addr)
	wiretest.Converse(conn, func(header wire.Header, _ []byte) kmsg.Response {
		var response kmsg.Response
		switch kmsg.Key(header.Key) {
		case kmsg.ApiVersions:
			response = apiVersions(&kmsg.ApiVersionsRequest{Version: header.Version})
		case kmsg.Metadata:
			brokers := []kmsg.MetadataResponseBroker{{Host: host, Port: port}}
			response = &kmsg.MetadataResponse{Version: header.Version, ClusterID: kmsg.StringPtr(who.String()), Brokers: brokers}
		case kmsg.DescribeCluster:
			response = &kmsg.DescribeClusterResponse{ClusterID: who.String()}
		default:
			body, _ := json.Marshal(who)
			response = &wire.RawResponse{APIKey: header.Key, Body: body}
		}
		return response
	})
}

func splitAddress(address string) (string, int32) {
	parsed := netip.MustParseAddrPort(address)
	return parsed.Addr().String(), int32(parsed.Port())
}

// refusal returns what the server said of the next connection that it refused.
func (s *server) refusal(t *testing.T) error {
	t.Helper()
	select {
	case err := <-s.refusals:
		return err
	case <-time.After(30 * time.Second):
		require.FailNow(t, "the server refused no connection")
		return nil
	}
}

func dialer(t *testing.T, s ...settings) *transport.Dialer {
	t.Helper()
	d, err := transport.CommandDialer(load(s...))
	require.NoError(t, err)
	return d
}

func ask(ctx context.Context, client *wire.Client) (who transport.Principal, err error) {
	response, err := client.Do(ctx, &wire.RawRequest{APIKey: wire.KeyOperator})
	if err == nil {
		err = json.Unmarshal(response.(*wire.RawResponse).Body, &who)
	}
	return who, err
}

func whoAmI(t *testing.T, d *transport.Dialer, address string) (transport.Principal, error) {
	client, err := d.Dial(t.Context(), address)
	if err != nil {
		return transport.Principal{}, err
	}
	defer client.Close()
	return ask(t.Context(), client)
}

func requireUser(t *testing.T, want string, d *transport.Dialer, address string) {
	t.Helper()
	who, err := whoAmI(t, d, address)
	require.NoError(t, err)
	require.Equal(t, transport.Principal{Type: "User", Name: want}, who)
}

// requireSays checks that an error holds each part, and no password.
func requireSays(t *testing.T, err error, parts ...string) {
	t.Helper()
	require.Error(t, err)
	t.Log(err)
	for _, part := range parts {
		require.ErrorContains(t, err, part)
	}
	require.NotContains(t, err.Error(), "s3cret")
}
