package archive

import (
	"context"
	"errors"
	"path"
	"slices"

	"kraftbridge/internal/zk/znode"
	"kraftbridge/zktree"
)

// own shows a walk only this cluster's znodes, and notes the others that it meets. What lies below those is never read.
type own struct {
	zktree.Reader
	// damaged takes in what lies where Kafka reads, whatever its form. A backup wants that; a removal may not assume it.
	damaged bool
	others  []string
}

// ownOf begins with the top-level znodes that are not among Kafka's roots.
func ownOf(ctx context.Context, tree zktree.Reader, damaged bool) (*own, error) {
	top, err := tree.List(ctx, "/")
	if err != nil {
		return nil, err
	}
	o := &own{Reader: tree, damaged: damaged}
	for _, name := range top[0].Names {
		if p := "/" + name; p != znode.MarkerPath && !slices.Contains(znode.KafkaRoots, p) {
			o.others = append(o.others, p)
		}
	}
	return o, nil
}

func (o *own) Get(ctx context.Context, paths ...string) ([]zktree.Node, error) {
	nodes, err := o.Reader.Get(ctx, paths...)
	if err != nil {
		return nil, err
	}
	for i, node := range nodes {
		if node.Path == znode.MarkerPath {
			nodes[i].Children = 0 // they only name sessions
		}
		if errors.Is(node.Err, zktree.ErrNoNode) {
			continue
		}
		owner, err := o.ownerOf(ctx, node)
		switch {
		case err != nil:
			return nil, err
		case owner == znode.Kafka, owner == znode.Damaged && o.damaged:
			continue
		case owner == znode.Shared:
			nodes[i].Data = nil
		default:
			nodes[i] = zktree.Node{Path: node.Path, Err: zktree.ErrNoNode}
		}
		o.others = append(o.others, node.Path)
	}
	return nodes, nil
}

func (o *own) ownerOf(ctx context.Context, node zktree.Node) (znode.Owner, error) {
	owner := znode.OwnerOf(node.Path, node.Data)
	if node.Err != nil && owner == znode.Damaged {
		return znode.Kafka, nil // its data is not known, and the caller reports that
	}
	if path.Dir(node.Path) != znode.ConsumersPath {
		return owner, nil
	}
	listings, err := o.List(ctx, node.Path)
	if err == nil && !slices.ContainsFunc(listings[0].Names, func(name string) bool { return slices.Contains(znode.GroupParts, name) }) {
		owner = znode.Foreign
	}
	return owner, err
}

func (o *own) sortedOthers() []string { return slices.Sorted(slices.Values(o.others)) }

// Others lists the znodes that [Remove] would keep, since they are not recognised as this cluster's.
func Others(ctx context.Context, tree zktree.Reader) ([]string, error) {
	o, err := ownOf(ctx, tree, false)
	if err != nil {
		return nil, err
	}
	err = zktree.Walk(ctx, o, znode.KafkaRoots, func(zktree.Node) error { return nil })
	return o.sortedOthers(), err
}
