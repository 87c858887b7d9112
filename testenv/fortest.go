package testenv

import (
	"context"
	"os"
	"testing"
	"time"
)

// Generous, because tests share a machine with other tests' JVMs.
const zooKeeperStartTimeout = 2 * time.Minute

// ForTest returns an environment that is closed when the test ends. If the test failed, its directory is kept and named.
func ForTest(t testing.TB) *Env {
	t.Helper()
	dir, err := os.MkdirTemp("", "kraftbridge-test-")
	if err != nil {
		t.Fatal(err)
	}
	env, err := New(dir)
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

// ReleaseForTest is [Resolve], and fails the test if that does.
func ReleaseForTest(t testing.TB, version string) *Release {
	t.Helper()
	r, err := Resolve(t.Context(), version, t.Output())
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// ZooKeeperForTest starts one node of the ZooKeeper that Kafka 3.9 ships, in an environment of its own.
func ZooKeeperForTest(t testing.TB) *ZooKeeper {
	t.Helper()
	r := ReleaseForTest(t, "3.9.2")
	ctx, cancel := context.WithTimeout(t.Context(), zooKeeperStartTimeout)
	defer cancel()
	z, err := ForTest(t).StartZooKeeper(ctx, r, ZooKeeperOptions{})
	if err != nil {
		t.Fatal(err)
	}
	return z
}
