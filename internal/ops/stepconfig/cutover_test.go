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
	"kraftbridge/internal/kafka/release"
)

// cutoverBroker pairs a file with the stock controller's that is made from it.
func cutoverBroker(t *testing.T, text string) Broker {
	stock := node
	stock.Cutover = true
	made, err := Controller(parsed(t, text), stock)
	require.NoError(t, err)
	controller, problems := nodeconfig.InspectQuorum(made.File)
	require.Empty(t, problems)
	return Broker{File: parsed(t, text), Controller: controller, To: release.DefaultTarget, ID: -1}
}

func TestCutoverAndItsUndo(t *testing.T) {
	for _, eol := range []string{"\n", "\r\n"} {
		original := strings.ReplaceAll(kafka2+"log.message.format.version=0.10.2\n", "\n", eol)
		b := cutoverBroker(t, original)
		require.Regexp(t, `(?s)format v2.*starts empty`, notesOf(t, b, Cutover))
		b = after(t, b, Cutover)
		requireSettings(t, b.File, map[string]string{
			"process.roles": "broker", "node.id": "1", "broker.id": "absent", "zookeeper.connect": "absent",
			config.QuorumVoters: "3000@localhost:9093", config.MigrationFlag: "absent", config.MessageFormat: "absent",
			config.Authorizer: config.StandardAuthorizer, "delegation.token.secret.key": "key",
			"log.message.timestamp.after.max.ms": "60000", "producer.id.expiration.ms": "604800000",
		})
		require.Equal(t, original, string(after(t, b, ZooKeeper).File.Bytes()))
		_, err := Rollback(b)
		require.ErrorContains(t, err, "that route has no rollback")
	}
}

func TestCutoverKeepsOldDefaults(t *testing.T) {
	b := cutoverBroker(t, plain+"transactional.id.expiration.ms=5000\n")
	requireSettings(t, after(t, b, Cutover).File,
		map[string]string{"log.message.timestamp.after.max.ms": "9223372036854775807", "producer.id.expiration.ms": "5000"})
	b.From = release.Kafka36
	requireSettings(t, after(t, b, Cutover).File,
		map[string]string{"producer.id.expiration.ms": "absent"})
	b.To = release.Kafka39
	_, err := Cutover(b)
	require.ErrorContains(t, err, "a cutover ends on Kafka 4")
}

func TestCutoverFindsAGeneratedID(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "meta.properties"), []byte("version=0\nbroker.id=1004\n"), 0o600))
	b := cutoverBroker(t, fmt.Sprintf("zookeeper.connect=z\nreserved.broker.max.id=1000\nlog.dirs=%s\n", dir))
	requireSettings(t, after(t, b, Cutover).File, map[string]string{"node.id": "1004", "reserved.broker.max.id": "absent"})
}

func TestCutoverRefuses(t *testing.T) {
	for line, want := range map[string]string{
		config.MigrationFlag + "=true":        "on the live route",
		config.AuthorizerZooKeeper + "=other": "would be left behind",
	} {
		b := cutoverBroker(t, plain)
		b.File = parsed(t, plain+line)
		_, err := Cutover(b)
		require.ErrorContains(t, err, want)
	}
}

func TestStockControllerOfACutoverKeepsPlugins(t *testing.T) {
	written := cutoverBroker(t, kafka2+"create.topic.policy.class.name=com.example.Policy\npassword.encoder.secret=s\n").Controller.Written()
	require.Equal(t, "com.example.Policy", written.String("create.topic.policy.class.name", ""))
	require.Equal(t, config.StandardAuthorizer, written.String(config.Authorizer, ""))
	for _, key := range written.Keys() {
		require.False(t, config.ZooKeeperOnly(key), key)
	}
}
