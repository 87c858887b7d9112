package node

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"kraftbridge/dualwrite"
	"kraftbridge/internal/base/wait"
	nodeconfig "kraftbridge/internal/bridge/config"
	"kraftbridge/internal/bridge/core"
	"kraftbridge/internal/bridge/core/zkwork"
	zkclient "kraftbridge/internal/zk/client"
	"kraftbridge/internal/zk/znode"
	"kraftbridge/metadata"
)

// epochOrigin makes a log's first epoch the seconds since late 2023. Epochs
// rise far more slowly than that, so no two logs share one.
const epochOrigin = 1_700_000_000

// zooKeeper is the node's one session, opened on first use so that a node can restart while ZooKeeper is away.
type zooKeeper struct {
	cfg *nodeconfig.Config
	log zerolog.Logger
	// slot holds the session, or nil, whenever nobody is connecting.
	slot chan *zkclient.Conn
	// limit is the servers' jute.maxbuffer, or 0 until it is known.
	limit atomic.Int64
}

func newZooKeeper(cfg *nodeconfig.Config, log zerolog.Logger) *zooKeeper {
	z := &zooKeeper{cfg: cfg, log: log, slot: make(chan *zkclient.Conn, 1)}
	z.slot <- nil
	return z
}

func (z *zooKeeper) session(ctx context.Context) (conn *zkclient.Conn, err error) {
	select {
	case conn = <-z.slot:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if conn == nil {
		conn, err = zkclient.Connect(ctx, z.cfg.ZooKeeper, z.cfg.Props, z.log)
	}
	z.slot <- conn
	return conn, err
}

// measure learns how large a write may be, and tries until every server has told. Each try leaves a warning in
// the servers' logs, so they become rarer.
func (z *zooKeeper) measure(ctx context.Context) {
	for pause := 30 * time.Second; ; pause = min(2*pause, 10*time.Minute) {
		conn, err := z.session(ctx)
		if err == nil {
			var limit int
			if limit, err = conn.Measure(ctx); limit > 0 {
				z.limit.Store(int64(limit))
			}
		}
		if err != nil && ctx.Err() == nil {
			z.log.Warn().Err(err).Msg("ZooKeeper's limit on requests is not known for every server")
		}
		if err == nil || wait.For(ctx, pause) != nil {
			return
		}
	}
}

func (z *zooKeeper) close() {
	if conn := <-z.slot; conn != nil {
		conn.Close()
	}
}

func (z *zooKeeper) clusterID(ctx context.Context) (id string, err error) {
	conn, err := z.session(ctx)
	if err == nil {
		id, err = znode.ClusterID(ctx, conn)
	}
	if err != nil {
		return "", fmt.Errorf("%s: zookeeper.connect: %w", z.cfg.Path, err)
	}
	return id, nil
}

// checkZooKeeper stops a node whose directory and ZooKeeper belong to different clusters.
func (n *node) checkZooKeeper(ctx context.Context) error {
	for {
		id, err := n.zooKeeper.clusterID(ctx)
		switch {
		case err == nil && id != n.clusterID:
			return fmt.Errorf("%s belongs to cluster %s, but zookeeper.connect leads to cluster %s; correct one of them in %s", n.cfg.Dir, n.clusterID, id, n.cfg.Path)
		case err == nil || wait.For(ctx, 5*time.Second) != nil:
			return nil //nolint:nilerr // the node is stopping
		}
	}
}

// found names a new log, unless ZooKeeper is already owned.
func (n *node) found(ctx context.Context) (logID [16]byte, epochBase int32, err error) {
	conn, err := n.zooKeeper.session(ctx)
	if err == nil {
		err = zkwork.Unclaimed(ctx, conn)
	}
	if err != nil {
		return logID, 0, err
	}
	return metadata.NewUUID(rand.Reader), int32(max(1, time.Now().Unix()-epochOrigin)), nil
}

func (n *node) vet(ctx context.Context) core.Vetted {
	conn, err := n.zooKeeper.session(ctx)
	if err != nil {
		return core.Vetted{Err: err}
	}
	return zkwork.Vet(ctx, conn)
}

func (n *node) writeOptions() dualwrite.Options {
	return dualwrite.Options{
		Secrets: n.cfg.EncoderSecrets, Cipher: n.cfg.Props.String("password.encoder.cipher.algorithm", ""),
		SetACL: n.cfg.SetACL, Limit: int(n.zooKeeper.limit.Load()), Random: rand.Reader, Now: time.Now,
	}
}
