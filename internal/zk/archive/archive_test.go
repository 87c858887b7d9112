package archive

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/zk/znode"
	"kraftbridge/zktree"
)

var brokersOnly = zktree.ACL{Scheme: "sasl", ID: "kafka", Perms: 31}

// sample is a real cluster's tree in dual-write, with additions that need several multis.
func sample(t *testing.T) *zktree.Memory {
	file, err := os.Open("../../../testdata/znodes-3.9.2-dual-write.jsonl")
	require.NoError(t, err)
	defer file.Close()
	m, _, err := zktree.ReadDump(file)
	require.NoError(t, err)
	m.Put(zktree.Node{Path: "/config/users/guarded", Data: []byte(`{"version":1,"config":{}}`), Version: 2500}, brokersOnly)
	for i := range 1500 {
		m.Set(fmt.Sprint("/consumers/old/offsets/t/", i), []byte("7"))
	}
	m.Set(znode.MarkerPath, []byte("{}"))
	return m
}

// stopped is sample after its brokers have left.
func stopped(t *testing.T) *zktree.Memory {
	m := sample(t)
	for id := range int32(4) {
		m.Remove(znode.BrokerPath(id))
	}
	return m
}

func save(t *testing.T, tree zktree.Reader, redact bool) string {
	path := filepath.Join(t.TempDir(), "kafka.dump")
	_, err := Save(t.Context(), tree, path, redact)
	require.NoError(t, err)
	return path
}

func load(t *testing.T, path string) *Dump {
	dump, err := Load(t.Context(), path)
	require.NoError(t, err)
	return dump
}

// contents describes each znode by all that a restore keeps.
func contents(t *testing.T, tree zktree.Reader) map[string]string {
	found := map[string]string{}
	require.NoError(t, zktree.Walk(t.Context(), tree, []string{"/"}, func(node zktree.Node) error {
		acls, err := tree.ACLs(t.Context(), node.Path)
		found[node.Path] = fmt.Sprintf("%q null=%t %d %v", node.Data, node.Data == nil, node.Version, acls)
		return err
	}))
	return found
}

// failAt loses the nth multi, or only its reply. It reports whether that came about.
func failAt(m *zktree.Memory, n int, applied bool) *bool {
	failed := new(bool)
	m.OnMulti(func(_ []zktree.Op, apply func() error) error {
		if n--; n != 0 {
			return apply()
		}
		if *failed = true; applied {
			return errors.Join(apply(), zktree.ErrConnectionLost)
		}
		return zktree.ErrConnectionLost
	})
	return failed
}

func TestSave(t *testing.T) {
	m := sample(t)
	m.Set("/solr", []byte("another program"))
	path := save(t, m, false)
	stat, err := os.Stat(path)
	require.NoError(t, err)
	require.Equal(t, fs.FileMode(0o600), stat.Mode())
	dump := load(t, path)
	require.NotEmpty(t, dump.Info.ClusterID)
	require.NotNil(t, dump.find(znode.MarkerPath))
	require.Nil(t, dump.find("/solr"))

	_, err = Save(t.Context(), m, path, true)
	require.ErrorIs(t, err, fs.ErrExist)
	require.Equal(t, dump.digest, load(t, path).digest)
	_, err = Save(t.Context(), zktree.NewMemory(), path+"2", false)
	require.ErrorIs(t, err, znode.ErrNoCluster)
	_, err = Save(t.Context(), lostMidway{m}, path+"2", false)
	require.ErrorIs(t, err, zktree.ErrConnectionLost)
	_, err = Save(t.Context(), m, filepath.Join(path+"2", "x"), false)
	require.ErrorIs(t, err, fs.ErrNotExist)
	files, err := os.ReadDir(filepath.Dir(path))
	require.NoError(t, err)
	require.Len(t, files, 1, "a failure leaves nothing behind")
}

type lostMidway struct{ zktree.Reader }

func (lostMidway) ACLs(context.Context, ...string) ([][]zktree.ACL, error) {
	return nil, zktree.ErrConnectionLost
}

func TestIncompleteDumpsAreRefused(t *testing.T) {
	m := sample(t)
	m.Set("/cluster/other", []byte("their-secret"))
	redacted := save(t, m, true)
	_, err := Load(t.Context(), redacted)
	require.ErrorContains(t, err, "redacted")
	text, err := os.ReadFile(redacted)
	require.NoError(t, err)
	require.NotContains(t, string(text), "their-secret")
	nodes, err := m.Get(t.Context(), "/config/users/app")
	require.NoError(t, err)
	_, key, found := strings.Cut(string(nodes[0].Data), "stored_key=")
	require.True(t, found)
	require.NotContains(t, string(text), key[:20])

	m.Put(zktree.Node{Path: "/config/users/app", Err: zktree.ErrNoAuth})
	_, err = Load(t.Context(), save(t, m, false))
	require.ErrorContains(t, err, "/config/users/app")
}

