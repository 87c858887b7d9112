//go:build kafka

package client

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/dns/dnsmessage"

	"kraftbridge/internal/test/realtest"
	"kraftbridge/internal/test/wiretest"
	"kraftbridge/testenv"
	"kraftbridge/testenv/secure"
)

// resolveTo gives every name these addresses, in this order, until the test ends.
func resolveTo(t *testing.T, ips ...string) {
	answer := func(conn net.Conn) {
		defer conn.Close()
		var m dnsmessage.Message
		query := make([]byte, 1500)
		n, err := io.ReadAtLeast(conn, query, 2)
		if err != nil || m.Unpack(query[2:n]) != nil {
			return
		}
		m.Response, m.Authoritative = true, true
		for _, ip := range ips {
			if q := m.Questions[0]; q.Type == dnsmessage.TypeA {
				m.Answers = append(m.Answers, dnsmessage.Resource{
					Header: dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class}, Body: &dnsmessage.AResource{A: netip.MustParseAddr(ip).As4()},
				})
			}
		}
		reply, _ := m.Pack()
		_, _ = conn.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(reply))), reply...))
	}
	before := net.DefaultResolver
	t.Cleanup(func() { net.DefaultResolver = before })
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		theirs, ours := net.Pipe()
		go answer(ours)
		return theirs, nil
	}}
}

func TestOneNameForSeveralServers(t *testing.T) {
	env := realtest.Env(t)
	ca, err := secure.NewAuthority(t.TempDir(), "ca")
	require.NoError(t, err)
	stores, err := ca.Issue(secure.Request{Name: "zk1", Hosts: []string{"zk1.test", "127.0.0.1"}}, secure.JKS)
	require.NoError(t, err)
	overTLS, err := env.FreeAddr()
	require.NoError(t, err)
	server, err := env.StartZooKeeper(t.Context(), realtest.Release(t, "3.9.2"), testenv.ZooKeeperOptions{Settings: stores.ZooKeeperServer(overTLS)})
	require.NoError(t, err)
	_, port, _ := net.SplitHostPort(server.Connect())
	_, tlsPort, _ := net.SplitHostPort(overTLS)

	t.Run("the first is silent and the second has no quorum", func(t *testing.T) {
		silent, err := net.Listen("tcp", "127.0.0.2:"+port)
		require.NoError(t, err)
		defer silent.Close()
		wiretest.ListenAt(t, "127.0.0.3:"+port, func(net.Conn) {})
		resolveTo(t, "127.0.0.2", "127.0.0.3", "127.0.0.1")
		connect(t, "ensemble.test:"+port, nil)
	})
	t.Run("a certificate has only its own server's name and address", func(t *testing.T) {
		resolveTo(t, "127.0.0.1")
		connect(t, "ensemble.test:"+tlsPort, stores.ZooKeeperClient())
	})
}
