package node

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"kraftbridge/zktree"
)

func TestPacedRereadKeepsItsRateUntilItIsAwaited(t *testing.T) {
	tree := zktree.NewMemory()
	var paths []string
	for i := range 1000 {
		paths = append(paths, fmt.Sprint("/", i))
		tree.Set(paths[i], []byte(paths[i]))
	}
	want, err := tree.Get(t.Context(), paths...)
	require.NoError(t, err)
	for name, c := range map[string]struct {
		perSecond          int
		awaitedAfter, took time.Duration
	}{
		"no limit": {0, time.Hour, 0},
		"limited":  {100, time.Hour, 10 * time.Second},
		"slowest":  {1, time.Hour, 1000 * time.Second},
		"awaited":  {100, 3 * time.Second, 3 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				start := time.Now()
				session := &pacedSession{tree, c.perSecond, func() bool { return time.Since(start) >= c.awaitedAfter }}
				got, err := session.Get(t.Context(), paths...)
				require.NoError(t, err)
				require.Equal(t, want, got)
				require.Equal(t, c.took, time.Since(start))
			})
		})
	}
}
