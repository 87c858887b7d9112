package cli

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/ops/plan"
)

const (
	serverFile     = "# caf\xe9\r\nbroker.id=1\r\nzookeeper.connect=z:2181\r\ndelegation.token.master.key=hunter2\r\npassword.encoder.secret=lab-encoder-secret\r\n"
	makeController = "config controller --file server --node-id 9 --voters 9@c:9093 --dir /data"
)

// inConfigDir moves to a directory with the file "dump", of a real cluster in which broker 1 has a dynamic password.
func inConfigDir(t *testing.T) {
	sample := fileText(t, planSample)
	t.Chdir(t.TempDir())
	putFile(t, "dump", sample)
}

func TestConfigStepsInPlace(t *testing.T) {
	inConfigDir(t)
	require.NoError(t, os.Mkdir("etc", 0o700))
	putFile(t, filepath.Join("etc", "server"), serverFile)
	require.NoError(t, os.Chmod(filepath.Join("etc", "server"), 0o640))
	require.NoError(t, os.Symlink(filepath.Join("etc", "server"), "server"))
	require.NotContains(t, invoke(t, makeController+" --write node").ok(t), "hunter2")
	const files = " --file server --controller-config node --dump dump"

	diff := invoke(t, "config kraft --diff"+files).ok(t)
	require.Contains(t, diff, "set     delegation.token.secret.key=[hidden]\n")
	require.Contains(t, diff, "remove  zookeeper.connect\n")
	require.Contains(t, diff, "set     log.retention.ms=604800000\n")
	require.Contains(t, diff, "set     listener.name.sasl_plaintext.ssl.key.password=[hidden]\n")
	require.Equal(t, diff, invoke(t, "config kraft --write server --dry-run"+files).ok(t))
	require.Equal(t, serverFile, fileText(t, "server"))

	printed := invoke(t, "config kraft"+files).ok(t)
	require.Equal(t, diff+"wrote   server\n", invoke(t, "config kraft --write server"+files).ok(t))
	require.Equal(t, printed, fileText(t, "etc/server"))
	require.Contains(t, printed, "ssl.key.password=lab-key-password\r\n")
	require.Equal(t, "no setting changes\n", invoke(t, "config kraft --diff"+files).ok(t))

	var result struct{ Properties string }
	require.NoError(t, json.Unmarshal([]byte(invoke(t, "config kraft -o json"+files).ok(t)), &result))
	require.Equal(t, strings.Replace(printed, "\xe9", `\u00E9`, 1), result.Properties)

	invoke(t, "config rollback --write server --file server --controller-config node").ok(t)
	require.Equal(t, serverFile, invoke(t, "config zookeeper --file server").ok(t))
	require.NotContains(t, invoke(t, "config stock --file node").ok(t), "zookeeper.")
}

func TestConfigMistakesChangeNothing(t *testing.T) {
	inConfigDir(t)
	putFile(t, "server", serverFile)
	invoke(t, makeController+" --write node").ok(t)
	require.NoError(t, os.Symlink("node", "link"))
	node := fileText(t, "node")
	const kraft = "config kraft --file server --controller-config node --dump dump"
	for line, want := range map[string]outcome{
		"config":                    {code: exitUsage, stderr: "want a step"},
		"config kraf --file server": {code: exitUsage, stderr: "want a step"},
		"config kraft --file server --write server":                          {code: exitUsage, stderr: "--controller-config is required"},
		"config kraft --file server --controller-config node --to 3.5":       {code: exitUsage, stderr: "want 3.9, or 4.0 to 4.4"},
		makeController + " --node-id 8":                                      {code: exitUsage, stderr: "does not list --node-id 8"},
		makeController + " --voters 8@d:9093":                                {code: exitUsage, stderr: "list 1, 3 or 5"},
		"config kraft --file node --controller-config server --write node":   {code: exitFailed, stderr: "server: process.roles: not set"},
		"config kraft --file absent --controller-config node --write server": {code: exitFailed, stderr: "no such file"},
		kraft + " --write absent/x":                                          {code: exitFailed, stderr: "write absent/x: no such file"},
		kraft + " --write .":                                                 {code: exitFailed, stderr: "--write replaces only a properties file"},
		kraft + " --write ./node":                                            {code: exitUsage, stderr: "which is the --controller-config"},
		kraft + " --write link":                                              {code: exitUsage, stderr: "which is the --controller-config"},
		kraft + " --write dump":                                              {code: exitUsage, stderr: "which is the --dump"},
		kraft + " --to 3.8":                                                  {code: exitUsage, stderr: "want 3.9, or 4.0 to 4.4"},
		kraft + " --to 4.0":                                                  {code: exitFailed, stderr: "bridge.target.release: is 4.2, but --to says 4.0"},
		kraft + " --waive nonsense":                                          {code: exitUsage, stderr: "not a finding's code"},
		"config stock --file server":                                         {code: exitFailed, stderr: "give the file of a bridge node"},
	} {
		got := invoke(t, line)
		require.Equal(t, want.code, got.code, line)
		require.Contains(t, got.stderr, want.stderr)
		require.Empty(t, got.stdout)
		require.Equal(t, serverFile, fileText(t, "server"))
		require.Equal(t, node, fileText(t, "node"))
	}
}

