//go:build kafka

package transport_test

import (
	"context"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/base64"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/kafka/transport"
	"kraftbridge/internal/test/realtest"
	zkclient "kraftbridge/internal/zk/client"
	"kraftbridge/metadata"
	"kraftbridge/testenv"
	"kraftbridge/testenv/secure"
	"kraftbridge/zktree"
)

// awkwardSubject has every feature that Java spells in its own way.
func awkwardSubject(t *testing.T) []byte {
	attribute := func(value any, oid ...int) pkix.AttributeTypeAndValue {
		return pkix.AttributeTypeAndValue{Type: oid, Value: value}
	}
	text := func(tag int, value string) asn1.RawValue { return asn1.RawValue{Tag: tag, Bytes: []byte(value)} }
	der, err := asn1.Marshal(pkix.RDNSequence{
		{attribute(text(asn1.TagIA5String, "example"), 0, 9, 2342, 19200300, 100, 1, 25)},
		{attribute("Zürich", 2, 5, 4, 7)},
		{attribute(`  Acme, "Inc" #1 <a=b>; c+d\ `, 2, 5, 4, 10)},
		{attribute("Main St", 2, 5, 4, 9)}, {attribute("42", 2, 5, 4, 5)},
		{attribute("ops", 2, 5, 4, 11), attribute("u1", 0, 9, 2342, 19200300, 100, 1, 1)},
		{attribute("alice", 2, 5, 4, 3)},
		{attribute(text(asn1.TagIA5String, "alice@example.test"), 1, 2, 840, 113549, 1, 9, 1)},
	})
	require.NoError(t, err)
	return der
}

// javaIs runs Kafka's own client against our listener, and returns who the listener took it for.
func javaIs(t *testing.T, env *testenv.Env, version, address string, client ...settings) (string, error) {
	config := filepath.Join(t.TempDir(), "client.properties")
	require.NoError(t, settings{"default.api.timeout.ms": "30000"}.With(client...).Write(config))
	out, err := env.Tool(testContext(t), realtest.Release(t, version), "cluster", "cluster-id", "--bootstrap-server", address, "--config", config)
	_, who, _ := strings.Cut(out, "Cluster ID: ")
	return strings.TrimSuffix(who, "\n"), err
}

func requireJavaIs(t *testing.T, want string, env *testenv.Env, version, address string, client ...settings) {
	t.Helper()
	who, err := javaIs(t, env, version, address, client...)
	require.NoError(t, err)
	require.Equal(t, want, who)
}

// tokenFor has a real broker issue a delegation token, whose owner shows who the broker took the client for.
func tokenFor(t *testing.T, d *transport.Dialer, address string) *kmsg.CreateDelegationTokenResponse {
	t.Helper()
	client, err := d.Dial(testContext(t), address)
	require.NoError(t, err)
	defer client.Close()
	request := kmsg.NewPtrCreateDelegationTokenRequest()
	request.Version, request.MaxLifetimeMillis = 2, -1
	response, err := client.Negotiate(testContext(t), request)
	require.NoError(t, err)
	token := response.(*kmsg.CreateDelegationTokenResponse)
	require.Zero(t, token.ErrorCode)
	return token
}

func freeAddr(t *testing.T, env *testenv.Env) string {
	address, err := env.FreeAddr()
	require.NoError(t, err)
	return address
}

func jaasFile(t *testing.T, sections map[string]string) (path, flag string) {
	path = filepath.Join(t.TempDir(), "jaas.conf")
	flag, err := secure.WriteJAAS(path, sections)
	require.NoError(t, err)
	return path, flag
}

// readSecret reads a znode that only the brokers' identity may read.
func readSecret(ctx context.Context, connect string, s ...settings) error {
	conn, err := zkclient.Connect(ctx, connect, load(append(s, settings{"zookeeper.connection.timeout.ms": "5000"})...), zerolog.Nop())
	if err != nil {
		return err
	}
	defer conn.Close()
	listings, err := conn.List(ctx, "/config/users")
	if err != nil {
		return err
	}
	return listings[0].Err
}

