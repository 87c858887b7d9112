package stepconfig

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	nodeconfig "kraftbridge/internal/bridge/config"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/release"
)

const plain = "broker.id=1\nzookeeper.connect=z:2181\n"

var node = Node{ID: 3000, Voters: []config.Voter{{ID: 3000, Address: "localhost:9093"}}, Dir: "/var/lib/bridge", ListenerName: "CONTROLLER", To: release.DefaultTarget}

func parsed(t *testing.T, text string) *props.Document {
	document, err := props.Parse("f", []byte(text))
	require.NoError(t, err)
	return document
}

func veteran(t *testing.T) string {
	data, err := os.ReadFile("testdata/server.properties")
	require.NoError(t, err)
	return string(data)
}

// brokerOf pairs a file with the controller's that is made from base and then given extra lines.
func brokerOf(t *testing.T, text, base, extra string) Broker {
	made, err := Controller(parsed(t, base), node)
	require.NoError(t, err)
	controller, problems := nodeconfig.Inspect(parsed(t, string(made.File.Bytes())+extra))
	require.Empty(t, problems)
	return Broker{File: parsed(t, text), Controller: controller, To: release.DefaultTarget, ID: -1}
}

// after applies a step, checks that repeating it changes nothing, and returns the broker with its new file.
func after(t *testing.T, b Broker, step func(Broker) (*Result, error)) Broker {
	t.Helper()
	r, err := step(b)
	require.NoError(t, err)
	b.File = parsed(t, string(r.File.Bytes()))
	again, err := step(b)
	require.NoError(t, err)
	require.Equal(t, string(r.File.Bytes()), string(again.File.Bytes()))
	return b
}

func requireSettings(t *testing.T, file *props.Document, want map[string]string) {
	t.Helper()
	for key, value := range want {
		require.Equal(t, value, file.Unresolved().String(key, "absent"), key)
	}
}

func TestThereAndBack(t *testing.T) {
	for _, eol := range []string{"\n", "\r\n"} {
		original := strings.ReplaceAll(veteran(t), "\n", eol)
		mirror := after(t, brokerOf(t, original, original, ""), Mirror)
		requireSettings(t, mirror.File, map[string]string{
			config.MigrationFlag:                              "true",
			config.ProtocolVersion:                            "3.9",
			config.QuorumVoters:                               "3000@localhost:9093",
			config.ProtocolMap:                                "INTERNAL:SASL_SSL,PLANE:PLAINTEXT,CONTROLLER:SASL_SSL",
			nodeconfig.MechanismKey:                           "PLAIN",
			"listener.name.controller.ssl.keystore.location":  "/etc/kafka/broker.p12",
			"listener.name.controller.plain.sasl.jaas.config": `org.apache.kafka.common.security.plain.PlainLoginModule required username="kafka" password="2adfd92bd9310ba983f953e9be6783746d191d6ddf319f55";`,
		})

		kraft := after(t, mirror, KRaft)
		made, err := KRaft(mirror)
		require.NoError(t, err)
		require.Equal(t, Diff{
			Set: []Setting{
				{"authorizer.class.name", config.StandardAuthorizer}, {"delegation.token.secret.key", props.Masked},
				{"log.message.timestamp.after.max.ms", "60000"}, {"log.message.timestamp.before.max.ms", "60000"},
				{"log.segment.bytes", "1048576"}, {"metrics.jmx.exclude", "x.*"}, {"node.id", "7"}, {"process.roles", "broker"},
			},
			Remove: []string{
				"broker.id", "control.plane.listener.name", "delegation.token.master.key", "inter.broker.protocol.version",
				"log.message.format.version", "log.message.timestamp.difference.max.ms", "metrics.jmx.blacklist", "password.encoder.secret",
				"remote.log.manager.copier.thread.pool.size", "zookeeper.connect", "zookeeper.metadata.migration.enable", "zookeeper.set.acl",
			},
		}, made.Diff())
		require.Contains(t, made.Change(), props.Edit{Key: config.MigrationFlag, Was: new("true")})
		replayed := mirror.File.Clone()
		replayed.Marked(markKRaft).Apply(made.Change()...)
		require.Empty(t, props.Compare(replayed.Unresolved(), kraft.File.Unresolved()))
		text := string(kraft.File.Bytes())
		require.Equal(t, strings.Count(text, "\n"), strings.Count(text, eol))
		require.Equal(t, text, string(after(t, brokerOf(t, original, original, ""), KRaft).File.Bytes()), "kraft includes mirror")

		back := after(t, kraft, Rollback)
		require.Equal(t, string(mirror.File.Bytes()), string(back.File.Bytes()))
		want := strings.Replace(original, "inter.broker.protocol.version=2.8", "inter.broker.protocol.version=3.9", 1)
		require.Equal(t, want, string(after(t, back, ZooKeeper).File.Bytes()))
	}
}

