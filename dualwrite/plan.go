package dualwrite

import (
	"errors"
	"fmt"
	"path"

	"kraftbridge/internal/zk/znode"
	"kraftbridge/zktree"
)

// job brings one resource up to date. Its plan does no I/O: it asks for the
// znodes that it lacks, and is called again once they have been read.
type job struct {
	// name is the path of the resource.
	name string
	// weight is roughly the number of znodes that the job may read or write.
	weight int
	plan   func(*plan)
	// last holds the job back if an earlier one has failed.
	last bool
	// done, if set, is called once ZooKeeper has the job's operations.
	done func()
}

// unit is operations that must share a multi.
type unit struct {
	ops []zktree.Op
	// shared is the creation of a parent, which several jobs may plan.
	shared bool
	// foreign lists the writes of others that the unit replaces.
	foreign []string
}

// sight is what has been read for a group of jobs.
type sight struct {
	nodes    map[string]zktree.Node
	children map[string]zktree.Listing
}

// plan is one call of a job's plan. Its units count only if it wants nothing and has no error.
type plan struct {
	sight
	// careful forbids writing a znode without reading it.
	careful bool
	// unsure says that the znodes may hold an earlier attempt's values, which are not foreign.
	unsure bool

	wantNodes, wantChildren []string
	units                   []unit
	err                     error
}

func (p *plan) waiting() bool { return len(p.wantNodes)+len(p.wantChildren) > 0 }

// load reports whether p.nodes has all the paths, each read or absent.
func (p *plan) load(paths ...string) bool {
	ready := true
	for _, path := range paths {
		if node, known := p.nodes[path]; !known {
			p.wantNodes, ready = append(p.wantNodes, path), false
		} else if node.Err != nil && !absent(node) {
			p.fail(path, node.Err)
			ready = false
		}
	}
	return ready
}

// list returns the children of a znode, or none until they are known.
func (p *plan) list(path string) []string {
	listing, known := p.children[path]
	if !known {
		p.wantChildren = append(p.wantChildren, path)
	} else if listing.Err != nil && !errors.Is(listing.Err, zktree.ErrNoNode) {
		p.fail(path, listing.Err)
	}
	return listing.Names
}

func (p *plan) fail(path string, err error) {
	if p.err == nil {
		p.err = fmt.Errorf("%s: %w", path, err)
	}
}

func (p *plan) add(ops ...zktree.Op) { p.units = append(p.units, unit{ops: ops}) }

// replace adds operations on the znode at path; expected says that it held what the log had before.
func (p *plan) replace(path string, expected bool, ops ...zktree.Op) {
	p.add(ops...)
	p.blame(len(p.units)-1, path, expected)
}

// blame notes that a unit replaces someone else's write, unless it is expected or may be our own.
func (p *plan) blame(index int, path string, expected bool) {
	if !expected && !p.unsure {
		p.units[index].foreign = append(p.units[index].foreign, path)
	}
}

// join makes the units from start on atomic, after the parents that they need, unless they are too large for that.
func (p *plan) join(start int) {
	var (
		parents []unit
		joined  unit
		size    int
	)
	for _, u := range p.units[start:] {
		if u.shared {
			parents = append(parents, u)
			continue
		}
		joined.ops, joined.foreign = append(joined.ops, u.ops...), append(joined.foreign, u.foreign...)
		for _, op := range u.ops {
			size += op.Size()
		}
	}
	if 0 < size && size <= multiBytes {
		p.units = append(append(p.units[:start], parents...), joined)
	}
}

// ensure creates dir and its parents, where they are missing.
func (p *plan) ensure(dir string) {
	if dir != "/" && p.load(dir) && absent(p.nodes[dir]) {
		p.ensure(path.Dir(dir))
		p.units = append(p.units, unit{ops: []zktree.Op{create(dir, nil)}, shared: true})
	}
}

// put plans the parents that node lacks, and returns the operation that gives it data.
func (p *plan) put(node zktree.Node, data []byte) zktree.Op {
	if absent(node) {
		p.ensure(path.Dir(node.Path))
	}
	return put(node, data)
}

// notify plans the queue if it is missing, and returns the operation that adds to it.
func (p *plan) notify(n znode.Notification) zktree.Op {
	p.ensure(path.Dir(n.Prefix))
	return zktree.Op{Kind: zktree.OpCreateSequential, Path: n.Prefix, Data: n.Data}
}

// remove plans the removal of all below node, and returns the operation that removes node itself, if it exists.
func (p *plan) remove(node zktree.Node) []zktree.Op {
	if absent(node) {
		return nil
	}
	if node.Children > 0 {
		p.removeChildren(node.Path)
	}
	return []zktree.Op{remove(node)}
}

func (p *plan) removeChildren(dir string) {
	for _, name := range p.list(dir) {
		p.removeChildren(dir + "/" + name)
		p.add(zktree.Op{Kind: zktree.OpDelete, Path: dir + "/" + name, Version: zktree.AnyVersion})
	}
}

func absent(node zktree.Node) bool { return errors.Is(node.Err, zktree.ErrNoNode) }

func create(path string, data []byte) zktree.Op {
	return zktree.Op{Kind: zktree.OpCreate, Path: path, Data: data}
}

// put creates node, or sets it at the version that was read.
func put(node zktree.Node, data []byte) zktree.Op {
	if absent(node) {
		return create(node.Path, data)
	}
	return zktree.Op{Kind: zktree.OpSet, Path: node.Path, Data: data, Version: node.Version}
}

func remove(node zktree.Node) zktree.Op {
	return zktree.Op{Kind: zktree.OpDelete, Path: node.Path, Version: node.Version}
}
