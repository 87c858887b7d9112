package cli

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	confluentEnv = "\ufeff# the broker\r\nKAFKA_BROKER_ID=1\r\n\r\n# ZooKeeper\r\nKAFKA_ZOOKEEPER_CONNECT='z:2181' # one is enough\r\n" +
		"KAFKA_ADVERTISED_LISTENERS=PLAINTEXT://${HOST}:9092\r\nKAFKA_ZOOKEEPER_SESSION_TIMEOUT_MS=18000\r\nCLUSTER_ID=another\r\n" +
		"KAFKA_LISTENER_SECURITY_PROTOCOL_MAP=\"PLAINTEXT:PLAINTEXT\"\r\nKAFKA_PASSWORD_ENCODER_SECRET=lab-encoder-secret\r\nTZ\r\n"
	bitnamiEnv = "KAFKA_BROKER_ID=1\nKAFKA_CFG_ZOOKEEPER_CONNECT=old:1\nKAFKA_ZOOKEEPER_CONNECT=z:2181\n# secret\nKAFKA_CFG_PASSWORD_ENCODER_SECRET=lab-encoder-secret\n"

	onEnv = " --env-file env --controller-config node --write env"
)

func inEnvDir(t *testing.T, text string) {
	inConfigDir(t)
	putFile(t, "env", text)
	require.NoError(t, os.Chmod("env", 0o600))
	invoke(t, "config controller --env-file env --node-id 9 --voters 9@c:9093 --dir /data --to cp-8.2 --write node").ok(t)
	require.Contains(t, fileText(t, "node"), "zookeeper.connect=z:2181\n")
}

func TestConfigStepsOnAnEnvFile(t *testing.T) {
	for _, c := range []struct{ text, id string }{{confluentEnv, "KAFKA_NODE_ID=1\r\n"}, {bitnamiEnv, "KAFKA_CFG_NODE_ID=1\n"}} {
		toKRaft := func(t *testing.T) (kraft string) {
			inEnvDir(t, c.text)
			invoke(t, "config mirror"+onEnv).ok(t)
			require.NotContains(t, invoke(t, "config kraft --dump dump"+onEnv).ok(t), "lab-")
			return fileText(t, "env")
		}
		t.Run("there and back", func(t *testing.T) {
			kraft := toKRaft(t)
			require.Contains(t, kraft, c.id)
			require.Regexp(t, `CLUSTER_ID=[\w-]{22}\s`, kraft)
			require.NotRegexp(t, `ZOOKEEPER_|BROKER_ID|another`, kraft)
			require.Contains(t, invoke(t, "config kraft --dump dump"+onEnv).ok(t), "no setting changes")
			require.Equal(t, kraft, fileText(t, "env"))
			invoke(t, "config rollback"+onEnv).ok(t)
			require.Contains(t, fileText(t, "env"), "ZOOKEEPER_METADATA_MIGRATION_ENABLE=true")
			invoke(t, "config zookeeper"+onEnv).ok(t)
			require.Equal(t, c.text, fileText(t, "env"))
		})
		t.Run("back without comments or order", func(t *testing.T) {
			variables := func(text string) []string {
				return slices.Sorted(slices.Values(regexp.MustCompile(`(?m)^[A-Z][^\r\n]*`).FindAllString(text, -1)))
			}
			putFile(t, "env", strings.Join(variables(toKRaft(t)), "\n"))
			invoke(t, "config rollback"+onEnv).ok(t)
			invoke(t, "config zookeeper"+onEnv).ok(t)
			require.Equal(t, variables(c.text), variables(fileText(t, "env")))
		})
	}
}

func TestACutoverOfAnEnvFileIsUndone(t *testing.T) {
	inEnvDir(t, confluentEnv)
	invoke(t, "config controller --route cutover --env-file env --node-id 9 --voters 9@c:9093 --dir /data --write node").ok(t)
	invoke(t, "config cutover --from 7.9 --dump dump"+onEnv).ok(t)
	require.Contains(t, fileText(t, "env"), "KAFKA_PROCESS_ROLES=broker")
	require.Equal(t, confluentEnv, invoke(t, "config zookeeper --env-file env").ok(t))
}

func TestAControllerReadsTheImagesPasswordFiles(t *testing.T) {
	inEnvDir(t, "KAFKA_BROKER_ID=1\nKAFKA_ZOOKEEPER_CONNECT=z:2181\nKAFKA_ADVERTISED_LISTENERS=SSL://b:9093\nKAFKA_SECURITY_INTER_BROKER_PROTOCOL=SSL\n"+
		"KAFKA_SSL_KEYSTORE_FILENAME=b.jks\nKAFKA_SSL_KEYSTORE_CREDENTIALS=store\nKAFKA_SSL_KEY_CREDENTIALS=key\n")
	require.Contains(t, fileText(t, "node"), "ssl.keystore.location=/etc/kafka/secrets/b.jks\n")
	require.Contains(t, fileText(t, "node"), "ssl.key.password=${imagesecrets:/etc/kafka/secrets:key}\n")
}

func TestConfigRefusesOnAnEnvFile(t *testing.T) {
	inEnvDir(t, confluentEnv)
	for _, c := range []struct{ text, command, want string }{
		{confluentEnv, "kraft --dump dump", "chmod o-rwx"},
		{confluentEnv + "KAFKA_AUTHORIZER_CLASS_NAME=${AUTH}", "mirror", "KAFKA_AUTHORIZER_CLASS_NAME is filled in"},
		{confluentEnv + "KRAFTBRIDGE_UNDO=2:e30", "rollback", "later migrator"},
		{"KAFKA_ZOOKEEPER_CONNECT=z", "mirror", "KAFKA_BROKER_ID is not set"},
		{"KAFKA_PROCESS_ROLES=broker\nKAFKA_NODE_ID=1", "rollback", "KRAFTBRIDGE_UNDO"},
		{confluentEnv, "mirror --file env", "either --file or --env-file"},
		{confluentEnv, "mirror --image other", "apache, confluent or bitnami"},
	} {
		putFile(t, "env", c.text)
		require.NoError(t, os.Chmod("env", 0o644))
		got := invoke(t, "config "+c.command+onEnv)
		require.NotZero(t, got.code, c.want)
		require.Contains(t, got.stderr, c.want)
		require.Equal(t, c.text, fileText(t, "env"))
	}
}
