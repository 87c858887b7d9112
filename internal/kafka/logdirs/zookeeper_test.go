package logdirs

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestForZooKeeperChangesOnlyTheVersion(t *testing.T) {
	formatted, migrated, empty := t.TempDir(), t.TempDir(), t.TempDir()
	path := filepath.Join(formatted, MetaFile)
	require.NoError(t, os.WriteFile(path, []byte("#\ncluster.id=c\ndirectory.id=d\nnode.id=7\nversion=1\n"), 0o640))
	require.NoError(t, os.WriteFile(filepath.Join(migrated, MetaFile), []byte("cluster.id=c\nbroker.id=7\n"), 0o644))
	dirs := []string{migrated, empty, formatted}

	changed, err := ForZooKeeper(dirs)
	require.NoError(t, err)
	require.Equal(t, []string{formatted}, changed)
	meta, err := ReadMeta(formatted)
	require.NoError(t, err)
	require.Equal(t, &Meta{Version: 0, Broker: 7, ClusterID: "c", DirectoryID: "d"}, meta)
	info, err := os.Stat(path)
	require.NoError(t, err)
	require.EqualValues(t, 0o640, info.Mode())

	changed, err = ForZooKeeper(dirs)
	require.NoError(t, err)
	require.Empty(t, changed)

	require.NoError(t, os.WriteFile(path, []byte("cluster.id=c\nversion=1\n"), 0o640))
	_, err = ForZooKeeper(dirs)
	require.ErrorContains(t, err, "node.id: not set")
}
