//go:build kafka

package cli

import (
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"testing"
	"time"

	gozk "github.com/go-zookeeper/zk"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"kraftbridge/internal/ops/plan"
	"kraftbridge/internal/test/realtest"
	zkclient "kraftbridge/internal/zk/client"
	"kraftbridge/testenv"
	"kraftbridge/zktree"
)

func findingAt(plan plan.Plan, code string) (paths []string) {
	for _, finding := range plan.Findings {
		if finding.Code == code {
			paths = append(paths, finding.Path)
		}
	}
	return paths
}

// plantReadOnly creates a sample's znodes under /kafka, and takes away every
// right but reading. The session stays open until the test ends.
func plantReadOnly(t *testing.T, zk *testenv.ZooKeeper, sample string) {
	conn, err := zkclient.Connect(t.Context(), zk.Connect()+"/kafka", nil, zerolog.Nop())
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	require.NoError(t, conn.CreateChroot(t.Context()))
	file, err := os.Open(sample)
	require.NoError(t, err)
	defer file.Close()
	tree, _, err := zktree.ReadDump(file)
	require.NoError(t, err)
	tree.Set("/consumers/billing/offsets/orders/0", []byte("17"))
	top, err := tree.List(t.Context(), "/")
	require.NoError(t, err)
	paths := []string{"/", "/kafka"}
	for _, name := range top[0].Names {
		if name == "zookeeper" {
			continue
		}
		require.NoError(t, zktree.Walk(t.Context(), tree, []string{"/" + name}, func(node zktree.Node) error {
			paths = append(paths, "/kafka"+node.Path)
			return conn.Multi(t.Context(), zktree.Op{Kind: zktree.OpCreate, Path: node.Path, Data: node.Data})
		}))
	}
	owner, _, err := gozk.Connect([]string{zk.Connect()}, time.Minute, gozk.WithLogger(log.New(io.Discard, "", 0)))
	require.NoError(t, err)
	defer owner.Close()
	for _, path := range paths {
		_, err := owner.SetACL(path, gozk.WorldACL(gozk.PermRead), zktree.AnyVersion)
		require.NoError(t, err, path)
	}
	require.ErrorIs(t, conn.Multi(t.Context(), zktree.Op{Kind: zktree.OpCreate, Path: "/brokers/x"}), zktree.ErrNoAuth)
}

func TestPlanAndDumpWithReadRightsOnly(t *testing.T) {
	for version, whitelist := range map[string]string{"2.5.1": "*", "3.9.2": "srvr"} {
		t.Run(version, func(t *testing.T) {
			options := testenv.ZooKeeperOptions{Settings: testenv.Properties{"4lw.commands.whitelist": whitelist}}
			zk, err := realtest.Env(t).StartZooKeeper(t.Context(), realtest.Release(t, version), options)
			require.NoError(t, err)
			empty := invoke(t, "plan --zookeeper "+zk.Connect())
			require.Equal(t, exitFailed, empty.code)
			require.Contains(t, empty.stderr, "no Kafka cluster")

			sample := "../../testdata/znodes-" + version + ".jsonl"
			plantReadOnly(t, zk, sample)
			dump := filepath.Join(t.TempDir(), "dump")

			plan := planned(t, "--zookeeper "+zk.Connect()+"/kafka", exitOK)
			require.Equal(t, planned(t, "--dump "+sample, exitOK).Inventory, plan.Inventory)
			for _, command := range []string{"plan --zookeeper ", "dump --file " + dump + " --zookeeper ", "verify dump:" + sample + " zk://"} {
				for _, chroot := range []string{"", "/kafak"} {
					wrong := invoke(t, command+zk.Connect()+chroot)
					require.Equal(t, exitFailed, wrong.code)
					require.Contains(t, wrong.stderr, "a cluster is under /kafka")
				}
			}
			invoke(t, "dump --file "+dump+" --zookeeper "+zk.Connect()+"/kafka").ok(t)
			require.Equal(t, plan.Inventory, planned(t, "--dump "+dump, exitOK).Inventory)
			require.Equal(t, []string{"/consumers/billing"}, findingAt(plan, "old-consumer"))
			require.NotEmpty(t, findingAt(plan, "secured-znodes"))
			if whitelist == "*" {
				require.NotEmpty(t, findingAt(plan, "old-zookeeper"))
				require.Equal(t, []string{"127.0.0.1"}, findingAt(plan, "zookeeper-client"))
				require.Contains(t, fmt.Sprint(plan.Findings), "1 ZooKeeper session is open", "the test's, and not the plan's own")
			} else {
				require.Empty(t, findingAt(plan, "old-zookeeper"))
				require.Contains(t, fmt.Sprint(plan.Unchecked), "could not check "+zk.Connect()+`, which has 1 connection: "cons" is not in its 4lw.commands.whitelist`)
			}
		})
	}
}
