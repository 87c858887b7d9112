package apache

import (
	"context"
	"errors"
	"path"
	"slices"

	"kraftbridge/dualwrite"
	"kraftbridge/internal/zk/znode"
	"kraftbridge/metadata"
	"kraftbridge/verify"
	"kraftbridge/zktree"
)

// createStates gives ZooKeeper the states of partitions that were created just before Apache's claim. Apache makes one
// up for its log, but only ever sets the znode, so each later change of the partition would fail its write-back.
// Only what has diverged is touched, since Apache's own new partitions lack their states for a moment too.
func createStates(ctx context.Context, session zktree.Session, s *sight) (made []string, err error) {
	for _, difference := range slices.CompactFunc(slices.Clone(s.differences), func(a, b verify.Difference) bool { return a.Key == b.Key }) {
		key, _ := difference.Key.(metadata.PartitionKey)
		held, wanted := s.view.Image.PartitionByKey(key), s.image().PartitionByKey(key)
		if held == nil || wanted == nil || held.Topic.ID != wanted.Topic.ID || held.Leader != metadata.NoLeader {
			continue
		}
		state := znode.StatePath(key.Topic, key.Index)
		for _, node := range []zktree.Node{
			{Path: znode.PartitionsPath(key.Topic)}, {Path: path.Dir(state)},
			{Path: state, Data: znode.StateOf(wanted, s.view.ControllerEpoch).Encode()},
		} {
			switch err := dualwrite.Create(ctx, session, node.Path, node.Data); {
			case errors.Is(err, zktree.ErrNodeExists), errors.Is(err, zktree.ErrNoNode): // the topic may have just been deleted
			case err != nil:
				return made, err
			case node.Path == state:
				made = append(made, state)
			}
		}
	}
	return made, nil
}
