package clean

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"math"
	"os"
	"slices"
	"strings"

	"kraftbridge/internal/bridge/api"
	nodeconfig "kraftbridge/internal/bridge/config"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/logdirs"
	"kraftbridge/internal/kafka/props"
)

// inFile never deletes a file: one that looks like a copy may be what a node in a container starts from.
func inFile(ctx context.Context, path string, finished Finished) ([]*Item, error) {
	document, err := props.Read(path)
	if err != nil {
		return nil, err
	}
	if isEnvFile(document) {
		item, err := inEnvFile(ctx, path, finished)
		return []*Item{item}, err
	}
	p := document.Settings()
	item, roles := &Item{Path: path}, p.List("process.roles")
	items, broker, clusterID := []*Item{item}, int64(-1), ""
	spent := func(key, _ string) bool { return strings.HasPrefix(key, "password.encoder.") }
	switch {
	case len(roles) == 0 && !p.Has("zookeeper.connect"):
		return nil, p.Errorf("process.roles", "not set, and neither is zookeeper.connect: give a broker's or a controller's whole file")
	case len(roles) == 0:
		item.Refused = "this broker is in ZooKeeper mode, and needs all of its file"
	case slices.Contains(roles, "broker"):
		item.ofBroker = true
		if broker, err = p.Int("node.id", -1, 0, math.MaxInt32); err != nil {
			return nil, err
		}
		if _, err := os.Lstat(path + stagedSuffix); err == nil {
			item.Files = append(item.Files, path+stagedSuffix)
		}
	case p.Has("zookeeper.connect"):
		if _, err := os.Stat(config.MetadataDir(p)); errors.Is(err, fs.ErrNotExist) { // perhaps a copy, for `config` on a broker's host
			item.unseenDir = cmp.Or(config.MetadataDir(p), `""`)
			spent = func(key, value string) bool {
				return !config.Public(key, value) && !strings.HasPrefix(key, "config.providers")
			}
			break
		}
		spent = func(key, value string) bool {
			return config.ZooKeeperOnly(key) && !config.Public(key, value)
		}
		node, err := inNode(ctx, config.MetadataDir(p), finished)
		if err != nil {
			return nil, err
		}
		var ok bool
		_, clusterID, ok = HandedOver(config.MetadataDir(p))
		if meta, _ := logdirs.ReadMeta(config.MetadataDir(p)); meta != nil && p.String(nodeconfig.ControllerKey, "") == api.Apache {
			clusterID, ok = meta.ClusterID, true // only its log tells, which finished asks
		}
		if !ok {
			item.refuse(errNotHandedOver)
		}
		items = append(items, node)
	}
	item.Marks = document.Unmark()
	for _, key := range document.Keys() {
		if spent(key, p.String(key, "")) {
			document.Remove(key)
			item.Keys = append(item.Keys, key)
		}
	}
	if item.edited = document.Bytes(); !item.Empty() && item.Refused == "" {
		item.refuse(finished(ctx, p, clusterID, int32(broker)))
	}
	return items, nil
}

// stagedSuffix names the copy of a broker's file that an interrupted hook leaves.
const stagedSuffix = ".kraftbridge-new"
