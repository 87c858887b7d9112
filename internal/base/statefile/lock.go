package statefile

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"kraftbridge/internal/base/wait"
)

// ErrLocked means that another process holds the lock.
var ErrLocked = errors.New("another process holds it")

// Lock opens a file, which it makes if need be, and locks it until every process that shares it has closed it.
func Lock(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
		return file, nil
	}
	if file.Close(); errors.Is(err, syscall.EWOULDBLOCK) {
		err = ErrLocked
	}
	return nil, fmt.Errorf("lock %s: %w", path, err)
}

// Unlock ends a lock at once. Closing alone would not while a fork shares the file.
func Unlock(file *os.File) error {
	return errors.Join(syscall.Flock(int(file.Fd()), syscall.LOCK_UN), file.Close())
}

// Await is [Lock], and waits for another process that holds it.
func Await(ctx context.Context, path string) (file *os.File, err error) {
	err = wait.Retry(ctx, wait.Options{Patience: wait.Forever, Every: 100 * time.Millisecond}, func() (again bool, err error) {
		file, err = Lock(path)
		return errors.Is(err, ErrLocked), err
	})
	return file, err
}
