package transport_test

import (
	"net"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/kafka/transport"
	"kraftbridge/testenv/secure"
)

var (
	mutualTLS = listening("SSL").With(settings{"ssl.client.auth": "required"})
	tlsClient = settings{"security.protocol": "SSL"}
)

func TestMutualTLSFromEachStoreFormat(t *testing.T) {
	ca := authority(t, "ca")
	for _, format := range []secure.Format{secure.JKS, secure.PKCS12, secure.PEM} {
		t.Run(string(format), func(t *testing.T) {
			node := mutualTLS.With(issue(t, ca, secure.Request{Name: "node"}, format).Properties(own+"ssl."),
				settings{"ssl.keystore.location": "/overridden/by/the/listener"})
			srv := serve(t, nil, node)
			requireUser(t, "CN=alice", dialer(t, tlsClient, issue(t, ca, secure.Request{Name: "alice"}, format).Properties("ssl.")), srv.addr)

			peer, err := transport.PeerDialer(load(node), "CONTROLLER")
			require.NoError(t, err)
			requireUser(t, "CN=node", peer, srv.addr)
		})
	}
}

func TestInlinePEMAndMappingRulesThroughKgo(t *testing.T) {
	ca := authority(t, "ca")
	srv := serve(t, nil, mutualTLS, issue(t, ca, secure.Request{Name: "node"}, secure.JKS).Properties("ssl."),
		settings{"ssl.principal.mapping.rules": "RULE:^CN=(a.*)$/$1/U"})
	inline := func(name string) *transport.Dialer {
		stores := issue(t, ca, secure.Request{Name: name}, secure.PEM)
		oneLine := func(path string) string {
			text, err := os.ReadFile(path)
			require.NoError(t, err)
			return strings.ReplaceAll(string(text), "\n", " ")
		}
		key, chain, _ := strings.Cut(oneLine(stores.KeyStore), "----- -----")
		return dialer(t, tlsClient, settings{
			"ssl.keystore.key": key + "-----", "ssl.keystore.certificate.chain": "-----" + chain,
			"ssl.truststore.certificates": oneLine(stores.TrustStore),
		})
	}
	client, err := kgo.NewClient(append(inline("alice").KgoOptions(), kgo.SeedBrokers(srv.addr))...)
	require.NoError(t, err)
	defer client.Close()
	response, err := kmsg.NewPtrMetadataRequest().RequestWith(testContext(t), client)
	require.NoError(t, err)
	require.Equal(t, "User:ALICE", *response.ClusterID)

	_, err = whoAmI(t, inline("bob"), srv.addr)
	requireSays(t, err, srv.addr)
	requireSays(t, srv.refusal(t), `no rule matches "CN=bob"`, "ssl.principal.mapping.rules")
}

