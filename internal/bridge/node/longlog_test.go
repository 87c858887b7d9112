//go:build kafka

package node_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/cli"
	"kraftbridge/phases"
)

func TestVerifyReadsALogThatExceedsOneReply(t *testing.T) {
	const replyBytes, nameBytes = 8 << 20, 30_000
	c := newCluster(t, 1, nil)
	c.start(c.nodes...)
	c.leader(phases.Mirror)
	c.must("takeover")
	client, name := c.dial(c.leader(phases.DualWrite)), strings.Repeat("a", nameBytes)
	for rate := range replyBytes / nameBytes * 3 / 2 {
		require.Zero(t, c.setQuota(client, name, float64(1+rate)))
	}
	c.leader(phases.DualWrite)

	var out syncBuffer
	args := []string{"verify", "zk://" + c.zooKeeper.Connect(), "controller://" + c.addresses()}
	require.Zero(t, cli.Run(t.Context(), args, nil, &out, &out), out.String())
}
