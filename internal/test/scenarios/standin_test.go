//go:build kafka && long

package scenarios

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"maps"
	"math"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/base/wait"
	"kraftbridge/internal/bridge/controller"
	"kraftbridge/internal/kafka/wire"
	"kraftbridge/internal/rehearsal"
	"kraftbridge/internal/test/wiretest"
	"kraftbridge/internal/zk/znode"
	"kraftbridge/metadata"
	"kraftbridge/testenv"
	"kraftbridge/zktree"
)

// relayListener is the brokers' listener that the node dials. They advertise the stand-in's address for it.
const relayListener = "RELAY"

// standIn makes a bridge of one node look like an ordinary ZooKeeper controller to brokers that lack the migration
// flag. It registers each broker that has a session, sends it plain control requests, and passes its own requests on.
// Every decision is the bridge's.
type standIn struct {
	*cluster
	// front is the node's address as a broker. It answers whatever a client asks, as a client listener would have to.
	front string
	down  atomic.Bool
	// beating keeps a routine heartbeat from following the one that was told to shut down.
	beating sync.Mutex

	mu       sync.Mutex
	sessions map[int32]session
	naming   naming
	answered map[kmsg.Key]int
}

// session is a broker's epoch in ZooKeeper, and in the log.
type session struct {
	czxid, epoch int64
	left         bool
}

// naming is the controller in UpdateMetadata. With listeners it is listed as one more broker.
type naming struct {
	id        int32
	listeners []kmsg.UpdateMetadataRequestLiveBrokerEndpoint
}

func endpointAt(listener, address string, protocol int16) kmsg.UpdateMetadataRequestLiveBrokerEndpoint {
	at := netip.MustParseAddrPort(address)
	return kmsg.UpdateMetadataRequestLiveBrokerEndpoint{ListenerName: listener, Host: at.Addr().String(), Port: int32(at.Port()), SecurityProtocol: protocol}
}

// newStandIn restarts the brokers with the relay's listener, so it comes before anything that is measured.
func (c *cluster) newStandIn(ctx context.Context, t, owner *testing.T) *standIn {
	address := func() string {
		free, err := c.Env.FreeAddr()
		require.NoError(t, err)
		return free
	}
	s := &standIn{cluster: c, front: address(), sessions: map[int32]session{}, answered: map[kmsg.Key]int{}}
	serve(owner, s.front, s.answer)
	for _, b := range c.Brokers {
		relay, listeners := address(), b.Properties["listeners"]+","+relayListener+"://"
		serve(owner, relay, func(ctx context.Context, request kmsg.Request, body []byte) (kmsg.Response, error) {
			return s.relay(ctx, int32(b.ID), b.Addr, request, body)
		})
		b.Properties = b.Properties.With(testenv.Properties{
			"listeners": listeners + address(), "advertised.listeners": listeners + relay,
			"listener.security.protocol.map": b.Properties["listener.security.protocol.map"] + "," + relayListener + ":PLAINTEXT",
		})
		require.NoError(t, c.RestartBroker(ctx, b))
	}
	return s
}

// rename returns once the brokers have heard the new naming. A new topic makes the node send UpdateMetadata.
func (s *standIn) rename(ctx context.Context, t *testing.T, n naming) {
	s.mu.Lock()
	s.naming = n
	s.mu.Unlock()
	topic := rand.Text()
	request := &kmsg.CreateTopicsRequest{Version: 7, TimeoutMillis: 30_000, Topics: []kmsg.CreateTopicsRequestTopic{{Topic: topic, NumPartitions: 1, ReplicationFactor: 1}}}
	_, err := exchange(ctx, s.Nodes[0].Addr, request, request.AppendTo(nil))
	require.NoError(t, err)
	s.onEveryBroker(ctx, t, "a new topic", func(b *rehearsal.Broker) error {
		_, err := s.describe(ctx, b.ID, topic)
		return err
	})
}

func (s *standIn) state(broker int32) (session, naming) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.sessions[broker], s.naming
}

func (s *standIn) answers() map[kmsg.Key]int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.answered)
}

// follow keeps a broker registered and unfenced whenever it has a session, until ctx ends.
func (s *standIn) follow(ctx context.Context, tree zktree.Reader, b *rehearsal.Broker) {
	id := int32(b.ID)
	for wait.For(ctx, 200*time.Millisecond) == nil {
		known, _ := s.state(id)
		switch nodes, err := tree.Get(ctx, znode.BrokerPath(id)); {
		case err != nil, nodes[0].Err != nil:
		case nodes[0].Czxid != known.czxid:
			_ = s.register(ctx, id, nodes[0]) // refused while the last process holds its lease
		default:
			_, _ = s.heartbeat(ctx, id, false)
		}
	}
}

func (s *standIn) register(ctx context.Context, id int32, node zktree.Node) error {
	endpoints, _, err := znode.DecodeBroker(node.Data)
	if err != nil {
		return err
	}
	const level = int16(metadata.LevelTokens)
	request := &kmsg.BrokerRegistrationRequest{
		Version: 1, BrokerID: id, ClusterID: s.ClusterID, IsMigratingZkBroker: true,
		Features: []kmsg.BrokerRegistrationRequestFeature{{Name: metadata.FeatureMetadataVersion, MinSupportedVersion: level, MaxSupportedVersion: level}},
	}
	binary.BigEndian.PutUint64(request.IncarnationID[:], uint64(node.Czxid))
	for _, e := range endpoints {
		request.Listeners = append(request.Listeners, kmsg.BrokerRegistrationRequestListener{Name: e.Name, Host: e.Host, Port: e.Port, SecurityProtocol: e.SecurityProtocol})
	}
	response, err := exchange(ctx, s.Nodes[0].Addr, request, request.AppendTo(nil))
	if err != nil {
		return err
	}
	registered := response.(*kmsg.BrokerRegistrationResponse)
	if registered.ErrorCode == 0 {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.sessions[id] = session{czxid: node.Czxid, epoch: registered.BrokerEpoch}
	}
	return kerr.ErrorForCode(registered.ErrorCode)
}

