package roll

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
)

// defaultStateDir is kraftbridge under XDG_STATE_HOME, or under ~/.local/state.
func defaultStateDir() (string, error) {
	if dir := os.Getenv("XDG_STATE_HOME"); dir != "" {
		return filepath.Join(dir, "kraftbridge"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("%w: give --state-dir", err)
	}
	return filepath.Join(home, ".local", "state", "kraftbridge"), nil
}

// state is one cluster's files in the state directory.
type state struct{ prefix string }

func openState(dir, clusterID string) (s state, err error) {
	if dir == "" {
		if dir, err = defaultStateDir(); err != nil {
			return s, err
		}
	}
	return stateIn(dir, clusterID), os.MkdirAll(dir, 0o700)
}

func stateIn(dir, clusterID string) state {
	return state{filepath.Join(dir, "roll-"+url.PathEscape(clusterID))}
}

func (s state) journal() string  { return s.prefix + ".json" }
func (s state) rollLock() string { return s.prefix + ".lock" }
func (s state) hookLock() string { return s.prefix + ".hook.lock" }
func (s state) hookLog() string  { return s.prefix + ".hook.log" }

// inHand returns the broker that an earlier roll did not see through, or nil.
func (s state) inHand() (*Baseline, error) {
	baseline, err := ReadBaseline(s.journal())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return baseline, err
}

// InHand reports whether a roll with this state directory has left a broker that it did not see through.
func InHand(stateDir, clusterID string) bool {
	return stateIn(stateDir, clusterID).hasJournal()
}

func (s state) hasJournal() bool {
	_, err := os.Lstat(s.journal())
	return !errors.Is(err, fs.ErrNotExist)
}