func TestTLSFailuresNameThePeerTheCauseAndTheKey(t *testing.T) {
	ca, other := authority(t, "ca"), authority(t, "other")
	keys := func(ca *secure.Authority, request secure.Request) settings {
		return issue(t, ca, request, secure.PEM).Properties("ssl.")
	}
	node, alice := keys(ca, secure.Request{Name: "node"}), keys(ca, secure.Request{Name: "alice"})
	trustCA := settings{"ssl.truststore.location": alice["ssl.truststore.location"]}
	for name, c := range map[string]struct {
		server, client         settings
		clientSays, serverSays []string
	}{
		"untrusted server": {
			keys(other, secure.Request{Name: "node"}), alice,
			[]string{"not trusted", `"CN=other"`, "ssl.truststore.location"}, []string{"refused this side's certificate", "ssl.keystore.location"},
		},
		"expired server": {
			keys(ca, secure.Request{Name: "old", Expired: true}), alice,
			[]string{"expired at", "ssl.keystore.location"}, []string{"expired at", "ssl.keystore.location"},
		},
		"wrong host": {
			keys(ca, secure.Request{Name: "far", Hosts: []string{"far.test"}}), alice,
			[]string{"far.test", "not for host 127.0.0.1", "ssl.endpoint.identification.algorithm"}, []string{"dialled by a name"},
		},
		"expired client": {
			node, keys(ca, secure.Request{Name: "late", Expired: true}),
			[]string{"expired at", "ssl.keystore.location"}, []string{`"CN=late" expired at`, "ssl.keystore.location"},
		},
		"client of another authority": {
			node, keys(other, secure.Request{Name: "eve"}).With(trustCA),
			[]string{`"CN=other"`, "ssl.keystore.location"}, []string{"no certificate", "ssl.truststore.location"},
		},
		"client of an authority with the same name": {
			node, keys(authority(t, "ca"), secure.Request{Name: "eve"}).With(trustCA),
			[]string{"ssl.keystore.location"}, []string{`"CN=eve" is not trusted`, "ssl.truststore.location"},
		},
		"no client certificate": {node, trustCA, []string{"set ssl.keystore.location"}, []string{"ssl.client.auth"}},
		"no common version": {
			node.With(settings{"ssl.enabled.protocols": "TLSv1.3"}), alice.With(settings{"ssl.cipher.suites": "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256"}),
			[]string{"ssl.enabled.protocols"}, []string{"ssl.enabled.protocols"},
		},
		"plaintext client": {node, settings{"security.protocol": "PLAINTEXT"}, nil, []string{"does not speak TLS", "listener.security.protocol.map"}},
	} {
		t.Run(name, func(t *testing.T) {
			srv := serve(t, nil, mutualTLS, c.server)
			_, err := whoAmI(t, dialer(t, tlsClient, c.client), srv.addr)
			requireSays(t, err, append(c.clientSays, srv.addr)...)
			refusal := srv.refusal(t)
			requireSays(t, refusal, append(c.serverSays, "connection from 127.0.0.1:")...)
			require.NotErrorAs(t, refusal, new(*net.OpError))
		})
	}
}

func TestTLSToAPlaintextPort(t *testing.T) {
	srv := serve(t, nil)
	requireUser(t, "ANONYMOUS", dialer(t), srv.addr)
	_, err := whoAmI(t, dialer(t, tlsClient), srv.addr)
	requireSays(t, err, srv.addr, "security.protocol")
}

func TestHostNames(t *testing.T) {
	ca := authority(t, "ca")
	stores := issue(t, ca, secure.Request{Name: "localhost", Hosts: []string{}}, secure.PEM)
	srv := serve(t, nil, listening("SSL"), stores.Properties("ssl."), settings{"ssl.client.auth": "requested"})
	client := tlsClient.With(settings{"ssl.truststore.location": stores.TrustStore})

	requireUser(t, "ANONYMOUS", dialer(t, client), strings.Replace(srv.addr, "127.0.0.1", "localhost", 1))
	_, err := whoAmI(t, dialer(t, client), srv.addr)
	requireSays(t, err, "not for host 127.0.0.1")

	unchecked := settings{"ssl.endpoint.identification.algorithm": ""}
	requireUser(t, "ANONYMOUS", dialer(t, client, unchecked), srv.addr)
	_, err = whoAmI(t, dialer(t, tlsClient, unchecked), srv.addr)
	requireSays(t, err, "not trusted")
}

func TestStoresAreRotatedWithoutARestart(t *testing.T) {
	before, after := authority(t, "before"), authority(t, "after")
	node, alice := issue(t, before, secure.Request{Name: "node"}, secure.PEM), issue(t, before, secure.Request{Name: "alice"}, secure.PEM)
	srv, client := serve(t, nil, mutualTLS, node.Properties("ssl.")), dialer(t, tlsClient, alice.Properties("ssl."))
	rotate := func(old secure.Stores, name string) {
		next := issue(t, after, secure.Request{Name: name}, secure.PEM)
		require.NoError(t, os.Rename(next.KeyStore, old.KeyStore))
		require.NoError(t, os.Rename(next.TrustStore, old.TrustStore))
	}

	require.NoError(t, os.WriteFile(node.KeyStore, []byte("half a file"), 0o600))
	requireUser(t, "CN=alice", client, srv.addr)

	rotate(alice, "alice2")
	_, err := whoAmI(t, client, srv.addr)
	requireSays(t, err, "not trusted")
	requireSays(t, srv.refusal(t), "earlier version of a store is still in use")

	rotate(node, "node2")
	requireUser(t, "CN=alice2", client, srv.addr)
}
