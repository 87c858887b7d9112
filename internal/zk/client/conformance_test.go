package client

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/zktree"
)

// A subject gives two sessions on a new, empty tree.
type subject func(t *testing.T) (session, other zktree.Session)

// conform holds the tree in memory and real ZooKeeper to the same behaviour.
func conform(t *testing.T, watches bool, open subject) {
	for name, check := range map[string]func(*testing.T, zktree.Session){
		"data": checkData, "refusals": checkRefusals, "versions": checkVersions, "sequence": checkSequence,
		"size": checkSize, "bulk": checkBulk, "ACLs": checkACLs, "context": checkContext,
	} {
		t.Run(name, func(t *testing.T) {
			session, _ := open(t)
			check(t, session)
		})
	}
	t.Run("watch", func(t *testing.T) {
		session, other := open(t)
		if watches {
			checkWatch(t, session, other)
			checkWatchOrder(t, session, other)
			return
		}
		var seen events
		require.ErrorIs(t, session.Watch(t.Context(), seen.add), zktree.ErrWatchUnsupported)
		require.NoError(t, session.Multi(t.Context(), create("/a", "")))
		require.Empty(t, seen.take())
	})
}

func TestMemoryConforms(t *testing.T) {
	for _, watches := range []bool{true, false} {
		conform(t, watches, func(*testing.T) (session, other zktree.Session) {
			m := zktree.NewMemory()
			if !watches {
				m.DisableWatches()
			}
			return m, m
		})
	}
}

func create(path, data string) zktree.Op {
	return zktree.Op{Kind: zktree.OpCreate, Path: path, Data: []byte(data)}
}

func set(path, data string, version int32) zktree.Op {
	return zktree.Op{Kind: zktree.OpSet, Path: path, Data: []byte(data), Version: version}
}

func remove(path string, version int32) zktree.Op {
	return zktree.Op{Kind: zktree.OpDelete, Path: path, Version: version}
}

func get(t *testing.T, r zktree.Reader, path string) zktree.Node {
	t.Helper()
	nodes, err := r.Get(t.Context(), path)
	require.NoError(t, err)
	return nodes[0]
}

type events struct {
	mu   sync.Mutex
	list []zktree.Event
}

func (e *events) add(event zktree.Event) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.list = append(e.list, event)
}

func (e *events) take() []zktree.Event {
	e.mu.Lock()
	defer e.mu.Unlock()
	list := e.list
	e.list = nil
	return list
}

func changes(paths ...string) (list []zktree.Event) {
	for _, path := range paths {
		list = append(list, zktree.Event{Kind: zktree.Changed, Path: path})
	}
	return list
}

func checkData(t *testing.T, s zktree.Session) {
	ctx := t.Context()
	require.NoError(t, s.Multi(ctx))
	require.NoError(t, s.Multi(ctx, zktree.Op{Kind: zktree.OpCreate, Path: "/null"}, create("/null/z", ""), create("/null/é", "\xff\x00")))
	require.NoError(t, s.Multi(ctx, set("/null/é", "\xff\x01", 0)))
	paths := []string{"/null", "/missing", "/null/z", "/null/é"}
	nodes, err := s.Get(ctx, paths...)
	require.NoError(t, err)
	for i, path := range paths {
		require.Equal(t, get(t, s, path), nodes[i], "alone and together")
	}
	czxid := nodes[0].Czxid
	require.Positive(t, czxid)
	require.Greater(t, nodes[3].Mzxid, czxid)
	require.Equal(t, []zktree.Node{
		{Path: "/null", Czxid: czxid, Mzxid: czxid, Children: 2},
		{Path: "/missing", Err: zktree.ErrNoNode},
		{Path: "/null/z", Data: []byte{}, Czxid: czxid, Mzxid: czxid},
		{Path: "/null/é", Data: []byte("\xff\x01"), Version: 1, Czxid: czxid, Mzxid: nodes[3].Mzxid},
	}, nodes)

	listings, err := s.List(ctx, "/", "/null", "/missing", "/null/z")
	require.NoError(t, err)
	require.Equal(t, []zktree.Listing{{Names: []string{"null"}}, {Names: []string{"z", "é"}}, {Err: zktree.ErrNoNode}, {}}, listings)
	nodes, err = s.Get(ctx)
	require.NoError(t, err)
	require.Empty(t, nodes)
}

