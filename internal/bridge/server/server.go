// Package server is the controller listener. One table gives every request
// its versions, size limit and access rule, and drives both dispatch and
// ApiVersions. An Envelope's content enters the same table.
package server

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/base/wait"
	"kraftbridge/internal/bridge/api"
	"kraftbridge/internal/bridge/core"
	"kraftbridge/internal/bridge/raft/raftloop"
	"kraftbridge/internal/kafka/authz"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/transport"
	"kraftbridge/internal/kafka/wire"
)

const (
	// idleTimeout is Kafka's default connections.max.idle.ms.
	idleTimeout  = 10 * time.Minute
	writeTimeout = 30 * time.Second
	acceptRetry  = 100 * time.Millisecond
	// closeGrace lets replies that are ready leave before their connections close.
	closeGrace = 200 * time.Millisecond
)

const metadataTopic = "__cluster_metadata"

// Backend is the node behind the listener.
type Backend interface {
	// Log returns the applied log, and a channel that is closed when there is a newer one.
	Log() (*core.Log, <-chan struct{})
	Decide(ctx context.Context, request core.Request) (core.Reply, error)
	Operate(ctx context.Context, caller authz.Caller, request api.Request) (api.Response, error)
	Peer(ctx context.Context, request []byte) ([]byte, error)
	Voters() []raftloop.VoterStatus
	// Fetched passes on a broker's position that the log finds telling.
	Fetched(ctx context.Context, position core.Fetch)
}

// Config describes the node to the listener.
type Config struct {
	ClusterID    string
	ListenerName string
	Voters       []config.Voter
	// Dir holds the snapshots that are made for brokers.
	Dir    string
	Policy *authz.Policy
	Log    zerolog.Logger
}

// Server answers requests.
type Server struct {
	cfg       Config
	backend   Backend
	snapshots snapshots
	observers observers
	floorsMu  sync.Mutex
	floors    core.Floors
	// noisy logs what a client can cause at will.
	noisy zerolog.Logger
}

// New returns a Server.
func New(cfg Config, backend Backend) *Server {
	return &Server{
		cfg: cfg, backend: backend, snapshots: snapshots{dir: cfg.Dir},
		noisy: cfg.Log.Sample(&zerolog.BurstSampler{Burst: 20, Period: time.Second}),
	}
}

func (s *Server) otherCluster(id *string) bool { return id != nil && *id != s.cfg.ClusterID }

// endpoint returns a voter's address, which the node's file was checked for.
func (s *Server) endpoint(id int32) (host string, port uint16, ok bool) {
	host, text, err := net.SplitHostPort(config.VoterAddress(s.cfg.Voters, id))
	number, _ := strconv.ParseUint(text, 10, 16)
	return host, uint16(number), err == nil
}

// Serve answers on listener until ctx ends, and returns with every connection closed.
func (s *Server) Serve(ctx context.Context, listener *transport.Listener) {
	var connections sync.WaitGroup
	defer s.snapshots.close()
	defer connections.Wait()
	context.AfterFunc(ctx, func() { listener.Close() })
	for {
		conn, err := listener.Accept()
		if ctx.Err() != nil && err != nil {
			return
		}
		if err != nil {
			// Most likely out of file descriptors, which passes.
			s.noisy.Error().Err(err).Msg("cannot accept a connection")
			_ = wait.For(ctx, acceptRetry)
			continue
		}
		connections.Go(func() {
			defer conn.Close()
			defer context.AfterFunc(ctx, func() { time.AfterFunc(closeGrace, func() { conn.Close() }) })()
			if err := s.converse(ctx, conn); ctx.Err() == nil && worthLogging(err) {
				s.noisy.Warn().Err(err).Stringer("client", conn.RemoteAddr()).Msg("closed a connection")
			}
		})
	}
}

// errHangUp closes a connection for a reason that has been dealt with.
var errHangUp = errors.New("hang up")

func worthLogging(err error) bool {
	var network *net.OpError
	return !errors.Is(err, io.EOF) && !errors.Is(err, errHangUp) && !errors.As(err, &network)
}

// converse answers one request at a time, as Kafka does.
func (s *Server) converse(ctx context.Context, conn *transport.Conn) error {
	principal, err := conn.Authenticate(ctx, func(r *kmsg.ApiVersionsRequest) kmsg.Response { return s.apiVersions(r) })
	if err != nil {
		return err
	}
	host, _, _ := net.SplitHostPort(conn.RemoteAddr().String())
	caller := authz.Caller{Principal: principal.String(), Host: host, Token: principal.Token}
	reader := bufio.NewReader(conn)
	for ctx.Err() == nil {
		_ = conn.SetReadDeadline(time.Now().Add(idleTimeout)) // fails only on a closed connection, as the read will
		header, body, err := wire.ReadRequest(reader, func(key int16) int { return s.sizeLimit(caller, key) })
		if err != nil {
			return err
		}
		answer, err := s.dispatch(ctx, call{caller: caller, header: header, body: body})
		if err != nil {
			return err
		}
		_ = conn.SetWriteDeadline(time.Now().Add(writeTimeout))
		if err := wire.WriteFrame(conn, wire.AppendResponse(nil, header.CorrelationID, answer.response)); err != nil {
			return err
		}
	}
	return nil
}
