//go:build kafka

package node_test

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/transport"
	"kraftbridge/internal/kafka/wire"
	"kraftbridge/phases"
	"kraftbridge/testenv"
	"kraftbridge/testenv/secure"
)

const (
	nodeUser = "node" // a super user
	stranger = "stranger"
	password = "s3cret"
)

var denyByDefault = testenv.Properties{
	"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users": "User:" + nodeUser,
}

func passwordListener(users ...string) testenv.Properties {
	passwords := map[string]string{}
	for _, user := range users {
		passwords[user] = password
	}
	return denyByDefault.With(testenv.Properties{
		"listener.security.protocol.map": "CONTROLLER:SASL_PLAINTEXT,PLAINTEXT:PLAINTEXT",
		"sasl.enabled.mechanisms":        "PLAIN", "sasl.mechanism.controller.protocol": "PLAIN",
		"listener.name.controller.plain.sasl.jaas.config": secure.Plain(nodeUser, password, passwords),
		"delegation.token.secret.key":                     password,
		"broker.session.timeout.ms":                       "600000", // a simulated broker need not keep up its heartbeats
	})
}

func login(user string) testenv.Properties {
	return testenv.Properties{"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "PLAIN", "sasl.jaas.config": secure.Plain(user, password, nil)}
}

func commandFile(t testing.TB, keys testenv.Properties) string {
	path := filepath.Join(t.TempDir(), "command.properties")
	require.NoError(t, keys.Write(path))
	return path
}

func dialAs(t *testing.T, n *bridgeNode, user string) *wire.Client {
	dialer, err := transport.CommandDialer(props.FromMap("login", login(user)))
	require.NoError(t, err)
	client, err := dialer.Dial(t.Context(), n.address)
	require.NoError(t, err)
	t.Cleanup(func() { client.Close() })
	return client
}

func (c *cluster) requireLogged(n *bridgeNode, words ...string) {
	c.t.Helper()
	require.EventuallyWithT(c.t, func(t *assert.CollectT) {
		for line := range strings.Lines(n.stderr.String()) {
			if strings.Contains(line, words[0]) {
				for _, word := range words {
					assert.Contains(t, line, word)
				}
				return
			}
		}
		t.Errorf("no line has %q", words[0])
	}, patience, 10*time.Millisecond)
}

// requireRefusal runs status with keys, which must fail and name the node.
func (c *cluster) requireRefusal(keys testenv.Properties, words ...string) {
	c.t.Helper()
	c.flags = []string{"--command-config", commandFile(c.t, keys)}
	code, output := c.run("status")
	c.t.Log(output)
	assert.Equal(c.t, 1, code)
	for _, word := range append(words, c.nodes[0].address) {
		assert.Contains(c.t, output, word)
	}
	assert.NotContains(c.t, output+c.nodes[0].stderr.String(), password)
}

func TestAWrongPasswordOrAMissingRightIsExplained(t *testing.T) {
	c, _ := guarded(t)
	n := c.nodes[0]
	c.requireRefusal(login(nodeUser).With(testenv.Properties{"sasl.jaas.config": secure.Plain(nodeUser, password+"?", nil)}), "invalid credentials", "sasl.jaas.config")
	c.requireLogged(n, "wrong password", "127.0.0.1:", nodeUser, "sasl.jaas.config")
	c.requireRefusal(login(stranger), "User:stranger", "needs Describe on the cluster", "super.users")
	c.requireLogged(n, "User:stranger", "denied", "127.0.0.1", "Describe")
}

func TestABadCertificateIsExplained(t *testing.T) {
	dir := t.TempDir()
	issuer := func(name string) func(secure.Request) testenv.Properties {
		authority, err := secure.NewAuthority(dir, name)
		require.NoError(t, err)
		authority.Password = password
		return func(request secure.Request) testenv.Properties {
			stores, err := authority.Issue(request, secure.JKS)
			require.NoError(t, err)
			return stores.Properties("ssl.").With(testenv.Properties{"security.protocol": "SSL"})
		}
	}
	ours, theirs := issuer("ours"), issuer("theirs")
	good, foreign := ours(secure.Request{Name: nodeUser}), theirs(secure.Request{Name: "foreign"})
	c := newCluster(t, 1, good.With(testenv.Properties{"listener.security.protocol.map": "CONTROLLER:SSL,PLAINTEXT:PLAINTEXT", "ssl.client.auth": "required"}))
	n := c.nodes[0]
	c.flags = []string{"--command-config", commandFile(t, good)}
	c.start(n)
	c.await(settled(phases.Mirror))

	c.requireRefusal(ours(secure.Request{Name: "late", Expired: true}), "expired at", "ssl.keystore.location")
	c.requireLogged(n, "CN=late", "127.0.0.1:", "expired at", "ssl.keystore.location")
	c.requireRefusal(foreign.With(testenv.Properties{"ssl.truststore.location": good["ssl.truststore.location"]}), "CN=theirs", "ssl.keystore.location")
	c.requireLogged(n, "sent no certificate", "127.0.0.1:", "ssl.truststore.location")
	c.requireRefusal(foreign, "is not trusted", "CN=ours", "ssl.truststore.location")

	// The node takes up each new certificate without a restart.
	ours(secure.Request{Name: nodeUser, Hosts: []string{"elsewhere.test"}})
	c.requireRefusal(good, "elsewhere.test", "not for host 127.0.0.1", "ssl.endpoint.identification.algorithm")
	ours(secure.Request{Name: nodeUser, Expired: true})
	c.requireRefusal(good, "expired at", "the peer's ssl.keystore.location")
}

func TestTheSizeLimitGrowsWithTheCallersRights(t *testing.T) {
	c, clients := guarded(t)
	n := c.nodes[0]
	conn, err := net.Dial("tcp", n.address)
	require.NoError(t, err)
	defer conn.Close()
	require.NoError(t, conn.SetDeadline(time.Now().Add(patience)))
	_, err = conn.Write(binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint32(nil, 128<<10+1), uint16(kmsg.ApiVersions)))
	require.NoError(t, err)
	_, err = io.ReadAll(conn)
	require.NotErrorIs(t, err, os.ErrDeadlineExceeded)
	c.requireLogged(n, "before authentication", "sasl.server.max.receive.size")

	renew := func(size int) kmsg.Request {
		return &kmsg.RenewDelegationTokenRequest{Version: 2, HMAC: bytes.Repeat([]byte{1}, size)}
	}
	for _, request := range []kmsg.Request{renew(64 << 10), envelope(nodeUser, renew(64<<10)), &wire.RawRequest{APIKey: wire.KeyPeer, Body: make([]byte, 64<<10)}} {
		_, err = dialAs(t, n, stranger).Do(t.Context(), request)
		require.Error(t, err, subject(request))
		c.requireLogged(n, subject(request)+" request of", "limit 65536")
		send(t, clients[clusterAction], request, "")
	}
	_, err = clients[nodeUser].Do(t.Context(), envelope(nodeUser, renew(8<<20)))
	require.Error(t, err)
	c.requireLogged(n, "limit 8388608", "Envelope")
}

func TestTheHandoverRefusesToStrandTheStockControllers(t *testing.T) {
	t.Setenv("KAFKA_OPTS", "")
	keys, file := passwordListener(nodeUser), filepath.Join(t.TempDir(), "jaas.conf")
	const inline = "listener.name.controller.plain.sasl.jaas.config"
	flag, err := secure.WriteJAAS(file, map[string]string{"KafkaServer": keys[inline]})
	require.NoError(t, err)
	delete(keys, inline)
	c := newCluster(t, 1, keys.With(testenv.Properties{"bridge.jaas.file": file}))
	c.flags = []string{"--command-config", commandFile(t, login(nodeUser))}
	c.start(c.nodes...)
	c.await(settled(phases.Mirror))
	c.must("takeover", "--wait", "30s")
	code, output := c.run("handover", "--confirm", clusterID)
	assert.Equal(t, 3, code)
	assert.Contains(t, output, flag)

	c.nodes[0].stop()
	t.Setenv("KAFKA_OPTS", flag)
	c.start(c.nodes...)
	c.await(settled(phases.DualWrite))
	c.must("handover", "--dry-run", "--wait", "30s")
}
