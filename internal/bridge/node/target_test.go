//go:build kafka

package node_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"kraftbridge/internal/bridge/api"
	"kraftbridge/phases"
	"kraftbridge/testenv"
	"kraftbridge/zktree"
)

func TestATakeoverNeedsOneTargetThatAcceptsEverySetting(t *testing.T) {
	const path = "/config/brokers/<default>"
	c := newCluster(t, 3, testenv.Properties{"bridge.target.release": "4.1"})
	c.nodes[2].properties["bridge.target.release"] = "4.0"
	c.create("/config/brokers", "")
	c.start(c.nodes...)
	c.leader(phases.Mirror)
	code, shown := c.run("status")
	assert.Regexp(t, `Target +Kafka 4\.[01]\n`, shown)
	assert.Equal(t, 3, code)
	assert.Regexp(t, `ACT +cluster: has no controller`, shown)

	c.create(path, `{"version":1,"config":{"log.segment.bytes":"100000"}}`)
	status := c.await(func(s *api.Status) bool { return len(s.Warnings) > 0 })
	assert.Contains(t, status.Warnings[0].Message, "log.segment.bytes")
	code, output := c.run("takeover")
	require.Equal(t, 3, code, output)
	assert.Contains(t, output, "log.segment.bytes")

	require.NoError(t, c.tree.Multi(t.Context(), zktree.Op{Kind: zktree.OpDelete, Path: path, Version: zktree.AnyVersion}))
	c.await(func(s *api.Status) bool { return len(s.Warnings) == 0 })
	code, output = c.run("takeover")
	require.Equal(t, 3, code, output)
	assert.Contains(t, output, "the same bridge.target.release on every node")
}

func TestAZnodeThatCouldNotBeWrittenBackBlocksTheTakeover(t *testing.T) {
	c := newCluster(t, 1, nil)
	var acls []string
	for size := 0; size < zktree.MaxRequestBytes-4096; size += len(acls[len(acls)-1]) + 1 {
		acls = append(acls, fmt.Sprintf(`{"principal":"User:%0900d","permissionType":"Allow","operation":"Read","host":"*"}`, len(acls)))
	}
	c.create("/kafka-acl", "")
	c.create("/kafka-acl/Topic", "")
	c.create("/kafka-acl/Topic/large", `{"version":1,"acls":[`+strings.Join(acls, ",")+"]}")
	c.start(c.nodes...)
	c.leader(phases.Mirror)
	code, output := c.run("takeover")
	require.Equal(t, 3, code, output)
	assert.Regexp(t, `/kafka-acl/Topic/large: .*too large`, output)
}
