package cli

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The stand-ins note their arguments, and talk as the real ones do. That of ssh hands its command to a shell, as sshd does.
var standIns = map[string]string{
	"ssh":  `while [ "$1" != -- ]; do options="$options $1"; shift; done; echo "ssh$options $2" >>calls; shift 2; unset KRAFTBRIDGE_WAIVERS; exec sh -c "$*"`,
	"sudo": `shift; exec "$@"`,
	"systemctl": `case "$*" in
*=LoadState*) echo loaded ;;
*=User*) echo kafka ;;
*=ExecStart*) echo "{ argv[]=$PWD/kafka/bin/start $UNIT_FILE ; }" ;;
show*) ;;
stop*) echo "systemctl $*" >>calls; echo "Warning: the unit file changed on disk" >&2 ;;
*) echo "systemctl $* on $(basename "$(readlink kafka)") with $(tail -n 1 "$UNIT_FILE")" >>calls
esac`,
	"busctl": `echo "as 1 KAFKA_OPTS=$UNIT_OPTS"`,
	"systemd-run": `for option; do case $option in
--setenv=*) export "${option#*=}" ;;
--property=Environment=*) export "${option#*=*=}" ;;
--property=User=*) export AS="${option##*=}" ;;
--*) ;;
*) break
esac; shift; done; exec "$@"`,
	"migrator": `echo "${AS:-root} $KAFKA_OPTS: $*" | sed "s|$PWD/||g" >>calls; echo done; case "$*" in $REFUSE) echo refused >&2; exit "${CODE:-3}"; esac
[ "$1" = config ] || exit 0
for last; do :; done; echo "step=$2" >>"$last"; printf %s "$KRAFTBRIDGE_WAIVERS" >waivers`,
}

// hookHost is a directory with the releases old, three and kafka-4.2, of which the link names old.
type hookHost struct {
	t        *testing.T
	dir      string
	settings string
	env      []string
}

func newHookHost(t *testing.T, file string) *hookHost {
	if runtime.GOOS != "linux" {
		t.Skip("the hook is for systemd")
	}
	dir, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	h := &hookHost{t: t, dir: dir, env: []string{"REFUSE=none", "UNIT_OPTS=-Dunit", "UNIT_FILE=" + filepath.Join(dir, file), "KRAFTBRIDGE_TO=4.2"}}
	h.settings = fmt.Sprintf("PROPERTIES=$PWD/%s CONTROLLER_CONFIG=node KAFKA_LINK=$PWD/kafka KAFKA_ZOOKEEPER=three KAFKA_KRAFT=${KAFKA_KRAFT#/opt/} FROM=2.8 LOCK=lock", file)
	for name, script := range standIns {
		require.NoError(t, os.WriteFile(h.path(name), []byte("#!/bin/sh\n"+script+"\n"), 0o700))
	}
	for _, release := range []string{"old", "three", "kafka-4.2"} {
		require.NoError(t, os.MkdirAll(h.path(release+"/config"), 0o700))
		putFile(t, h.path(release+"/config/server"), "sample\n")
	}
	require.NoError(t, os.Symlink("old", h.path("kafka")))
	putFile(t, h.path(file), "own\n")
	return h
}

func (h *hookHost) path(name string) string { return filepath.Join(h.dir, name) }

func (h *hookHost) command(step string, env ...string) *exec.Cmd {
	hooks, err := filepath.Abs("../../deploy/hooks")
	require.NoError(h.t, err)
	putFile(h.t, h.path("conf"), h.settings)
	putFile(h.t, h.path("calls"), "")
	hook := exec.CommandContext(h.t.Context(), filepath.Join(hooks, "systemd-ssh"), "-l", "ops", step, "2", "b2.invalid")
	hook.Dir = h.dir
	hook.Env = append(append([]string{
		fmt.Sprintf("PATH=%s:%s:%s", h.dir, hooks, os.Getenv("PATH")), "KRAFTBRIDGE_STEP_CONF=./conf", "KRAFTBRIDGE_CONTROLLERS=c:1",
	}, h.env...), env...)
	return hook
}

func (h *hookHost) calls() []string {
	return strings.Split(strings.TrimSpace(fileText(h.t, h.path("calls"))), "\n")
}

// run returns the hook's output.
func (h *hookHost) run(step string, env ...string) (string, error) {
	out, err := h.command(step, env...).CombinedOutput()
	h.t.Log(string(out))
	return string(out), err
}

func (h *hookHost) requireStarted(release, step string) {
	calls := h.calls()
	require.Equal(h.t, "systemctl start kafka on "+release+" with step="+step, calls[len(calls)-1])
}

