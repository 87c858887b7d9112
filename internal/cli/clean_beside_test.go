package cli

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestACleanerIsNoChildOfTheController(t *testing.T) {
	file, pid := filepath.Join(t.TempDir(), "its pid"), 0
	require.NoError(t, startOrphan("/bin/sh", "-c", `echo $$ >"$0"`, file))
	require.Eventually(t, func() bool {
		text, _ := os.ReadFile(file)
		pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
		return pid > 0
	}, time.Minute, 10*time.Millisecond)
	_, err := syscall.Wait4(pid, nil, syscall.WNOHANG, nil)
	require.ErrorIs(t, err, syscall.ECHILD)
}

func TestACleanerEndsWithTheController(t *testing.T) {
	brief, stop := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer stop()
	awaitExit(brief, os.Getpid())
	require.Error(t, brief.Err(), "this process still runs")

	controller := exec.Command("sleep", "0.3")
	require.NoError(t, controller.Start())
	go func() { _ = controller.Wait() }()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	awaitExit(ctx, controller.Process.Pid)
	require.NoError(t, ctx.Err())
}
