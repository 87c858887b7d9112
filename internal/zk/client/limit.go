package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"kraftbridge/internal/kafka/transport"
	"kraftbridge/zktree"
)

const (
	opPing         int32 = 11
	opCloseSession int32 = -11
	xidPing        int32 = -2

	measureTimeout = 20 * time.Second
	// gaugeSessionMs is short, since a session that a server hung up on stays until it expires.
	gaugeSessionMs = 6000
)

// Measure learns the servers' jute.maxbuffer, which none of them tells, and returns the least. It looks no further
// than brokers can read. The error names the servers that could not be measured. With any, limit is at most
// the default, and with all it is 0.
//
// It sends padded pings on sessions of its own, so it needs no rights and changes no znode. A server hangs up on one
// that is too long, and logs that.
func (c *Conn) Measure(ctx context.Context) (limit int, err error) {
	ctx, cancel := context.WithTimeout(ctx, measureTimeout)
	defer cancel()
	var gauges []*gauge
	for _, address := range c.hosts.servers {
		for _, peer := range transport.Peers(ctx, address) {
			gauges = append(gauges, &gauge{conn: c, address: address, peer: peer})
		}
	}
	limits, errs := make([]int, len(gauges)), make([]error, len(gauges))
	var group sync.WaitGroup
	for i, g := range gauges {
		group.Go(func() {
			defer g.close()
			if limits[i], errs[i] = largest(func(size int) (bool, error) { return g.accepts(ctx, size) }); errs[i] != nil {
				errs[i] = fmt.Errorf("measure jute.maxbuffer of %s: %w", transport.PeerName(g.address, g.peer), errs[i])
			}
		})
	}
	group.Wait()
	return c.adopt(limits), errors.Join(errs...)
}

// adopt takes the least of the servers' limits. One that is unknown, 0, may be the default, or the least of last time.
func (c *Conn) adopt(limits []int) int {
	if slices.Max(limits) == 0 {
		return 0
	}
	limit := zktree.MaxReplyBytes
	for _, measured := range limits {
		limit = min(limit, cmp.Or(measured, min(c.Limit(), zktree.MaxRequestBytes)))
	}
	c.limit.Store(int64(limit))
	return limit
}

// Limit is the bytes of the largest multi: what Measure found, and until then ZooKeeper's default.
func (c *Conn) Limit() int { return cmp.Or(int(c.limit.Load()), zktree.MaxRequestBytes) }

// largest bisects, after a guess at the usual values.
func largest(accepts func(size int) (bool, error)) (int, error) {
	const usual = zktree.MaxRequestBytes
	guesses := []int{usual, usual + 1, zktree.MaxReplyBytes}
	taken, refused := 0, zktree.MaxReplyBytes+1
	for refused-taken > 1 {
		size := (taken + refused) / 2
		if i := slices.IndexFunc(guesses, func(n int) bool { return taken < n && n < refused }); i >= 0 {
			size = guesses[i]
		}
		if size < maxHandshakeBytes/8 {
			return 0, errors.New("it hangs up on every request")
		}
		ok, err := accepts(size)
		switch {
		case err != nil:
			return 0, err
		case ok:
			taken = size
		default:
			refused = size
		}
	}
	// A connection may also be lost by chance, so the deciding refusal is tried again.
	if refused <= zktree.MaxReplyBytes {
		if ok, err := accepts(refused); ok || err != nil {
			return 0, cmp.Or(err, errors.New("the connection was lost meanwhile"))
		}
	}
	return taken, nil
}

// gauge tries sizes on one server.
type gauge struct {
	conn    *Conn
	address string
	peer    string
	socket  net.Conn // nil after a refusal
}

func (g *gauge) accepts(ctx context.Context, size int) (bool, error) {
	if g.socket == nil {
		attempt, cancel := context.WithTimeout(ctx, g.conn.attempt)
		defer cancel()
		// The protocol version and the last zxid, the timeout, no session and no password.
		hello := make(encoder, prefixBytes+12).int(gaugeSessionMs).int(0).int(0).text(string(make([]byte, 16)))
		o, err := g.conn.login(attempt, g.address, g.peer, hello.frame())
		if err != nil {
			return false, err
		}
		g.socket = o.socket
	}
	socket := g.socket
	defer context.AfterFunc(ctx, func() { socket.Close() })()
	ping := append(make(encoder, prefixBytes).int(xidPing).int(opPing), make([]byte, size-requestHeaderBytes)...)
	if _, err := exchange(socket, ping.frame()); err != nil {
		socket.Close()
		g.socket = nil
	}
	return g.socket != nil, ctx.Err()
}

func (g *gauge) close() {
	if g.socket != nil {
		_ = g.socket.SetDeadline(time.Now().Add(time.Second))
		_, _ = exchange(g.socket, newRequest(opCloseSession).frame()) // otherwise it expires
		g.socket.Close()
	}
}
