package transport

import (
	"crypto/tls"
	"errors"
	"net"
	"strings"
	"time"

	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/transport/names"
	"kraftbridge/metadata"
)

// Listener accepts connections to the controller listener.
type Listener struct {
	socket   net.Listener
	protocol protocol
	gate     *gate
	timeout  time.Duration

	tls        *tlsSettings // nil without TLS
	clientAuth tls.ClientAuthType
	rules      names.CertificateRules

	sasl *saslServer // nil without SASL
}

// Listen binds address. credentials gives the Image that holds SCRAM
// credentials and delegation tokens; it may be nil, or return nil.
func Listen(p *props.Props, listener, address string, credentials func() *metadata.Image) (*Listener, error) {
	l, err := newListener(p, listener, credentials)
	if err != nil {
		return nil, err
	}
	if l.socket, err = net.Listen("tcp", address); err != nil {
		return nil, err
	}
	return l, nil
}

const defaultBuilder = "org.apache.kafka.common.security.authenticator.DefaultKafkaPrincipalBuilder"

func newListener(p *props.Props, listener string, credentials func() *metadata.Image) (*Listener, error) {
	protocol, err := listenerProtocol(p, listener)
	if err != nil {
		return nil, err
	}
	l, in := &Listener{protocol: protocol}, listenerScope(p, listener)
	var gateErr, timeoutErr, tlsErr, saslErr error
	l.gate, gateErr = newGate(in)
	l.timeout, timeoutErr = handshakeTimeout(in)
	if protocol.tls() {
		tlsErr = l.loadTLS(in)
	}
	if protocol.sasl() {
		l.sasl, saslErr = newSASLServer(p, listener, credentials)
	}
	// Even without TLS or SASL, another builder would change the principals that brokers forward.
	builderErr := refuseCustom(in("principal.builder.class"), defaultBuilder)
	return l, errors.Join(gateErr, timeoutErr, tlsErr, saslErr, builderErr)
}

func (l *Listener) loadTLS(in scope) error {
	var storesErr, rulesErr error
	if l.tls, storesErr = loadTLS(in); storesErr == nil && len(l.tls.keys.get()) == 0 {
		storesErr = l.tls.keys.from.errorf("not set, but a %s listener needs a certificate", l.protocol.name)
	}
	l.rules, rulesErr = certificateRules(in("ssl.principal.mapping.rules"))
	return errors.Join(storesErr, rulesErr, l.loadClientAuth(in))
}

func certificateRules(key setting) (names.CertificateRules, error) {
	rules, err := names.ParseCertificateRules(key.or("DEFAULT"))
	if err != nil {
		return nil, key.errorf("%w", err)
	}
	return rules, nil
}

func (l *Listener) loadClientAuth(in scope) error {
	const authName = "ssl.client.auth"
	switch auth := in(authName); strings.ToLower(auth.or("none")) {
	case "required":
		l.clientAuth = tls.RequireAnyClientCert
	case "requested":
		l.clientAuth = tls.RequestClientCert
	case "none":
	default:
		return auth.errorf("%s is not valid: want required, requested or none", auth.quote())
	}
	if l.protocol.sasl() && in(authName).key == authName {
		l.clientAuth = tls.NoClientCert // under SASL_SSL, Kafka heeds only the listener's own key
	}
	return nil
}

// Accept returns the next connection, which the caller authenticates and
// closes. One past a limit is already closed, and Authenticate says why.
func (l *Listener) Accept() (*Conn, error) {
	socket, err := l.socket.Accept()
	if err != nil {
		return nil, err
	}
	c := &Conn{Conn: socket, socket: socket, listener: l, ip: socket.RemoteAddr().(*net.TCPAddr).IP}
	if err := l.gate.enter(c.ip); err != nil {
		c.abort(err)
		return c, nil
	}
	c.counted.Store(true)
	if l.tls != nil {
		c.Conn = tls.Server(socket, &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
			return l.tls.server(l.clientAuth), nil
		}})
	}
	return c, nil
}

// Close stops accepting; accepted connections stay open.
func (l *Listener) Close() error { return l.socket.Close() }

// Addr returns the bound address.
func (l *Listener) Addr() net.Addr { return l.socket.Addr() }
