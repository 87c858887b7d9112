package dualwrite

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"kraftbridge/internal/zk/znode"
	"kraftbridge/zktree"
)

// ZooKeeper's permission bits.
const (
	permRead  = 1
	permWrite = 2
	permAll   = 31
)

// access is the entries that may change a created znode. With none, anyone may.
type access []zktree.ACL

var errOpen = errors.New("zookeeper.set.acl is true, but Kafka's znodes do not name the brokers' identity; " +
	"give it the value that the brokers have, or run zookeeper-security-migration first")

// Secured stands in for zookeeper.set.acl where no server's file is at hand.
func Secured(ctx context.Context, tree zktree.Reader) (bool, error) {
	_, err := readAccess(ctx, tree)
	if errors.Is(err, errOpen) {
		return false, nil
	}
	return err == nil, err
}

// Create makes a znode of the migration's own without a claim, under the ACL that Kafka's have.
func Create(ctx context.Context, session zktree.Session, path string, data []byte) error {
	owners, err := readAccess(ctx, session)
	if err == nil || errors.Is(err, errOpen) {
		err = session.Multi(ctx, owners.apply([]zktree.Op{create(path, data)})...)
	}
	if err != nil {
		return fmt.Errorf("create %s: %w", path, err)
	}
	return nil
}

// readAccess finds the brokers' identity on znodes that they made, since ours may be another.
// The marker remembers it for the time when no broker is registered.
func readAccess(ctx context.Context, tree zktree.Reader) (access, error) {
	brokers, err := tree.List(ctx, znode.BrokersPath)
	if err != nil {
		return nil, err
	}
	paths := []string{znode.ControllerEpochPath, znode.TopicsPath, znode.MarkerPath}
	for _, name := range brokers[0].Names {
		paths = append(paths, znode.BrokersPath+"/"+name)
	}
	lists, err := tree.ACLs(ctx, paths...)
	if err != nil {
		return nil, err
	}
	return accessFrom(lists[0], slices.Concat(lists...))
}

func accessFrom(ofFence, entries []zktree.ACL) (owners access, err error) {
	for _, entry := range entries {
		if entry.Scheme != "world" && entry.Perms&permWrite != 0 && !slices.Contains(owners, entry) {
			owners = append(owners, entry)
		}
	}
	if len(owners) == 0 {
		return nil, errOpen
	}
	// Whoever can claim through a secured fence is among its owners. An open one proves nothing, so name ourselves.
	if slices.ContainsFunc(ofFence, func(e zktree.ACL) bool { return e.Scheme == "world" && e.Perms&permWrite != 0 }) {
		owners = append(owners, zktree.ACL{Scheme: "auth", Perms: permAll})
	}
	return owners, nil
}

// apply gives each create the ACL that Kafka would.
func (a access) apply(ops []zktree.Op) []zktree.Op {
	if len(a) == 0 {
		return ops
	}
	for i, op := range ops {
		if op.Kind != zktree.OpCreate && op.Kind != zktree.OpCreateSequential {
			continue
		}
		if ops[i].ACL = slices.Clip(a); !znode.Sensitive(op.Path) {
			ops[i].ACL = append(ops[i].ACL, zktree.ACL{Scheme: "world", ID: "anyone", Perms: permRead})
		}
	}
	return ops
}