func TestSystemdHook(t *testing.T) {
	const config = "root -Dunit: config kraft --file server --broker-id=2 --to=4.2 --controller-config node --write server.kraftbridge-new"
	const checkDirs = "root -Dunit: check-dirs --file server.kraftbridge-new --bootstrap-controller=c:1"
	want := []string{
		"ssh -T -o BatchMode=yes -o ServerAliveInterval=15 -l ops b2.invalid",
		config,
		"kafka -Dunit: check-config --file server.kraftbridge-new --to=4.2 -- kafka-4.2/bin/kafka-server-start.sh",
		checkDirs,
		"systemctl stop kafka",
		config,
		checkDirs,
		"systemctl start kafka on kafka-4.2 with step=kraft",
	}
	h := newHookHost(t, "server")
	for refused, calls := range map[string]int{"config*": 2, "check-config*": 3, "check-dirs*": 7} {
		out, err := h.run("kraft", "REFUSE="+refused)
		require.ErrorContains(t, err, "exit status 3")
		assert.Equal(t, want[:calls], h.calls())
		assert.Contains(t, out, "refused")
		assert.Equal(t, calls > 3, strings.Contains(out, "kafka is stopped"))
		assert.Equal(t, "own\n", fileText(t, h.path("server")), "the old file stays")
		assert.NoFileExists(t, h.path("server.kraftbridge-new"))
	}

	_, err := h.run("kraft", "REFUSE=check-dirs*", "CODE=1")
	require.Error(t, err)
	require.Equal(t, want[:4], h.calls(), "controllers that cannot be asked stop no broker")

	const waivers = "transaction-defect\nsome-code /a/path # it's $(fine)"
	_, err = h.run("kraft", "KRAFTBRIDGE_WAIVERS="+waivers)
	require.NoError(t, err)
	require.Equal(t, want, h.calls())
	require.Equal(t, waivers+"\n", fileText(t, h.path("waivers")))

	_, err = h.run("upgrade")
	require.NoError(t, err)
	require.Contains(t, h.calls()[1], "config upgrade --file server --broker-id=2 --to=4.2 --from=2.8 --write")
	h.requireStarted("three", "upgrade")

	out, err := h.run("kraft", "KRAFTBRIDGE_TO=4.1")
	require.Error(t, err)
	require.Contains(t, out, "kafka-4.1 does not exist")

	_, err = h.run("kraft", "KRAFTBRIDGE_TO=$(echo 4.2);")
	require.Error(t, err)
	require.Equal(t, want[:1], h.calls())
}

func TestACutConnectionLeavesNoBrokerStopped(t *testing.T) {
	h := newHookHost(t, "server")
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	defer writer.Close()
	require.NoError(t, reader.Close())
	hook := h.command("kraft")
	hook.Stdout, hook.Stderr = writer, writer
	require.NoError(t, hook.Run())
	h.requireStarted("kafka-4.2", "kraft")
}

func TestAFileUnderTheLinkFollowsTheBroker(t *testing.T) {
	const inRelease = "kafka/config/server"
	for name, arrange := range map[string]func(*hookHost){
		"named through the link": func(*hookHost) {},
		"named in its release":   func(h *hookHost) { h.settings += " PROPERTIES=$PWD/old/config/server KAFKA_ZOOKEEPER=old" },
		"a link to a file outside": func(h *hookHost) {
			require.NoError(t, os.Rename(h.path(inRelease), h.path("outside")))
			require.NoError(t, os.Symlink(h.path("outside"), h.path(inRelease)))
			h.settings += " PROPERTIES=$PWD/outside"
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHookHost(t, inRelease)
			arrange(h)
			for _, step := range []string{"kraft", "rollback"} {
				_, err := h.run(step)
				require.NoError(t, err)
				require.Contains(t, fileText(t, h.path("calls")), "with step="+step)
			}
			require.Equal(t, "own\nstep=kraft\nstep=rollback\n", fileText(t, h.path(inRelease)))
		})
	}
}

func TestWhatTheLinkWouldLoseStopsNoBroker(t *testing.T) {
	h := newHookHost(t, "server")
	require.NoError(t, os.Mkdir(h.path("old/data"), 0o700))
	putFile(t, h.path("old/config/jaas"), "")

	out, err := h.run("kraft", "UNIT_OPTS=-Djava.security.auth.login.config="+h.path("kafka/config/jaas"))
	require.Error(t, err)
	require.Contains(t, out, "kafka/config/jaas, which kafka-4.2 lacks")
	require.NotContains(t, h.calls(), "systemctl stop kafka")

	putFile(t, h.path("server"), "log.dirs=/disk,"+h.path("kafka/data")+"\n")
	out, err = h.run("kraft")
	require.Error(t, err)
	require.Contains(t, out, "kafka/data, which would be another file or none")
	require.NotContains(t, h.calls(), "systemctl stop kafka")

	require.NoError(t, os.Symlink(h.path("old/data"), h.path("kafka-4.2/data")))
	_, err = h.run("kraft")
	require.NoError(t, err)
}
