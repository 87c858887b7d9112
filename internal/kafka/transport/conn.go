package transport

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/kafka/transport/names"
)

var errLoginExpired = errors.New("its login has expired, and it has not logged in again; see connections.max.reauth.ms")

// Conn is an accepted connection.
type Conn struct {
	net.Conn
	socket   net.Conn // beneath any TLS
	listener *Listener
	ip       net.IP
	counted  atomic.Bool           // by the gate
	aborted  atomic.Pointer[error] // why the socket was closed under the caller

	// The rest is the reader's own.
	who       identity
	mechanism string // with SASL
	ahead     []byte // the start of a request, read to learn its key
	unread    int    // of that request, beyond ahead
}

// identity is the outcome of a login.
type identity struct {
	principal Principal
	expires   time.Time // zero for never
}

// Authenticate runs the TLS and SASL handshakes, and must succeed before the
// connection is used. apiVersions answers that request until then. The error
// names the peer; if it wraps io.EOF, the peer merely hung up, as probes do.
func (c *Conn) Authenticate(ctx context.Context, apiVersions func(*kmsg.ApiVersionsRequest) kmsg.Response) (Principal, error) {
	who, err := identity{principal: Anonymous}, error(nil)
	if l := c.listener; c.aborted.Load() == nil && (l.tls != nil || l.sasl != nil) {
		late := fmt.Errorf("it did not authenticate within %v, the limit set by bridge.handshake.timeout.ms", l.timeout)
		ctx, cancel := context.WithTimeoutCause(ctx, l.timeout, late)
		defer cancel()
		stop := context.AfterFunc(ctx, func() { c.abort(context.Cause(ctx)) })
		l.gate.beginHandshake(c)
		who, err = c.handshake(ctx, apiVersions)
		l.gate.endHandshake(c)
		if !stop() {
			c.abort(context.Cause(ctx))
		}
	}
	if cause := c.aborted.Load(); cause != nil {
		err = *cause
	}
	if err != nil {
		c.Close()
		return Principal{}, fmt.Errorf("connection from %s: %w", c.RemoteAddr(), err)
	}
	c.who = who
	return who.principal, nil
}

func (c *Conn) handshake(ctx context.Context, apiVersions func(*kmsg.ApiVersionsRequest) kmsg.Response) (identity, error) {
	l := c.listener
	var chain []*x509.Certificate
	if secure, ok := c.Conn.(*tls.Conn); ok {
		if err := secure.Handshake(); err != nil {
			return identity{}, l.tls.explain(err, l.protocol.key)
		}
		chain = secure.ConnectionState().PeerCertificates
	}
	if l.sasl != nil {
		exchange := loginExchange{server: l.sasl, conn: c.Conn, ip: c.ip, protocol: l.protocol, apiVersions: apiVersions}
		who, err := exchange.run(ctx)
		c.mechanism = exchange.mechanism
		return who, err
	}
	if len(chain) == 0 {
		return identity{principal: Anonymous}, nil
	}
	name, err := names.Distinguished(chain[0].RawSubject)
	if err == nil {
		name, err = l.rules.Apply(name)
	}
	if err != nil {
		return identity{}, fmt.Errorf("%w: change %s", err, l.tls.in("ssl.principal.mapping.rules").key)
	}
	return identity{principal: user(name)}, nil
}

// Read keeps a new login on the connection (KIP-368) from its caller, who must
// have answered each request before it reads the next. It fails for any other
// request once the login has expired.
func (c *Conn) Read(b []byte) (n int, err error) {
	if c.who.expires.IsZero() {
		return c.Conn.Read(b)
	}
	for len(c.ahead) == 0 && c.unread == 0 {
		if err := c.beginRequest(); err != nil {
			return 0, err
		}
	}
	if len(c.ahead) > 0 {
		n = copy(b, c.ahead)
		c.ahead = c.ahead[n:]
	} else {
		n, err = c.Conn.Read(b[:min(len(b), c.unread)])
		c.unread -= n
	}
	if time.Now().After(c.who.expires) {
		return 0, errLoginExpired
	}
	return n, err
}

// beginRequest reads a request's size and key, and serves it if it starts a login.
func (c *Conn) beginRequest() error {
	const keyBytes = 2
	start := make([]byte, sizeBytes+keyBytes)
	if _, err := io.ReadFull(c.Conn, start); err != nil {
		return err
	}
	if kmsg.Key(binary.BigEndian.Uint16(start[sizeBytes:])) != kmsg.SASLHandshake {
		c.ahead, c.unread = start, max(0, int(int32(binary.BigEndian.Uint32(start)))-keyBytes)
		return nil
	}
	l := c.listener
	defer time.AfterFunc(l.timeout, func() { c.socket.Close() }).Stop()
	_ = c.SetWriteDeadline(time.Time{}) // that of the last response; fails only on a closed connection
	exchange := loginExchange{server: l.sasl, ip: c.ip, protocol: l.protocol, previous: c, conn: struct {
		io.Reader
		io.Writer
	}{io.MultiReader(bytes.NewReader(start), c.Conn), c.Conn}}
	who, err := exchange.run(context.Background())
	if err != nil {
		return fmt.Errorf("logging in again: %w", err)
	}
	c.who = who
	return nil
}

// Close may be called more than once, and from any goroutine. It never waits
// for the peer, as a TLS goodbye could; Kafka's frames show a truncation anyway.
func (c *Conn) Close() error {
	if c.counted.Swap(false) {
		c.listener.gate.leave(c.ip)
	}
	return c.socket.Close()
}

// abort closes the socket; the first cause is the one reported.
func (c *Conn) abort(cause error) {
	c.aborted.CompareAndSwap(nil, &cause)
	c.socket.Close()
}