func checkRefusals(t *testing.T, s zktree.Session) {
	require.NoError(t, s.Multi(t.Context(), create("/a", "old"), create("/a/b", "")))
	for _, c := range []struct {
		op   zktree.Op
		want error
	}{
		{create("/a", ""), zktree.ErrNodeExists},
		{create("/x/y", ""), zktree.ErrNoNode},
		{set("/a", "", 0), zktree.ErrBadVersion}, // the multi has stepped it
		{set("/x", "", zktree.AnyVersion), zktree.ErrNoNode},
		{remove("/a", zktree.AnyVersion), zktree.ErrNotEmpty},
		{remove("/a/b", 3), zktree.ErrBadVersion},
		{zktree.Op{Kind: zktree.OpCheck, Path: "/a/b", Version: 1}, zktree.ErrBadVersion},
		{zktree.Op{Kind: zktree.OpCheck, Path: "/x", Version: zktree.AnyVersion}, zktree.ErrNoNode},
	} {
		err := s.Multi(t.Context(), create("/new", ""), set("/a", "new", 0), c.op, create("/later", ""))
		require.Equal(t, &zktree.OpError{Index: 2, Path: c.op.Path, Err: c.want}, err)
		require.ErrorIs(t, get(t, s, "/new").Err, zktree.ErrNoNode)
		require.Equal(t, "old", string(get(t, s, "/a").Data))
	}
	var refused *zktree.OpError
	require.ErrorAs(t, s.Multi(t.Context(), create("/a/\x01", "")), &refused)
}

func checkVersions(t *testing.T, s zktree.Session) {
	require.NoError(t, s.Multi(t.Context(), create("/a", ""), set("/a", "", 0), set("/a", "", 1), set("/a", "", zktree.AnyVersion)))
	require.EqualValues(t, 3, get(t, s, "/a").Version)
	require.NoError(t, s.Multi(t.Context(), remove("/a", 3), create("/a", ""), set("/a", "lower", 0)))
	require.EqualValues(t, 1, get(t, s, "/a").Version)
}

func checkSequence(t *testing.T, s zktree.Session) {
	next := zktree.Op{Kind: zktree.OpCreateSequential, Path: "/q/n_"}
	require.NoError(t, s.Multi(t.Context(), create("/q", ""), next, next))
	require.NoError(t, s.Multi(t.Context(), remove("/q/n_0000000001", 0)))
	require.NoError(t, s.Multi(t.Context(), next))
	listings, err := s.List(t.Context(), "/q")
	require.NoError(t, err)
	require.Equal(t, []string{"n_0000000000", "n_0000000002"}, listings[0].Names)
}

// The largest multi that the guard lets through is one that the server takes.
func checkSize(t *testing.T, s zktree.Session) {
	ops := []zktree.Op{create("/a", "x"), {Kind: zktree.OpCheck, Path: "/a"}, create("/b", ""), remove("/b", 0), set("/a", "", 0)}
	room := zktree.MaxRequestBytes - zktree.MultiOverhead
	for _, op := range ops {
		room -= s.Size(op)
	}
	ops[4].Data = make([]byte, room+1)
	require.ErrorIs(t, s.Multi(t.Context(), ops...), zktree.ErrTooLarge)
	ops[4].Data = ops[4].Data[:room]
	require.NoError(t, s.Multi(t.Context(), ops...))
	nodes, err := s.Get(t.Context(), "/a", "/a", "/a")
	require.NoError(t, err)
	require.Len(t, nodes[2].Data, room)
}