func TestRestoreSurvivesEveryInterruption(t *testing.T) {
	m := sample(t)
	m.Set("/config/changes/config_change_0000000900", []byte("{}"))
	dump := load(t, save(t, m, false))
	want := contents(t, stopped(t))
	for path := range want {
		if strings.Contains(path, "_0000000") {
			delete(want, path)
		}
	}
	for n := 2; ; n++ {
		target := zktree.NewMemory()
		failed := failAt(target, n/2, n%2 == 1)
		result, err := Restore(t.Context(), target, dump)
		if _, unfinished := contents(t, target)[progressPath]; *failed && (unfinished || n == 2) {
			require.ErrorIs(t, err, zktree.ErrConnectionLost)
			result, err = Restore(t.Context(), target, dump)
			require.NoError(t, err)
			require.Equal(t, unfinished, result.Resumed)
		}
		require.Equal(t, want, contents(t, target))
		if !*failed {
			require.NoError(t, err)
			require.Greater(t, n, 10)
			require.Equal(t, []string{"/controller", "/migration", "/kraftbridge"}, result.Claims)
			require.Equal(t, len(want)-1, result.Znodes)
			return
		}
	}
}

func TestRestoreRefuses(t *testing.T) {
	dump := load(t, save(t, sample(t), false))
	interrupted := func(m *zktree.Memory) {
		failAt(m, 3, false)
		_, err := Restore(t.Context(), m, dump)
		require.Error(t, err)
	}
	for want, prepare := range map[string]func(*zktree.Memory){
		"not empty: it holds brokers": func(m *zktree.Memory) { m.Set("/zookeeper", nil); m.Set("/brokers", nil) },
		"another dump":                func(m *zktree.Memory) { m.Set(progressPath, []byte("{}")) },
		"something else has written":  func(m *zktree.Memory) { interrupted(m); m.Set("/admin", []byte("x")) },
	} {
		target := zktree.NewMemory()
		prepare(target)
		before := contents(t, target)
		_, err := Restore(t.Context(), target, dump)
		require.ErrorContains(t, err, want)
		require.Equal(t, before, contents(t, target))
	}
	for want, line := range map[string]string{
		"follow its parent": `{"path":"/a/b"}`,
		"data version -1":   `{"path":"/a","version":-1}`,
		"hid a password":    `{"path":"/a","acl":[{"scheme":"digest","id":"kafka:x","perms":31}]}`,
		"larger than":       `{"path":"/a","data":"` + strings.Repeat("x", 1<<20) + `"}`,
	} {
		path, target := filepath.Join(t.TempDir(), "lines"), zktree.NewMemory()
		require.NoError(t, os.WriteFile(path, []byte(line), 0o600))
		_, err := Restore(t.Context(), target, load(t, path))
		require.ErrorContains(t, err, want)
		require.Len(t, contents(t, target), 1)
	}
}

func TestRemoveTouchesOnlyKafkaAndCanBeRepeated(t *testing.T) {
	for n := 1; ; n++ {
		m := stopped(t)
		m.Set("/solr/x", nil)
		m.Set("/config/dubbo/x", []byte("theirs"))
		path := save(t, m, false)
		m.Set("/config/dubbo/x", []byte("changed"))
		m.Set(znode.MarkerPath, []byte("changed"))
		failed := failAt(m, n, false)
		if _, err := Remove(t.Context(), m, path); *failed {
			require.ErrorIs(t, err, zktree.ErrConnectionLost)
			require.Contains(t, contents(t, m), znode.ClusterIDPath, "it goes last")
		}
		removal, err := Remove(t.Context(), m, path)
		require.NoError(t, err)
		require.Equal(t, []string{"/config/dubbo", "/solr"}, removal.Kept)
		require.ElementsMatch(t, []string{"/", "/solr", "/solr/x", "/config", "/config/dubbo", "/config/dubbo/x", znode.MarkerPath},
			slices.Collect(maps.Keys(contents(t, m))))
		if !*failed {
			require.Greater(t, n, 2)
			require.Zero(t, removal.Removed)
			return
		}
	}
}

func TestZnodesBelowKafkasLeavesAreAnotherPrograms(t *testing.T) {
	m := stopped(t)
	m.Set("/feature/flags/beta", []byte("hunter2"))
	m.Set("/migration/schema", []byte("hunter2"))
	redacted, err := os.ReadFile(save(t, m, true))
	require.NoError(t, err)
	require.NotContains(t, string(redacted), "hunter2")

	removal, err := Remove(t.Context(), m, save(t, m, false))
	require.NoError(t, err)
	require.Equal(t, []string{"/feature/flags", "/migration/schema"}, removal.Kept)
	require.Contains(t, contents(t, m), "/feature/flags/beta")
}

func TestRemoveRefusesWhatIsNotSaved(t *testing.T) {
	for _, node := range []zktree.Node{
		{Path: "/brokers/topics/new"},
		{Path: "/consumers/old/offsets/t/0", Data: []byte("7"), Version: 1},
		{Path: "/cluster/id", Data: []byte(`{"version":"1","id":"another"}`)},
		{Path: "/brokers/ids/1", Ephemeral: true},
		{Path: "/config/users", Err: zktree.ErrNoAuth},
	} {
		m := stopped(t)
		path := save(t, m, false)
		m.Put(node)
		before := contents(t, m)
		_, err := Remove(t.Context(), m, path)
		require.ErrorContains(t, err, node.Path)
		require.Equal(t, before, contents(t, m))
	}
}
