package testenv

import (
	"io"
	"net"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestProxyShowsDataToItsTapBeforeItPasses(t *testing.T) {
	env := shellEnv(t)
	server, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer server.Close()
	addr, err := env.FreeAddr()
	require.NoError(t, err)
	seen := make(chan string)
	require.NoError(t, env.Proxy(addr, server.Addr().String(), func([]byte) Tap {
		return func(data []byte, reply bool) {
			select {
			case seen <- map[bool]string{false: "> ", true: "< "}[reply] + string(data):
			case <-t.Context().Done():
			}
		}
	}))

	client, err := net.Dial("tcp", addr)
	require.NoError(t, err)
	defer client.Close()
	_, err = io.WriteString(client, "a")
	require.NoError(t, err)
	require.Equal(t, "> a", <-seen)
	accepted, err := server.Accept()
	require.NoError(t, err)
	_, err = io.ReadFull(accepted, make([]byte, 1))
	require.NoError(t, err)
	_, err = io.WriteString(accepted, "b")
	require.NoError(t, err)
	require.Equal(t, "< b", <-seen)
	accepted.Close()
	require.Equal(t, "< ", <-seen)
	reply, err := io.ReadAll(client)
	require.NoError(t, err)
	require.Equal(t, "b", string(reply))
}
