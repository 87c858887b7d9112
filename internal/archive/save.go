// Package archive moves Kafka's znodes between ZooKeeper and a dump file: it
// saves them, restores them, and removes those that have been saved.
package archive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"kraftbridge/internal/privatefile"
	"kraftbridge/internal/znode"
	"kraftbridge/zktree"
)

// Save writes Kafka's znodes and the bridge's marker to a new file of mode
// 0600, which appears only once it is on disk and has been read back. If path
// exists, the error wraps fs.ErrExist. The caller must look at Unreadable.
func Save(ctx context.Context, tree zktree.Reader, path string, redact bool) (zktree.DumpInfo, error) {
	if _, err := os.Lstat(path); err == nil {
		return zktree.DumpInfo{}, existsError(path)
	}
	if session, ok := tree.(zktree.Session); ok {
		if err := session.Sync(ctx); err != nil {
			return zktree.DumpInfo{}, err
		}
	}
	// An id that is damaged or hidden is no reason to go without a backup.
	clusterID, err := znode.ClusterID(ctx, tree)
	if errors.Is(err, znode.ErrNoCluster) || errors.Is(err, zktree.ErrConnectionLost) {
		return zktree.DumpInfo{}, err
	}
	options := zktree.DumpOptions{
		Roots: slices.Concat(znode.KafkaRoots, []string{znode.MarkerPath}), ClusterID: clusterID,
		Taken: time.Now().UTC().Truncate(time.Second), Redacted: redact,
	}
	if redact {
		options.Transform = redactNode
	}
	info, err := writeFile(ctx, tree, path, options)
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err // its path is the temporary file's
	}
	switch {
	case errors.Is(err, fs.ErrExist):
		return zktree.DumpInfo{}, existsError(path)
	case err != nil:
		return zktree.DumpInfo{}, fmt.Errorf("save the znodes to %s: %w", path, err)
	}
	return info, nil
}

func existsError(path string) error {
	return fmt.Errorf("%s: %w, and a dump never replaces one; choose another name", path, fs.ErrExist)
}

// redactNode also empties other programs' znodes, since there is no telling what they hold.
func redactNode(node zktree.Node) zktree.Node {
	if len(node.Data) > 0 && foreign(node.Path) {
		node.Data = []byte(znode.Redacted)
		return node
	}
	return znode.Redact(node)
}

// foreign reports whether a znode lies among Kafka's without being one of them.
func foreign(path string) bool {
	below := func(leaf string) bool { return strings.HasPrefix(path, leaf+"/") }
	return znode.Classify(path).Kind == znode.KindStray || slices.ContainsFunc(leaves, below)
}

// leaves have no children of Kafka's, and names that another program may have chosen too.
var leaves = append([]string{"/feature"}, znode.Singles...)

func writeFile(ctx context.Context, tree zktree.Reader, path string, options zktree.DumpOptions) (info zktree.DumpInfo, err error) {
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return info, err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	if info, err = zktree.WriteDump(ctx, file, tree, options); err != nil {
		return info, err
	}
	if err := file.Sync(); err != nil {
		return info, err
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return info, err
	}
	if _, err := zktree.ScanDump(file, func(zktree.Node, []zktree.ACL) error { return ctx.Err() }); err != nil {
		return info, fmt.Errorf("read it back: %w", err)
	}
	return info, publish(file.Name(), path)
}

// publish gives a file its name, unless that is taken.
func publish(temporary, path string) error {
	err := os.Link(temporary, path)
	if _, missing := os.Lstat(path); err != nil && errors.Is(missing, fs.ErrNotExist) {
		err = os.Rename(temporary, path) // the file system has no hard links
	}
	if err != nil {
		return err
	}
	return privatefile.SyncDir(filepath.Dir(path))
}
