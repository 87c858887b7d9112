//go:build kafka

package node_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/bridgeapi"
	"kraftbridge/internal/cli"
	"kraftbridge/phases"
	"kraftbridge/testenv"
)

// stored returns a cluster of one node, not yet started, whose ZooKeeper has been restored from a stored file.
func stored(t *testing.T, file string) (c *cluster, zooKeeper string) {
	c = newCluster(t, 1, testenv.Properties{"password.encoder.secret": "lab-encoder-secret"})
	c.create("/restored", "")
	zooKeeper = c.zooKeeper.Connect() + "/restored"
	c.nodes[0].properties["zookeeper.connect"] = zooKeeper
	mustRun(t, "restore", "--zookeeper", zooKeeper, "--file", filepath.Join("testdata", file))
	return c, zooKeeper
}

func mustRun(t *testing.T, args ...string) {
	var out syncBuffer
	require.Zero(t, cli.Run(t.Context(), args, strings.NewReader(""), &out, &out), out.String())
}

func TestStoredDirectoriesAndDumpsOpenWhole(t *testing.T) {
	for _, phase := range []phases.Phase{phases.Mirror, phases.DualWrite} {
		t.Run(string(phase), func(t *testing.T) {
			dump := "v1/" + string(phase) + ".dump"
			c, zooKeeper := stored(t, dump)
			n := c.nodes[0]
			require.NoError(t, os.CopyFS(n.dir, os.DirFS("testdata/v1/"+string(phase))))

			// With no ZooKeeper to copy, all that the node serves comes from its directory.
			nowhere, err := c.env.FreeAddr()
			require.NoError(t, err)
			n.properties["zookeeper.connect"] = nowhere
			c.start(n)
			c.await(func(s *bridgeapi.Status) bool { return s.Phase == phase && s.LeaderID == n.id })
			secret := secretFile(t)
			mustRun(t, "verify", "dump:testdata/"+dump, "controller://"+n.address, "--password-secret-file", secret)
			n.stop()

			n.properties["zookeeper.connect"] = zooKeeper
			c.start(n)
			require.Zero(t, c.await(settled(phase)).Verifier.Divergent)
			if phase == phases.DualWrite {
				c.must("handover", "--confirm", clusterID)
				mustRun(t, "verify", "dump:testdata/"+dump, "dir:"+n.dir, "--password-secret-file", secret)
			}
		})
	}
}

func TestAStoredArchiveOpensWhole(t *testing.T) {
	c, zooKeeper := stored(t, "v1/handed-over.archive")
	mustRun(t, "verify", "dump:testdata/v1/dual-write.dump", "zk://"+zooKeeper, "--password-secret-file", secretFile(t))
	require.Contains(t, c.must("status", "--zookeeper", zooKeeper), "handed-over")
}

func secretFile(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "secret")
	require.NoError(t, os.WriteFile(path, []byte("lab-encoder-secret"), 0o600))
	return path
}