// fill creates count children of root, each holding its own path.
func fill(t testing.TB, s zktree.Writer, root string, count int) []string {
	ops, paths := []zktree.Op{create(root, root)}, []string(nil)
	for i := range count {
		path := fmt.Sprintf("%s/%06d", root, i)
		ops, paths = append(ops, create(path, path)), append(paths, path)
	}
	for chunk := range slices.Chunk(ops, 1000) {
		require.NoError(t, s.Multi(t.Context(), chunk...))
	}
	return paths
}

func checkBulk(t *testing.T, s zktree.Session) {
	paths := fill(t, s, "/many", 5000)
	var readers sync.WaitGroup
	for range 3 {
		readers.Go(func() {
			var seen []string
			err := zktree.Walk(t.Context(), s, []string{"/many"}, func(node zktree.Node) error {
				if !bytes.Equal(node.Data, []byte(node.Path)) {
					return fmt.Errorf("%s holds %s", node.Path, node.Data)
				}
				seen = append(seen, node.Path)
				return nil
			})
			if err != nil || !slices.Equal(paths, seen[1:]) {
				t.Errorf("walked %d znodes: %v", len(seen), err)
			}
		})
	}
	acls, err := s.ACLs(t.Context(), paths...)
	readers.Wait()
	require.NoError(t, err)
	require.Len(t, acls[len(paths)-1], 1)
}

func checkACLs(t *testing.T, s zktree.Session) {
	acl := []zktree.ACL{{Scheme: "ip", ID: "127.0.0.1", Perms: 31}, {Scheme: "world", ID: "anyone", Perms: 1}}
	require.NoError(t, s.Multi(t.Context(), create("/open", ""), zktree.Op{Kind: zktree.OpCreate, Path: "/own", ACL: acl}))
	acls, err := s.ACLs(t.Context(), "/open", "/missing", "/own")
	require.NoError(t, err)
	require.Equal(t, [][]zktree.ACL{{{Scheme: "world", ID: "anyone", Perms: 31}}, nil, acl}, acls)
}

func checkContext(t *testing.T, s zktree.Session) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := s.Get(ctx, "/")
	require.ErrorIs(t, err, context.Canceled)
	require.ErrorIs(t, s.Sync(ctx), context.Canceled)
	require.ErrorIs(t, s.Multi(ctx, create("/a", "")), context.Canceled)
	require.ErrorIs(t, get(t, s, "/a").Err, zktree.ErrNoNode)
}

func checkWatch(t *testing.T, s, other zktree.Session) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var seen events
	require.NoError(t, s.Watch(ctx, seen.add))
	require.NoError(t, s.Multi(ctx, create("/a", ""), create("/a/b", ""), zktree.Op{Kind: zktree.OpCheck, Path: "/a"}))
	require.Equal(t, changes("/a", "/a/b"), seen.take(), "a write's own events precede its return")

	require.Error(t, other.Multi(ctx, set("/a", "", 0), create("/a", "")))
	require.NoError(t, other.Multi(ctx, set("/a", "", 0), remove("/a/b", 0), set("/", "", 0)))
	require.NoError(t, s.Sync(ctx))
	require.Equal(t, changes("/a", "/a/b", "/"), seen.take())

	stop()
	require.NoError(t, s.Multi(t.Context(), remove("/a", 1)))
	require.Empty(t, seen.take())
}

// While another session writes, no read may show a version whose event is still to come.
func checkWatchOrder(t *testing.T, s, other zktree.Session) {
	const writes = 300
	require.NoError(t, s.Multi(t.Context(), create("/counter", "")))
	require.NoError(t, other.Sync(t.Context()))
	var seen events
	require.NoError(t, s.Watch(t.Context(), seen.add))
	done := make(chan error, 1)
	go func() {
		var err error
		for version := int32(0); version < writes && err == nil; version++ {
			err = other.Multi(t.Context(), set("/counter", "", version))
		}
		done <- err
	}()
	for heard := 0; heard < writes; {
		nodes, err := s.Get(t.Context(), "/counter", "/counter")
		require.NoError(t, err)
		heard += len(seen.take())
		require.GreaterOrEqual(t, heard, int(nodes[1].Version))
		select {
		case err := <-done:
			require.NoError(t, err)
		default:
		}
	}
}
