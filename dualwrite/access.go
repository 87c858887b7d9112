package dualwrite

import (
	"context"
	"errors"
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
		return nil, errors.New("zookeeper.set.acl is true, but Kafka's znodes do not name the brokers' identity; " +
			"give it the value that the brokers have, or run zookeeper-security-migration first")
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
