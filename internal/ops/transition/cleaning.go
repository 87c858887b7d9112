package transition

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"kraftbridge/internal/base/wait"
	"kraftbridge/internal/zk/znode"
	"kraftbridge/zktree"
)

// A handed-over node waits for the decommission, and then removes the bridge's files. Meanwhile it names its session in
// a child of the marker, so that it is not taken for another program. It deletes that child once it has cleaned up.
const (
	cleanerPoll = time.Second
	cleanerWait = 10 * time.Second
)

// Cleaner is that wait, on one node.
type Cleaner struct {
	Tree      zktree.Session
	Session   func() int64
	ClusterID string
	NodeID    int32
	Clean     func() error
}

// Run returns nil once it has cleaned up. After an error it can be run again.
func (c Cleaner) Run(ctx context.Context) error {
	path, named := fmt.Sprint(znode.MarkerPath, "/", c.NodeID), int64(0)
	for {
		marker, version, err := znode.ReadMarker(ctx, c.Tree)
		switch session := c.Session(); {
		case err != nil:
			return err
		case marker == nil || marker.ClusterID != c.ClusterID:
			return fmt.Errorf("%s does not name cluster %s", znode.MarkerPath, c.ClusterID)
		case marker.Phase == znode.PhaseDecommissioned:
			if err = c.Clean(); err == nil {
				_ = c.Tree.Multi(ctx, zktree.Op{Kind: zktree.OpDelete, Path: path, Version: zktree.AnyVersion}) // it may be gone
			}
			return err
		case session != named:
			if err := c.name(ctx, path, session, version); err != nil {
				return err
			}
			named = session
		}
		if err := wait.For(ctx, cleanerPoll); err != nil {
			return err
		}
	}
}

func (c Cleaner) name(ctx context.Context, path string, session int64, markerVersion int32) error {
	acls, err := c.Tree.ACLs(ctx, znode.MarkerPath)
	if err != nil {
		return err
	}
	unchanged := zktree.Op{Kind: zktree.OpCheck, Path: znode.MarkerPath, Version: markerVersion}
	op := zktree.Op{Kind: zktree.OpCreate, Path: path, Data: strconv.AppendInt(nil, session, 10), ACL: acls[0], Version: zktree.AnyVersion}
	if err = c.Tree.Multi(ctx, unchanged, op); errors.Is(err, zktree.ErrNodeExists) {
		op.Kind = zktree.OpSet
		err = c.Tree.Multi(ctx, unchanged, op)
	}
	return err
}

// cleaners gives the ids of the nodes that wait, and their sessions.
func cleaners(ctx context.Context, tree zktree.Reader) (ids []string, sessions []int64, err error) {
	listings, err := tree.List(ctx, znode.MarkerPath)
	if err != nil {
		return nil, nil, err
	}
	for _, id := range listings[0].Names {
		nodes, err := tree.Get(ctx, znode.MarkerPath+"/"+id)
		if err != nil {
			return nil, nil, err
		}
		if session, err := strconv.ParseInt(string(nodes[0].Data), 10, 64); err == nil {
			ids, sessions = append(ids, id), append(sessions, session)
		}
	}
	return ids, sessions, nil
}

// awaitCleaners gives them their time before the operator shuts ZooKeeper down, and says what became of them.
func awaitCleaners(ctx context.Context, tree zktree.Session, ids []string) (notes []string) {
	waiting := ids
	_ = wait.Retry(ctx, wait.Options{Patience: cleanerWait, Every: pollInterval}, func() (bool, error) { // the notes name those that are left
		if left, _, err := cleaners(ctx, tree); err == nil {
			waiting = left
		}
		return len(waiting) > 0, errors.New("nodes are cleaning up")
	})
	if done := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return slices.Contains(waiting, id) }); len(done) > 0 {
		notes = append(notes, "these nodes have removed the bridge's database and dumps: "+strings.Join(done, ", "))
	}
	for _, id := range waiting {
		notes = append(notes, "node "+id+" has not removed the bridge's database and dumps; run `migrator clean` there")
		_ = tree.Multi(ctx, zktree.Op{Kind: zktree.OpDelete, Path: znode.MarkerPath + "/" + id, Version: zktree.AnyVersion}) // it holds no secret
	}
	return notes
}

// CleanAdvice ends the output of whatever finishes a migration.
const CleanAdvice = "Files on the hosts still hold secrets. On each node run `migrator clean controller.properties`, and on each broker\n" +
	"`migrator clean server.properties controller.properties`, with the paths that they have there."
