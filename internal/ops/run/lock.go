package run

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"kraftbridge/internal/base/statefile"
	"kraftbridge/internal/base/text"
)

const (
	lockVersion  = "1"
	maxLockBytes = 4096
)

// lock keeps a second run out of a state directory. The kernel ends it with the process.
type lock struct {
	file  *os.File
	token string
	// holder is the same for every run that locks this very file, and for no other. So a run that was killed need not
	// be waited for: its successor has the lock, which proves it dead, and carries its lease on.
	holder string
}

// takeLock keeps three lines in the file: the format's version, a random token, and who has the lock.
func takeLock(dir, who string) (*lock, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("state.dir: %w", err)
	}
	l, err := acquire(filepath.Join(dir, lockName))
	if err != nil {
		return nil, err
	}
	n, err := l.file.WriteAt(fmt.Appendf(nil, "%s\n%s\n%s\n", lockVersion, l.token, who), 0)
	if err = errors.Join(err, l.file.Truncate(int64(n))); err != nil {
		return nil, errors.Join(err, l.file.Close())
	}
	return l, nil
}

// probeLock says what takeLock would, and leaves the directory as it is. It returns the holder that a run would be.
func probeLock(dir string) (holder string, _ error) {
	const writeAndSearch = 0o3
	existing := dir
	for _, err := os.Stat(existing); errors.Is(err, fs.ErrNotExist); _, err = os.Stat(existing) {
		existing = filepath.Dir(existing)
	}
	if err := syscall.Access(existing+"/.", writeAndSearch); err != nil {
		return "", fmt.Errorf("state.dir: %s: %w", existing, err)
	}
	path := filepath.Join(dir, lockName)
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return rand.Text(), nil
	}
	l, err := acquire(path)
	if err != nil {
		return "", err
	}
	return l.holder, statefile.Unlock(l.file)
}

func acquire(path string) (*lock, error) {
	file, err := statefile.Lock(path)
	l, other := &lock{file: file, token: rand.Text()}, "it has just started"
	data, _ := statefile.Read(path, maxLockBytes) // one that cannot be read gets a new token
	if lines := strings.Split(string(data), "\n"); len(lines) > 2 && lines[0] == lockVersion {
		l.token, other = lines[1], lines[2]
	}
	if errors.Is(err, statefile.ErrLocked) {
		return nil, fmt.Errorf("another run is using %s (%s); let it finish, or interrupt it", filepath.Dir(path), text.Line(other))
	} else if err != nil {
		return nil, fmt.Errorf("state.dir: %w", err)
	}
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	// A copy of the directory has the token too, but not the host and the inode.
	host, _ := os.Hostname()
	l.holder = fmt.Sprintf("%x", sha256.Sum256(fmt.Appendln(nil, l.token, host, info.Sys().(*syscall.Stat_t).Ino)))
	return l, nil
}
