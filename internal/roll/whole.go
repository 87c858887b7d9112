package roll

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"

	"kraftbridge/phases"
)

// InHand reports whether a roll with this state directory has left a broker that it did not see through.
func InHand(stateDir, clusterID string) bool {
	return stateIn(stateDir, clusterID).hasJournal()
}

func (s state) hasJournal() bool {
	_, err := os.Lstat(s.journal())
	return !errors.Is(err, fs.ErrNotExist)
}

// Health looks once, and names the brokers that are down and the partitions that lack a leader or a full ISR.
func Health(ctx context.Context, c Cluster, clusterID string) ([]phases.Problem, error) {
	g, disconnect, err := c.connect(Options{Step: Upgrade}, nil) // the step that asks no quorum
	if err != nil {
		return nil, err
	}
	defer disconnect()
	g.clusterID = clusterID
	s, err := g.look(ctx, -1)
	if err != nil {
		return nil, err
	}
	return slices.Concat(absentees(s), short(s, -1)), nil
}
