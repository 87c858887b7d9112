//go:build kafka

package node_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"kraftbridge/internal/test/realtest"
	zkclient "kraftbridge/internal/zk/client"
	"kraftbridge/testenv"
	"kraftbridge/zktree"
)

// lent is a ZooKeeper that outlives a test. The tests of this package run one at a time.
type lent struct {
	*testenv.ZooKeeper
	env *testenv.Env
}

// spares are empty and have no client, so a test cannot tell one from a new server.
var spares []lent

func TestMain(m *testing.M) {
	m.Run()
	for _, z := range spares {
		z.discard()
	}
}

// borrowZooKeeper gives a test a server to itself, root and all. It may kill the server.
func borrowZooKeeper(t testing.TB) *testenv.ZooKeeper {
	var z lent
	if len(spares) > 0 {
		z, spares = spares[0], spares[1:]
	} else {
		dir, err := os.MkdirTemp("", "kraftbridge-test-")
		require.NoError(t, err)
		z.env, err = testenv.New(dir)
		require.NoError(t, err)
		ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
		defer cancel()
		z.ZooKeeper, err = z.env.StartZooKeeper(ctx, realtest.Release(t, "3.9.2"), testenv.ZooKeeperOptions{})
		require.NoError(t, err)
	}
	t.Cleanup(func() {
		if t.Failed() {
			z.env.Close()
			t.Logf("ZooKeeper's log and data are kept in %s", z.env.Dir)
		} else if err := z.empty(); err != nil {
			t.Logf("this ZooKeeper is not used again: %v", err)
			z.discard()
		} else {
			spares = append(spares, z)
		}
	})
	return z.ZooKeeper
}

func (z lent) discard() {
	z.env.Close()
	os.RemoveAll(z.env.Dir)
}

func (z lent) empty() error {
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second) // about what a new server costs
	defer cancel()
	err := testenv.Await(ctx, "the clients to leave", func() error {
		count, err := z.Nodes[0].Statistic("Connections")
		if err == nil && count != "1" { // the one that asks
			return fmt.Errorf("it has %s connections", count)
		}
		return errors.Join(z.Nodes[0].Exited(), err)
	})
	if err != nil {
		return err
	}
	conn, err := zkclient.Connect(ctx, z.Connect(), nil, zerolog.Nop())
	if err != nil {
		return err
	}
	defer conn.Close()
	var deletions []zktree.Op
	err = zktree.Walk(ctx, conn, []string{"/"}, func(node zktree.Node) error {
		if node.Path != "/" && !strings.HasPrefix(node.Path+"/", "/zookeeper/") {
			deletions = append(deletions, zktree.Op{Kind: zktree.OpDelete, Path: node.Path, Version: zktree.AnyVersion})
		}
		return node.Err
	})
	slices.Reverse(deletions) // children first
	for ops := range slices.Chunk(deletions, 500) {
		if err == nil {
			err = conn.Multi(ctx, ops...)
		}
	}
	return err
}
