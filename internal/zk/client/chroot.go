package client

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/rs/zerolog"

	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/zk/znode"
)

// SuggestChroot improves on a [znode.ErrNoCluster] by looking for clusters from
// the root of the same servers. It returns any other error as it is.
func SuggestChroot(ctx context.Context, missing error, connect string, p *props.Props, log zerolog.Logger) error {
	ensemble, _ := config.ParseEnsemble(connect) // it has been dialled
	if ensemble.Chroot == "" || !errors.Is(missing, znode.ErrNoCluster) {
		return missing
	}
	root, err := Connect(ctx, strings.Join(ensemble.Servers, ","), p, log)
	if err != nil {
		return missing
	}
	defer root.Close()
	if _, err := znode.ClusterID(ctx, root); err == nil {
		return fmt.Errorf("%w; a cluster is at the root, so leave the chroot out", znode.ErrNoCluster)
	}
	if found := znode.Chroots(ctx, root); len(found) > 0 {
		return fmt.Errorf("%w; a cluster is under %s, so use that as the chroot", znode.ErrNoCluster, strings.Join(found, " and under "))
	}
	return missing
}
