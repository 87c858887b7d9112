package raftloop

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"kraftbridge/internal/bridge/raft/store"
)

var (
	castagnoli  = crc32.MakeTable(crc32.Castagnoli)
	errChecksum = errors.New("it fails its checksum")
)

func measureFile(path string) (size int64, checksum uint32, err error) {
	f, err := os.Open(path)
	if err != nil {
		return 0, 0, err
	}
	defer f.Close()
	sum := crc32.New(castagnoli)
	size, err = io.Copy(sum, f)
	return size, sum.Sum32(), err
}

func verifyFile(s Snapshot) error {
	size, checksum, err := measureFile(s.Path)
	if err == nil && (size != s.Size || checksum != s.Checksum) {
		err = errChecksum
	}
	if err != nil {
		return store.Damaged(s.Path, err)
	}
	return nil
}

// compact does the slow part of Compact, away from the node's goroutine.
func (l *Loop) compact(s Snapshot) {
	refuse := func(err error) { l.fail(fmt.Errorf("record the snapshot %s: %w", s.Path, err)) }
	if err := l.describe(&s); err != nil {
		refuse(err)
		return
	}
	l.inbox.Put(func() {
		if err := l.node.Compact(s); err != nil {
			refuse(err)
		}
	})
}

// describe completes the description of the consumer's file, and makes its name durable.
func (l *Loop) describe(s *Snapshot) error {
	path, err := filepath.Abs(s.Path)
	if err != nil {
		return err
	}
	if filepath.Dir(path) != l.cfg.Dir {
		return fmt.Errorf("it is not in %s", l.cfg.Dir)
	}
	s.Path = path
	if s.Size, s.Checksum, err = measureFile(path); err != nil {
		return err
	}
	return store.SyncDir(l.cfg.Dir)
}

// sweep deletes the snapshot files that a crash left behind.
func (l *Loop) sweep(current string) error {
	files, err := os.ReadDir(l.cfg.Dir)
	for _, f := range files {
		if strings.HasPrefix(f.Name(), SnapshotPrefix) && f.Name() != filepath.Base(current) {
			l.remove(filepath.Join(l.cfg.Dir, f.Name()))
		}
	}
	return err
}

func (l *Loop) remove(path string) {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		l.cfg.Log.Warn().Err(err).Msg("cannot delete an old snapshot")
	}
}
