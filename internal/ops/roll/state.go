package roll

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"

	"kraftbridge/internal/base/statefile"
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

// hookLogOf is for a hook that runs beside others.
func (s state) hookLogOf(id int32) string { return fmt.Sprintf("%s.hook.%d.log", s.prefix, id) }
func (s state) hookLogs() string          { return s.prefix + ".hook*.log" }

// maxJournalSize is room for the baselines of a rack.
const maxJournalSize = 8 * maxBaselineSize

// journal is one broker's baseline, or a group's under broker -1. A migrator that knows no groups refuses that,
// where it would have seen one broker through and forgotten the others.
type journal struct {
	Baseline
	Group baselines `json:"group,omitempty"`
}

// inHand returns the brokers that an earlier roll did not see through.
func (s state) inHand() (baselines, error) {
	data, err := statefile.Read(s.journal(), maxJournalSize)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	j, err := statefile.Decode[journal](data)
	if err != nil {
		return nil, fmt.Errorf("%s is not a roll's file of offsets: %w", s.journal(), err)
	}
	if len(j.Group) == 0 {
		j.Group = baselines{&j.Baseline}
	}
	if slices.ContainsFunc(j.Group, func(b *Baseline) bool { return b == nil || b.Broker < 0 }) {
		return nil, fmt.Errorf("%s is not a roll's file of offsets: an entry names no broker", s.journal())
	}
	return j.Group, nil
}

// save replaces the journal, whole or not at all.
func (s state) save(inHand baselines) error {
	switch len(inHand) {
	case 0:
		return os.Remove(s.journal())
	case 1:
		return inHand[0].Write(s.journal())
	}
	return statefile.Save(s.journal(), journal{Baseline{Version: statefile.Version, ClusterID: inHand[0].ClusterID, Broker: -1}, inHand})
}

// InHand counts the brokers that a roll with this state directory has not seen through. A damaged record counts as one.
func InHand(stateDir, clusterID string) int {
	group, err := stateIn(stateDir, clusterID).inHand()
	if err != nil {
		return 1
	}
	return len(group)
}

func (s state) hasJournal() bool {
	_, err := os.Lstat(s.journal())
	return !errors.Is(err, fs.ErrNotExist)
}
