//go:build kafka && long

package transport_test

import (
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/kafka/transport"
	"kraftbridge/internal/test/realtest"
	"kraftbridge/testenv"
	"kraftbridge/testenv/secure"
)

// runJava runs a source file of testdata, with Kafka's classes.
func runJava(t *testing.T, env *testenv.Env, source string, args ...string) string {
	argv := env.KafkaCommand(realtest.Release(t, "3.9.2"))
	source, err := filepath.Abs(filepath.Join("testdata", source))
	require.NoError(t, err)
	out, err := env.Run(testContext(t), "java", slices.Concat(argv[:len(argv)-1], []string{source}, args)...)
	require.NoError(t, err)
	return out
}

func settingsFile(t *testing.T, s ...settings) string {
	path := filepath.Join(t.TempDir(), "client.properties")
	require.NoError(t, settings{}.With(s...).Write(path))
	return path
}

func said(out string) (lines []string) {
	for _, match := range regexp.MustCompile(`(?m)^verdict (.*)$`).FindAllStringSubmatch(out, -1) {
		lines = append(lines, match[1])
	}
	return lines
}

func TestJavaGivesTheseVerdicts(t *testing.T) {
	cases := javaCases()
	names := slices.Sorted(maps.Keys(cases))
	var files []string
	for _, name := range names {
		files = append(files, settingsFile(t, cases[name].client, settings{"bootstrap.servers": cases[name].serve(t).addr}))
	}
	verdicts := said(runJava(t, realtest.Env(t), "Verdicts.java", files...))
	require.Len(t, verdicts, len(names))
	for i, name := range names {
		t.Log(name, "-", verdicts[i])
		if want := cases[name].is; want != "" {
			assert.Equal(t, want, verdicts[i], name)
		} else {
			assert.Contains(t, verdicts[i], "refused: ", name)
		}
	}
}

func TestJavaLogsInAgainOnOneConnection(t *testing.T) {
	srv := serve(t, aliceImage(t), passwordListener, settings{"connections.max.reauth.ms": "1500"})
	file := settingsFile(t, saslClient("SASL_PLAINTEXT", "SCRAM-SHA-256", secure.Scram("alice", password)), settings{"bootstrap.servers": srv.addr})
	require.Equal(t, []string{"logged in again twice, lost 0 connections"}, said(runJava(t, realtest.Env(t), "Renewals.java", file)))
}

// withVersion copies a keytab, and gives its keys another version.
func withVersion(t *testing.T, path string, version uint8) string {
	table, err := keytab.Load(path)
	require.NoError(t, err)
	for i := range table.Entries {
		table.Entries[i].KVNO8, table.Entries[i].KVNO = version, uint32(version)
	}
	data, err := table.Marshal()
	require.NoError(t, err)
	path = filepath.Join(t.TempDir(), "keytab")
	require.NoError(t, os.WriteFile(path, data, 0o600))
	return path
}

// silentKDC takes requests over TCP and UDP, and answers none.
func silentKDC(t *testing.T, env *testenv.Env) string {
	address := freeAddr(t, env) // which holds the UDP port
	listener, err := net.Listen("tcp", address)
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	return address
}

