package cutover

import (
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// setOpenFileLock is F_OFD_SETLK, whose locks, unlike Kafka's, the process that holds them can see.
const setOpenFileLock = 37

func TestALockedDirectoryIsRefused(t *testing.T) {
	for dir, steps := range map[string][]step{"2b": {inspect, prepare, undo, all}, "controller": {prepare, undo, all}} {
		w := newWorld(t)
		w.must(all)
		file, err := os.Create(w.path("%s/.lock", dir))
		require.NoError(t, err)
		require.NoError(t, syscall.FcntlFlock(file.Fd(), setOpenFileLock, &syscall.Flock_t{Type: syscall.F_WRLCK}))
		for _, do := range steps {
			w.refuses(do, dir+": a process holds its lock")
		}
		require.NoError(t, file.Close())
		w.must(steps...) // the file alone is no lock
	}
}
