//go:build kafka

package client

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// proxy stands between a client and a server on loopback, to delay, stall or cut their connections.
type proxy struct {
	addr    string
	delay   time.Duration // of each reply
	server  atomic.Pointer[string]
	stalled atomic.Bool // bytes vanish

	mu    sync.Mutex
	conns []net.Conn
	down  bool
}

func newProxy(t testing.TB, server string, delay time.Duration) *proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	p := &proxy{addr: listener.Addr().String(), delay: delay}
	p.server.Store(&server)
	t.Cleanup(func() {
		listener.Close()
		p.setDown(true)
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.serve(client)
		}
	}()
	return p
}

func (p *proxy) serve(client net.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.down {
		if server, err := net.Dial("tcp", *p.server.Load()); err == nil {
			p.conns = append(p.conns, client, server)
			go p.relay(server, client, 0)
			go p.relay(client, server, p.delay)
			return
		}
	}
	client.Close()
}

func (p *proxy) relay(to io.WriteCloser, from io.Reader, delay time.Duration) {
	type packet struct {
		due   time.Time
		bytes []byte
	}
	packets := make(chan packet, 1<<12)
	defer close(packets)
	go func() {
		defer to.Close()
		for packet := range packets {
			time.Sleep(time.Until(packet.due))
			_, _ = to.Write(packet.bytes) // the other direction sees the failure
		}
	}()
	for buffer := make([]byte, 1<<16); ; {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		if !p.stalled.Load() {
			packets <- packet{time.Now().Add(delay), append([]byte(nil), buffer[:n]...)}
		}
	}
}

// setDown(true) cuts every connection, and hangs up on new ones.
func (p *proxy) setDown(down bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.down = down; down {
		for _, conn := range p.conns {
			conn.Close()
		}
		p.conns = nil
	}
}
