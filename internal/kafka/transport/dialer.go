package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/base/hosts"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/wire"
)

const clientID = "kraftbridge"

// Dialer makes authenticated connections to one kind of Kafka listener. It is safe for concurrent use.
type Dialer struct {
	clientID string
	protocol protocol
	timeout  time.Duration
	tls      *tlsSettings // nil without TLS
	sasl     *saslClient  // nil without SASL
}

// CommandDialer reads the keys of a --command-config file; p may be nil.
func CommandDialer(p *props.Props) (*Dialer, error) {
	key := setting{p, "security.protocol"}
	protocol, err := parseProtocol(key, key.or("PLAINTEXT"))
	if err != nil {
		return nil, err
	}
	return newDialer(protocol, clientScope(p), func() (mechanism, error) { return clientMechanism(p) })
}

// PeerDialer dials the controller listener of other quorum nodes. A command may also give it the file of a broker or a
// stock controller, to log in as that server does.
func PeerDialer(p *props.Props, listener string) (*Dialer, error) {
	supported := commandMechanisms
	if slices.Contains(p.List("process.roles"), "controller") && p.Has("zookeeper.connect") { // a bridge node's file
		supported = nodeMechanisms
	}
	return listenerDialer(p, listener, "sasl.mechanism.controller.protocol", supported)
}

// BrokerDialer dials the given listener of brokers.
func BrokerDialer(p *props.Props, listener string) (*Dialer, error) {
	return listenerDialer(p, listener, "sasl.mechanism.inter.broker.protocol", nodeMechanisms)
}

func listenerDialer(p *props.Props, listener, mechanismKey string, supported []string) (*Dialer, error) {
	protocol, err := listenerProtocol(p, listener)
	if err != nil {
		return nil, err
	}
	from := setting{p, mechanismKey}
	d, err := newDialer(protocol, listenerScope(p, listener), func() (mechanism, error) {
		return listenerMechanism(p, listener, from, from.or(gssapi), supported)
	})
	if node := p.String("node.id", ""); err == nil && node != "" {
		d.clientID += "-" + node // as Kafka's own nodes do, so that a request log names the sender
	}
	return d, err
}

func newDialer(protocol protocol, in scope, loadMechanism func() (mechanism, error)) (*Dialer, error) {
	d := &Dialer{clientID: clientID, protocol: protocol}
	var timeoutErr, tlsErr, saslErr error
	d.timeout, timeoutErr = handshakeTimeout(in)
	if protocol.tls() {
		d.tls, tlsErr = loadTLS(in)
	}
	if protocol.sasl() {
		var m mechanism
		if m, saslErr = loadMechanism(); saslErr == nil {
			d.sasl, saslErr = newSASLClient(m)
		}
	}
	if err := errors.Join(timeoutErr, tlsErr, saslErr); err != nil {
		return nil, err
	}
	return d, nil
}

// Dial returns a client that is connected and authenticated.
func (d *Dialer) Dial(ctx context.Context, address string) (*wire.Client, error) {
	conn, err := d.connect(ctx, address)
	if err != nil {
		return nil, err
	}
	return wire.NewClient(conn, d.clientID), nil
}

// KgoOptions makes a kgo client connect as Dial does.
func (d *Dialer) KgoOptions() []kgo.Opt {
	return []kgo.Opt{kgo.ClientID(d.clientID), kgo.Dialer(func(ctx context.Context, _, address string) (net.Conn, error) {
		return d.connect(ctx, address)
	})}
}

func (d *Dialer) connect(ctx context.Context, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, d.timeout)
	defer cancel()
	conn, err := dial(ctx, address, d.tls, d.protocol.key)
	if err != nil {
		return nil, err
	}
	switch {
	case d.sasl != nil:
		conn, err = d.sasl.open(ctx, conn, address, d)
	case d.tls != nil:
		// Only a reply shows that the peer took our certificate.
		if _, err = wire.NewClient(conn, d.clientID).Do(ctx, kmsg.NewPtrApiVersionsRequest()); err != nil {
			err = fmt.Errorf("TLS to %s: %w", address, err)
		}
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// dial connects, with TLS unless settings is nil. onKey is the key that switches TLS on.
func dial(ctx context.Context, address string, settings *tlsSettings, onKey string) (net.Conn, error) {
	socket, err := hosts.Dial(ctx, address)
	if err != nil || settings == nil {
		return socket, err
	}
	host, _, _ := net.SplitHostPort(address)
	conn := tls.Client(socket, settings.client(host))
	if err = conn.HandshakeContext(ctx); err == nil {
		return &clientConn{Conn: conn, settings: settings, onKey: onKey}, nil
	}
	socket.Close()
	if hungUp(err) || errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("TLS to %s: no handshake (%w): check that the port speaks TLS, as %s says", address, err, onKey)
	}
	return nil, fmt.Errorf("TLS to %s: %w", address, settings.explain(err, onKey))
}
