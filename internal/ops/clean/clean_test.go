package clean

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/kafka/props"
)

func write(t *testing.T, dir, name, text string) string {
	path := filepath.Join(dir, name)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func clean(t *testing.T, path string, open error, more ...string) (err error) {
	items, err := Find(t.Context(), append(more, path), func(context.Context, *props.Props, string, int32) error { return open })
	require.NoError(t, err)
	for _, item := range items {
		err = errors.Join(err, item.Remove())
	}
	return err
}

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

func names(t *testing.T, dir string) (names []string) {
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

var errOpen = errors.New("rollback is open")

func TestANodeKeepsItsFilesUntilItIsHandedOver(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"kraftbridge.db", "kraftbridge-snapshot-1", "kraftbridge-takeover-1.dump", ".kraftbridge-takeover-2.dump.7", stockFile, "theirs"} {
		write(t, dir, name, "")
	}
	const kept = "process.roles=controller\nzookeeper.connect=zk\nssl.key.password=live\n"
	file := write(t, t.TempDir(), "controller.properties", kept+"password.encoder.secret=s\nzookeeper.ssl.keystore.password=s\nlog.dirs="+dir+"\n")
	require.ErrorContains(t, clean(t, file, nil), "has not been handed over")
	write(t, dir, "meta.properties", "cluster.id=c")
	require.ErrorContains(t, clean(t, file, errOpen), errOpen.Error())
	require.Len(t, names(t, dir), 7)

	require.NoError(t, clean(t, file, nil))
	require.Equal(t, []string{stockFile, "meta.properties", "theirs"}, names(t, dir))
	require.Equal(t, kept+"log.dirs="+dir+"\n", read(t, file))
	require.NoError(t, clean(t, file, errOpen), "with nothing left there is nothing to ask")
}

func TestANodesFileIsNoCopyJustBecauseItsDirectoryIsNotHere(t *testing.T) {
	broker := write(t, t.TempDir(), "broker", "process.roles=broker")
	for dir, more := range map[string][]string{"/no/such/dir": nil, "relative": {broker}} {
		text := "process.roles=controller\nzookeeper.connect=zk\nssl.key.password=live\nlog.dirs=" + dir
		file := write(t, t.TempDir(), "controller.properties", text)
		require.ErrorContains(t, clean(t, file, nil, more...), dir+" is not here")
		require.Equal(t, text, read(t, file))
	}
}

func TestFiles(t *testing.T) {
	broker := write(t, t.TempDir(), "broker", "process.roles=broker")
	for _, lines := range [][]string{ // those with a secret go
		{"process.roles=broker", "# mine", "#kraftbridge kraft removed: password.encoder.secret=hunter2", "  #kraftbridge dynamic added: hunter2",
			"node.id=1", "password.encoder.old.secret=hunter2", "ssl.key.password=live"},
		{"process.roles=controller", "zookeeper.connect=zk", "log.dirs=/no/such/dir", "ssl.key.password=hunter2", "plugin.licence=hunter2"},
	} {
		before, want := strings.Join(lines, "\r\n")+"\r\n", ""
		for line := range strings.Lines(before) {
			if !strings.Contains(line, "hunter2") {
				want += line
			}
		}
		file := write(t, t.TempDir(), "server.properties", before)
		require.Error(t, clean(t, file, errOpen, broker))
		require.Equal(t, before, read(t, file))
		require.NoError(t, clean(t, file, nil, broker))
		require.Equal(t, want, read(t, file))
	}
	require.ErrorContains(t, clean(t, write(t, t.TempDir(), "f", "zookeeper.connect=zk\npassword.encoder.secret=s"), nil), "ZooKeeper mode")
}

func TestACutoversBuildStaysUntilItIsVerified(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"build.json", "build-6.checkpoint", "build-6.verified", "build-7.checkpoint", "broker-1.json", "before.json", "theirs"} {
		write(t, dir, name, `{"version":1,"epoch":7}`)
	}
	require.ErrorContains(t, clean(t, dir, nil), "cutover verify")
	write(t, dir, "build-7.verified", "")
	require.NoError(t, clean(t, dir, nil))
	require.Equal(t, []string{"theirs"}, names(t, dir))
}

func TestApachesFileLosesItsSecretsOnceItIsFinalized(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "meta.properties", "version=1\ncluster.id=c\nnode.id=91")
	kept := "process.roles=controller\nbridge.controller=apache\nzookeeper.connect=zk\nlog.dirs=" + dir + "\n"
	file := write(t, t.TempDir(), "controller.properties", kept+"password.encoder.secret=s\n")
	require.ErrorContains(t, clean(t, file, errOpen), errOpen.Error())
	require.NoError(t, clean(t, file, nil))
	require.Equal(t, kept, read(t, file))
}
