// Package wiretest is the plumbing of a simulated server that speaks Kafka's protocol.
package wiretest

import (
	"io"
	"math"
	"net"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/kafka/wire"
)

// Listen is [ListenAt] on a free port of loopback.
func Listen(t testing.TB, handle func(net.Conn)) net.Listener {
	return ListenAt(t, "127.0.0.1:0", handle)
}

// ListenAt handles each connection on a goroutine of its own, and then closes it. It listens until the test ends.
func ListenAt(t testing.TB, address string, handle func(net.Conn)) net.Listener {
	listener, err := net.Listen("tcp", address)
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				handle(conn)
			}()
		}
	}()
	return listener
}

// Converse answers requests until the peer hangs up, or answer gives nil.
func Converse(conn io.ReadWriter, answer func(header wire.Header, body []byte) kmsg.Response) {
	for {
		header, body, err := wire.ReadRequest(conn, func(int16) int { return math.MaxInt32 })
		if err != nil {
			return
		}
		response := answer(header, body)
		if response == nil || wire.WriteFrame(conn, wire.AppendResponse(nil, header.CorrelationID, response)) != nil {
			return
		}
	}
}
