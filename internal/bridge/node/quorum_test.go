//go:build kafka

package node_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"kraftbridge/internal/bridge/api"
	"kraftbridge/internal/test/realtest"
	"kraftbridge/kraftwriter"
	"kraftbridge/metadata"
	"kraftbridge/phases"
	"kraftbridge/testenv"
)

var frequentSnapshots = testenv.Properties{"metadata.log.max.record.bytes.between.snapshots": "4096"}

// One node is away and one loses its disk while the log is compacted. All must still export the same log.
func TestEveryNodeExportsTheSameLog(t *testing.T) {
	const changes = 200
	for _, size := range []int{1, 3, 5} {
		t.Run(fmt.Sprint(size, " nodes"), func(t *testing.T) {
			c := newCluster(t, size, frequentSnapshots)
			before := c.znodes()
			c.start(c.nodes...)
			c.await(settled(phases.Mirror))
			c.must("takeover", "--dry-run", "--wait", "30s")
			require.Equal(t, before, c.znodes(), "mirror writes nothing")
			c.must("takeover", "--wait", "30s")

			leader := c.leader(phases.DualWrite)
			away := c.others(leader)[:size/2]
			for i, n := range away {
				if n.stop(); i == 0 {
					c.wipe(n)
				}
			}
			client := c.dial(leader)
			for i := range changes {
				require.Zero(t, c.setQuota(client, fmt.Sprint("client", i), 1000))
			}
			assert.Contains(t, c.znodes(), fmt.Sprint("/config/clients/client", changes-1), "an acknowledged change is in ZooKeeper")
			c.start(away...)
			c.await(func(s *api.Status) bool {
				return s.NodeID == s.LeaderID && !slices.ContainsFunc(s.Voters, func(v api.Voter) bool { return !v.Up })
			})
			leader.stop()
			c.start(leader)
			c.await(settled(phases.DualWrite))

			assert.Contains(t, c.must("handover", "--confirm", clusterID, "--wait", "30s"), "the phase is handed-over")
			var end int64
			for _, n := range c.nodes {
				require.Zero(t, c.exitCode(n))
				assert.Contains(t, n.stdout.String(), filepath.Join(n.dir, "kraftbridge-stock.properties"))
				log, err := kraftwriter.ReadDirectory(n.dir)
				require.NoError(t, err)
				assert.Len(t, slices.Collect(log.Image.QuotaEntities()), changes)
				assert.Equal(t, metadata.MigrationDone, log.Image.MigrationState())
				assert.True(t, end == 0 || end == log.EndOffset)
				end = log.EndOffset
				snapshots, _ := filepath.Glob(filepath.Join(n.dir, "__cluster_metadata-0", "*.checkpoint"))
				assert.Len(t, snapshots, 1, "the log was compacted")

				c.start(n)
				assert.Zero(t, c.exitCode(n), "a later start does not serve again")
			}
			code, output := c.run("status", "--zookeeper", c.zooKeeper.Connect())
			assert.Equal(t, 3, code, "no controller runs")
			assert.Contains(t, output, "closed: cluster: the handover has begun")
		})
	}
}

func TestAWipedQuorumLeavesAClaimedZooKeeperAlone(t *testing.T) {
	c := newCluster(t, 3, nil)
	c.start(c.nodes...)
	c.await(settled(phases.Mirror))
	c.must("takeover", "--wait", "30s")
	for _, n := range c.nodes {
		c.wipe(n)
	}
	before := c.znodes()
	c.start(c.nodes...)
	status := c.await(func(s *api.Status) bool { return strings.Contains(strings.Join(s.Waiting, ""), "owns ZooKeeper") })
	assert.Equal(t, phases.Starting, status.Phase)
	assert.Equal(t, before, c.znodes())
}

func TestAdminChangesFailRetriablyWhileZooKeeperIsAway(t *testing.T) {
	c := newCluster(t, 1, nil)
	c.start(c.nodes...)
	c.await(settled(phases.Mirror))
	c.must("takeover")
	client := c.dial(c.leader(phases.DualWrite))

	realtest.KillZooKeeper(c.zooKeeper)
	status := c.await(func(s *api.Status) bool { return len(s.Warnings) > 0 })
	assert.Equal(t, kerr.RequestTimedOut.Code, c.setQuota(client, "refused", 1))
	assert.Equal(t, status.EndOffset, c.await(func(*api.Status) bool { return true }).EndOffset)
	code, output := c.run("handover", "--confirm", clusterID)
	assert.Equal(t, 3, code, output)

	c.nodes[0].stop()
	c.start(c.nodes[0])
	c.await(func(s *api.Status) bool { return s.Phase == phases.DualWrite && s.LeaderID >= 0 })
	require.NoError(t, c.zooKeeper.Start(t.Context()))
	assert.Zero(t, c.setQuota(c.dial(c.leader(phases.DualWrite)), "accepted", 1))
}

func TestTheOneWayStepNeedsThisClustersID(t *testing.T) {
	c := newCluster(t, 1, nil)
	c.start(c.nodes...)
	c.await(settled(phases.Mirror))
	code, output := c.run("handover", "--confirm", clusterID)
	assert.Equal(t, 3, code)
	assert.Contains(t, output, "the phase is mirror")

	c.must("takeover")
	code, output = c.run("handover", "--confirm", "AAAAAAAAAAAAAAAAAAAAAg")
	assert.Equal(t, 1, code)
	assert.Contains(t, output, "nothing was changed: this is cluster "+clusterID)
	code, _ = c.run("handover")
	assert.Equal(t, 2, code)
	assert.True(t, c.await(settled(phases.DualWrite)).Rollback.Open)
}

func TestABrokerThatLacksTheFlagInDualWriteIsNamed(t *testing.T) {
	c := newCluster(t, 1, nil)
	c.start(c.nodes...)
	c.await(settled(phases.Mirror))
	c.must("takeover")
	c.create("/brokers/ids/7", `{"version":4,"endpoints":["PLAINTEXT://127.0.0.1:1"]}`)
	warning := c.await(func(s *api.Status) bool { return len(s.Warnings) > 0 }).Warnings[0]
	assert.Equal(t, "broker 7", warning.Subject)
	assert.Contains(t, warning.Remedy, "config mirror")
	code, output := c.run("handover", "--confirm", clusterID)
	assert.Equal(t, 3, code)
	assert.Contains(t, output, "broker 7: runs in ZooKeeper mode")
}

func TestALostClaimEndsTheControllerAndIsRolledBack(t *testing.T) {
	c := newCluster(t, 1, nil)
	c.start(c.nodes...)
	c.await(settled(phases.Mirror))
	c.must("takeover")
	client := c.dial(c.leader(phases.DualWrite))

	c.electBroker()
	before := c.znodes()
	c.await(func(s *api.Status) bool { return s.ClaimLost() && s.NextCommand == "migrator rollback" })
	assert.Equal(t, kerr.NotController.Code, c.setQuota(client, "refused", 1))
	assert.Contains(t, c.must("rollback"), "broker 1 is the controller")
	assert.Equal(t, before, c.znodes())
	assert.Equal(t, "/kraftbridge", c.await(settled(phases.Mirror)).Warnings[0].Subject)
	c.must("takeover", "--wait", "30s")
}
