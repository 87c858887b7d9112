package zkreader

import (
	"fmt"
	"maps"
	"slices"

	"kraftbridge/internal/zk/znode"
	"kraftbridge/metadata"
	"kraftbridge/zktree"
)

// checkCluster refuses a tree that now belongs to another cluster, whose znodes would replace every topic.
func (m *model) checkCluster(node zktree.Node) error {
	if id, err := znode.DecodeClusterID(node.Data); err == nil && m.view.ClusterID != "" && id != m.view.ClusterID {
		return fmt.Errorf("%s has changed from %s to %.40q: check that this is still the cluster's ZooKeeper", node.Path, m.view.ClusterID, id)
	}
	return nil
}

func (m *model) setSingle(node zktree.Node) (n notes) {
	if !n.readable(node) {
		return n
	}
	view, err := m.view, error(nil)
	switch node.Path {
	case znode.ClusterIDPath:
		view.ClusterID, err = znode.DecodeClusterID(node.Data)
	case znode.ControllerPath:
		controller := znode.Controller{ID: -1, KRaftEpoch: -1}
		if !absent(node) {
			controller, err = znode.DecodeController(node.Data)
		}
		view.Controller, view.KRaftControllerEpoch = controller.ID, controller.KRaftEpoch
	case znode.ControllerEpochPath:
		view.ControllerEpoch, err = znode.DecodeControllerEpoch(node.Data)
	case znode.MigrationPath:
		var migration znode.Migration
		migration, err = znode.DecodeMigration(node.Data)
		view.MigrationOffset, view.HasMigration = migration.Offset, len(node.Data) > 0
	case znode.MarkerPath:
		view.Owner, view.OwnerPhase, err = owner(node)
	case znode.ProducerIDsPath:
		var next int64
		if next, err = znode.DecodeProducerIDs(node.Data); err == nil {
			m.replay(producerIDRecords(m.image(), next)...)
		}
	case znode.ReassignPath, znode.ElectionPath:
		if len(node.Data) > 0 {
			n.add(CodePendingRequest, node.Path, "A request to the ZooKeeper controller is pending.")
		}
	}
	if n.decoded(node, err) {
		m.view = view
	}
	return n
}

func owner(node zktree.Node) (log metadata.UUID, phase string, err error) {
	if absent(node) {
		return log, "", nil
	}
	marker, err := znode.DecodeMarker(node.Data)
	if err != nil {
		return log, "", err
	}
	return marker.LogID, marker.Phase, nil
}

// setBroker counts a broker as live even if its registration cannot be understood.
func (m *model) setBroker(id int32, node zktree.Node) (n notes) {
	old, had := m.view.Brokers[id]
	broker, has := old, !absent(node)
	if has && n.readable(node) {
		broker.Epoch = node.Czxid
		if endpoints, rack, err := znode.DecodeBroker(node.Data); n.decoded(node, err) {
			broker.Endpoints, broker.Rack = endpoints, rack
		}
	}
	if has == had && broker.Epoch == old.Epoch && broker.Rack == old.Rack && slices.Equal(broker.Endpoints, old.Endpoints) {
		return n
	}
	if m.view.Brokers = maps.Clone(m.view.Brokers); has {
		m.view.Brokers[id] = broker
	} else {
		delete(m.view.Brokers, id)
	}
	return n
}
