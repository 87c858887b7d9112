package archive

import (
	"context"

	"kraftbridge/zktree"
)

// A batch stays well within a request, and short enough not to hold up ZooKeeper's other clients.
const batchOps = 1000

// batch packs operations into multis, in order.
type batch struct {
	tree  zktree.Writer
	ops   []zktree.Op
	bytes int
}

// add keeps ops together in one multi.
func (b *batch) add(ctx context.Context, ops ...zktree.Op) error {
	size := 0
	for _, op := range ops {
		size += b.tree.Size(op)
	}
	if len(b.ops)+len(ops) > batchOps || b.bytes+size > min(b.tree.Limit(), zktree.MaxRequestBytes)/2 {
		if err := b.flush(ctx); err != nil {
			return err
		}
	}
	b.ops, b.bytes = append(b.ops, ops...), b.bytes+size
	return nil
}

func (b *batch) flush(ctx context.Context) error {
	ops := b.ops
	if b.ops, b.bytes = nil, 0; len(ops) == 0 {
		return nil
	}
	return b.tree.Multi(ctx, ops...)
}
