//go:build kafka

package node_test

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/bridge/api"
	"kraftbridge/internal/cli"
	"kraftbridge/internal/kafka/logclient"
	"kraftbridge/internal/kafka/transport"
	"kraftbridge/internal/ops/compare"
	"kraftbridge/phases"
	"kraftbridge/testenv"
	"kraftbridge/verify"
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

// awaitDifferences waits until a stored dump and a view differ in exactly the wanted ways.
func (c *cluster) awaitDifferences(dump, view string, want []verify.Difference) {
	args := []string{"verify", "dump:testdata/" + dump, view, "--password-secret-file", secretFile(c.t), "--output", "json"}
	c.eventually("the comparison with "+dump, func() error {
		var stdout, stderr syncBuffer
		var report compare.Report
		cli.Run(c.t.Context(), args, strings.NewReader(""), &stdout, &stderr)
		if json.Unmarshal([]byte(stdout.String()), &report) != nil || len(report.Blockers) > 0 || !slices.Equal(report.Differences, want) {
			return errors.New(stdout.String() + stderr.String())
		}
		return nil
	})
}

func TestStoredDirectoriesAndDumpsOpenWhole(t *testing.T) {
	// The stored token has expired, so a node in charge removes it. One that had lost it would leave it in ZooKeeper, and diverge.
	swept := []verify.Difference{{Kind: verify.Missing, Resource: "token 7ewG2NjESPyEK9rLlB7qmw", Left: "present"}}
	for phase, differences := range map[phases.Phase][]verify.Difference{phases.Mirror: nil, phases.DualWrite: swept} {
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
			c.await(func(s *api.Status) bool { return s.Phase == phase && s.LeaderID == n.id })
			c.awaitDifferences(dump, "controller://"+n.address, differences)
			n.stop()

			n.properties["zookeeper.connect"] = zooKeeper
			c.start(n)
			require.Zero(t, c.await(settled(phase)).Verifier.Divergent)
			if phase == phases.DualWrite {
				c.must("handover", "--confirm", clusterID)
				c.awaitDifferences(dump, "dir:"+n.dir, differences)
			}
		})
	}
}

func TestAStoredDirectoryKeepsEveryKindOfResource(t *testing.T) {
	const dump = "v1/populated.dump"
	c, zooKeeper := stored(t, dump)
	n := c.nodes[0]
	require.NoError(t, os.CopyFS(n.dir, os.DirFS("testdata/v1/populated")))
	n.properties["broker.session.timeout.ms"] = "3600000" // its brokers are gone, and fencing them would change every partition
	c.start(n)
	require.Zero(t, c.await(settled(phases.DualWrite)).Verifier.Divergent)
	c.awaitDifferences(dump, "controller://"+n.address, nil)
	mustRun(t, "verify", "zk://"+zooKeeper, "controller://"+n.address, "--password-secret-file", secretFile(t))

	dialer, err := transport.CommandDialer(nil)
	require.NoError(t, err)
	log, err := logclient.Read(t.Context(), dialer, []string{n.address})
	require.NoError(t, err)
	require.NotEmpty(t, slices.Collect(log.Image.Topics()))
	require.NotEmpty(t, slices.Collect(log.Image.ACLs()))
	require.NotEmpty(t, slices.Collect(log.Image.QuotaEntities()))
	require.NotEmpty(t, slices.Collect(log.Image.Credentials()))
}

func TestAStoredArchiveOpensWhole(t *testing.T) {
	c, zooKeeper := stored(t, "v1/handed-over.archive")
	mustRun(t, "verify", "dump:testdata/v1/dual-write.dump", "zk://"+zooKeeper, "--password-secret-file", secretFile(t))
	code, output := c.run("status", "--zookeeper", zooKeeper)
	require.Equal(t, 3, code, "no controller runs")
	require.Contains(t, output, "handed-over")
}

func secretFile(t testing.TB) string {
	path := filepath.Join(t.TempDir(), "secret")
	require.NoError(t, os.WriteFile(path, []byte("lab-encoder-secret"), 0o600))
	return path
}
