package cli

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	serverFile     = "# caf\xe9\r\nbroker.id=1\r\nzookeeper.connect=z:2181\r\ndelegation.token.master.key=hunter2\r\n"
	makeController = "config controller --file server --node-id 9 --voters 9@c:9093 --dir /data"
)

func TestConfigStepsInPlace(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.Mkdir("etc", 0o700))
	putFile(t, filepath.Join("etc", "server"), serverFile)
	require.NoError(t, os.Symlink(filepath.Join("etc", "server"), "server"))
	require.NotContains(t, invoke(t, makeController+" --write node").ok(t), "hunter2")
	const files = " --file server --controller-config node"

	diff := invoke(t, "config kraft --diff"+files).ok(t)
	require.Contains(t, diff, "set     delegation.token.secret.key=[hidden]\n")
	require.Contains(t, diff, "remove  zookeeper.connect\n")
	require.Equal(t, serverFile, fileText(t, "server"))

	printed := invoke(t, "config kraft"+files).ok(t)
	require.Equal(t, diff+"wrote   server\n", invoke(t, "config kraft --write server"+files).ok(t))
	require.Equal(t, printed, fileText(t, "etc/server"))
	info, err := os.Stat("server")
	require.NoError(t, err)
	require.Equal(t, os.FileMode(0o600), info.Mode().Perm())
	require.Equal(t, "no setting changes\n", invoke(t, "config kraft --diff"+files).ok(t))

	var result struct{ Properties string }
	require.NoError(t, json.Unmarshal([]byte(invoke(t, "config kraft -o json"+files).ok(t)), &result))
	require.Equal(t, strings.Replace(printed, "\xe9", `\u00E9`, 1), result.Properties)

	invoke(t, "config rollback --write server"+files).ok(t)
	require.Equal(t, serverFile, invoke(t, "config zookeeper --file server").ok(t))
	require.NotContains(t, invoke(t, "config stock --file node").ok(t), "zookeeper.")
}

func TestConfigMistakesChangeNothing(t *testing.T) {
	t.Chdir(t.TempDir())
	putFile(t, "server", serverFile)
	invoke(t, makeController+" --write node").ok(t)
	for line, want := range map[string]outcome{
		"config":                    {code: exitUsage, stderr: "want a step"},
		"config kraf --file server": {code: exitUsage, stderr: "want a step"},
		"config kraft --file server --write server":                            {code: exitUsage, stderr: "--controller-config is required"},
		"config kraft --file server --controller-config node --to 3.5":         {code: exitUsage, stderr: "want 3.9, or 4.0 to 4.4"},
		makeController + " --node-id 8":                                        {code: exitUsage, stderr: "does not list --node-id 8"},
		makeController + " --voters 8@d:9093":                                  {code: exitUsage, stderr: "list 1, 3 or 5"},
		"config kraft --file node --controller-config server --write server":   {code: exitFailed, stderr: "server: process.roles: not set"},
		"config kraft --file absent --controller-config node --write server":   {code: exitFailed, stderr: "no such file"},
		"config kraft --file server --controller-config node --write absent/x": {code: exitFailed, stderr: "write absent/x: no such file"},
		"config kraft --file server --controller-config node --write .":        {code: exitFailed, stderr: "not a regular file"},
		"config stock --file server":                                           {code: exitFailed, stderr: "give a bridge node's file"},
	} {
		got := invoke(t, line)
		require.Equal(t, want.code, got.code, line)
		require.Contains(t, got.stderr, want.stderr)
		require.Empty(t, got.stdout)
		require.Equal(t, serverFile, fileText(t, "server"))
	}
}

func TestConfigStepsOfOldClusters(t *testing.T) {
	t.Chdir(t.TempDir())
	putFile(t, "server", serverFile)
	require.Contains(t, invoke(t, "config upgrade --file server --from 2.8.2 --diff").ok(t), "set     inter.broker.protocol.version=2.8\n")
	require.Contains(t, invoke(t, "config upgrade --file server").stderr, "give that release with --from")
	for _, line := range []string{"config upgrade --file server --from 4.0", "config upgrade --file server --from 2.9", makeController + " --route fast"} {
		require.Equal(t, exitUsage, invoke(t, line).code, line)
	}

	invoke(t, makeController+" --route cutover --write stock").ok(t)
	require.NotContains(t, fileText(t, "stock"), "zookeeper")
	require.NotContains(t, invoke(t, "config cutover --file server --controller-config stock --write server").ok(t), "hunter2")
	require.Contains(t, fileText(t, "server"), "\r\nprocess.roles=broker\r\n")
	require.Equal(t, serverFile, invoke(t, "config zookeeper --file server").ok(t))
}
