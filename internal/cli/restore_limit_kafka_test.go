//go:build kafka

package cli_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"kraftbridge/internal/cli"
	"kraftbridge/internal/test/realtest"
	zkclient "kraftbridge/internal/zk/client"
	"kraftbridge/testenv"
	"kraftbridge/zktree"
)

func TestRestoreAndPlanGoByTheServersLimit(t *testing.T) {
	for version, limit := range map[string]int{"3.9.2": 2_345_678, "2.5.1": 400_000} {
		t.Run(version, func(t *testing.T) {
			server, err := realtest.Env(t).StartZooKeeper(t.Context(), realtest.Release(t, version),
				testenv.ZooKeeperOptions{JVMFlags: []string{fmt.Sprint("-Djute.maxbuffer=", limit)}})
			require.NoError(t, err)
			run := func(exit int, args ...string) string {
				t.Helper()
				var out strings.Builder
				require.Equal(t, exit, cli.Run(t.Context(), append(args, "--zookeeper", server.Connect()), nil, &out, &out), out.String())
				return out.String()
			}
			const path = "/config/clients/big"
			data := func(size int) string { return `{"version":1,"config":{}` + strings.Repeat(" ", size-25) + "}" }
			dump := func(size int) string {
				sample, err := os.ReadFile("../../testdata/znodes-3.9.2-dual-write.jsonl")
				require.NoError(t, err)
				file := filepath.Join(t.TempDir(), "dump")
				require.NoError(t, os.WriteFile(file, fmt.Appendf(sample, `{"path":%q,"data":%q}`, path, data(size)), 0o600))
				return file
			}
			require.Contains(t, run(1, "restore", "--file", dump(limit)), fmt.Sprintf("(%d bytes); raise -Djute.maxbuffer", limit))
			run(0, "restore", "--file", dump(limit-20_000))
			out := run(3, "plan") // the sample is claimed by a controller
			require.Contains(t, out, "large-znode")
			require.NotContains(t, out, "znode-too-large")

			tree, err := zkclient.Connect(t.Context(), server.Connect(), nil, zerolog.Nop())
			require.NoError(t, err)
			defer tree.Close()
			measured, err := tree.Measure(t.Context())
			require.NoError(t, err)
			require.Equal(t, limit, measured)
			fullest := zktree.Op{Kind: zktree.OpSet, Path: path, Version: zktree.AnyVersion}
			fullest.Data = []byte(data(limit - zktree.MultiOverhead - tree.Size(fullest)))
			require.NoError(t, tree.Multi(t.Context(), fullest))
			require.Contains(t, run(3, "plan"), "znode-too-large")
		})
	}
}
