//go:build kafka && long

package scenarios

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/rehearsal"
)

const firstRelease = "22d52d6"

var firstMigrator = flag.String("first-migrator", "", "absolute path of the first release's binary, instead of building it from git")

func buildFirstRelease(t *testing.T) string {
	if *firstMigrator != "" {
		return *firstMigrator
	}
	dir := t.TempDir()
	build := exec.CommandContext(t.Context(), "sh", "-ec", `git -C ../../.. archive "$1" | tar -x -C "$2"; cd "$2"; go build -o migrator ./cmd/migrator`, "sh", firstRelease, dir)
	out, err := build.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return filepath.Join(dir, "migrator")
}

func TestAMigrationBegunOnTheFirstReleaseFinishesNodeByNode(t *testing.T) {
	installed := filepath.Join(t.TempDir(), "migrator")
	require.NoError(t, os.Symlink(buildFirstRelease(t), installed))
	c := open(t, rehearsal.Options{Migrator: installed})
	c.must(t, "the first release takes over", func(ctx context.Context, t *testing.T) {
		require.NoError(t, c.StartTraffic(ctx))
		require.NoError(t, c.StartBridge(ctx))
		for _, b := range c.Brokers {
			require.NoError(t, c.Configure(ctx, b, rehearsal.StepMirror))
			require.NoError(t, c.RestartBroker(ctx, b))
		}
		require.NoError(t, c.Takeover(ctx))
	})
	require.NoError(t, os.Remove(installed))
	require.NoError(t, os.Symlink(*migrator, installed))
	c.must(t, "today's command goes back and forth on the old nodes", func(ctx context.Context, t *testing.T) {
		require.NoError(t, c.Rollback(ctx))
		require.NoError(t, c.Takeover(ctx))
	})
	// The leader goes second, so that an old one leads a new standby, and then either kind may lead the other.
	leader, err := c.Leader(t.Context())
	require.NoError(t, err)
	standbys := slices.DeleteFunc(slices.Clone(c.Nodes), func(n *rehearsal.Node) bool { return n == leader })
	for _, n := range slices.Insert(standbys, 1, leader) {
		c.must(t, fmt.Sprintf("node %d is replaced", n.ID), func(ctx context.Context, t *testing.T) {
			require.NoError(t, c.RestartNode(ctx, n))
			require.NoError(t, c.CreateTopic(ctx, fmt.Sprint("after-", n.ID)))
			require.NoError(t, c.Verify(ctx))
		})
	}
	c.must(t, "the brokers enter KRaft mode", func(ctx context.Context, t *testing.T) {
		require.NoError(t, c.Roll(ctx, rehearsal.StepKRaft, c.Brokers...))
	})
	c.must(t, "handover", func(ctx context.Context, t *testing.T) { require.NoError(t, c.Handover(ctx)) })
	c.must(t, "decommission", func(ctx context.Context, t *testing.T) {
		out, err := c.Operate(ctx, "decommission", "--zookeeper", c.Connect(), "--archive", filepath.Join(t.TempDir(), "archive"), "--confirm", c.ClusterID, "--wait", "1m")
		require.NoError(t, err, out)
	})
	c.must(t, "audit", c.audit)
}