func TestAgainstRealKafkaAndZooKeeper(t *testing.T) {
	t.Setenv("KAFKA_OPTS", "")
	ctx, env, kafka := testContext(t), realtest.Env(t), realtest.Release(t, "3.9.2")
	ca := authority(t, "ca")
	node := issue(t, ca, secure.Request{Name: "node"}, secure.JKS)
	alice := issue(t, ca, secure.Request{Name: "alice", Subject: awkwardSubject(t)}, secure.PKCS12)

	zkLogin := secure.Digest("kafka", password, nil)
	jaas, jaasFlag := jaasFile(t, map[string]string{"Server": secure.Digest("", "", map[string]string{"kafka": password}), "Client": zkLogin})
	zkTLS := freeAddr(t, env)
	zk, err := env.StartZooKeeper(ctx, kafka, testenv.ZooKeeperOptions{
		Settings: secure.ZooKeeperSASL().With(node.ZooKeeperServer(zkTLS)), JVMFlags: []string{jaasFlag},
	})
	require.NoError(t, err)

	sslAddr, saslAddr := freeAddr(t, env), freeAddr(t, env)
	rules := settings{"ssl.principal.mapping.rules": "RULE:^CN=(no)(de)$/$2_$1x$7/U, RULE:CN=bob|(.*bob.*)/y/, RULE:(CN=carol)?/z$1/, DEFAULT"}
	shared := node.Properties("ssl.").With(rules, settings{"ssl.client.auth": "required", "delegation.token.secret.key": "s3cret"})
	broker, err := env.NewBroker(kafka, 1, shared.With(node.ZooKeeperClient(), settings{
		"zookeeper.connect": zkTLS, "zookeeper.set.acl": "true",
		"listeners": "SSL://" + sslAddr + ",SASL_SSL://" + saslAddr, "inter.broker.listener.name": "SSL",
		"sasl.enabled.mechanisms":                               "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
		"listener.name.sasl_ssl.plain.sasl.jaas.config":         passwordListener[own+"plain.sasl.jaas.config"],
		"listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config": secure.Scram("node", password),
		"listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": secure.Scram("node", password),
	}))
	require.NoError(t, err)
	broker.JVMFlags = []string{jaasFlag}
	require.NoError(t, testenv.StartServers(ctx, broker))
	overTLS := func(mechanism, login string) settings {
		return saslClient("SASL_SSL", mechanism, login).With(settings{"ssl.truststore.location": node.TrustStore})
	}

	t.Run("ZooKeeper", func(t *testing.T) {
		require.ErrorIs(t, readSecret(ctx, zk.Connect()), zktree.ErrNoAuth)
		require.NoError(t, readSecret(ctx, zk.Connect(), settings{"bridge.jaas.file": jaas}), "DIGEST-MD5")
		require.NoError(t, readSecret(ctx, zkTLS, node.ZooKeeperClient()), "the brokers' certificate")
		require.ErrorIs(t, readSecret(ctx, zkTLS, alice.ZooKeeperClient()), zktree.ErrNoAuth)
		require.NoError(t, readSecret(ctx, zkTLS, alice.ZooKeeperClient(), settings{"bridge.jaas.file": jaas}), "DIGEST-MD5 over TLS")

		wrong, _ := jaasFile(t, map[string]string{"Client": secure.Digest("kafka", "s3cret guess", nil)})
		requireSays(t, readSecret(ctx, zk.Connect(), settings{"bridge.jaas.file": wrong}), zk.Connect(), "password", wrong)
		requireSays(t, readSecret(ctx, zkTLS, node.ZooKeeperClient(), settings{"zookeeper.ssl.keystore.location": ""}), zkTLS, "zookeeper.ssl.keystore.location")
	})

	t.Run("a broker and the listener give a certificate the same name", func(t *testing.T) {
		srv := serve(t, nil, listening("SSL"), shared)
		for _, stores := range []secure.Stores{
			node, alice, issue(t, ca, secure.Request{Name: "bob"}, secure.PEM), issue(t, ca, secure.Request{Name: "carol"}, secure.PEM),
		} {
			d := dialer(t, tlsClient, stores.Properties("ssl."))
			name := tokenFor(t, d, sslAddr).PrincipalName
			t.Log(name)
			requireUser(t, name, d, srv.addr)
		}
		requireJavaIs(t, "User:DE_NOX$7", env, "3.9.2", srv.addr, tlsClient, node.Properties("ssl."))
		requireJavaIs(t, "User:DE_NOX$7", env, "4.4.0", srv.addr, tlsClient, node.Properties("ssl."), settings{"ssl.enabled.protocols": "TLSv1.2"})
	})

	t.Run("a broker refuses a certificate", func(t *testing.T) {
		expired := issue(t, ca, secure.Request{Name: "late", Expired: true}, secure.PEM)
		_, err := dialer(t, tlsClient, expired.Properties("ssl.")).Dial(ctx, sslAddr)
		requireSays(t, err, sslAddr, "expired at", "ssl.keystore.location")
		_, err = dialer(t, tlsClient, settings{"ssl.truststore.location": node.TrustStore}).Dial(ctx, sslAddr)
		requireSays(t, err, sslAddr, "set ssl.keystore.location")
	})

	t.Run("passwords", func(t *testing.T) {
		toBroker, err := transport.BrokerDialer(load(broker.Properties), "SSL")
		require.NoError(t, err)
		client, err := kgo.NewClient(append(toBroker.KgoOptions(), kgo.SeedBrokers(sslAddr))...)
		require.NoError(t, err)
		defer client.Close()
		for _, mechanism := range []kadm.ScramMechanism{kadm.ScramSha256, kadm.ScramSha512} {
			altered, err := kadm.NewClient(client).AlterUserSCRAMs(ctx, nil, []kadm.UpsertSCRAM{{User: "alice", Mechanism: mechanism, Iterations: 4096, Password: password}})
			require.NoError(t, err)
			require.NoError(t, altered.Error())
		}
		srv := serve(t, aliceImage(t), passwordListener, listening("SASL_SSL"), shared)
		for mechanism, version := range map[string]string{"PLAIN": "3.9.2", "SCRAM-SHA-256": "3.9.2", "SCRAM-SHA-512": "4.4.0"} {
			right, wrong := overTLS(mechanism, loginOf(mechanism, "alice", password)), overTLS(mechanism, loginOf(mechanism, "alice", "s3cret guess"))
			require.NoError(t, testenv.Await(ctx, "the broker to know the credential", func() error {
				client, err := dialer(t, right).Dial(ctx, saslAddr)
				if err != nil {
					return err
				}
				return client.Close()
			}))
			require.Equal(t, "alice", tokenFor(t, dialer(t, right), saslAddr).PrincipalName)
			_, err := dialer(t, wrong).Dial(ctx, saslAddr)
			requireSays(t, err, saslAddr, "Authentication failed", "sasl.jaas.config")
			requireJavaIs(t, "User:alice", env, version, srv.addr, right)
		}
		_, err = javaIs(t, env, "3.9.2", srv.addr, overTLS("SCRAM-SHA-256", secure.Scram("alice", "wrong")))
		require.ErrorContains(t, err, "invalid credentials for SASL mechanism SCRAM-SHA-256")
	})

	t.Run("a broker's delegation token opens the listener", func(t *testing.T) {
		token := tokenFor(t, dialer(t, overTLS("PLAIN", secure.Plain("alice", password, nil))), saslAddr)
		image := imageOf(t, &metadata.DelegationTokenRecord{TokenID: token.TokenID, Owner: "User:alice", ExpirationTimestamp: token.ExpiryTimestamp})
		login := strings.TrimSuffix(secure.Scram(token.TokenID, base64.StdEncoding.EncodeToString(token.HMAC)), ";") + " tokenauth=true;"
		srv := serve(t, image, passwordListener, listening("SASL_SSL"), shared)
		requireJavaIs(t, "User:alice", env, "3.9.2", srv.addr, overTLS("SCRAM-SHA-256", login))
	})
}
