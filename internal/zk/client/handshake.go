package client

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"kraftbridge/internal/kafka/transport/kerberos"
)

// maxHandshakeBytes bounds a reply from a peer that may not be ZooKeeper; a Kerberos token fits.
const maxHandshakeBytes = 1 << 17

// errRefused is a failure that trying again will not cure.
var errRefused = errors.New("ZooKeeper refused the login")

// opened is a socket on which the session stands, unless it has expired.
type opened struct {
	socket net.Conn
	// greeting is the server's connect reply, held back from the library.
	greeting []byte
	expired  bool
	// modern is ZooKeeper 3.6 or later: it has multi-read and recursive watches.
	modern bool
}

// openAny tries each address of a server's name, since one name may stand for a whole ensemble.
// They share the time of one attempt; after they have all failed, each gets the whole of it.
func (c *Conn) openAny(address string, hello []byte) (opened, error) {
	ctx, cancel := context.WithTimeout(c.ctx, c.attempt)
	peers, patient, err := c.hosts.resolve(ctx, address)
	if cancel(); err != nil {
		return opened{}, err
	}
	share := c.attempt
	if !patient {
		share /= time.Duration(len(peers))
	}
	var failures []string
	for _, peer := range peers {
		ctx, cancel := context.WithTimeout(c.ctx, share)
		o, err := c.open(ctx, address, peer, hello)
		cancel()
		if c.hosts.note(address, peer, err == nil); err == nil || len(peers) == 1 || errors.Is(err, errRefused) {
			return o, err
		}
		failures = append(failures, fmt.Sprintf("at %s: %v", peer, err))
	}
	return opened{}, errors.New(strings.Join(failures, "; "))
}

// open sends hello, the library's connect request, logs in and learns the server's age.
//
// An old server refuses a multi-read and hangs up, sometimes before the refusal
// is out. A new one may hang up by chance, so silence is believed the second time.
func (c *Conn) open(ctx context.Context, address, peer string, hello []byte) (opened, error) {
	probe := newRequest(opMultiRead).step(opError).frame()
	for probes := 2; ; probes-- {
		o, err := c.login(ctx, address, peer, hello)
		if err != nil || o.expired || probes == 0 {
			return o, err
		}
		stop := context.AfterFunc(ctx, func() { o.socket.Close() })
		r, err := exchange(o.socket, probe)
		if o.modern = stop() && err == nil && r.code == 0; o.modern {
			return o, nil
		}
		o.socket.Close()
		if errors.Is(r.err(), errRefused) {
			return opened{}, r.err()
		}
		if r.code != 0 {
			probes = 1
		}
	}
}

func (c *Conn) login(ctx context.Context, address, peer string, hello []byte) (o opened, err error) {
	socket, err := c.dialer.DialAt(ctx, address, peer)
	if err != nil {
		return opened{}, err
	}
	stop := context.AfterFunc(ctx, func() { socket.Close() })
	defer func() {
		if !stop() && !errors.Is(err, kerberos.ErrNoKDC) {
			err = errors.New("the server accepted the connection but did not answer")
		}
		if err != nil {
			socket.Close()
		}
	}()
	if _, err = socket.Write(hello); err == nil {
		o.greeting, err = readFrame(socket, maxHandshakeBytes)
	}
	if err != nil {
		return opened{}, fmt.Errorf("no session (is this a ZooKeeper with a quorum, and is zookeeper.ssl.client.enable right?): %w", err)
	}
	d := newDecoder(o.greeting[prefixBytes:])
	d.Span(8) // protocol version, timeout
	o.socket, o.expired = socket, d.Int64() == 0
	if d.err() != nil || o.expired {
		return o, d.err()
	}
	return o, c.dialer.Authenticate(ctx, address, peer, func(token []byte) ([]byte, error) {
		r, err := exchange(socket, newRequest(opSASL).text(string(token)).frame())
		if err != nil {
			return nil, err
		}
		if err := r.err(); err != nil {
			return nil, err
		}
		d := newDecoder(r.body)
		return d.NullableBytes(), d.err()
	})
}

// exchange makes one request on a socket that nobody else uses yet.
func exchange(socket net.Conn, request []byte) (reply, error) {
	if _, err := socket.Write(request); err != nil {
		return reply{}, err
	}
	frame, err := readFrame(socket, maxHandshakeBytes)
	if err != nil {
		return reply{}, err
	}
	return parseReply(frame)
}
