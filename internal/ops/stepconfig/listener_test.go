package stepconfig

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	nodeconfig "kraftbridge/internal/bridge/config"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/testenv/secure"
)

const (
	scramBroker = plain + "listeners=IN://:1,OUT://:2\ninter.broker.listener.name=IN\nlistener.security.protocol.map=IN:SASL_PLAINTEXT,OUT:SSL\n" +
		"sasl.mechanism.inter.broker.protocol=SCRAM-SHA-256\n"
	scramKey   = "listener.name.in.scram-sha-256.sasl.jaas.config="
	scramEntry = `org.apache.kafka.common.security.scram.ScramLoginModule required username="b@x.test" password="current" /* password="retired" */;`
	plainKey   = "listener.name.controller.plain.sasl.jaas.config"
)

func controllerOf(t *testing.T, text string) *props.Document {
	t.Helper()
	made, err := Controller(parsed(t, text), node)
	require.NoError(t, err)
	return made.File
}

func TestEveryHostDerivesTheSameLogin(t *testing.T) {
	derived, err := ControllerPassword("b@x.test", "current")
	require.NoError(t, err)
	want := map[string]string{plainKey: plainModule + ` required username="b@x.test" password="` + derived + `" "user_b@x.test"="` + derived + `";`}
	requireSettings(t, controllerOf(t, scramBroker+scramKey+scramEntry), want)

	const env = "config.providers=e\nconfig.providers.e.class=org.apache.kafka.common.config.provider.EnvVarConfigProvider\n"
	provided := scramBroker + env + scramKey + strings.Replace(scramEntry, "current", "${e:STEP_PASSWORD}", 1)
	for _, text := range []string{provided, scramBroker} {
		_, err = Controller(parsed(t, text), node)
		require.ErrorIs(t, err, ErrNoPassword)
	}
	t.Setenv("STEP_PASSWORD", "current")
	file := filepath.Join(t.TempDir(), "jaas.conf")
	require.NoError(t, os.WriteFile(file, []byte("KafkaServer { "+scramEntry+" };"), 0o600))
	t.Setenv("KAFKA_OPTS", "-Djava.security.auth.login.config="+file)
	for _, text := range []string{provided, scramBroker} {
		made := controllerOf(t, text)
		requireSettings(t, made, want)
		require.NotContains(t, string(made.Bytes()), "current")
	}
}

func TestABrokerThatSendsItsSCRAMPasswordGetsTheDerivedOne(t *testing.T) {
	const base = scramBroker + scramKey + scramEntry + "\n"
	derived, err := ControllerPassword("b@x.test", "current")
	require.NoError(t, err)
	for password, want := range map[string]string{"current": derived, "the operator's": "the operator's"} {
		login := func(password string) string {
			return plainModule + ` required username="b@x.test" password="` + password + `";`
		}
		b := after(t, brokerOf(t, base+plainKey+"="+login(password), base, ""), Mirror)
		requireSettings(t, b.File, map[string]string{plainKey: login(want)})
	}
}

func TestPLAINGetsTheKeyStoreOfAnotherListener(t *testing.T) {
	authority, err := secure.NewAuthority(t.TempDir(), "authority")
	require.NoError(t, err)
	stores, err := authority.Issue(secure.Request{Name: "b"}, secure.JKS)
	require.NoError(t, err)
	keys, trust := scramBroker+scramKey+scramEntry+"\nlistener.name.out.ssl.client.auth=required\n", ""
	for key, value := range stores.Properties("listener.name.out.ssl.") {
		if line := props.Format(key, value) + "\n"; strings.Contains(key, "truststore") {
			trust += line
		} else {
			keys += line
		}
	}
	_, err = Controller(parsed(t, keys), node)
	require.ErrorContains(t, err, "is not trusted")

	b := brokerOf(t, keys+trust, keys+trust, "")
	for _, file := range []*props.Document{b.Controller.StockDocument(), after(t, b, Mirror).File} {
		require.Contains(t, file.Unresolved().String(config.ProtocolMap, ""), "CONTROLLER:SASL_SSL")
		requireSettings(t, file, map[string]string{"listener.name.controller.ssl.truststore.location": stores.TrustStore, "listener.name.controller.ssl.client.auth": "absent"})
	}
}

func TestSessionReachesEveryController(t *testing.T) {
	for lines, want := range map[string]string{
		"": "18000", "zookeeper.session.timeout.ms=60000": "60000", "zookeeper.session.timeout.ms=2000": "6000",
		"zookeeper.session.timeout.ms=60000\nbroker.session.timeout.ms=30000": "30000",
	} {
		cutover := node
		cutover.Cutover = true
		stock, err := Controller(parsed(t, plain+lines), cutover)
		require.NoError(t, err)
		live := controllerOf(t, plain+lines)
		for _, file := range []*props.Document{stock.File, live, nodeconfig.Stock(live), nodeconfig.Stock(parsed(t, lines))} {
			requireSettings(t, file, map[string]string{config.SessionKey: want})
		}
	}
}

func TestCutoverKeepsTheMechanismsClasses(t *testing.T) {
	const server, login = "plain.sasl.server.callback.handler.class", "plain.sasl.login.callback.handler.class"
	text := strings.Replace(scramBroker, "SCRAM-SHA-256", "PLAIN", 1) + "listener.name.in." + server + "=a.Server\nlistener.name.in." + login + "=a.Login\nldap.url=l\nnum.io.threads=4\n"
	b := cutoverBroker(t, text)
	requireSettings(t, b.Controller.StockDocument(), map[string]string{
		"listener.name.controller." + server: "a.Server", "listener.name.controller." + login: "a.Login", "ldap.url": "l", "num.io.threads": "absent",
	})
	requireSettings(t, after(t, b, Cutover).File, map[string]string{"listener.name.controller." + server: "absent", "listener.name.controller." + login: "a.Login"})
}

func TestIDBehindAJavaProvider(t *testing.T) {
	b := brokerOf(t, "config.providers=v\nconfig.providers.v.class=a.Vault\nbroker.id=${v:id}\nzookeeper.connect=z\n", plain, "")
	_, err := KRaft(b)
	require.ErrorContains(t, err, "--broker-id")
	b.ID = 4
	requireSettings(t, after(t, b, KRaft).File, map[string]string{"node.id": "${v:id}"})
}
