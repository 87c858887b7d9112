// Package realtest is what only tests and the benchmark need of testenv's real servers.
package realtest

import (
	"context"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"kraftbridge/testenv"
)

// Generous, because tests share a machine with other tests' JVMs.
const zooKeeperStartTimeout = 2 * time.Minute

// Env returns an environment that is closed when the test ends. If the test failed, its directory is kept and named.
func Env(t testing.TB) *testenv.Env {
	t.Helper()
	dir, err := os.MkdirTemp("", "kraftbridge-test-")
	require.NoError(t, err)
	env, err := testenv.New(dir)
	if err != nil {
		os.RemoveAll(dir)
		t.Fatal(err)
	}
	t.Cleanup(func() {
		env.Close()
		if t.Failed() {
			t.Logf("logs and data are kept in %s", dir)
		} else if err := os.RemoveAll(dir); err != nil {
			t.Error(err)
		}
	})
	return env
}

// resolved holds each release by version, since checking its jars reads a hundred megabytes.
var resolved sync.Map

// Release is [testenv.Resolve], and fails the test if that does.
func Release(t testing.TB, version string) *testenv.Release {
	t.Helper()
	if r, ok := resolved.Load(version); ok {
		return r.(*testenv.Release)
	}
	r, err := testenv.Resolve(t.Context(), version, t.Output())
	require.NoError(t, err)
	resolved.Store(version, r)
	return r
}

// ZooKeeper starts one node of the ZooKeeper that Kafka 3.9 ships, in an environment of its own.
func ZooKeeper(t testing.TB) *testenv.ZooKeeper {
	t.Helper()
	r := Release(t, "3.9.2")
	ctx, cancel := context.WithTimeout(t.Context(), zooKeeperStartTimeout)
	defer cancel()
	z, err := Env(t).StartZooKeeper(ctx, r, testenv.ZooKeeperOptions{})
	require.NoError(t, err)
	return z
}

// KillZooKeeper ends every node with SIGKILL.
func KillZooKeeper(z *testenv.ZooKeeper) {
	for _, n := range z.Nodes {
		n.Kill()
	}
}
