package znode

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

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
	// Deposed is the broker that was the controller, until it is seen to resign.
	Deposed *int32 `json:"deposed,omitempty"`
}

// ForApache reports whether Apache's controller has the log, which has no id. Its marker says dual-write only while a
// rollback is under way.
func (m Marker) ForApache() bool { return m.LogID == metadata.UUID{} }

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
