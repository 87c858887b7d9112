package survey

import (
	"context"
	"fmt"

	"github.com/rs/zerolog"

	"kraftbridge/internal/kafka/props"
	zkclient "kraftbridge/internal/zk/client"
	"kraftbridge/zkreader"
	"kraftbridge/zktree"
)

// ClusterID reads the cluster's id from a dump, or without one from the ZooKeeper that keys name.
func ClusterID(ctx context.Context, dump string, keys *props.Props, log zerolog.Logger) (string, error) {
	var tree zktree.Reader
	if dump != "" {
		loaded, _, err := zktree.LoadDump(dump)
		if err != nil {
			return "", err
		}
		tree = loaded
	} else {
		conn, err := zkclient.Connect(ctx, keys.String("zookeeper.connect", ""), keys, log)
		if err != nil {
			return "", fmt.Errorf("cannot read the cluster's id: %w; give a `migrator dump` as --dump", err)
		}
		defer conn.Close()
		tree = conn
	}
	view, err := zkreader.ReadSome(ctx, tree, zkreader.Options{})
	if err != nil {
		return "", fmt.Errorf("cannot read the cluster's id: %w", err)
	}
	return view.ClusterID, nil
}
