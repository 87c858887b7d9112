package znode

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"kraftbridge/metadata"
	"kraftbridge/zktree"
)

// The phases that a Marker can name.
const (
	PhaseDualWrite      = "dual-write"
	PhaseHandedOver     = "handed-over"
	PhaseDecommissioned = "decommissioned"
)

const markerVersion = 1

// Marker says which log owns ZooKeeper, and how far its migration has come.
type Marker struct {
	Version     int           `json:"version"`
	ClusterID   string        `json:"cluster_id"`
	LogID       metadata.UUID `json:"log_id"`
	Phase       string        `json:"phase"`
	Controllers []string      `json:"controllers"`
	// ControllerEpoch is the ZooKeeper controller epoch of the log's last claim.
	ControllerEpoch int32 `json:"controller_epoch"`
}

// Encode gives the znode's data, in the current version.
func (m Marker) Encode() []byte {
	m.Version = markerVersion
	return marshal(m)
}

// DecodeMarker reads the marker's data.
func DecodeMarker(data []byte) (*Marker, error) {
	var m Marker
	if err := json.Unmarshal(data, &m); err != nil {
		return nil, errors.New("it is not a marker that kraftbridge wrote")
	}
	if m.Version != markerVersion {
		return nil, fmt.Errorf("it has version %d and this program reads version %d", m.Version, markerVersion)
	}
	if m.Phase != PhaseDualWrite && m.Phase != PhaseHandedOver && m.Phase != PhaseDecommissioned {
		return nil, fmt.Errorf("it names the unknown phase %.40q", m.Phase)
	}
	return &m, nil
}

// ReadMarker returns the marker, or nil if there is none, and its znode's version.
func ReadMarker(ctx context.Context, tree zktree.Reader) (*Marker, int32, error) {
	nodes, err := tree.Get(ctx, MarkerPath)
	if err == nil && errors.Is(nodes[0].Err, zktree.ErrNoNode) {
		return nil, 0, nil
	}
	var marker *Marker
	if err == nil {
		marker, err = DecodeMarker(nodes[0].Data)
		err = cmp.Or(nodes[0].Err, err)
	}
	if err != nil {
		return nil, 0, fmt.Errorf("read %s: %w", MarkerPath, err)
	}
	return marker, nodes[0].Version, nil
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
