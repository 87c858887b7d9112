//go:build kafka

package node_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/phases"
)

func (c *cluster) force(args ...string) (int, string) {
	nobody, err := c.env.FreeAddr()
	require.NoError(c.t, err)
	return c.run("rollback", append([]string{"--force", "--zookeeper", c.zooKeeper.Connect(), "--bootstrap-server", nobody}, args...)...)
}

func TestAForcedRollbackRefusesAndChangesNothing(t *testing.T) {
	c := newCluster(t, 1, nil)
	c.start(c.nodes...)
	c.leader(phases.Mirror)
	code, output := c.force()
	require.Zero(t, code, output)
	require.Contains(t, output, "Nothing to do")

	c.must("takeover")
	c.leader(phases.DualWrite)
	before := c.znodes()
	code, output = c.force("--confirm", clusterID)
	require.Equal(t, 3, code, output)
	require.Contains(t, output, c.nodes[0].address+": accepts connections")
	require.Contains(t, output, "brokers: nothing listens at")
	require.Equal(t, before, c.znodes())

	c.must("handover", "--confirm", clusterID)
	require.Zero(t, c.exitCode(c.nodes[0]))
	before = c.znodes()
	code, output = c.force("--confirm", clusterID)
	require.Equal(t, 3, code, output)
	require.Contains(t, output, "the handover has begun, and it is one-way")
	require.Equal(t, before, c.znodes())
}