// heartbeat reports whether the broker may shut down. After that it is not unfenced again.
func (s *standIn) heartbeat(ctx context.Context, id int32, leaving bool) (bool, error) {
	s.beating.Lock()
	defer s.beating.Unlock()
	known, _ := s.state(id)
	if known.left {
		return true, nil
	}
	request := &kmsg.BrokerHeartbeatRequest{BrokerID: id, BrokerEpoch: known.epoch, CurrentMetadataOffset: math.MaxInt64, WantShutdown: leaving}
	response, err := exchange(ctx, s.Nodes[0].Addr, request, request.AppendTo(nil))
	if err != nil || !response.(*kmsg.BrokerHeartbeatResponse).ShouldShutdown {
		return false, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sessions[id] = session{known.czxid, known.epoch, true}
	return true, nil
}

// relay passes the node's requests to a broker, and makes plain ones of a KRaft controller's.
func (s *standIn) relay(ctx context.Context, id int32, address string, request kmsg.Request, body []byte) (kmsg.Response, error) {
	key := kmsg.Key(request.Key())
	if !slices.Contains([]kmsg.Key{kmsg.LeaderAndISR, kmsg.UpdateMetadata, kmsg.StopReplica}, key) || request.GetVersion() < 4 {
		return exchange(ctx, address, request, body)
	}
	// Each begins with the controller's id, isKRaftController, the controller's epoch and the broker's.
	known, named := s.state(id)
	binary.BigEndian.PutUint32(body, uint32(named.id))
	body[4] = 0
	binary.BigEndian.PutUint64(body[9:], uint64(known.czxid))
	if update, is := request.(*kmsg.UpdateMetadataRequest); is && named.listeners != nil {
		if err := update.ReadFrom(body); err != nil {
			return nil, err
		}
		update.LiveBrokers = append(update.LiveBrokers, kmsg.UpdateMetadataRequestLiveBroker{ID: named.id, Endpoints: named.listeners})
		body = update.AppendTo(nil)
	}
	return exchange(ctx, address, request, body)
}

// answer serves the front.
func (s *standIn) answer(ctx context.Context, request kmsg.Request, body []byte) (response kmsg.Response, err error) {
	if _, named := s.state(-1); named.listeners == nil || s.down.Load() {
		return nil, errors.New("the node is down, or is not the named controller")
	}
	if err := request.ReadFrom(body); err != nil {
		return nil, err
	}
	switch r := request.(type) {
	case *kmsg.AlterPartitionRequest:
		response, err = s.fromBroker(ctx, r, r.BrokerID, &r.BrokerEpoch)
	case *kmsg.AllocateProducerIDsRequest:
		response, err = s.fromBroker(ctx, r, r.BrokerID, &r.BrokerEpoch)
	case *kmsg.ControlledShutdownRequest:
		if _, err := s.sender(r.BrokerID, r.BrokerEpoch); err != nil {
			return nil, err
		}
		response, err = r.ResponseKind(), testenv.Await(ctx, "the shutdown", func() error {
			granted, err := s.heartbeat(ctx, r.BrokerID, true)
			return errors.Join(err, unless(granted, "it is not granted"))
		})
	default:
		if slices.ContainsFunc(controller.AdminRequests, func(v controller.Versions) bool { return v.Key == request.Key() }) {
			return exchange(ctx, s.Nodes[0].Addr, request, body)
		}
		return exchange(ctx, s.broker(1).Addr, request, body)
	}
	if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.answered[kmsg.Key(request.Key())]++
	}
	return response, err
}

// sender returns the session that a broker's request claims.
func (s *standIn) sender(id int32, czxid int64) (session, error) {
	known, _ := s.state(id)
	return known, unless(czxid == known.czxid, "broker %d has epoch %d, not %d", id, czxid, known.czxid)
}

func (s *standIn) fromBroker(ctx context.Context, request kmsg.Request, id int32, epoch *int64) (kmsg.Response, error) {
	known, err := s.sender(id, *epoch)
	if err != nil {
		return nil, err
	}
	*epoch = known.epoch
	return exchange(ctx, s.Nodes[0].Addr, request, request.AppendTo(nil))
}

// exchange sends an encoded request on a connection of its own.
func exchange(ctx context.Context, address string, kind kmsg.Request, body []byte) (kmsg.Response, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return wire.NewClient(conn, "stand-in").DoEncoded(ctx, kind, body)
}

// serve answers requests at an address until the test ends. handle gets an empty request of the right kind and
// version, and its error closes the connection.
func serve(t *testing.T, address string, handle func(context.Context, kmsg.Request, []byte) (kmsg.Response, error)) {
	ctx := t.Context()
	wiretest.ListenAt(t, address, func(conn net.Conn) {
		wiretest.Converse(conn, func(header wire.Header, body []byte) kmsg.Response {
			request := kmsg.RequestForKey(header.Key)
			request.SetVersion(header.Version)
			if response, err := handle(ctx, request, body); err == nil {
				return response
			}
			return nil
		})
	})
}
