package transport_test

import (
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func idle(t *testing.T, address string) net.Conn {
	conn, err := net.Dial("tcp", address)
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func TestConnectionLimits(t *testing.T) {
	for _, key := range []string{"max.connections", "max.connections.per.ip"} {
		srv := serve(t, nil, settings{key: "1"})
		first := idle(t, srv.addr)
		_, err := whoAmI(t, dialer(t), srv.addr)
		require.Error(t, err)
		requireSays(t, srv.refusal(t), "127.0.0.1", key)

		first.Close()
		require.Eventually(t, func() bool {
			_, err := whoAmI(t, dialer(t), srv.addr)
			return err == nil
		}, 30*time.Second, 50*time.Millisecond)
	}
}

func TestASilentClientIsDropped(t *testing.T) {
	srv := serve(t, nil, passwordListener, settings{"bridge.handshake.timeout.ms": "20"})
	idle(t, srv.addr)
	requireSays(t, srv.refusal(t), "bridge.handshake.timeout.ms")
}

func TestSilentClientsKeepNoOneOut(t *testing.T) {
	srv := serve(t, nil, passwordListener, settings{"bridge.handshake.timeout.ms": "600000"})
	for range 513 {
		idle(t, srv.addr)
	}
	requireSays(t, srv.refusal(t), "oldest of 512")
	requireUser(t, "alice", passwordDialer(t, "PLAIN", "alice", password), srv.addr)
}
