//go:build kafka

package node_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/dualwrite"
	"kraftbridge/internal/bridge/api"
	"kraftbridge/internal/ops/transition/salvage"
	"kraftbridge/internal/zk/znode"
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

// The ordinary rollback would end without a release, and leave the cluster with no controller.
func TestAQuorumThatReturnsDuringAForcedRollbackSendsTheOperatorBack(t *testing.T) {
	c := newCluster(t, 1, nil)
	c.start(c.nodes...)
	c.leader(phases.Mirror)
	c.must("takeover")
	c.nodes[0].stop()
	marker, _, err := znode.ReadMarker(t.Context(), c.tree)
	require.NoError(t, err)
	owner := dualwrite.Owner{ClusterID: clusterID, LogID: marker.LogID, NodeID: znode.Forced, Epoch: znode.Forced}
	_, err = dualwrite.Resume(t.Context(), c.tree, owner, marker.ControllerEpoch+salvage.EpochMargin, dualwrite.Options{})
	require.NoError(t, err)
	before := c.znodes()

	c.start(c.nodes...)
	c.await(func(s *api.Status) bool { return strings.Contains(fmt.Sprint(s.Waiting), "rollback --force") })
	code, output := c.run("rollback")
	require.Equal(t, 3, code, output)
	require.Equal(t, before, c.znodes())
}
