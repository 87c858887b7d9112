package cutover

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"

	"kraftbridge/internal/zk/znode"
	"kraftbridge/zktree"
)

// halt identifies one stop of one cluster.
type halt struct {
	clusterID string
	election  int64
}

// readHalt refuses unless ZooKeeper is the cluster's source of truth and no broker is registered in it.
func (j *Job) readHalt(ctx context.Context, w *work) (halt, error) {
	if err := j.ZooKeeper.Sync(ctx); err != nil {
		return halt{}, err
	}
	nodes, err := j.ZooKeeper.Get(ctx, znode.ClusterIDPath, znode.ControllerEpochPath, znode.MigrationPath)
	if err != nil {
		return halt{}, err
	}
	brokers, err := j.ZooKeeper.List(ctx, znode.BrokersPath)
	if err != nil {
		return halt{}, err
	}
	cluster, election, migration := nodes[0], nodes[1], nodes[2]
	if errors.Is(cluster.Err, zktree.ErrNoNode) {
		return halt{}, znode.ErrNoCluster
	}
	id, err := znode.DecodeClusterID(cluster.Data)
	if err := errors.Join(cluster.Err, election.Err, brokers[0].Err, err); err != nil {
		return halt{}, fmt.Errorf("read %s, %s and %s: %w", cluster.Path, election.Path, znode.BrokersPath, err)
	}
	for _, name := range brokers[0].Names {
		w.refuse("broker "+name, "Stop every broker cleanly. One that was killed stays registered until its session expires.", "it is registered in ZooKeeper, so it is running")
	}
	if len(migration.Data) > 0 {
		w.refuse(migration.Path, "Finish that migration, or roll it back.", "a live migration has claimed this cluster, so ZooKeeper may be out of date")
	}
	return halt{clusterID: id, election: election.Mzxid}, nil
}

// fingerprint changes with every write to Kafka's znodes. Those of old consumers are no metadata.
func (j *Job) fingerprint(ctx context.Context) (string, error) {
	sum := sha256.New()
	roots := slices.DeleteFunc(slices.Clone(znode.KafkaRoots), func(root string) bool { return root == "/consumers" })
	err := zktree.Walk(ctx, j.ZooKeeper, roots, func(node zktree.Node) error {
		if node.Err != nil {
			return fmt.Errorf("%s: %w; connect to ZooKeeper with the brokers' identity, through --command-config", node.Path, node.Err)
		}
		_, err := fmt.Fprintln(sum, node.Path, node.Mzxid)
		return err
	})
	return hex.EncodeToString(sum.Sum(nil)), err
}
