//go:build kafka

package node_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"kraftbridge/internal/bridge/api"
	"kraftbridge/phases"
	"kraftbridge/zktree"
)

// None of these writes changes what the reader makes of ZooKeeper, so no comparison of Images finds them.
func TestRequestsAndUnreadableZnodesAreNamedAndRepaired(t *testing.T) {
	c := newCluster(t, 1, nil)
	const quota = `{"version":1,"config":{"producer_byte_rate":"1024"}}`
	c.create("/config/clients/billing", quota)
	c.start(c.nodes...)
	c.leader(phases.Mirror)
	c.must("takeover")
	c.leader(phases.DualWrite)

	for _, write := range []struct {
		op     zktree.Op
		mended string // the znode's data after the repair, or empty if it must be gone
	}{
		{op: zktree.Op{Kind: zktree.OpCreate, Path: "/admin/preferred_replica_election", Data: []byte(`{"version":1,"partitions":[]}`)}},
		{op: zktree.Op{Kind: zktree.OpCreate, Path: "/admin/delete_topics/absent"}},
		{op: zktree.Op{Kind: zktree.OpCreate, Path: "/brokers/topics/garbage", Data: []byte("{")}},
		{op: zktree.Op{Kind: zktree.OpSet, Path: "/config/clients/billing", Data: []byte("{"), Version: zktree.AnyVersion}, mended: quota},
	} {
		path := write.op.Path
		require.NoError(t, c.tree.Multi(t.Context(), write.op))
		c.await(func(s *api.Status) bool {
			return slices.ContainsFunc(s.Verifier.Differences, func(d api.Difference) bool { return d.Path == path })
		})
		for _, command := range []string{"handover", "rollback"} {
			code, output := c.run(command, "--dry-run")
			require.Equal(t, 3, code, output)
			require.Contains(t, output, path)
			require.Contains(t, output, "migrator repair")
		}
		require.Contains(t, c.must("repair", "--dry-run"), path)
		c.must("repair", "--confirm", clusterID)
		c.await(func(s *api.Status) bool { return s.Verifier.Divergent == 0 && len(s.Warnings) == 0 })

		nodes, err := c.tree.Get(t.Context(), path)
		require.NoError(t, err)
		if write.mended == "" {
			require.ErrorIs(t, nodes[0].Err, zktree.ErrNoNode, path)
		} else {
			require.JSONEq(t, write.mended, string(nodes[0].Data))
		}
	}
	c.must("handover", "--dry-run")
}

func TestAnotherProgramsWriteIsNamedAndRepaired(t *testing.T) {
	const path = "/config/clients/app"
	c := newCluster(t, 1, nil)
	c.start(c.nodes...)
	c.await(settled(phases.Mirror))
	c.must("takeover")
	require.Zero(t, c.setQuota(c.dial(c.leader(phases.DualWrite)), "app", 1000))
	ours := strings.Split(c.znodes()[path], "@")[0]

	theirs := strings.Replace(ours, "1000", "5", 1)
	require.NoError(t, c.tree.Multi(t.Context(), zktree.Op{Kind: zktree.OpSet, Path: path, Data: []byte(theirs), Version: zktree.AnyVersion}))
	status := c.await(func(s *api.Status) bool { return s.Verifier.Divergent > 0 })
	assert.Equal(t, path, status.Verifier.Differences[0].Path)
	for _, command := range [][]string{{"handover", "--confirm", clusterID}, {"rollback"}} {
		code, output := c.run(command[0], command[1:]...)
		assert.Equal(t, 3, code, output)
		assert.Contains(t, output, path)
	}
	assert.Contains(t, c.must("repair", "--dry-run"), "ZooKeeper has 5, the log has 1000")
	code, _ := c.run("repair")
	assert.Equal(t, 2, code, "it needs the cluster id")
	assert.Contains(t, c.znodes()[path], theirs)

	c.must("repair", "--confirm", clusterID)
	assert.Contains(t, c.znodes()[path], ours)
	c.await(func(s *api.Status) bool { return s.Verifier.Divergent == 0 })
}