func TestKerberosAsJavaHasIt(t *testing.T) {
	ctx, env := testContext(t), realtest.Env(t)
	kdc, err := secure.StartKDC(ctx, env)
	require.NoError(t, err)
	t.Setenv("KAFKA_OPTS", kdc.JVMFlag())
	t.Setenv("JAVA_TOOL_OPTIONS", kdc.JVMFlag())
	service, err := kdc.AddPrincipal(ctx, "kafka/localhost")
	require.NoError(t, err)
	alice, err := kdc.AddPrincipal(ctx, "alice")
	require.NoError(t, err)
	shared := settings{"sasl.kerberos.service.name": "kafka"}
	as := func(keytab string) settings {
		return shared.With(saslClient("SASL_PLAINTEXT", "GSSAPI", secure.Kerberos("alice@"+secure.Realm, keytab)))
	}
	serving := func(keytab string) string {
		srv := serve(t, nil, shared, listening("SASL_PLAINTEXT"), settings{own + "gssapi.sasl.jaas.config": secure.Kerberos("kafka/localhost", keytab)})
		return strings.Replace(srv.addr, "127.0.0.1", "localhost", 1)
	}
	address := serving(service)

	original, err := os.ReadFile(kdc.Config)
	require.NoError(t, err)
	live := regexp.MustCompile(`kdc = (127\S+)`).FindStringSubmatch(string(original))[1]
	configured := func(limit int, kdcs string) settings {
		path := filepath.Join(t.TempDir(), "krb5.conf")
		text := strings.NewReplacer(live, kdcs, "limit = 1", fmt.Sprint("limit = ", limit)).Replace(string(original))
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		return settings{"bridge.krb5.file": path}
	}
	silent, closed := silentKDC(t, env), freeAddr(t, env)
	for name, config := range map[string]settings{
		"a silent KDC of two":           configured(1, silent+"\nkdc = "+live),
		"two dead of three on one line": configured(1, silent+", "+closed+" "+live),
		"no KDC answers a datagram":     configured(1465, silent+"\nkdc = "+live),
		"only a datagram is answered":   configured(1465, silent+"\nkdc = "+kdc.UDPAddr),
	} {
		t.Run(name, func(t *testing.T) {
			for range 8 {
				requireUser(t, "alice", dialer(t, as(alice), config), address)
			}
		})
	}
	t.Run("every KDC is dead", func(t *testing.T) {
		_, err := whoAmI(t, dialer(t, as(alice), configured(1, silent+" "+closed), settings{"bridge.handshake.timeout.ms": "2000"}), address)
		requireSays(t, err, "no KDC has answered", silent, closed)
	})
	t.Run("another key version", func(t *testing.T) {
		requireUser(t, "alice", dialer(t, as(withVersion(t, alice, 77))), address)
		requireUser(t, "alice", dialer(t, as(alice)), serving(withVersion(t, service, 77)))
	})

	t.Run("a broker with another key version and short logins", func(t *testing.T) {
		kafka := realtest.Release(t, "3.9.2")
		zk, err := env.StartZooKeeper(ctx, kafka, testenv.ZooKeeperOptions{})
		require.NoError(t, err)
		brokerAddr := strings.Replace(freeAddr(t, env), "127.0.0.1", "localhost", 1)
		const listener = "listener.name.sasl_plaintext."
		broker, err := env.NewBroker(kafka, 1, shared.With(settings{
			"zookeeper.connect": zk.Connect(), "listeners": "SASL_PLAINTEXT://" + brokerAddr, "inter.broker.listener.name": "SASL_PLAINTEXT",
			"sasl.enabled.mechanisms": "GSSAPI,PLAIN", "connections.max.reauth.ms": "2000",
			listener + "gssapi.sasl.jaas.config": secure.Kerberos("kafka/localhost@"+secure.Realm, withVersion(t, service, 77)),
			listener + "plain.sasl.jaas.config":  passwordListener[own+"plain.sasl.jaas.config"],
		}))
		require.NoError(t, err)
		require.NoError(t, testenv.StartServers(ctx, broker))
		for _, d := range []*transport.Dialer{dialer(t, as(alice)), passwordDialer(t, "PLAIN", "alice", password)} {
			client, err := d.Dial(ctx, brokerAddr)
			require.NoError(t, err)
			defer client.Close()
			for _, pause := range []time.Duration{0, 2500, 900, 900, 900} { // idle beyond a login's end, then busy across one
				time.Sleep(pause * time.Millisecond)
				_, err := client.Do(ctx, kmsg.NewPtrMetadataRequest())
				require.NoError(t, err)
			}
		}
	})
}
