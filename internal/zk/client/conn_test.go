package client

import (
	"context"
	"io"
	"net"
	"testing"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/test/wiretest"

	"kraftbridge/internal/kafka/props"
	"kraftbridge/zktree"
)

func FuzzParseConnect(f *testing.F) {
	f.Add("zk1:2181,[::1]/kafka")
	f.Fuzz(func(t *testing.T, connect string) {
		if e, err := config.ParseEnsemble(connect); err == nil {
			chroot := e.Chroot
			for _, path := range []string{"/", "/a"} {
				back, ok := relative(chroot, absolute(chroot, path))
				require.True(t, ok)
				require.Equal(t, path, back)
			}
		}
	})
}

func FuzzReply(f *testing.F) {
	f.Add([]byte(encoder{}.step(opError).int(codeNoNode).step(opGetChildren).int(1).text("a").step(opError)))
	f.Fuzz(func(t *testing.T, body []byte) {
		for op, decode := range map[int32]func(*decoder){
			opGetData: func(d *decoder) { d.node() }, opGetChildren: func(d *decoder) { d.names() }, opGetACL: func(d *decoder) { d.acl() },
		} {
			b := bulkRead{op: op, paths: []string{"/a", "/b"}, multi: true, perMulti: 2, store: func(_ int, d *decoder, err error) {
				if err == nil {
					decode(d)
				}
			}}
			b.next()
			if b.receive(reply{body: body}) == nil {
				require.Equal(t, 2, b.answered)
			}
		}
	})
}

func TestMultiReadsShrinkForLargeZnodes(t *testing.T) {
	for size, want := range map[int]int{100: maxMultiRead, 100_000: 5, 1_000_000: 1} {
		b := bulkRead{op: opGetData, paths: []string{"/a"}, multi: true, perMulti: 1, store: func(_ int, d *decoder, _ error) { d.node() }}
		b.next()
		const statBytes = 68
		body := append(encoder{}.step(opGetData).text(string(make([]byte, size))), make([]byte, statBytes)...)
		require.NoError(t, b.receive(reply{body: body.step(opError)}))
		require.Equal(t, want, b.perMulti)
	}
}

// listen serves each connection with handle, on loopback.
func listen(t *testing.T, handle func(net.Conn)) net.Listener {
	return wiretest.Listen(t, func(conn net.Conn) {
		handle(conn)
		_, _ = io.Copy(io.Discard, conn)
	})
}

func TestConnectSaysWhyItFails(t *testing.T) {
	closed := listen(t, nil)
	closed.Close()
	for want, listener := range map[string]net.Listener{
		"connection refused":       closed,
		"did not answer":           listen(t, func(net.Conn) {}),
		"not ZooKeeper's protocol": listen(t, func(conn net.Conn) { _, _ = io.WriteString(conn, "HTTP/1.1 400 Bad Request\r\n\r\n") }),
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			p := props.FromMap("test", map[string]string{"zookeeper.connection.timeout.ms": "2000"})
			_, err := Connect(t.Context(), listener.Addr().String(), p, zerolog.Nop())
			require.ErrorContains(t, err, want)
			require.ErrorContains(t, err, listener.Addr().String())
		})
	}
}

func TestConnectHonoursItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := Connect(ctx, listen(t, func(net.Conn) { cancel() }).Addr().String(), nil, zerolog.Nop())
	require.ErrorIs(t, err, context.Canceled)
}

func TestAServerThatWasNotMeasuredRaisesNoLimit(t *testing.T) {
	c := &Conn{}
	require.Zero(t, c.adopt([]int{0, 0}))
	require.Equal(t, zktree.MaxRequestBytes, c.adopt([]int{2_000_000, 0}))
	require.Equal(t, 500_000, c.adopt([]int{0, 500_000}))
	require.Equal(t, 500_000, c.adopt([]int{2_000_000, 0}))
	require.Equal(t, 2_000_000, c.adopt([]int{2_000_000, 3_000_000}))
	require.Equal(t, 2_000_000, c.Limit())
}
