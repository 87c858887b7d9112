//go:build kafka

package cli_test

import (
	"encoding/json"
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

func TestDumpAndRestore(t *testing.T) {
	for _, version := range []string{"3.9.2", "2.5.1"} {
		t.Run(version, func(t *testing.T) {
			server, err := realtest.Env(t).StartZooKeeper(t.Context(), realtest.Release(t, version), testenv.ZooKeeperOptions{})
			require.NoError(t, err)
			testDumpAndRestore(t, server.Connect())
		})
	}
}

func testDumpAndRestore(t *testing.T, address string) {
	dir := t.TempDir()
	run := func(exit int, command, chroot, file string, more ...string) string {
		t.Helper()
		var out strings.Builder
		args := append([]string{command, "--zookeeper", address + chroot, "--file", filepath.Join(dir, file)}, more...)
		require.Equal(t, exit, cli.Run(t.Context(), args, nil, &out, &out), out.String())
		return out.String()
	}
	znodes := func(name string) (lines []string) {
		file, err := os.Open(filepath.Join(dir, name))
		require.NoError(t, err)
		defer file.Close()
		_, err = zktree.ScanDump(file, func(node zktree.Node, acl []zktree.ACL) error {
			lines = append(lines, fmt.Sprintf("%s %q %t %d %v", node.Path, node.Data, node.Data == nil, node.Version, acl))
			return nil
		})
		require.NoError(t, err)
		return lines
	}
	sample, err := os.ReadFile("../../testdata/znodes-3.9.2-dual-write.jsonl")
	require.NoError(t, err)
	sample = append(sample, `{"path":"/config/topics/busy","data":"{}","version":2500,"acl":[{"scheme":"ip","id":"127.0.0.1","perms":31}]}`...)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "sample"), sample, 0o600))

	require.Contains(t, run(0, "restore", "/kafka", "sample"), "delete /controller, /migration")
	require.Contains(t, run(1, "restore", "/kafka", "sample"), "not empty")
	require.Contains(t, run(1, "dump", "", "none"), "/kafka")
	var info zktree.DumpInfo
	require.NoError(t, json.Unmarshal([]byte(run(0, "dump", "/kafka", "first", "--output", "json")), &info))
	require.Len(t, znodes("first"), info.Znodes)
	require.Contains(t, znodes("first"), `/config/topics/busy "{}" false 2500 [{ip 127.0.0.1 31}]`)
	require.Contains(t, run(1, "dump", "/kafka", "first"), "already exists")

	run(0, "restore", "/copies/one", "first")
	run(0, "dump", "/copies/one", "second")
	require.Equal(t, znodes("first"), znodes("second"))
	run(0, "dump", "/kafka", "redacted", "--redact")
	require.Contains(t, run(1, "restore", "/copies/two", "redacted"), "is redacted")

	tree, err := zkclient.Connect(t.Context(), address+"/kafka", nil, zerolog.Nop())
	require.NoError(t, err)
	defer tree.Close()
	require.NoError(t, tree.Multi(t.Context(), zktree.Op{
		Kind: zktree.OpCreate, Path: "/config/users/hidden", ACL: []zktree.ACL{{Scheme: "digest", ID: "kafka:AAAA", Perms: 31}},
	}))
	require.Contains(t, run(3, "dump", "/kafka", "partial"), "/config/users/hidden")
}
