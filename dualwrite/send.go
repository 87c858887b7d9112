package dualwrite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"kraftbridge/internal/zk/znode"
	"kraftbridge/zktree"
)

const (
	// multiBytes is how full a multi is packed. It is well under the request limit
	// because the transaction that servers exchange is larger than the request.
	multiBytes = 256 << 10
	// groupWeight bounds the znodes that are held at once, give or take one topic's.
	groupWeight = 16384
	// maxAttempts bounds the rereads when znodes keep changing under us.
	maxAttempts = 8
)

// retryConflicts repeats attempt for as long as a znode was not as it had assumed.
func retryConflicts(attempt func(again bool) error) error {
	for n := 1; ; n++ {
		err := attempt(n > 1)
		if refusal, is := errors.AsType[*zktree.OpError](err); !is || !conflict(refusal.Err) || n == maxAttempts {
			return err
		}
	}
}

func conflict(err error) bool {
	return errors.Is(err, zktree.ErrBadVersion) || errors.Is(err, zktree.ErrNoNode) ||
		errors.Is(err, zktree.ErrNodeExists) || errors.Is(err, zktree.ErrNotEmpty)
}

// fenceOps opens every multi. The marker's check covers the time between a release and the brokers' election.
func (w *Writer) fenceOps() []zktree.Op {
	return []zktree.Op{
		{Kind: zktree.OpCheck, Path: znode.ControllerEpochPath, Version: w.fence}, // guards: fence
		{Kind: zktree.OpCheck, Path: znode.MarkerPath, Version: zktree.AnyVersion},
	}
}

// multi sends operations that start with the fence, which is their only kind of check.
func (w *Writer) multi(ctx context.Context, ops []zktree.Op) error {
	err := w.session.Multi(ctx, ops...)
	refusal, refused := errors.AsType[*zktree.OpError](err)
	switch {
	case err != nil && !refused:
		w.lost = true
	case refused && ops[refusal.Index].Kind == zktree.OpCheck && conflict(refusal.Err):
		return notOwner("%s has changed since the claim", refusal.Path)
	}
	return err
}

// run carries out jobs in order. One that cannot be planned does not stop the others.
func (w *Writer) run(ctx context.Context, jobs []job) error {
	return retryConflicts(func(again bool) error {
		if w.lost || again {
			if err := w.session.Sync(ctx); err != nil {
				return err
			}
			w.lost = false
		}
		b := &batch{Writer: w}
		for rest := jobs; len(rest) > 0; {
			n := 0
			for weight := 0; n < len(rest) && weight < groupWeight; n++ {
				weight += 1 + rest[n].weight
			}
			if err := b.runGroup(ctx, rest[:n], again); err != nil {
				return err
			}
			rest = rest[n:]
		}
		return b.failure
	})
}

// planGroup reads what the plans ask for, a round trip for each level, until they ask for nothing.
func (w *Writer) planGroup(ctx context.Context, jobs []job, careful bool) ([]*plan, error) {
	seen := sight{map[string]zktree.Node{}, map[string]zktree.Listing{}}
	plans := make([]*plan, len(jobs))
	for {
		var nodes, children []string
		for i, job := range jobs {
			if plans[i] == nil || plans[i].waiting() {
				plans[i] = &plan{sight: seen, careful: careful || w.unsure[job.name], unsure: w.unsure[job.name]}
				job.plan(plans[i])
				nodes, children = append(nodes, plans[i].wantNodes...), append(children, plans[i].wantChildren...)
			}
		}
		if len(nodes)+len(children) == 0 {
			return plans, nil
		}
		if err := cmp.Or(fetch(ctx, w.session.Get, nodes, seen.nodes), fetch(ctx, w.session.List, children, seen.children)); err != nil {
			return nil, err
		}
	}
}

func fetch[T any](ctx context.Context, read func(context.Context, ...string) ([]T, error), paths []string, into map[string]T) error {
	if len(paths) == 0 {
		return nil
	}
	slices.Sort(paths)
	paths = slices.Compact(paths)
	results, err := read(ctx, paths...)
	for i, result := range results {
		into[paths[i]] = result
	}
	return err
}

// batch packs the units of one attempt into multis.
type batch struct {
	*Writer
	// failure is the first job that could not be planned.
	failure error

	ops  []zktree.Op
	size int
	// names and foreign describe ops: their jobs, and the writes of others that they replace.
	names, foreign []string
}

func (b *batch) runGroup(ctx context.Context, jobs []job, careful bool) error {
	plans, err := b.planGroup(ctx, jobs, careful)
	if err != nil {
		return err
	}
	created := map[string]bool{}
	var done []func()
	for i, job := range jobs {
		if err := cmp.Or(plans[i].err, b.checkSizes(plans[i].units)); err != nil || job.last && b.failure != nil {
			b.failure = cmp.Or(b.failure, err)
			continue
		}
		for _, u := range plans[i].units {
			if first := u.ops[0]; first.Kind == zktree.OpCreate {
				if u.shared && created[first.Path] {
					continue
				}
				created[first.Path] = true
			}
			if err := b.pack(ctx, job.name, u); err != nil {
				return err
			}
		}
		if job.done != nil {
			done = append(done, job.done)
		}
	}
	if err := b.flush(ctx); err != nil {
		return err
	}
	for _, call := range done {
		call()
	}
	return nil
}

// checkSizes also gives the units their ACLs, which count towards the size.
func (b *batch) checkSizes(units []unit) error {
	limit := b.session.Limit() - zktree.MultiOverhead - b.sizeOf(b.fenceOps())
	for _, u := range units {
		if b.sizeOf(b.access.apply(u.ops)) > limit {
			return fmt.Errorf("%s: %w", u.ops[0].Path, zktree.ErrTooLarge)
		}
	}
	return nil
}

func (b *batch) sizeOf(ops []zktree.Op) (size int) {
	for _, op := range ops {
		size += b.session.Size(op)
	}
	return size
}

func (b *batch) pack(ctx context.Context, name string, u unit) error {
	size := b.sizeOf(u.ops)
	if b.size+size > min(b.multiBytes, b.session.Limit()/2) {
		if err := b.flush(ctx); err != nil {
			return err
		}
	}
	if b.ops == nil {
		b.ops = b.fenceOps()
	}
	b.ops, b.size, b.names = append(b.ops, u.ops...), b.size+size, append(b.names, name)
	b.foreign = append(b.foreign, u.foreign...)
	return nil
}

func (b *batch) flush(ctx context.Context) error {
	if b.ops == nil {
		return nil
	}
	err := b.multi(ctx, b.ops)
	if err == nil || b.lost {
		for _, name := range slices.Compact(b.names) {
			b.unsure[name] = true
		}
		for _, path := range b.foreign {
			b.overwritten[path] = true
		}
	}
	b.ops, b.size, b.names, b.foreign = nil, 0, nil, nil
	return err
}
