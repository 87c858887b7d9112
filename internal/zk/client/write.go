package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/go-zookeeper/zk"

	"kraftbridge/zktree"
)

// Size implements zktree.Writer.
func (c *Conn) Size(op zktree.Op) int { return op.Size() + len(c.chroot) }

// Multi implements zktree.Writer. If ctx ends first, the outcome is unknown.
func (c *Conn) Multi(ctx context.Context, ops ...zktree.Op) error {
	size := zktree.MultiOverhead
	for _, op := range ops {
		size += c.Size(op)
	}
	if size > c.Limit() {
		return fmt.Errorf("%w: %d bytes, and the limit is %d", zktree.ErrTooLarge, size, c.Limit())
	}
	return c.multi(ctx, c.chroot, ops)
}

func (c *Conn) multi(ctx context.Context, chroot string, ops []zktree.Op) error {
	requests := make([]any, len(ops))
	for i, op := range ops {
		requests[i] = libraryOp(absolute(chroot, op.Path), op)
	}
	c.mu.Lock()
	l, err := c.currentLocked(ctx)
	if err != nil || len(ops) == 0 {
		c.mu.Unlock()
		return err
	}
	type outcome struct {
		results []zk.MultiResponse
		err     error
	}
	outcomes := make(chan outcome, 1)
	l.writes.Go(func() {
		results, err := c.client.Multi(requests...)
		outcomes <- outcome{results, err}
	})
	c.mu.Unlock()

	o, err := await(ctx, l, outcomes)
	if err != nil || o.err == nil {
		return err
	}
	// The steps before the one that failed have no error.
	for i, result := range o.results {
		if result.Error != nil {
			return &zktree.OpError{Index: i, Path: ops[i].Path, Err: refusal(result.Error)}
		}
	}
	// Whatever it was, the session cannot be trusted, and watchers must hear that first.
	l.fail(o.err)
	return l.err
}

// libraryOp copies op, since the library may still hold it after Multi has returned.
func libraryOp(path string, op zktree.Op) any {
	switch op.Kind {
	case zktree.OpCheck:
		return &zk.CheckVersionRequest{Path: path, Version: op.Version}
	case zktree.OpSet:
		return &zk.SetDataRequest{Path: path, Data: bytes.Clone(op.Data), Version: op.Version}
	case zktree.OpDelete:
		return &zk.DeleteRequest{Path: path, Version: op.Version}
	}
	create := &zk.CreateRequest{Path: path, Data: bytes.Clone(op.Data)}
	if op.Kind == zktree.OpCreateSequential {
		create.Flags = zk.FlagSequence
	}
	for _, entry := range op.AccessList() {
		create.Acl = append(create.Acl, zk.ACL{Perms: entry.Perms, Scheme: entry.Scheme, ID: entry.ID})
	}
	return create
}

var errInvalidACL = errors.New(`ZooKeeper refused the znode's ACL; the scheme "auth" needs a SASL or TLS login`)

func refusal(err error) error {
	for _, pair := range [][2]error{
		{zk.ErrNoNode, zktree.ErrNoNode}, {zk.ErrNodeExists, zktree.ErrNodeExists}, {zk.ErrBadVersion, zktree.ErrBadVersion},
		{zk.ErrNotEmpty, zktree.ErrNotEmpty}, {zk.ErrNoAuth, zktree.ErrNoAuth}, {zk.ErrInvalidACL, errInvalidACL},
	} {
		if errors.Is(err, pair[0]) {
			return pair[1]
		}
	}
	return errors.New(err.Error())
}

// CreateChroot creates the chroot and its parents where they are missing, open to all as a broker would.
func (c *Conn) CreateChroot(ctx context.Context) error {
	nodes, err := c.Get(ctx, "/")
	if err != nil || !errors.Is(nodes[0].Err, zktree.ErrNoNode) {
		return err
	}
	for end := 2; end <= len(c.chroot); end++ {
		if end < len(c.chroot) && c.chroot[end] != '/' {
			continue
		}
		err := c.multi(ctx, "", []zktree.Op{{Kind: zktree.OpCreate, Path: c.chroot[:end]}})
		// A parent that exists may lie where we may not create.
		if err != nil && !errors.Is(err, zktree.ErrNodeExists) && (end == len(c.chroot) || !errors.Is(err, zktree.ErrNoAuth)) {
			return fmt.Errorf("create the chroot: %w", err)
		}
	}
	return nil
}
