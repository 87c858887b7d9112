package stepconfig_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	nodeconfig "kraftbridge/internal/bridge/config"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/logdirs"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/internal/ops/stepconfig"
	"kraftbridge/metadata"
)

func documentOf(t *testing.T, text string) *props.Document {
	document, err := props.Parse("file", []byte(text))
	require.NoError(t, err)
	return document
}

const guardedBroker = "broker.id=1\nzookeeper.connect=zk:2181/kafka\npassword.encoder.secret=s\nauthorizer.class.name=a.Guard\nguard.prefix=x\n"

func apacheFile(t *testing.T, broker string, level metadata.Level) (*stepconfig.Result, error) {
	return stepconfig.Controller(documentOf(t, broker), stepconfig.Node{
		ID: 91, Voters: []config.Voter{{ID: 91, Address: "c:9093"}}, Dir: "/data", ListenerName: "CONTROLLER", To: release.Kafka42, Apache: true, Level: level,
	})
}

func TestApachesFileStartsAtTheBrokersVersionWithTheirPlugins(t *testing.T) {
	_, err := apacheFile(t, guardedBroker, 0)
	require.ErrorContains(t, err, "--metadata-version")
	for pinned, want := range map[string]string{"": "3.7", "3.8": "3.8", "2.8": "3.9"} {
		text := guardedBroker
		if pinned != "" {
			text += config.ProtocolVersion + "=" + pinned
		}
		r, err := apacheFile(t, text, release.Kafka37.Level())
		require.NoError(t, err)
		for key, value := range map[string]string{config.ProtocolVersion: want, config.Authorizer: "a.Guard", "guard.prefix": "x", "password.encoder.secret": "s", "zookeeper.connect": "zk:2181/kafka"} {
			require.Equal(t, value, r.File.Unresolved().String(key, ""), key)
		}
		require.NotRegexp(t, `(?m)^(zookeeper|password|bridge|inter.broker.protocol)`, string(nodeconfig.Stock(r.File).Bytes()))
	}
}

func TestAFileThatWasEditedByHandGoesBack(t *testing.T) {
	controller := documentOf(t, "process.roles=controller\nnode.id=91\nlog.dirs=/d\nlisteners=C://:9093\ncontroller.listener.names=C\nlistener.security.protocol.map=C:PLAINTEXT,PLAINTEXT:PLAINTEXT\n"+
		"controller.quorum.bootstrap.servers=c:9093\nzookeeper.connect=zk:2181\npassword.encoder.secret=s")
	nodeconfig.ForApache(controller)
	b := stepconfig.Broker{ID: -1, To: release.Kafka42, File: documentOf(t, "process.roles=broker\nnode.id=2\nauthorizer.class.name="+config.StandardAuthorizer)}
	require.NoError(t, stepconfig.Named("rollback").Join(&b, controller, true))
	_, err := stepconfig.Rollback(b)
	require.ErrorContains(t, err, "--metadata-version")

	b.Level = release.Kafka37.Level()
	r, err := stepconfig.Rollback(b)
	require.NoError(t, err)
	for key, value := range map[string]string{
		"process.roles": "", "broker.id": "2", config.ProtocolVersion: "3.7", "zookeeper.connect": "zk:2181", "password.encoder.secret": "s",
		config.MigrationFlag: "true", config.QuorumServers: "c:9093", config.QuorumVoters: "", config.Authorizer: "kafka.security.authorizer.AclAuthorizer",
	} {
		require.Equal(t, value, r.File.Unresolved().String(key, ""), key)
	}
}

func TestOnlyABrokerThatGainsOrLosesTheFlagForgetsItsQuorum(t *testing.T) {
	for flag, kept := range map[string]bool{"true": false, "false": true} {
		dir := t.TempDir()
		require.NoError(t, os.Mkdir(filepath.Join(dir, logdirs.MetadataLog), 0o700))
		r, err := stepconfig.ZooKeeper(stepconfig.Broker{ID: -1, File: documentOf(t, guardedBroker+"log.dirs="+dir+"\n"+config.MigrationFlag+"="+flag)})
		require.NoError(t, err)
		require.NoError(t, r.ForgetQuorum())
		_, err = os.Stat(filepath.Join(dir, logdirs.MetadataLog))
		require.Equal(t, kept, err == nil)
	}
}
