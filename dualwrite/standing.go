package dualwrite

import (
	"cmp"
	"context"
	"fmt"

	"kraftbridge/internal/zk/znode"
	"kraftbridge/zktree"
)

// standing is who holds ZooKeeper.
type standing struct {
	nodes map[string]zktree.Node
	// marker is nil, and controller has an ID of -1, if the znode is absent.
	marker     *znode.Marker
	controller znode.Controller
	epoch      int32
	// deposed goes into the marker. deposing leaves /controller_epoch untouched, version and all.
	deposed  *int32
	deposing bool
}

// readStanding syncs first, so that it sees a claim whose answer was lost.
func readStanding(ctx context.Context, session zktree.Session, owner Owner) (*standing, error) {
	if err := session.Sync(ctx); err != nil {
		return nil, err
	}
	// The epoch is read first: a claim is conditional on it, so what follows is of that epoch too.
	nodes, err := session.Get(ctx, znode.ControllerEpochPath, znode.ClusterIDPath, znode.MarkerPath, znode.ControllerPath, znode.MigrationPath)
	if err != nil {
		return nil, err
	}
	s, clusterID := &standing{nodes: map[string]zktree.Node{}, controller: znode.Controller{ID: -1, KRaftEpoch: -1}}, ""
	for _, node := range nodes {
		if s.nodes[node.Path] = node; absent(node) {
			continue
		}
		switch node.Path {
		case znode.ClusterIDPath:
			clusterID, err = znode.DecodeClusterID(node.Data)
		case znode.MarkerPath:
			s.marker, err = znode.DecodeMarker(node.Data)
		case znode.ControllerPath:
			s.controller, err = znode.DecodeController(node.Data)
		case znode.ControllerEpochPath:
			s.epoch, err = znode.DecodeControllerEpoch(node.Data)
		}
		if err = cmp.Or(node.Err, err); err != nil {
			return nil, fmt.Errorf("read %s: %w", node.Path, err)
		}
	}
	switch {
	case clusterID != owner.ClusterID:
		return nil, notOwner("it holds %s, and the log is of cluster %s", describeCluster(clusterID), owner.ClusterID)
	case s.marker != nil && s.marker.LogID != owner.LogID:
		return nil, notOwner("%s names log %s, and this is log %s", znode.MarkerPath, s.marker.LogID, owner.LogID)
	case s.marker != nil:
		s.deposed = s.marker.Deposed
	}
	return s, nil
}

func describeCluster(id string) string {
	if id == "" {
		return "no cluster"
	}
	return "cluster " + id
}

func (s *standing) heldBy(owner Owner) bool {
	return s.controller == znode.Controller{ID: owner.NodeID, KRaftEpoch: owner.Epoch}
}

// checkOrder refuses a leader that is not later than the one that has claimed.
func (s *standing) checkOrder(owner Owner) error {
	if s.controller.KRaftEpoch >= owner.Epoch && !s.heldBy(owner) {
		return notOwner("node %d has claimed it in epoch %d, and this leader has epoch %d", s.controller.ID, s.controller.KRaftEpoch, owner.Epoch)
	}
	return nil
}

// takeoverEpoch returns the controller epoch of a first claim.
func (s *standing) takeoverEpoch(owner Owner) (int32, error) {
	switch {
	case s.marker == nil && s.controller.KRaftEpoch >= 0:
		return 0, notOwner("KRaft controller %d, which is not a bridge, has claimed it; finish or roll back that migration", s.controller.ID)
	case s.marker != nil && s.marker.Phase != znode.PhaseDualWrite:
		return 0, notOwner("the cluster is %s", s.marker.Phase)
	case s.heldBy(owner) && s.epoch >= owner.MaxControllerEpoch:
		return s.epoch, nil
	case owner.MaxControllerEpoch > 0 && s.epoch >= owner.MaxControllerEpoch:
		return 0, cmp.Or(s.checkOrder(owner), fmt.Errorf("a controller of epoch %d has been elected meanwhile", s.epoch))
	}
	return s.epoch + 1, s.checkOrder(owner)
}

// checkResume lets a later leader in only if no other controller has run the cluster since the log's last claim.
func (s *standing) checkResume(owner Owner, controllerEpoch int32) error {
	switch vacant := absent(s.nodes[znode.ControllerPath]); {
	case s.marker == nil:
		return notOwner("%s does not exist, so the claim was released", znode.MarkerPath)
	case s.marker.Phase == znode.PhaseDecommissioned:
		return notOwner("the cluster is %s", s.marker.Phase)
	case !vacant && s.controller.KRaftEpoch < 0:
		return notOwner("broker %d is the controller", s.controller.ID)
	case vacant && s.epoch != s.marker.ControllerEpoch:
		return notOwner("a broker has been the controller since the last claim")
	case controllerEpoch < s.epoch:
		return notOwner("its controller epoch is %d, and this leader has %d", s.epoch, controllerEpoch)
	}
	return s.checkOrder(owner)
}