func TestKafka3KeepsWhatItStillReads(t *testing.T) {
	b := brokerOf(t, veteran(t), veteran(t), "")
	b.To = release.Kafka36
	requireSettings(t, after(t, b, Mirror).File, map[string]string{config.ProtocolVersion: "3.6"})
	requireSettings(t, after(t, b, KRaft).File, map[string]string{"log.segment.bytes": "4096", "metrics.jmx.blacklist": "x.*", "zookeeper.connect": "absent"})
}

func TestRollbackKeepsLaterEdits(t *testing.T) {
	b := after(t, brokerOf(t, plain, plain, ""), KRaft)
	b.File.Set("num.io.threads", "16")
	requireSettings(t, after(t, b, Rollback).File, map[string]string{"num.io.threads": "16", "broker.id": "1", "node.id": "absent"})
}

func TestFlagSetByHandIsTurnedOff(t *testing.T) {
	b := brokerOf(t, plain+"zookeeper.metadata.migration.enable=true\ncontroller.listener.names=C\ncontroller.quorum.voters=9@a:1\n", plain, "")
	require.Equal(t, plain, string(after(t, b, ZooKeeper).File.Bytes()))
}

func TestJMXStaysAsItWas(t *testing.T) {
	for lines, want := range map[string]string{
		"":                                "absent",
		"metric.reporters=a.B":            "a.B," + config.JMXReporter,
		"auto.include.jmx.reporter=false": "",
		"auto.include.jmx.reporter=false\nmetric.reporters=a.B": "a.B",
	} {
		requireSettings(t, after(t, brokerOf(t, plain+lines, plain, ""), KRaft).File, map[string]string{"metric.reporters": want})
	}
}

func TestGeneratedID(t *testing.T) {
	dir := t.TempDir()
	b := brokerOf(t, "zookeeper.connect=z\n"+props.Format("log.dirs", filepath.Join(dir, "failed")+","+dir), plain, "")
	_, err := Mirror(b)
	require.ErrorContains(t, err, "--broker-id")

	require.NoError(t, os.WriteFile(filepath.Join(dir, "meta.properties"), []byte("version=0\nbroker.id=1001\n"), 0o600))
	requireSettings(t, after(t, b, Mirror).File, map[string]string{"broker.id": "1001", "broker.id.generation.enable": "false"})
	requireSettings(t, after(t, b, KRaft).File, map[string]string{"node.id": "1001", "broker.id.generation.enable": "absent"})

	b.ID = 1002
	_, err = Mirror(b)
	require.ErrorContains(t, err, "is 1001, but --broker-id says 1002")
	require.NoError(t, os.Remove(filepath.Join(dir, "meta.properties")))
	requireSettings(t, after(t, b, KRaft).File, map[string]string{"node.id": "1002"})
}

