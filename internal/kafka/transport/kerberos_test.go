//go:build kafka && long

package transport_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/kafka/transport"
	"kraftbridge/internal/test/realtest"
	"kraftbridge/testenv"
	"kraftbridge/testenv/secure"
	"kraftbridge/zktree"
)

func TestKerberosAgainstRealKafkaAndZooKeeper(t *testing.T) {
	ctx, env, kafka := testContext(t), realtest.Env(t), realtest.Release(t, "3.9.2")
	kdc, err := secure.StartKDC(ctx, env)
	require.NoError(t, err)
	t.Setenv("KAFKA_OPTS", kdc.JVMFlag())
	t.Setenv("JAVA_TOOL_OPTIONS", kdc.JVMFlag())
	logins, keytabs := map[string]string{}, map[string]string{}
	for _, name := range []string{"zookeeper/localhost", "kafka/localhost", "other/localhost", "alice", "bob/admin"} {
		keytabs[name], err = kdc.AddPrincipal(ctx, name)
		require.NoError(t, err)
		logins[name] = secure.Kerberos(name+"@"+secure.Realm, keytabs[name])
	}
	jaas, jaasFlag := jaasFile(t, map[string]string{
		"Server": logins["zookeeper/localhost"], "Client": logins["kafka/localhost"], "KafkaServer": logins["kafka/localhost"],
	})
	zk, err := env.StartZooKeeper(ctx, kafka, testenv.ZooKeeperOptions{Settings: secure.ZooKeeperSASL(), JVMFlags: []string{jaasFlag}})
	require.NoError(t, err)
	byName := func(address string) string { return strings.Replace(address, "127.0.0.1", "localhost", 1) }

	shared := settings{
		"sasl.kerberos.service.name":             "kafka",
		"sasl.kerberos.principal.to.local.rules": `RULE:[2:$1%$2@$0](.*%admin@.*)s/%([a-z]+)@.*/-$1/g/U, DEFAULT`,
	}
	brokerAddr := byName(freeAddr(t, env))
	broker, err := env.NewBroker(kafka, 1, shared.With(settings{
		"zookeeper.connect": byName(zk.Connect()), "zookeeper.set.acl": "true", "delegation.token.secret.key": "s3cret",
		"listeners": "SASL_PLAINTEXT://" + brokerAddr, "inter.broker.listener.name": "SASL_PLAINTEXT",
	}))
	require.NoError(t, err)
	broker.JVMFlags = []string{jaasFlag}
	require.NoError(t, testenv.StartServers(ctx, broker))

	node := shared.With(listening("SASL_PLAINTEXT"), settings{"bridge.jaas.file": jaas})
	srv := serve(t, nil, node)
	as := func(login string) settings { return shared.With(saslClient("SASL_PLAINTEXT", "GSSAPI", login)) }

	t.Run("ZooKeeper", func(t *testing.T) {
		require.NoError(t, readSecret(ctx, byName(zk.Connect()), node))
		asAlice, _ := jaasFile(t, map[string]string{"Client": logins["alice"]})
		require.ErrorIs(t, readSecret(ctx, byName(zk.Connect()), settings{"bridge.jaas.file": asAlice}), zktree.ErrNoAuth)
	})

	t.Run("a broker and the listener give a principal the same name", func(t *testing.T) {
		for principal, name := range map[string]string{"alice": "alice", "bob/admin": "BOB-ADMIN", "kafka/localhost": "kafka"} {
			d := dialer(t, as(logins[principal]))
			require.Equal(t, name, tokenFor(t, d, brokerAddr).PrincipalName)
			requireUser(t, name, d, byName(srv.addr))
		}
		requireJavaIs(t, "User:BOB-ADMIN", env, "3.9.2", byName(srv.addr), as(logins["bob/admin"]))
		requireJavaIs(t, "User:alice", env, "4.4.0", byName(srv.addr), as(logins["alice"]))
	})

	t.Run("ticket cache", func(t *testing.T) {
		cache := filepath.Join(t.TempDir(), "cache")
		_, err := env.Run(ctx, "kinit", "env", "KRB5_CONFIG="+kdc.Config, "kinit", "-k", "-t", keytabs["alice"], "-c", cache, "alice")
		require.NoError(t, err)
		t.Setenv("KRB5CCNAME", "FILE:"+cache)
		d := dialer(t, as("com.sun.security.auth.module.Krb5LoginModule required useTicketCache=true;"))
		require.Equal(t, "alice", tokenFor(t, d, brokerAddr).PrincipalName)
	})

	t.Run("refusals", func(t *testing.T) {
		_, err := transport.CommandDialer(load(as(secure.Kerberos("carol", keytabs["alice"]))))
		requireSays(t, err, "sasl.jaas.config", "no AES key for carol@"+secure.Realm)

		service := func(name string) *transport.Dialer {
			return dialer(t, as(logins["alice"]), settings{"sasl.kerberos.service.name": name})
		}
		_, err = whoAmI(t, service("absent"), byName(srv.addr))
		requireSays(t, err, "no Kerberos ticket for absent/localhost", "sasl.kerberos.service.name")
		_, err = whoAmI(t, service("other"), byName(srv.addr))
		requireSays(t, err, "invalid credentials", "sasl.kerberos.service.name")
		requireSays(t, srv.refusal(t), "other/localhost", "kafka/localhost", "KafkaServer")

		strict := serve(t, nil, node, settings{"sasl.kerberos.principal.to.local.rules": "RULE:[2:$1]"})
		_, err = whoAmI(t, service("kafka"), byName(strict.addr))
		require.Error(t, err)
		requireSays(t, strict.refusal(t), `no rule matches "alice@`, "sasl.kerberos.principal.to.local.rules")
	})

	t.Run("a node needs the KDC only for a new ticket", func(t *testing.T) {
		peer, err := transport.PeerDialer(load(node), "CONTROLLER")
		require.NoError(t, err)
		requireUser(t, "kafka", peer, byName(srv.addr))
		kdc.Kill()
		requireUser(t, "kafka", peer, byName(srv.addr))
		_, err = whoAmI(t, dialer(t, as(logins["alice"])), byName(srv.addr))
		requireSays(t, err, "alice@"+secure.Realm+" cannot log in")
	})
}
