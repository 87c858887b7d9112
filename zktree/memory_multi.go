package zktree

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
)

var (
	errBadPath         = errors.New("the path is not valid")
	errEphemeralParent = errors.New("an ephemeral znode cannot have children")
)

// Size implements [Writer].
func (m *Memory) Size(op Op) int { return op.Size() }

// Limit implements [Writer].
func (m *Memory) Limit() int { return MaxRequestBytes }

// Multi implements [Writer].
func (m *Memory) Multi(ctx context.Context, ops ...Op) error {
	size := MultiOverhead
	for _, op := range ops {
		size += op.Size()
	}
	if size > MaxRequestBytes {
		return fmt.Errorf("%w: %d bytes", ErrTooLarge, size)
	}
	m.mu.RLock()
	hook := m.onMulti
	m.mu.RUnlock()
	if hook == nil {
		return m.commit(ctx, ops)
	}
	return hook(ops, func() error { return m.commit(ctx, ops) })
}

// transaction is a multi under way: how to take it back, and whom to announce.
type transaction struct {
	undo    []func()
	changed []string
}

func (m *Memory) commit(ctx context.Context, ops []Op) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := m.reachable(ctx); err != nil {
		return err
	}
	m.zxid++
	var tx transaction
	for i, op := range ops {
		if err := m.apply(&tx, op); err != nil {
			for _, undo := range slices.Backward(tx.undo) {
				undo()
			}
			return &OpError{Index: i, Path: op.Path, Err: err}
		}
	}
	for _, p := range tx.changed {
		m.changed(p)
	}
	return nil
}

func (m *Memory) apply(tx *transaction, op Op) error {
	if op.Kind == OpCreate || op.Kind == OpCreateSequential {
		return m.create(tx, op)
	}
	n := m.nodes[op.Path]
	switch {
	case n == nil:
		return ErrNoNode
	case n.unreadable && op.Kind != OpDelete:
		return ErrNoAuth
	case op.Version != AnyVersion && op.Version != n.version:
		return ErrBadVersion
	case op.Kind == OpCheck:
		return nil
	case op.Kind == OpSet:
		old := *n
		n.data, n.version, n.mzxid = bytes.Clone(op.Data), n.version+1, m.zxid
		tx.undo = append(tx.undo, func() { n.data, n.version, n.mzxid = old.data, old.version, old.mzxid })
	case op.Path == "/":
		return errBadPath
	case len(n.children) > 0:
		return ErrNotEmpty
	default:
		m.unlink(op.Path)
		tx.undo = append(tx.undo, func() { m.link(op.Path, n) })
	}
	tx.changed = append(tx.changed, op.Path)
	return nil
}

func (m *Memory) create(tx *transaction, op Op) error {
	p := op.Path
	parent := m.nodes[path.Dir(p)]
	if parent == nil {
		return ErrNoNode
	}
	if op.Kind == OpCreateSequential {
		p += fmt.Sprintf("%010d", parent.sequence)
	}
	switch {
	case !validPath(p):
		return errBadPath
	case parent.unreadable:
		return ErrNoAuth
	case m.nodes[p] != nil:
		return ErrNodeExists
	case parent.ephemeral:
		return errEphemeralParent
	}
	m.link(p, &znode{data: bytes.Clone(op.Data), acl: slices.Clone(op.AccessList()), czxid: m.zxid, mzxid: m.zxid})
	parent.sequence++
	tx.undo = append(tx.undo, func() { m.unlink(p); parent.sequence-- })
	tx.changed = append(tx.changed, p)
	return nil
}
