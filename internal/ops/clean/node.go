package clean

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"kraftbridge/internal/kafka/logdirs"
	"kraftbridge/internal/kafka/props"
)

// stockFile and meta.properties are all that `serve` needs to become the stock controller.
const stockFile = "kraftbridge-stock.properties"

// nodeFiles begin the names of the database, the snapshots, the takeover's dumps and what a killed node leaves.
var nodeFiles = []string{"kraftbridge.db", "kraftbridge-snapshot-", "kraftbridge-takeover-", "kraftbridge-served-", "kraftbridge-trial"}

// HandedOver gives the stock controller's file and the cluster's id, if dir is a node's that now belongs to stock Kafka.
func HandedOver(dir string) (stockProperties, clusterID string, ok bool) {
	stockProperties = filepath.Join(dir, stockFile)
	meta, err := props.Load(filepath.Join(dir, logdirs.MetaFile))
	if _, missing := os.Stat(stockProperties); err != nil || missing != nil {
		return "", "", false
	}
	return stockProperties, meta.String("cluster.id", ""), true
}

// OfNode lists the bridge's own files in a node's directory. It refuses only if the node has not been handed over.
func OfNode(dir string) (*Item, error) {
	entries, err := os.ReadDir(dir)
	item := &Item{Path: dir}
	for _, entry := range entries {
		name := strings.TrimPrefix(entry.Name(), ".")
		if slices.ContainsFunc(nodeFiles, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
			item.Files = append(item.Files, filepath.Join(dir, entry.Name()))
		}
	}
	if _, _, ok := HandedOver(dir); !ok && !item.Empty() {
		item.refuse(errNotHandedOver)
	}
	return item, err
}

func inNode(ctx context.Context, dir string, finished Finished) (*Item, error) {
	item, err := OfNode(dir)
	stock, clusterID, ok := HandedOver(dir)
	if err != nil || item.Empty() || !ok {
		return item, err
	}
	document, err := props.Read(stock)
	if err != nil {
		return nil, err
	}
	item.refuse(finished(ctx, document.Settings(), clusterID, -1))
	return item, nil
}
