package compare

import (
	"context"
	"fmt"
	"time"

	"kraftbridge/internal/base/problem"
	zkclient "kraftbridge/internal/zk/client"
	"kraftbridge/metadata"
	"kraftbridge/verify"
	"kraftbridge/zkreader"
	"kraftbridge/zktree"
)

type zooKeeper struct {
	conn *zkclient.Conn
	tail *zkreader.Tail
	stop context.CancelFunc

	connect string
	access  Access
}

func openZooKeeper(ctx context.Context, connect string, access Access) (source, error) {
	conn, err := zkclient.Connect(ctx, connect, access.Props, access.Log)
	if err != nil {
		return nil, err
	}
	z := &zooKeeper{conn: conn, connect: connect, access: access}
	ctx, z.stop = context.WithCancel(ctx)
	if z.tail, err = zkreader.Follow(ctx, conn, zkreader.Options{Secrets: access.Secrets}); err != nil {
		z.close()
		return nil, err
	}
	return z, nil
}

func (z *zooKeeper) look(ctx context.Context) (*look, error) {
	update, err := z.tail.Drain(ctx)
	if err != nil {
		return nil, zkclient.SuggestChroot(ctx, err, z.connect, z.access.Props, z.access.Log)
	}
	l := lookAtZnodes(update.View)
	l.Moved = update.Keys
	return l, nil
}

func (z *zooKeeper) close() {
	z.stop()
	z.conn.Close()
}

func lookAtZnodes(view *zkreader.View) *look {
	l := &look{clusterID: view.ClusterID, position: fmt.Sprintf("ZooKeeper controller epoch %d", view.ControllerEpoch)}
	l.Store, l.Image, l.Offset = verify.ZooKeeper, view.Image, verify.NoOffset
	// Under a ZooKeeper controller, /migration is left over from an earlier attempt.
	if claimed := view.KRaftControllerEpoch >= 0; claimed && view.MigrationOffset >= 0 {
		l.Offset = view.MigrationOffset
		if apache := view.Owner == (metadata.UUID{}); apache {
			l.Offset++ // it records the last offset written, and the bridge the one after
			l.looseVersions = true
		}
		l.position += fmt.Sprintf(", written back to end offset %d", l.Offset)
	}
	counts := map[string]int{}
	for _, finding := range view.Findings {
		if counts[finding.Code]++; finding.Severity == problem.Blocker {
			l.blockers = append(l.blockers, finding)
		}
	}
	if counts[zkreader.CodeUndecryptable] > 0 {
		l.lacks(verify.Passwords, "some do not decrypt; give --password-secret-file")
	}
	if missing := counts[zkreader.CodeMissingTopicID]; missing > 0 && missing >= view.Image.TopicCount() {
		l.lacks(verify.TopicIDs, "its topics have none")
	}
	return l
}

// dump never changes, so it is read once.
type dump struct{ only *look }

func openDump(ctx context.Context, path string, access Access) (source, error) {
	tree, info, err := zktree.LoadDump(path)
	if err != nil {
		return nil, err
	}
	view, err := zkreader.Read(ctx, tree, zkreader.Options{Secrets: access.Secrets})
	if err != nil {
		return nil, err
	}
	l := lookAtZnodes(view)
	if !info.Taken.IsZero() {
		l.position += ", taken " + info.Taken.UTC().Format(time.RFC3339)
	}
	if info.Redacted {
		l.lacks(verify.Passwords|verify.SecretValues|verify.CredentialKeys, "it is redacted")
	}
	return dump{l}, nil
}

func (d dump) look(context.Context) (*look, error) { return d.only, nil }
func (dump) close()                                {}
