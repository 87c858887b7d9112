package run

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"kraftbridge/internal/base/text"
)

const (
	lockVersion  = "1"
	maxLockBytes = 4096
)

// lock keeps a second run out of a state directory. The kernel ends it with the process.
type lock struct {
	file *os.File
	// holder is the same for every run that locks this very file, and for no other. So a run that was killed need not
	// be waited for: its successor has the lock, which proves it dead, and carries its lease on.
	holder string
}

// takeLock keeps three lines in the file: the format's version, a random token, and who has the lock.
func takeLock(dir, who string) (*lock, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("state.dir: %w", err)
	}
	file, err := os.OpenFile(filepath.Join(dir, lockName), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, fmt.Errorf("state.dir: %w", err)
	}
	l := &lock{file: file}
	if err := l.take(who); err != nil {
		file.Close()
		return nil, err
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
	file, err := os.OpenFile(filepath.Join(dir, lockName), os.O_RDWR, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return rand.Text(), nil
	} else if err != nil {
		return "", fmt.Errorf("state.dir: %w", err)
	}
	defer file.Close()
	l := &lock{file: file}
	_, err = l.acquire()
	return l.holder, err
}

func (l *lock) take(who string) error {
	token, err := l.acquire()
	if err != nil {
		return err
	}
	n, err := l.file.WriteAt(fmt.Appendf(nil, "%s\n%s\n%s\n", lockVersion, token, who), 0)
	return errors.Join(err, l.file.Truncate(int64(n)))
}

func (l *lock) acquire() (token string, _ error) {
	locking := syscall.Flock(int(l.file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	data, err := io.ReadAll(io.LimitReader(l.file, maxLockBytes))
	token, other := rand.Text(), "it has just started"
	if lines := strings.Split(string(data), "\n"); len(lines) > 2 && lines[0] == lockVersion {
		token, other = lines[1], lines[2]
	}
	if errors.Is(locking, syscall.EWOULDBLOCK) {
		return "", fmt.Errorf("another run is using %s (%s); let it finish, or interrupt it", filepath.Dir(l.file.Name()), text.Line(other))
	}
	info, statErr := l.file.Stat()
	if err := errors.Join(locking, err, statErr); err != nil {
		return "", fmt.Errorf("lock %s: %w", l.file.Name(), err)
	}
	// A copy of the directory has the token too, but not the host and the inode.
	host, _ := os.Hostname()
	l.holder = fmt.Sprintf("%x", sha256.Sum256(fmt.Appendln(nil, token, host, info.Sys().(*syscall.Stat_t).Ino)))
	return token, nil
}
