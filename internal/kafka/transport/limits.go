package transport

import (
	"errors"
	"fmt"
	"math"
	"net"
	"slices"
	"sync"
	"time"
)

// The stated limits; those with a key are its default.
const (
	defaultMaxConnections      = 10_000    // max.connections
	defaultMaxConnectionsPerIP = 1_000     // max.connections.per.ip
	defaultMaxLoginBytes       = 128 << 10 // sasl.server.max.receive.size
	defaultHandshakeMillis     = 10_000    // bridge.handshake.timeout.ms
	defaultFailureDelayMillis  = 100       // connection.failed.authentication.delay.ms
	maxHandshakes              = 512       // connections that have yet to authenticate
	maxLoginRequests           = 8         // requests before authentication
)

func millis(s setting, fallback, least int64) (time.Duration, error) {
	n, err := s.number(fallback, least, math.MaxInt64/int64(time.Millisecond))
	return time.Duration(n) * time.Millisecond, err
}

func handshakeTimeout(in scope) (time.Duration, error) {
	return millis(in("bridge.handshake.timeout.ms"), defaultHandshakeMillis, 1)
}

// gate counts a listener's open connections.
type gate struct {
	totalKey, perIPKey string
	maxTotal, maxPerIP int64

	mu         sync.Mutex
	total      int64
	perIP      map[string]int64
	handshakes []*Conn // oldest first
}

func newGate(in scope) (*gate, error) {
	total, perIP := in("max.connections"), in("max.connections.per.ip")
	g := &gate{totalKey: total.key, perIPKey: perIP.key, perIP: map[string]int64{}}
	var totalErr, perIPErr error
	g.maxTotal, totalErr = total.number(defaultMaxConnections, 1, math.MaxInt32)
	g.maxPerIP, perIPErr = perIP.number(defaultMaxConnectionsPerIP, 1, math.MaxInt32)
	return g, errors.Join(totalErr, perIPErr)
}

func (g *gate) enter(ip net.IP) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case g.total >= g.maxTotal:
		return fmt.Errorf("%d connections are open, the limit set by %s", g.total, g.totalKey)
	case g.perIP[string(ip)] >= g.maxPerIP:
		return fmt.Errorf("%d connections from that address are open, the limit set by %s", g.maxPerIP, g.perIPKey)
	}
	g.total++
	g.perIP[string(ip)]++
	return nil
}

func (g *gate) leave(ip net.IP) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.total--
	if g.perIP[string(ip)]--; g.perIP[string(ip)] == 0 {
		delete(g.perIP, string(ip))
	}
}

var errCrowdedOut = fmt.Errorf("it was the oldest of %d connections that had yet to authenticate", maxHandshakes)

// beginHandshake makes room by dropping the oldest handshake. Refusing the
// newest would let idle connections keep every broker out.
func (g *gate) beginHandshake(c *Conn) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.handshakes) == maxHandshakes {
		g.handshakes[0].abort(errCrowdedOut)
		g.handshakes = slices.Delete(g.handshakes, 0, 1)
	}
	g.handshakes = append(g.handshakes, c)
}

func (g *gate) endHandshake(c *Conn) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.handshakes = slices.DeleteFunc(g.handshakes, func(other *Conn) bool { return other == c })
}