func TestConfigStepsOfOldClusters(t *testing.T) {
	inConfigDir(t)
	require.NoError(t, os.WriteFile("server", []byte(serverFile), 0o600))
	require.Contains(t, invoke(t, "config upgrade --file server --from 2.8.2 --diff").ok(t), "set     inter.broker.protocol.version=2.8\n")
	require.Contains(t, invoke(t, "config upgrade --file server").stderr, "give that release with --from")
	for _, line := range []string{"config upgrade --file server --from 4.0", "config upgrade --file server --from 2.9", makeController + " --route fast"} {
		require.Equal(t, exitUsage, invoke(t, line).code, line)
	}

	invoke(t, makeController+" --route cutover --write stock").ok(t)
	require.NotContains(t, fileText(t, "stock"), "zookeeper")
	require.NotContains(t, invoke(t, "config cutover --file server --controller-config stock --dump dump --write server").ok(t), "hunter2")
	require.Contains(t, fileText(t, "server"), "\r\nprocess.roles=broker\r\n")
	require.Equal(t, serverFile, invoke(t, "config zookeeper --file server").ok(t))
}

func TestConfigMakesNoKRaftFileWithoutTheDynamicSettings(t *testing.T) {
	inConfigDir(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, listener.Close())
	base := fmt.Sprintf("broker.id=1\nzookeeper.connect=%s\nzookeeper.connection.timeout.ms=100\nlog.dirs=logs\n", listener.Addr())
	putFile(t, "server", base)
	controller := fmt.Sprintf("config controller --file server --node-id 9 --voters 9@%s --dir /data", listener.Addr())
	invoke(t, controller+" --write kraft").ok(t)
	invoke(t, controller+" --write cutover --route cutover").ok(t)
	refuses := func(flags, why string) {
		t.Helper()
		for _, step := range []string{"kraft", "cutover"} {
			got := invoke(t, fmt.Sprintf("config %s --file server --controller-config %[1]s %s", step, flags))
			require.Equal(t, exitFailed, got.code)
			require.Contains(t, got.stderr, why)
			require.Empty(t, got.stdout)
		}
	}
	refuses("", "a fresh `migrator dump` as --dump")
	refuses("--dump dump", "ssl.key.password cannot be decrypted")

	putFile(t, "server", base+"password.encoder.secret=lab-encoder-secret\n")
	require.NoError(t, os.Mkdir("logs", 0o700))
	putFile(t, "logs/meta.properties", "version=0\nbroker.id=1\ncluster.id=AAAAAAAAAAAAAAAAAAAAAQ\n")
	refuses("--dump dump", `log directories of "AAAAAAAAAAAAAAAAAAAAAQ"`)
}

func TestConfigRefusesAReleaseThatLosesTransactionsUnlessWaived(t *testing.T) {
	inConfigDir(t)
	putFile(t, "server", serverFile)
	putFile(t, "waivers", "transaction-defect # patched\n")
	invoke(t, makeController+" --to 4.3 --waive transaction-defect --write node").ok(t)
	const files = " --file server --controller-config node"
	for _, line := range []string{
		makeController + " --to 4.4", "config mirror" + files, "config kraft --dump dump" + files, "config cutover --to 4.4 --dump dump" + files,
	} {
		got := invoke(t, line)
		require.Equal(t, exitFound, got.code, line)
		require.Contains(t, got.stderr, "transaction-defect")
		invoke(t, line+" --waivers waivers").ok(t)
	}
	invoke(t, "config rollback"+files).ok(t)
	t.Setenv(plan.WaiversVariable, "absent-broker /x\ntransaction-defect")
	invoke(t, "config kraft --dump dump"+files).ok(t)
}

func TestConfigRefusesWhatPlanBlocks(t *testing.T) {
	inConfigDir(t)
	const scram = "listeners=SASL_PLAINTEXT://:9092\nsecurity.inter.broker.protocol=SASL_PLAINTEXT\nsasl.mechanism.inter.broker.protocol=SCRAM-SHA-512\n" +
		`listener.name.sasl_plaintext.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required username="b" password="p";`
	putFile(t, "server", serverFile)
	invoke(t, makeController+" --write node").ok(t)
	for code, c := range map[string]struct{ keys, command string }{
		"controller-login-in-clear": {scram, makeController},
		"java-option-needed":        {"sasl.enabled.mechanisms=OAUTHBEARER\nsasl.oauthbearer.jwks.endpoint.url=file:///etc/jwks.json\nsasl.server.callback.handler.class=org.apache.kafka.common.security.oauthbearer.OAuthBearerValidatorCallbackHandler", "config kraft --file server --controller-config node --dump dump"},
	} {
		putFile(t, "server", serverFile+c.keys)
		got := invoke(t, c.command)
		require.Equal(t, exitFound, got.code, got.stderr)
		require.Contains(t, got.stderr, code)
		require.Empty(t, got.stdout)
		invoke(t, c.command+" --waive "+code).ok(t)
	}
}
