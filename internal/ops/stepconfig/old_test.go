package stepconfig

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/release"
)

const kafka2 = `# since 2019
broker.id=1
zookeeper.connect=z:2181
host.name=127.0.0.1
port=9192
advertised.host.name=localhost
authorizer.class.name=kafka.security.auth.SimpleAclAuthorizer
super.users=User:ANONYMOUS
delegation.token.master.key=key
quota.producer.default=1000
log.message.timestamp.difference.max.ms=60000
`

func oldBroker(t *testing.T, text string, from release.Release) Broker {
	b := brokerOf(t, text, kafka2, "")
	b.From = from
	return b
}

func notesOf(t *testing.T, b Broker, step func(Broker) (*Result, error)) string {
	r, err := step(b)
	require.NoError(t, err)
	return strings.Join(r.Notes, "\n")
}

func TestThreeRollsFromKafka2(t *testing.T) {
	b := oldBroker(t, kafka2, 205)
	require.Regexp(t, `(?s)producer_byte_rate=1000.*can return to its old binaries`, notesOf(t, b, Upgrade))
	b = after(t, b, Upgrade)
	requireSettings(t, b.File, map[string]string{
		config.ProtocolVersion: "2.5", config.MessageFormat: "2.5", config.MigrationFlag: "absent",
		config.Authorizer: config.AclAuthorizer, "delegation.token.master.key": "key",
		"listeners": "PLAINTEXT://127.0.0.1:9192", "advertised.listeners": "PLAINTEXT://localhost:9192", "port": "absent",
	})
	require.Contains(t, notesOf(t, b, Mirror), "none can return to its old binaries")
	b = after(t, b, Mirror)
	requireSettings(t, b.File, map[string]string{config.ProtocolVersion: "3.9", config.MigrationFlag: "true"})
	require.Equal(t, b.File.Bytes(), after(t, b, Upgrade).File.Bytes(), "a late upgrade step lowers nothing")
	require.NotContains(t, notesOf(t, b, Upgrade), "can return")
	b = after(t, b, KRaft)
	requireSettings(t, b.File, map[string]string{
		config.MessageFormat: "absent", config.Authorizer: config.StandardAuthorizer, "delegation.token.secret.key": "key",
	})
	requireSettings(t, after(t, after(t, b, Rollback), ZooKeeper).File, map[string]string{
		config.ProtocolVersion: "3.9", config.Authorizer: config.AclAuthorizer, "listeners": "PLAINTEXT://127.0.0.1:9192",
	})
}

func TestUpgradeKeepsWhatIsPinned(t *testing.T) {
	for _, c := range []struct {
		lines            string
		from             release.Release
		protocol, format string
	}{
		{"", 304, "3.4", "absent"},
		{"inter.broker.protocol.version=2.3-IV1\n", 208, "2.3-IV1", "2.3-IV1"},
		{"inter.broker.protocol.version=2.8\nlog.message.format.version=0.10.2\n", 0, "2.8", "0.10.2"},
	} {
		requireSettings(t, after(t, oldBroker(t, plain+c.lines, c.from), Upgrade).File,
			map[string]string{config.ProtocolVersion: c.protocol, config.MessageFormat: c.format})
	}
	_, err := Upgrade(oldBroker(t, plain, 0))
	require.ErrorContains(t, err, "give that release with --from")
}

func TestUpgradeKeepsHowLongProducersAreRemembered(t *testing.T) {
	for _, c := range []struct {
		lines string
		from  release.Release
		want  string
	}{
		{"", 303, "604800000"},
		{"inter.broker.protocol.version=2.8\ntransactional.id.expiration.ms=5000\n", 0, "5000"},
		{"inter.broker.protocol.version=2.8\n", 304, "absent"},
	} {
		requireSettings(t, after(t, oldBroker(t, plain+c.lines, c.from), Upgrade).File, map[string]string{"producer.id.expiration.ms": c.want})
	}
}

func TestAddressesMeanWhatTheyMeantInKafka2(t *testing.T) {
	const envProvider = "config.providers=env\nconfig.providers.env.class=org.apache.kafka.common.config.provider.EnvVarConfigProvider\n"
	t.Setenv("H", "h")
	for lines, want := range map[string][2]string{
		"":                                   {"absent", "absent"},
		"port=1\n":                           {"PLAINTEXT://:1", "absent"},
		"host.name=::1\n":                    {"PLAINTEXT://[::1]:9092", "absent"},
		"host.name=h\nadvertised.port=2\n":   {"PLAINTEXT://h:9092", "PLAINTEXT://h:2"},
		envProvider + "host.name=${env:H}\n": {"PLAINTEXT://${env:H}:9092", "absent"},
		"listeners=PLAINTEXT://:3\nport=1\n": {"PLAINTEXT://:3", "absent"},
		"advertised.listeners=PLAINTEXT://a:4\nadvertised.port=2\n": {"absent", "PLAINTEXT://a:4"},
	} {
		settings := map[string]string{"listeners": want[0], "advertised.listeners": want[1]}
		requireSettings(t, after(t, oldBroker(t, plain+lines, 208), Upgrade).File, settings)
		requireSettings(t, after(t, cutoverBroker(t, plain+lines), Cutover).File, settings)
	}
	requireSettings(t, after(t, oldBroker(t, plain+"port=1\ninter.broker.protocol.version=2.8\n", 304), Upgrade).File,
		map[string]string{"listeners": "absent"}) // Kafka 3 has ignored the port all along
}

func TestClientsOfKafka27NeedNoCertificateAfterwards(t *testing.T) {
	const key = "listener.name.sasl_ssl.ssl.client.auth"
	file := plain + "inter.broker.protocol.version=2.7\nlisteners=PLAINTEXT://:1,SASL_SSL://:2\n" + key + "=required\n"
	requireSettings(t, after(t, oldBroker(t, file, 207), Upgrade).File, map[string]string{key: "none"})
	requireSettings(t, after(t, oldBroker(t, file, 208), Upgrade).File, map[string]string{key: "required"})
	_, err := Upgrade(oldBroker(t, file, 0))
	require.ErrorContains(t, err, "give the broker's release with --from")
}

func TestUpgradeReplacesTheClassesThatKafka3Lacks(t *testing.T) {
	b := oldBroker(t, plain+"principal.builder.class=org.apache.kafka.common.security.auth.DefaultPrincipalBuilder\n", 208)
	requireSettings(t, after(t, b, Upgrade).File,
		map[string]string{"principal.builder.class": "org.apache.kafka.common.security.authenticator.DefaultKafkaPrincipalBuilder"})
}

func TestMirrorRaisesAPartOfProtocol36(t *testing.T) {
	b := oldBroker(t, plain+"inter.broker.protocol.version=3.6-IV1\n", 0)
	requireSettings(t, after(t, b, Mirror).File, map[string]string{config.ProtocolVersion: "3.9"})
}
