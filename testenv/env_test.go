package testenv

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func testContext(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(cancel)
	return ctx
}

// shellEnv is an Env for commands other than Java.
func shellEnv(t *testing.T) *Env {
	env, err := newEnv(t.TempDir(), "")
	require.NoError(t, err)
	t.Cleanup(env.Close)
	return env
}

func TestProcessLogStartsWithEachRun(t *testing.T) {
	ctx, env := testContext(t), shellEnv(t)
	first, err := env.Start("job", "sh", "-c", "echo ready; exec sleep 600")
	require.NoError(t, err)
	require.NoError(t, first.AwaitLog(ctx, "ready"))
	require.NoError(t, first.Stop(ctx))
	require.NoError(t, first.Crashed())

	second, err := env.Start("job", "sh", "-c", "echo no disk >&2; exit 4")
	require.NoError(t, err)
	require.ErrorContains(t, second.AwaitLog(ctx, "ready"), "no disk")
	require.ErrorContains(t, second.Crashed(), "exit status 4")
}

func TestRunReportsOutputAndExitCode(t *testing.T) {
	out, err := shellEnv(t).Run(testContext(t), "job", "sh", "-c", "echo result; echo reason >&2; exit 3", "secret-argument")
	require.Equal(t, "result\n", out)
	require.ErrorContains(t, err, "reason")
	require.NotContains(t, err.Error(), "secret-argument")
	exit, ok := errors.AsType[*exec.ExitError](err)
	require.True(t, ok)
	require.Equal(t, 3, exit.ExitCode())
}

func TestCloseEndsProcesses(t *testing.T) {
	env := shellEnv(t)
	p, err := env.Start("job", "sleep", "600")
	require.NoError(t, err)
	env.Close()
	require.False(t, p.Running())
	_, err = env.Start("job", "true")
	require.ErrorIs(t, err, errClosed)
}

// A copy of this test starts a child that holds a FIFO open, and is then killed. The FIFO ends when the child does.
func TestChildrenEndWithTheirParent(t *testing.T) {
	const variable = "TESTENV_PARENT_DIR"
	if dir := os.Getenv(variable); dir != "" {
		env, err := newEnv(dir, "")
		require.NoError(t, err)
		p, err := env.Start("child", "sh", "-c", `exec >"$0"; echo up; exec sleep 600`, filepath.Join(dir, "fifo"))
		require.NoError(t, err)
		t.Fatal("the parent outlived its child: ", p.Wait(t.Context()))
	}
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		ctx, dir := testContext(t), t.TempDir()
		require.NoError(t, syscall.Mkfifo(filepath.Join(dir, "fifo"), 0o600))
		parent := exec.CommandContext(ctx, os.Args[0], "-test.run=^"+t.Name()+"$")
		parent.Env = append(os.Environ(), variable+"="+dir)
		require.NoError(t, parent.Start())
		ended := make(chan error, 1)
		go func() { ended <- signalAndDrain(filepath.Join(dir, "fifo"), parent.Process, signal) }()
		select {
		case err := <-ended:
			require.NoError(t, err)
		case <-ctx.Done():
			t.Fatalf("the child outlived a parent that got %s", signal)
		}
		require.ErrorContains(t, parent.Wait(), signal.String())
	}
}

func signalAndDrain(fifo string, parent *os.Process, signal os.Signal) error {
	f, err := os.Open(fifo)
	if err != nil {
		return err
	}
	defer f.Close()
	r := bufio.NewReader(f)
	if _, err := r.ReadString('\n'); err != nil {
		return fmt.Errorf("the child did not come up: %w", err)
	}
	if err := parent.Signal(signal); err != nil {
		return err
	}
	_, err = io.ReadAll(r)
	return err
}

func TestAddressesAreNotSharedAndCanBeBound(t *testing.T) {
	seen := map[string]bool{}
	var last string
	for _, env := range []*Env{shellEnv(t), shellEnv(t)} {
		for range 100 {
			addr, err := env.FreeAddr()
			require.NoError(t, err)
			require.False(t, seen[addr], addr)
			seen[addr], last = true, addr
		}
	}
	_, err := net.ListenPacket("udp", last)
	require.ErrorIs(t, err, syscall.EADDRINUSE, "the reservation is held")
	listener, err := net.Listen("tcp", last)
	require.NoError(t, err)
	listener.Close()
}

func TestAwaitReportsTheLastReasonBeforeTheDeadline(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	calls := 0
	err := Await(ctx, "a leader", func() error {
		if calls++; calls == 1 {
			return errors.New("no quorum")
		}
		cancel()
		return ctx.Err()
	})
	require.EqualError(t, err, "waiting for a leader: context canceled: no quorum")
}

func TestPropertiesSurviveTheirFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "p")
	want := Properties{"jaas": `Module required password="a\b ${c}";`, "name": "Zürich ☃", "pem": "one\ntwo", "empty": "", "#odd key=": " padded "}
	require.NoError(t, want.Write(path))
	got, err := ReadProperties(path)
	require.NoError(t, err)
	require.Equal(t, want, got)
}
