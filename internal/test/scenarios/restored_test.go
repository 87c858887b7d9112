//go:build kafka && long

package scenarios

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/rehearsal"
)

// The nodes come back on copies from dual-write, and then on copies from before the takeover.
func TestRestoredNodes(t *testing.T) {
	c := restoring{forcing{faulty{cluster: open(t, rehearsal.Options{}), producerIDs: map[int64]bool{}}}, t.TempDir()}
	c.must(t, "copies, and a topic that they lack", func(ctx context.Context, t *testing.T) {
		c.mirror(ctx, t)
		c.backUp(ctx, t, "mirror")
		require.NoError(t, c.Takeover(ctx))
		c.backUp(ctx, t, "dual-write")
		require.NoError(t, c.StartTraffic(ctx))
		_, err := c.KillLeader(ctx) // so that brokers know the epoch that the copies would take next
		require.NoError(t, err)
		require.NoError(t, c.CreateTopic(ctx, "newer"))
	})
	for _, name := range []string{"dual-write", "mirror"} {
		c.must(t, "the copies from "+name+" serve nobody", func(ctx context.Context, t *testing.T) { c.restore(ctx, t, name) })
	}
	c.must(t, "force", func(ctx context.Context, t *testing.T) {
		c.killNodes()
		out, err := c.forceRollback(ctx, "--confirm", c.ClusterID)
		require.NoError(t, err, out)
		require.NoError(t, c.AwaitHealthy(ctx))
		require.NoError(t, c.AwaitTraffic(ctx))
		offsets, err := c.admin.ListEndOffsets(ctx, "newer")
		require.NoError(t, err)
		require.Positive(t, offsets["newer"][0].Offset)
	})
	c.must(t, "audit", c.audit)
}

type restoring struct {
	forcing
	copies string
}

func (c restoring) killNodes() {
	for _, n := range c.Nodes {
		n.Kill()
	}
}

// whileDown calls do with each node's directory and that of its copy.
func (c restoring) whileDown(t *testing.T, name string, do func(dir, copied string)) {
	c.killNodes()
	for _, n := range c.Nodes {
		do(n.Dir, filepath.Join(c.copies, name, n.Addr))
		require.NoError(t, c.StartNode(n))
	}
}

func (c restoring) backUp(ctx context.Context, t *testing.T, name string) {
	c.whileDown(t, name, func(dir, copied string) { require.NoError(t, os.CopyFS(copied, os.DirFS(dir))) })
	_, err := c.Leader(ctx)
	require.NoError(t, err)
}

func (c restoring) restore(ctx context.Context, t *testing.T, name string) {
	tree := c.session(ctx, t)
	claim := readZnode(ctx, t, tree, "/controller")
	c.whileDown(t, name, func(dir, copied string) {
		require.NoError(t, os.RemoveAll(dir))
		require.NoError(t, os.CopyFS(dir, os.DirFS(copied)))
	})
	c.soon(ctx, t, "status to name the way out", func() error {
		out, err := c.Operate(ctx, "status")
		if exitCode(err) == 3 && strings.Contains(out, "migrator rollback --force") {
			t.Log(out)
			return nil
		}
		return unless(false, "%s %v", out, err)
	})
	out, err := c.Operate(ctx, "rollback")
	require.Error(t, err)
	require.Contains(t, out+err.Error(), "rollback --force")
	require.Equal(t, claim, readZnode(ctx, t, tree, "/controller"))
	require.NoError(t, c.AwaitHealthy(ctx))
}
