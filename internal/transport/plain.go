package transport

import (
	"context"
	"net"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/props"
	"kraftbridge/internal/wire"
	"kraftbridge/metadata"
)

const (
	clientID       = "kraftbridge"
	connectTimeout = 10 * time.Second
)

// Dialer makes authenticated connections to one kind of Kafka listener.
type Dialer struct{}

// CommandDialer reads the keys of a --command-config file; p may be nil.
func CommandDialer(p *props.Props) (*Dialer, error) {
	if p != nil && !strings.EqualFold(p.String("security.protocol", "PLAINTEXT"), "PLAINTEXT") {
		return nil, p.Errorf("security.protocol", "only PLAINTEXT is supported")
	}
	return &Dialer{}, nil
}

// PeerDialer dials the controller listener of other quorum nodes.
func PeerDialer(p *props.Props, listener string) (*Dialer, error) {
	return &Dialer{}, requirePlaintext(p, listener)
}

// BrokerDialer dials the given listener of brokers.
func BrokerDialer(p *props.Props, listener string) (*Dialer, error) {
	return &Dialer{}, requirePlaintext(p, listener)
}

func requirePlaintext(p *props.Props, listener string) error {
	const key = "listener.security.protocol.map"
	protocol := "PLAINTEXT"
	if name := strings.ToUpper(listener); name == "SSL" || strings.HasPrefix(name, "SASL_") {
		protocol = name
	}
	for _, entry := range p.List(key) {
		if name, value, _ := strings.Cut(entry, ":"); strings.EqualFold(strings.TrimSpace(name), listener) {
			protocol = strings.ToUpper(strings.TrimSpace(value))
		}
	}
	if protocol != "PLAINTEXT" {
		return p.Errorf(key, "%s is not supported", protocol)
	}
	return nil
}

func dial(ctx context.Context, address string) (net.Conn, error) {
	return (&net.Dialer{Timeout: connectTimeout}).DialContext(ctx, "tcp", address)
}

// Dial returns a client that is connected and authenticated.
func (d *Dialer) Dial(ctx context.Context, address string) (*wire.Client, error) {
	conn, err := dial(ctx, address)
	if err != nil {
		return nil, err
	}
	return wire.NewClient(conn, clientID), nil
}

// KgoOptions makes a kgo client connect as Dial does.
func (d *Dialer) KgoOptions() []kgo.Opt { return []kgo.Opt{kgo.ClientID(clientID)} }

// Listener accepts connections to the controller listener.
type Listener struct{ socket net.Listener }

// Listen binds address. credentials gives the Image that holds SCRAM credentials, or nil.
func Listen(p *props.Props, listener, address string, credentials func() *metadata.Image) (*Listener, error) {
	if err := requirePlaintext(p, listener); err != nil {
		return nil, err
	}
	socket, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	return &Listener{socket}, nil
}

// Accept returns the next connection, which must be authenticated before use and always closed.
func (l *Listener) Accept() (*Conn, error) {
	conn, err := l.socket.Accept()
	if err != nil {
		return nil, err
	}
	return &Conn{conn}, nil
}

// Close stops accepting; accepted connections stay open.
func (l *Listener) Close() error { return l.socket.Close() }

// Addr returns the bound address.
func (l *Listener) Addr() net.Addr { return l.socket.Addr() }

// Conn is an accepted connection.
type Conn struct{ net.Conn }

// Authenticate runs the handshakes. An error that wraps io.EOF means that the peer only hung up.
func (c *Conn) Authenticate(context.Context, func(*kmsg.ApiVersionsRequest) kmsg.Response) (Principal, error) {
	return Anonymous, nil
}

// ZooKeeper makes connections to ZooKeeper servers.
type ZooKeeper struct{}

// ZooKeeperDialer reads zookeeper.ssl.* and the JAAS Client section; p may be nil.
func ZooKeeperDialer(p *props.Props) (*ZooKeeper, error) {
	const key = "zookeeper.ssl.client.enable"
	if p != nil && strings.EqualFold(p.String(key, "false"), "true") {
		return nil, p.Errorf(key, "TLS is not supported")
	}
	return &ZooKeeper{}, nil
}

// Dial connects to one server. Pass its name as configured: TLS and Kerberos check it.
func (z *ZooKeeper) Dial(ctx context.Context, address string) (net.Conn, error) {
	return dial(ctx, address)
}

// Authenticate logs a new session in; exchange sends one SASL token and returns the reply.
func (z *ZooKeeper) Authenticate(address string, exchange func(token []byte) ([]byte, error)) error {
	return nil
}
