package archive

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/zktree"
)

func TestOnlyThisClustersZnodesAreArchivedAndRemoved(t *testing.T) {
	theirs := map[string]string{ // each znode, and what is listed for it
		"/admin/x": "/admin/x", "/brokers/seqid/x": "/brokers/seqid/x", "/brokers/ids/x": "/brokers/ids/x", "/config": "/config",
		"/cluster/b/config/users/admin": "/cluster/b", "/config/changes/log": "/config/changes/log", "/config/users/db.url": "/config/users/db.url",
		"/config/users/app/note": "/config/users/app/note", "/consumers/b/config/users/admin": "/consumers/b", "/consumers/billing": "/consumers/billing",
		"/consumers/old/lock": "/consumers/old/lock", "/feature": "/feature", "/isr_change_notification/x": "/isr_change_notification/x",
		"/kafka-acl/b/x": "/kafka-acl/b", "/zookeeper/config": "/zookeeper",
	}
	m, listed := stopped(t), []string{}
	for path, top := range theirs {
		m.Set(path, []byte("hunter2"))
		listed = append(listed, top)
	}
	m.Put(zktree.Node{Path: "/cluster/locked", Err: zktree.ErrNoAuth})
	listed = append(listed, "/cluster/locked")

	path := filepath.Join(t.TempDir(), "archive")
	saved, err := Archive(t.Context(), m, path)
	require.NoError(t, err)
	require.ElementsMatch(t, listed, saved.Omitted)
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NotContains(t, string(text), "hunter2")
	backup := load(t, save(t, m, false))
	require.NotNil(t, backup.find("/config/users/db.url"), "brokers read it, so a backup has it")
	require.Nil(t, backup.find("/cluster/b"))

	removal, err := Remove(t.Context(), m, path)
	require.NoError(t, err)
	require.ElementsMatch(t, listed, removal.Kept)
	removal, err = Remove(t.Context(), m, path)
	require.NoError(t, err)
	require.Zero(t, removal.Removed)
	left := contents(t, m)
	for path := range theirs {
		require.Contains(t, left[path], "hunter2", path)
	}
	require.NotContains(t, left["/config/users/app"], "stored_key", "a parent that must stay is emptied")
	require.NotContains(t, left, "/brokers/topics")
	_, err = Restore(t.Context(), zktree.NewMemory(), load(t, path))
	require.NoError(t, err)
}

func TestEveryZnodeOfARealClusterIsRecognised(t *testing.T) {
	samples, err := filepath.Glob("../../../testdata/znodes-*.jsonl")
	require.NoError(t, err)
	require.NotEmpty(t, samples)
	for _, sample := range samples {
		file, err := os.Open(sample)
		require.NoError(t, err)
		tree, _, err := zktree.ReadDump(file)
		require.NoError(t, err)
		require.NoError(t, file.Close())
		tree.Remove("/zookeeper")
		others, err := Others(t.Context(), tree)
		require.NoError(t, err)
		require.Empty(t, others, sample)
	}
}
