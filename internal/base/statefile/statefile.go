// Package statefile keeps the files that outlive a process: versioned, written whole or not at all, locked, and unless
// told otherwise readable only by their owner.
package statefile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// Write replaces path with data, whole or not at all, at mode 0600. A file that
// exists keeps its owner, so that a service can still read one that root
// rewrote, and a symbolic link keeps pointing at it.
func Write(path string, data []byte) error {
	access := Private()
	if old, err := AccessOf(path); err == nil && old.UID != access.UID {
		access.UID, access.GID = old.UID, old.GID
	}
	return access.Write(path, data)
}

// Write is [Write] for a file that is to have this access.
func (a Access) Write(path string, data []byte) error {
	if err := a.write(path, data); err != nil {
		if failed, is := errors.AsType[*fs.PathError](err); is {
			err = failed.Err // its path is the temporary file's
		}
		return fmt.Errorf("write %s: %w", path, err)
	}
	return nil
}

func (a Access) write(path string, data []byte) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if old, err := os.Lstat(path); err == nil && !old.Mode().IsRegular() {
		return errors.New("not a regular file")
	}
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(data)
	if err := errors.Join(err, a.apply(file), file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(path))
}

// SyncDir makes the names in a directory survive a crash.
func SyncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