func TestReferencesStayReferences(t *testing.T) {
	t.Setenv("STEP_ID", "5")
	t.Setenv("STEP_SECRET", "hunter2")
	const env = "config.providers=e\nconfig.providers.e.class=org.apache.kafka.common.config.provider.EnvVarConfigProvider\n"
	const secured = env + "listener.security.protocol.map=CONTROLLER:SASL_SSL,PLAINTEXT:PLAINTEXT\nsasl.mechanism.controller.protocol=PLAIN\n" +
		`listener.name.controller.plain.sasl.jaas.config=a.Plain required username="c" password="${e:STEP_SECRET}" user_other="x";` +
		"\nssl.truststore.location=/trust\nssl.keystore.location=/key\n"
	requireSettings(t, after(t, brokerOf(t, plain, plain, secured), Mirror).File, map[string]string{
		"listener.name.controller.plain.sasl.jaas.config": `a.Plain required username="c" password="${e:STEP_SECRET}";`,
		"config.providers": "e",
		"listener.name.controller.ssl.truststore.location": "/trust",
		"listener.name.controller.ssl.keystore.location":   "absent",
	})

	shared := env + "broker.id=${e:STEP_ID}\nzookeeper.connect=z\npassword.encoder.secret=${e:STEP_SECRET}\n"
	b := brokerOf(t, shared, shared, "")
	require.Equal(t, "${e:STEP_SECRET}", b.Controller.Written().String("password.encoder.secret", ""))
	requireSettings(t, after(t, b, KRaft).File, map[string]string{"node.id": "${e:STEP_ID}"})
}

func TestBrokerStepsRefuse(t *testing.T) {
	const unmarked = "process.roles=broker\nnode.id=1\n"
	for _, test := range []struct {
		step             func(Broker) (*Result, error)
		file, controller string
		want             string
	}{
		{Rollback, unmarked, "", "comments, which hold the ZooKeeper-mode settings, are gone"},
		{Mirror, unmarked, "", "the step back is rollback"},
		{ZooKeeper, unmarked, "", "run the rollback step first"},
		{KRaft, "process.roles=controller", "", "a controller's file"},
		{KRaft, "", "", "give a broker's whole file"},
		{Mirror, plain + "broker.id=3000", "", "also a voter's id"},
		{Mirror, plain + "listeners=PLAINTEXT://:1,controller://:2", "", "also the controller listener"},
		{Mirror, plain + "listeners=SSL://:1", "", "has no PLAINTEXT"},
		{Mirror, plain + "inter.broker.protocol.version=latest", "", "want a release"},
		{Mirror, plain + "inter.broker.protocol.version=3.9", "bridge.metadata.version=3.7", "cannot be lowered"},
		{Mirror, plain + "inter.broker.protocol.version=3.6\nlog.dirs=/a,/b", "", "several log directories need 3.7"},
	} {
		_, err := test.step(brokerOf(t, test.file, plain, test.controller))
		require.ErrorContains(t, err, test.want)
	}
}

func TestControllerCarriesOver(t *testing.T) {
	made, err := Controller(parsed(t, veteran(t)), node)
	require.NoError(t, err)
	requireSettings(t, made.File, map[string]string{
		"listeners": "CONTROLLER://localhost:9093", "log.dirs": "/var/lib/bridge", "broker.id": "absent",
		"zookeeper.connect": "localhost:2181/kafka", "zookeeper.set.acl": "true", "password.encoder.secret": "hunter2",
		"num.partitions": "6", "log.segment.bytes": "1048576", "delegation.token.secret.key": "hunter2",
		config.Authorizer: config.StandardAuthorizer, "super.users": "User:kafka", config.ControlPlane: "absent",
		"ssl.truststore.location": "/etc/kafka/trust.p12", config.InterBrokerMechanism: "SCRAM-SHA-512",
	})
	require.NotContains(t, fmt.Sprint(made.Diff(), made.Notes), "hunter2")
}

func TestControllerRefuses(t *testing.T) {
	for line, want := range map[string]string{
		"create.topic.policy.class.name=a.B": "f:3: create.topic.policy.class.name: the bridge cannot run",
		"broker.id=3000":                     "also in --voters",
		"listeners=CONTROLLER://:1":          "choose another --listener-name",
		"process.roles=broker":               "not the file of a ZooKeeper-mode broker",
		"inter.broker.listener.name=X":       "X has no security protocol",
	} {
		_, err := Controller(parsed(t, plain+line), node)
		require.ErrorContains(t, err, want)
	}
}
