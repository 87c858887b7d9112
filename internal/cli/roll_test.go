package cli

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestRollAndGateUsage(t *testing.T) {
	const upgrade = "roll upgrade --bootstrap-server 127.0.0.1:1 "
	for line, says := range map[string]string{
		upgrade + "true":                                      "the hook after --",
		upgrade + "--":                                        "the hook after --",
		upgrade + "--until soon -- true":                      "--until",
		upgrade + "--stopped 2 -- true":                       "ID=HOST",
		upgrade + "--stopped 2=-oX -- true":                   "ID=HOST",
		upgrade + "--settle -1s -- true":                      "negative",
		upgrade + "--timeout 0 -- true":                       "--timeout",
		upgrade + "--exempt [ -- true":                        "exempt topic",
		"roll kraf --bootstrap-server 127.0.0.1:1 -- true":    "is not a step",
		"roll kraft --bootstrap-server 127.0.0.1:1 -- true":   "--bootstrap-controller is required",
		"gate befor kraft 1 --bootstrap-server 127.0.0.1:1":   "want a gate",
		"gate after upgrade x --bootstrap-server 127.0.0.1:1": "a broker's id",
	} {
		o := invoke(t, line)
		require.Equal(t, exitUsage, o.code, line)
		require.Contains(t, o.stderr, says, line)
	}
	require.Contains(t, invoke(t, upgrade+"-- ./no-such-hook").stderr, "the hook cannot be run")
}

func TestUntilIsTheNextSuchTime(t *testing.T) {
	now := time.Date(2030, 1, 31, 22, 0, 0, 0, time.UTC)
	for text, want := range map[string]time.Duration{"23:30": 90 * time.Minute, " 5:00": 7 * time.Hour, "2030-01-31T22:00:00+01:00": -time.Hour} {
		at, err := parseUntil(text, now)
		require.NoError(t, err)
		require.Equal(t, want, at.Sub(now), text)
	}
}

func TestCheckDirsRefusesDirectoriesThatNoBrokerHasUsed(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.Mkdir("data", 0o700))
	putFile(t, "server", "broker.id=1\nlog.dirs=data\n")
	o := invoke(t, "check-dirs --file server --bootstrap-controller 127.0.0.1:1")
	require.Equal(t, exitFailed, o.code)
	require.Contains(t, o.stderr, "no broker has run in")
}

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
	const config = "migrator config kraft --file server --broker-id=2 --to=4.4 --controller-config node"
	want := []string{
		"ssh -T -o BatchMode=yes -o ServerAliveInterval=15 -l ops b2.invalid",
		config + " --diff",
		"systemctl stop kafka on old",
		"migrator check-dirs --file server --bootstrap-controller=c:1",
		config + " --write server",
		"systemctl start kafka on four",
	}
	calls, err := systemdHook(t, "none", "kraft", "4.4")
	require.NoError(t, err)
	require.Equal(t, want, calls)

	calls, err = systemdHook(t, "check-dirs*", "kraft", "4.4")
	require.ErrorContains(t, err, "exit status 3")
	require.Equal(t, want[:4], calls, "the broker stays stopped, with its old file")

	calls, err = systemdHook(t, "config*", "kraft", "4.4")
	require.Error(t, err)
	require.Equal(t, want[:2], calls, "a file that cannot be converted stops no broker")

	calls, err = systemdHook(t, "none", "upgrade", "$(echo 4.4);")
	require.NoError(t, err)
	require.Equal(t, []string{
		"migrator config upgrade --file server --broker-id=2 --to=$(echo 4.4); --from=2.8 --write server", "systemctl start kafka on three",
	}, calls[3:])
}
