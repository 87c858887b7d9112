package archive

import (
	"bytes"
	"context"
	"fmt"
	"path"
	"slices"

	"kraftbridge/internal/zk/znode"
	"kraftbridge/zktree"
)

// Removal is what Remove did.
type Removal struct {
	Removed int `json:"removed"`
	// Kept lists the znodes that are not recognised as this cluster's. Their parents stay too, without Kafka's data.
	Kept []string `json:"kept,omitempty"`
}

// lastToGo says whose tree this is, and keeps a stray broker from becoming controller of half of it.
var lastToGo = []string{znode.ControllerPath, znode.MigrationPath, znode.ClusterIDPath, path.Dir(znode.ClusterIDPath)}

// Remove deletes Kafka's znodes, but not the marker. It refuses, before it
// deletes any, if one is ephemeral or is not in the archive exactly as it is
// now. A rerun with the same archive finishes an interrupted one.
func Remove(ctx context.Context, tree zktree.Session, archive string) (Removal, error) {
	dump, err := Load(ctx, archive)
	if err != nil {
		return Removal{}, err
	}
	if err := tree.Sync(ctx); err != nil {
		return Removal{}, err
	}
	deletes, kept, err := dump.removable(ctx, tree)
	if err != nil {
		return Removal{}, err
	}
	b, last := batch{tree: tree}, []zktree.Op(nil)
	for _, op := range slices.Backward(deletes) {
		if slices.Contains(lastToGo, op.Path) {
			last = append(last, op)
		} else if err = b.add(ctx, op); err != nil {
			break
		}
	}
	if err == nil {
		err = b.add(ctx, last...)
	}
	if err == nil {
		err = b.flush(ctx)
	}
	if err != nil {
		return Removal{}, fmt.Errorf("remove Kafka's znodes: %w; %s holds them all, and the same command carries on", err, archive)
	}
	return Removal{Removed: len(deletes), Kept: kept}, nil
}

// removable compares the tree with the dump, and returns the deletes with parents first.
func (d *Dump) removable(ctx context.Context, tree zktree.Reader) (deletes []zktree.Op, kept []string, err error) {
	own, err := ownOf(ctx, tree, false)
	if err != nil {
		return nil, nil, err
	}
	var live, hidden, unsaved []string
	empty := map[string]bool{}
	err = zktree.Walk(ctx, own, znode.KafkaRoots, func(node zktree.Node) error {
		if len(node.Data) == 0 {
			empty[node.Path] = true
		}
		switch saved := d.find(node.Path); {
		case node.Err != nil:
			hidden = append(hidden, node.Path)
		case node.Ephemeral:
			live = append(live, node.Path)
		case saved == nil || saved.Version != node.Version || !bytes.Equal(saved.Data, node.Data):
			unsaved = append(unsaved, node.Path)
		default:
			deletes = append(deletes, zktree.Op{Kind: zktree.OpDelete, Path: node.Path, Version: node.Version})
		}
		return nil
	})
	stays := map[string]bool{}
	for _, other := range own.others {
		for ; other != "/"; other = path.Dir(other) {
			stays[other] = true
		}
	}
	untouched := func(path string) bool { return stays[path] && empty[path] }
	unsaved = slices.DeleteFunc(unsaved, untouched)
	switch {
	case err != nil:
		return nil, nil, err
	case len(hidden) > 0:
		return nil, nil, fmt.Errorf("cannot read %s; use the brokers' ZooKeeper login", some(hidden))
	case len(live) > 0:
		return nil, nil, fmt.Errorf("a broker or consumer still holds %s; stop it first", some(live))
	case len(unsaved) > 0:
		return nil, nil, fmt.Errorf("%s does not hold the present state of %s; stop whatever writes there, keep this archive, and make another",
			d.path, some(unsaved))
	}
	deletes = slices.DeleteFunc(deletes, func(op zktree.Op) bool { return untouched(op.Path) })
	for i := range deletes {
		if stays[deletes[i].Path] {
			deletes[i].Kind = zktree.OpSet
		}
	}
	return deletes, own.sortedOthers(), nil
}
