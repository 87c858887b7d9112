package archive

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"kraftbridge/internal/zk/znode"
	"kraftbridge/zktree"
)

// progressPath exists while a restore is unfinished, and names its dump.
const progressPath = "/kraftbridge-restore"

// maxVersion bounds the writes that one znode may cost: a version can only be stepped.
const maxVersion = 100_000_000

// queues hold notifications, which are not restored. A new parent numbers its
// children from zero, and a broker that had seen an old, higher number would
// ignore every later change.
var queues = []string{
	znode.ConfigChangesPath, znode.LiteralACLChangesPath, znode.PrefixedACLChangesPath,
	znode.TokenChangesPath, znode.ISRChangesPath, znode.LogDirEventsPath,
}

// Restoration is what Restore did.
type Restoration struct {
	ClusterID string `json:"cluster_id"`
	Znodes    int    `json:"znodes"`
	// Skipped counts ephemeral znodes and notifications.
	Skipped int  `json:"skipped"`
	Resumed bool `json:"resumed"`
	// Claims lists the restored znodes by which a KRaft controller owns the tree.
	Claims []string `json:"claims,omitempty"`
}

// Restore writes a dump into an empty tree, with its data versions and ACLs. A
// rerun with the same dump finishes an interrupted one.
func Restore(ctx context.Context, tree zktree.Session, dump *Dump) (Restoration, error) {
	entries, err := dump.restorable(tree)
	if err != nil {
		return Restoration{}, fmt.Errorf("%s: %w", dump.path, err)
	}
	result := Restoration{ClusterID: dump.Info.ClusterID, Znodes: len(entries), Skipped: len(dump.entries) - len(entries)}
	for _, claim := range []string{znode.ControllerPath, znode.MigrationPath, znode.MarkerPath} {
		if e := dump.find(claim); e != nil && !e.Ephemeral && len(e.Data) > 0 {
			result.Claims = append(result.Claims, claim)
		}
	}
	note := fmt.Appendf(nil, `{"version":1,"sha256":%q}`, dump.digest)
	if result.Resumed, err = begin(ctx, tree, note); err != nil {
		return Restoration{}, err
	}
	if err := write(ctx, tree, entries); err != nil {
		remedy := "the same command carries on"
		if errors.Is(err, zktree.ErrNoAuth) {
			remedy = "the dump's ACLs name the brokers, so run it again with their ZooKeeper login"
		} else if errors.Is(err, errOtherWriter) {
			remedy = "restore to a new chroot"
		}
		return Restoration{}, fmt.Errorf("the restore is unfinished, so start no broker: %w; %s", err, remedy)
	}
	return result, nil
}

// restorable returns the znodes to write, or why one could not be.
func (d *Dump) restorable(tree zktree.Writer) ([]*entry, error) {
	var entries []*entry
	for i := range d.entries {
		e, dir := &d.entries[i], path.Dir(d.entries[i].Path)
		if e.Path == "/" || e.Ephemeral || slices.Contains(queues, dir) {
			continue
		}
		if at, ok := d.index[dir]; dir != "/" && (!ok || at > i) {
			return nil, fmt.Errorf("%s does not follow its parent", e.Path)
		}
		if parent := d.find(dir); e.acl == nil && parent != nil {
			e.acl = parent.acl // it was deleted while it was being dumped, and must not come back open
		}
		switch {
		case e.Version < 0 || e.Version > maxVersion:
			return nil, fmt.Errorf("%s has data version %d, and at most %d can be restored", e.Path, e.Version, maxVersion)
		case tree.Size(e.op(e.Version)) > tree.Limit()-zktree.MultiOverhead:
			return nil, fmt.Errorf("%s holds %d bytes: %w (%d bytes); raise -Djute.maxbuffer on every ZooKeeper server, to %d at most",
				e.Path, len(e.Data), zktree.ErrTooLarge, tree.Limit(), zktree.MaxReplyBytes)
		case slices.ContainsFunc(e.acl, masked):
			return nil, fmt.Errorf("ZooKeeper hid a password in the ACL of %s; make a new dump with admin rights on it", e.Path)
		}
		entries = append(entries, e)
	}
	return entries, nil
}

func masked(entry zktree.ACL) bool {
	return entry.Scheme == "digest" && strings.HasSuffix(entry.ID, ":x")
}

// op returns the write that takes the znode to a version. Only the last carries the data.
func (e *entry) op(version int32) zktree.Op {
	op := zktree.Op{Kind: zktree.OpSet, Path: e.Path, Version: version - 1}
	if version == 0 {
		op = zktree.Op{Kind: zktree.OpCreate, Path: e.Path, ACL: e.acl}
	}
	if version == e.Version {
		op.Data = e.Data
	}
	return op
}

// begin claims an empty tree, or finds that an earlier run with the same note did.
func begin(ctx context.Context, tree zktree.Session, note []byte) (resumed bool, err error) {
	if err := tree.Sync(ctx); err != nil {
		return false, err
	}
	nodes, err := tree.Get(ctx, progressPath)
	switch {
	case err != nil:
		return false, err
	case bytes.Equal(nodes[0].Data, note):
		return true, nil
	case !errors.Is(nodes[0].Err, zktree.ErrNoNode):
		return false, errors.New("the restore of another dump is unfinished here; finish it with that dump, or use a new chroot")
	}
	listings, err := tree.List(ctx, "/")
	if err != nil {
		return false, err
	}
	if err := listings[0].Err; err != nil {
		return false, fmt.Errorf("list /: %w", err)
	}
	if names := slices.DeleteFunc(listings[0].Names, func(name string) bool { return name == "zookeeper" }); len(names) > 0 {
		return false, fmt.Errorf("the tree is not empty: it holds %s; restore to a new chroot or an empty ZooKeeper", some(names))
	}
	if err := tree.Multi(ctx, zktree.Op{Kind: zktree.OpCreate, Path: progressPath, Data: note}); err != nil {
		return false, fmt.Errorf("begin the restore: %w", err)
	}
	return false, nil
}

// write brings each znode from where it is to where it was. Every step is a
// create or a guarded set, so another writer makes it fail.
func write(ctx context.Context, tree zktree.Session, entries []*entry) error {
	const readAhead = 4096
	b := batch{tree: tree}
	for chunk := range slices.Chunk(entries, readAhead) {
		paths := make([]string, len(chunk))
		for i, e := range chunk {
			paths[i] = e.Path
		}
		nodes, err := tree.Get(ctx, paths...)
		if err != nil {
			return err
		}
		for i, e := range chunk {
			if err := e.step(ctx, &b, nodes[i]); err != nil {
				return err
			}
		}
	}
	if err := b.add(ctx, zktree.Op{Kind: zktree.OpDelete, Path: progressPath}); err != nil {
		return err
	}
	return b.flush(ctx)
}

func (e *entry) step(ctx context.Context, b *batch, now zktree.Node) error {
	next := now.Version + 1
	switch {
	case errors.Is(now.Err, zktree.ErrNoNode):
		next = 0
	case now.Err != nil:
		return fmt.Errorf("%s: %w", e.Path, now.Err)
	case now.Version > e.Version || !bytes.Equal(now.Data, e.op(now.Version).Data):
		return fmt.Errorf("%s: %w", e.Path, errOtherWriter)
	}
	for ; next <= e.Version; next++ {
		if err := b.add(ctx, e.op(next)); err != nil {
			return err
		}
	}
	return nil
}

var errOtherWriter = errors.New("something else has written here")
