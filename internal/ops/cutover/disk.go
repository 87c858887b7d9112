package cutover

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"kraftbridge/internal/base/statefile"
)

const (
	// Kafka's own temporary files end so, and it passes over them.
	temporarySuffix = ".tmp"

	privateMode = 0o600
	kafkaMode   = 0o644
)

// disk makes every change to a file, in steps between which a test can stop it.
type disk struct {
	gate func() error // if set, asked before each step
}

func (d disk) do(steps ...func() error) error {
	for _, step := range steps {
		if d.gate != nil {
			if err := d.gate(); err != nil {
				return err
			}
		}
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// write replaces a file, whole or not at all. Unlike statefile it uses one
// temporary name, so that a killed run leaves nothing that the next cannot find.
func (d disk) write(path string, data []byte, mode fs.FileMode) error {
	var file *os.File
	defer func() { file.Close() }()
	temporary := path + temporarySuffix
	return d.do(
		func() error { return absentIsFine(os.Remove(temporary)) },
		func() (err error) {
			file, err = os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
			return err
		},
		func() error {
			_, err := file.Write(data)
			return errors.Join(err, file.Chmod(mode), adopt(temporary), file.Sync())
		},
		func() error { return os.Rename(temporary, path) },
		syncParent(path))
}

func (d disk) rename(from, to string) error {
	return d.do(func() error { return os.Rename(from, to) }, syncParent(to))
}

// remove deletes a file, and what a killed write of it left.
func (d disk) remove(path string) error {
	return d.do(
		func() error { return absentIsFine(os.Remove(path + temporarySuffix)) },
		func() error { return absentIsFine(os.Remove(path)) },
		func() error { return absentIsFine(syncParent(path)()) })
}

func (d disk) mkdir(path string) error {
	if exists(path) {
		return nil
	}
	return d.do(func() error { return errors.Join(os.MkdirAll(path, 0o700), adopt(path)) }, syncParent(path))
}

func syncParent(path string) func() error {
	return func() error { return statefile.SyncDir(filepath.Dir(path)) }
}

// adopt gives what root made to the owner of its directory: Kafka takes a log
// directory offline for one file that it cannot read.
func adopt(path string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	parent, err := os.Stat(filepath.Dir(path))
	if err != nil {
		return err
	}
	owner := parent.Sys().(*syscall.Stat_t)
	return os.Lchown(path, int(owner.Uid), int(owner.Gid))
}

// exists errs toward yes, so that what cannot be seen is not taken for absent.
func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

func absentIsFine(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
