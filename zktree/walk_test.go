package zktree

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
)

// shrinking loses a znode between Get and List.
type shrinking struct{ *Memory }

func (s shrinking) List(ctx context.Context, paths ...string) ([]Listing, error) {
	s.Remove("/a/gone")
	return s.Memory.List(ctx, paths...)
}

func TestWalk(t *testing.T) {
	m := NewMemory()
	for _, path := range []string{"/a/b/c", "/a/gone/x", "/a-b", "/z"} {
		m.Set(path, nil)
	}
	nodes, _ := everything(t, shrinking{m}, "/a/b", "/a-b", "/a", "/a", "/missing")
	var paths []string
	for _, node := range nodes {
		paths = append(paths, node.Path)
	}
	require.Equal(t, []string{"/a", "/a-b", "/a/b", "/a/b/c"}, paths)

	enough := errors.New("enough")
	require.ErrorIs(t, Walk(t.Context(), m, []string{"/"}, func(Node) error { return enough }), enough)
}
