package archive

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"slices"

	"kraftbridge/internal/base/text"
	"kraftbridge/zktree"
)

// Dump is a dump file that is intact and complete, and so can stand in for the znodes.
type Dump struct {
	Info zktree.DumpInfo

	path    string
	digest  string
	entries []entry
	index   map[string]int
}

type entry struct {
	zktree.Node
	acl []zktree.ACL
}

// Load reads a dump, and refuses one that is redacted or lacks unreadable znodes.
func Load(ctx context.Context, path string) (*Dump, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	d, hash := &Dump{path: path, index: map[string]int{}}, sha256.New()
	var last []zktree.ACL
	d.Info, err = zktree.ScanDump(io.TeeReader(file, hash), func(node zktree.Node, acl []zktree.ACL) error {
		if _, twice := d.index[node.Path]; twice {
			return fmt.Errorf("it holds %s twice", node.Path)
		}
		if !slices.Equal(acl, last) { // most znodes can share one list
			last = acl
		}
		d.index[node.Path], d.entries = len(d.entries), append(d.entries, entry{node, last})
		return ctx.Err()
	})
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", path, err)
	case d.Info.Redacted:
		return nil, fmt.Errorf("%s is redacted, so its passwords and credentials are gone; use a dump made without --redact", path)
	case len(d.Info.Unreadable) > 0:
		return nil, fmt.Errorf("%s lacks znodes that could not be read (%s); make a new one with the brokers' ZooKeeper login",
			path, some(d.Info.Unreadable))
	}
	d.digest = hex.EncodeToString(hash.Sum(nil))
	return d, nil
}

func (d *Dump) find(path string) *entry {
	if i, ok := d.index[path]; ok {
		return &d.entries[i]
	}
	return nil
}

// some names the first few paths.
func some(paths []string) string { return text.Some(paths, 5) }
