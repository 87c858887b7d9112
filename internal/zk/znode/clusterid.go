package znode

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"kraftbridge/zktree"
)

// DecodeClusterID reads the data of ClusterIDPath.
func DecodeClusterID(data []byte) (id string, err error) {
	var d decoder
	for key, v := range d.root(data) {
		if string(key) == "id" {
			id = d.text("id", v)
		}
	}
	d.require("id", id != "")
	return id, d.err
}

// ErrNoCluster is an empty ZooKeeper or a wrong chroot.
var ErrNoCluster = errors.New("no Kafka cluster is at this ZooKeeper path")

// maxChroots bounds the search for a cluster under another chroot.
const maxChroots = 1000

// ClusterID reads the cluster's id. The error wraps ErrNoCluster if there is none.
func ClusterID(ctx context.Context, tree zktree.Reader) (string, error) {
	nodes, err := tree.Get(ctx, ClusterIDPath)
	if err == nil && errors.Is(nodes[0].Err, zktree.ErrNoNode) {
		return "", NoCluster(ctx, tree)
	}
	var id string
	if err == nil {
		id, err = DecodeClusterID(nodes[0].Data)
		err = cmp.Or(nodes[0].Err, err)
	}
	if err != nil {
		return "", fmt.Errorf("read %s: %w", ClusterIDPath, err)
	}
	return id, nil
}

// NoCluster returns ErrNoCluster with the remedy, naming the clusters one level down.
func NoCluster(ctx context.Context, tree zktree.Reader) error {
	remedy := "use the brokers' zookeeper.connect, with its chroot"
	if found := Chroots(ctx, tree); len(found) > 0 {
		remedy = "a cluster is under " + strings.Join(found, " and under ") + ", so add that to the address"
	}
	return fmt.Errorf("%w: %s does not exist; %s", ErrNoCluster, ClusterIDPath, remedy)
}

// Chroots names the clusters one level down. It only feeds a hint, so a failure finds none.
func Chroots(ctx context.Context, tree zktree.Reader) (found []string) {
	top, err := tree.List(ctx, "/")
	if err != nil {
		return nil
	}
	var paths []string
	for _, name := range top[0].Names[:min(len(top[0].Names), maxChroots)] {
		paths = append(paths, "/"+name+ClusterIDPath)
	}
	nodes, _ := tree.Get(ctx, paths...)
	for _, node := range nodes {
		if !errors.Is(node.Err, zktree.ErrNoNode) {
			found = append(found, strings.TrimSuffix(node.Path, ClusterIDPath))
		}
	}
	return found
}
