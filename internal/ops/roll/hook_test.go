package roll

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"kraftbridge/phases"
)

func TestTwoHooksNeverActAtOnce(t *testing.T) {
	t.Parallel()
	c := simulate(t, phases.DualWrite, phases.ZooKeeper)
	o := c.options(KRaft)
	o.Hook[2] = `echo "stop $2" >>"$0/acts"; while test -e "$0/hold"; do sleep 0.05; done; echo "$1 $2" >>"$0/acts"`
	hold := filepath.Join(c.dir, "hold")
	require.NoError(t, os.WriteFile(hold, nil, 0o600))
	ctx, interrupt := context.WithCancel(t.Context())
	first := make(chan error)
	go func() {
		_, err := c.run(ctx, t, o)
		first <- err
	}()
	require.Eventually(t, func() bool { return len(c.acts()) > 0 }, o.Timeout, 10*time.Millisecond)
	c.ends(t, o, Refused, "another roll")
	interrupt()
	require.ErrorContains(t, <-first, "the hook goes on")

	impatient := o
	impatient.Timeout = time.Nanosecond
	c.ends(t, impatient, Refused, "the hook of an earlier roll")
	require.NoError(t, os.Remove(hold))
	c.ends(t, o, Done, "")
	require.Equal(t, []string{"stop 1", "kraft 1", "stop 2", "kraft 2", "stop 3", "kraft 3"}, c.acts())
}

func TestADaemonThatTheHookStartsDoesNotKeepTheLock(t *testing.T) {
	t.Parallel()
	c := simulate(t, phases.DualWrite, phases.ZooKeeper)
	o := c.options(KRaft)
	o.Hook[2], o.Limit = `sleep 600 & echo $! >"$0/pid"; `+restartScript, 1
	c.ends(t, o, Stopped, "")
	data, err := os.ReadFile(filepath.Join(c.dir, "pid"))
	require.NoError(t, err)
	pid, err := strconv.Atoi(strings.TrimSpace(string(data)))
	require.NoError(t, err)
	defer func() { require.NoError(t, syscall.Kill(pid, syscall.SIGKILL)) }()
	c.ends(t, c.options(KRaft), Done, "")
}

func TestAHookThatHangsIsStopped(t *testing.T) {
	t.Parallel()
	c := simulate(t, phases.DualWrite, phases.ZooKeeper)
	o := c.options(KRaft)
	o.Hook, o.Timeout = []string{"sh", "-c", "exec sleep 600"}, 2*brief
	c.ends(t, o, Halted, "told to stop after 2s")
	c.ends(t, c.options(KRaft), Done, "")
}

func TestValuesReachTheHookAsTheyAre(t *testing.T) {
	t.Parallel()
	const odd = `a b;$(echo c) '"*`
	c := simulate(t, phases.DualWrite, phases.ZooKeeper)
	c.brokers[3].down = true
	o := c.options(KRaft)
	o.To, o.Stopped = "4.0.2", map[int32]string{3: odd}
	o.Hook = []string{"sh", "-c", `printf '<%s>' "$@"; env | grep ^KRAFTBRIDGE_; exit 1`, "name", odd}
	_, err := c.run(t.Context(), t, o)
	for _, want := range []string{
		"<" + odd + "><kraft><3><" + odd + ">", "_STEP=kraft\n", "_BROKER_ID=3\n", "_BROKER_HOST=" + odd + "\n",
		"_TO=4.0\n", "_CLUSTER_ID=cluster\n", "_CONTROLLERS=c1:9093,c2:9093\n",
	} {
		require.ErrorContains(t, err, want)
	}
}
