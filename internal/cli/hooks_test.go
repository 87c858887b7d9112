package cli

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// The stand-ins note their arguments. That of ssh hands its command to a shell, as sshd does.
var standIns = map[string]string{
	"ssh":       `while [ "$1" != -- ]; do options="$options $1"; shift; done; echo "ssh$options $2" >>calls; shift 2; exec sh -c "$*"`,
	"sudo":      `shift; exec "$@"`,
	"systemctl": `echo "systemctl $* on $(basename "$(readlink kafka)")" >>calls`,
	"migrator":  `echo "migrator $*" >>calls; case "$*" in $REFUSE) exit 3; esac`,
}

// systemdHook runs the example hook in a new directory, and returns the calls of the stand-ins.
func systemdHook(t *testing.T, refuse, step, to string) ([]string, error) {
	hooks, err := filepath.Abs("../../deploy/hooks")
	require.NoError(t, err)
	dir := t.TempDir()
	for name, script := range standIns {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script+"\n"), 0o700))
	}
	for _, release := range []string{"old", "three", "four"} {
		require.NoError(t, os.Mkdir(filepath.Join(dir, release), 0o700))
	}
	require.NoError(t, os.Symlink("old", filepath.Join(dir, "kafka")))
	putFile(t, filepath.Join(dir, "conf"), "PROPERTIES=server CONTROLLER_CONFIG=node KAFKA_LINK=kafka KAFKA_ZOOKEEPER=three KAFKA_KRAFT=four FROM=2.8 LOCK=lock\n")
	hook := exec.CommandContext(t.Context(), filepath.Join(hooks, "systemd-ssh"), "-l", "ops", step, "2", "b2.invalid")
	hook.Dir = dir
	hook.Env = []string{
		fmt.Sprintf("PATH=%s:%s:%s", dir, hooks, os.Getenv("PATH")), "REFUSE=" + refuse,
		"KRAFTBRIDGE_STEP_CONF=./conf", "KRAFTBRIDGE_TO=" + to, "KRAFTBRIDGE_CONTROLLERS=c:1",
	}
	out, err := hook.CombinedOutput()
	t.Log(string(out))
	return strings.Split(strings.TrimSpace(fileText(t, filepath.Join(dir, "calls"))), "\n"), err
}

func TestSystemdHook(t *testing.T) {
	const config = "migrator config kraft --file server --broker-id=2 --to=4.2 --controller-config node"
	want := []string{
		"ssh -T -o BatchMode=yes -o ServerAliveInterval=15 -l ops b2.invalid",
		config + " --diff",
		"systemctl stop kafka on old",
		"migrator check-dirs --file server --bootstrap-controller=c:1",
		config + " --write server",
		"systemctl start kafka on four",
	}
	calls, err := systemdHook(t, "none", "kraft", "4.2")
	require.NoError(t, err)
	require.Equal(t, want, calls)

	calls, err = systemdHook(t, "check-dirs*", "kraft", "4.2")
	require.ErrorContains(t, err, "exit status 3")
	require.Equal(t, want[:4], calls, "the broker stays stopped, with its old file")

	calls, err = systemdHook(t, "config*", "kraft", "4.2")
	require.Error(t, err)
	require.Equal(t, want[:2], calls, "a file that cannot be converted stops no broker")

	calls, err = systemdHook(t, "none", "upgrade", "$(echo 4.2);")
	require.NoError(t, err)
	require.Equal(t, []string{
		"migrator config upgrade --file server --broker-id=2 --to=$(echo 4.2); --from=2.8 --write server", "systemctl start kafka on three",
	}, calls[3:])
}
