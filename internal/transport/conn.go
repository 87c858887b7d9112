package transport

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/transport/names"
)

var errLoginExpired = errors.New("the login has expired; the peer must connect again")

// Conn is an accepted connection.
type Conn struct {
	net.Conn
	socket   net.Conn // beneath any TLS
	listener *Listener
	ip       net.IP
	counted  atomic.Bool           // by the gate
	aborted  atomic.Pointer[error] // why the socket was closed under the caller
	expires  time.Time             // of the login; zero for never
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
	c.expires = who.expires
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
		return exchange.run(ctx)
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

// Read fails once the login has expired, so that no later request is served under it.
func (c *Conn) Read(b []byte) (int, error) {
	n, err := c.Conn.Read(b)
	if !c.expires.IsZero() && time.Now().After(c.expires) {
		return 0, errLoginExpired
	}
	return n, err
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
