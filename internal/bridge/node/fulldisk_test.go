//go:build kafka && long && linux

package node_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/bridge/api"
	"kraftbridge/phases"
	"kraftbridge/testenv"
)

// smallDisk runs a node on a file system of its own, and again once the ballast there is gone.
const smallDisk = `mount -t tmpfs -o size=4m disk "$0" || exit
"$@"; echo "the node exited with $?"
while [ -e "$0/ballast" ]; do sleep 0.1; done
exec "$@"`

func TestAFullDiskStopsOnlyItsNode(t *testing.T) {
	c := newCluster(t, 3, nil)
	ctx, cancel := context.WithTimeout(t.Context(), 5*patience)
	defer cancel()
	migrator, small := filepath.Join(t.TempDir(), "migrator"), c.nodes[2]
	_, err := c.env.Run(ctx, "go build", "go", "build", "-o", migrator, "kraftbridge/cmd/migrator")
	require.NoError(t, err)
	require.NoError(t, os.Mkdir(small.dir, 0o700))
	require.NoError(t, small.properties.Write(small.file))
	process, err := c.env.Start("node", "unshare", "--map-root-user", "--mount", "sh", "-c", smallDisk, small.dir, migrator, "serve", "--config", small.file)
	require.NoError(t, err)
	require.NoError(t, process.AwaitLog(ctx, "serving"))
	c.start(c.others(small)...)
	c.leader(phases.Mirror)
	c.must("takeover")

	ballast := fmt.Sprintf("/proc/%d/root%s/ballast", process.Pid(), small.dir)
	require.ErrorIs(t, os.WriteFile(ballast, make([]byte, 4<<20), 0o600), syscall.ENOSPC)
	var log string
	changes := 0
	require.NoError(t, testenv.Await(ctx, "the disk to overflow", func() error {
		changes++
		client := c.dial(c.leader(phases.DualWrite))
		defer client.Close()
		_, _ = client.Do(ctx, quotaRequest(fmt.Sprint(strings.Repeat("x", 2000), changes), 1)) // the leader may be the one that stops
		if log, _ = process.Log(); !strings.Contains(log, "the node exited") {
			return fmt.Errorf("it still runs after %d changes", changes)
		}
		return nil
	}))
	require.Contains(t, log, "the node exited with 1")
	require.Contains(t, log, "no space left on device")
	require.Contains(t, log, small.dir)
	require.NotContains(t, log, "panic")
	t.Log(log[strings.LastIndex(log[:strings.Index(log, "no space left")], "\n"):])
	require.Zero(t, c.setQuota(c.dial(c.leader(phases.DualWrite)), "meanwhile", 1))

	// Once it has room, it catches up and can make a majority.
	require.NoError(t, os.Remove(ballast))
	c.await(func(s *api.Status) bool { return settled(phases.DualWrite)(s) && s.Voters[2].Up })
	c.nodes[0].stop()
	require.Zero(t, c.setQuota(c.dial(c.leader(phases.DualWrite)), "afterwards", 1))
	require.Zero(t, c.await(settled(phases.DualWrite)).Verifier.Divergent)
}
