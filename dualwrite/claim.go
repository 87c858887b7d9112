package dualwrite

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"kraftbridge/internal/znode"
	"kraftbridge/zktree"
)

// standing is who holds ZooKeeper.
type standing struct {
	nodes map[string]zktree.Node
	// marker is nil, and controller has an ID of -1, if the znode is absent.
	marker     *znode.Marker
	controller znode.Controller
	epoch      int32
}

// readStanding syncs first, so that it sees a claim whose answer was lost.
func readStanding(ctx context.Context, session zktree.Session, owner Owner) (*standing, error) {
	if err := session.Sync(ctx); err != nil {
		return nil, err
	}
	nodes, err := session.Get(ctx, znode.ClusterIDPath, znode.MarkerPath, znode.ControllerPath,
		znode.ControllerEpochPath, znode.MigrationPath)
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
	case s.heldBy(owner):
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

// Takeover makes owner the controller in place of a broker, at the next
// controller epoch. It may be repeated, also by a later leader of the same log.
func Takeover(ctx context.Context, session zktree.Session, owner Owner, options Options) (*Writer, error) {
	return claim(ctx, session, owner, options, func(s *standing) (int32, error) { return s.takeoverEpoch(owner) })
}

// Resume passes the log's claim to a later leader, at the controller epoch that
// it has committed to the log. It may be repeated.
func Resume(ctx context.Context, session zktree.Session, owner Owner, controllerEpoch int32, options Options) (*Writer, error) {
	return claim(ctx, session, owner, options, func(s *standing) (int32, error) {
		return controllerEpoch, s.checkResume(owner, controllerEpoch)
	})
}

func claim(ctx context.Context, session zktree.Session, owner Owner, options Options, decide func(*standing) (int32, error)) (*Writer, error) {
	w := &Writer{
		session: session, owner: owner, options: options.withDefaults(), multiBytes: multiBytes,
		unsure: map[string]bool{}, overwritten: map[string]bool{},
	}
	err := retryConflicts(func(bool) error {
		s, err := readStanding(ctx, session, owner)
		if err != nil {
			return err
		}
		if w.controllerEpoch, err = decide(s); err != nil {
			return err
		}
		if options.SetACL {
			if w.access, err = readAccess(ctx, session); err != nil {
				return err
			}
		}
		if ops := w.planClaim(s); len(ops) > 0 {
			return session.Multi(ctx, w.access.apply(ops)...)
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("claim ZooKeeper: %w", err)
	}
	// A broker that was still controller may have taken a block just before the claim.
	if nodes, err := session.Get(ctx, znode.ProducerIDsPath); err == nil {
		if next, err := znode.DecodeProducerIDs(nodes[0].Data); err == nil {
			w.producerIDLimit.Store(next)
		}
	}
	return w, nil
}

// planClaim sets the fence that w has once the operations succeed. There are none if w already holds the claim.
func (w *Writer) planClaim(s *standing) []zktree.Op {
	epoch, controller := s.nodes[znode.ControllerEpochPath], s.nodes[znode.ControllerPath]
	migration, err := znode.DecodeMigration(s.nodes[znode.MigrationPath].Data)
	marker := znode.Marker{
		ClusterID: w.owner.ClusterID, LogID: w.owner.LogID, Phase: znode.PhaseDualWrite,
		Controllers: w.owner.Controllers, ControllerEpoch: w.controllerEpoch,
	}
	if s.marker != nil {
		marker.Phase = s.marker.Phase
	}
	if s.marker == nil || err != nil { // the offset is another log's, or unknown
		migration.Offset, migration.Epoch = -1, -1
	}
	w.offset.Store(migration.Offset)
	if w.fence = epoch.Version; s.heldBy(w.owner) && s.epoch == w.controllerEpoch {
		return nil
	}
	if !absent(epoch) {
		w.fence++
	}
	migration.Controller = znode.Controller{ID: w.owner.NodeID, KRaftEpoch: w.owner.Epoch}
	ops := []zktree.Op{put(epoch, fmt.Append(nil, w.controllerEpoch))}
	if !absent(controller) {
		ops = append(ops, remove(controller))
	}
	return append(ops, create(znode.ControllerPath, migration.Controller.Encode(w.options.Now())),
		put(s.nodes[znode.MarkerPath], marker.Encode()), put(s.nodes[znode.MigrationPath], migration.Encode()))
}

// MarkHandover closes the way back: after it Release refuses, while Write and Resume still work. It may be repeated.
func (w *Writer) MarkHandover(ctx context.Context) error {
	return w.changeClaim(ctx, "mark the handover", func(s *standing) ([]zktree.Op, error) {
		if s.marker == nil || s.marker.Phase != znode.PhaseDualWrite {
			return w.fenceOps(), nil
		}
		s.marker.Phase = znode.PhaseHandedOver
		return append(w.fenceOps(), put(s.nodes[znode.MarkerPath], s.marker.Encode())), nil
	})
}

// Release gives ZooKeeper back to the brokers, which then elect a controller. It may be repeated.
func (w *Writer) Release(ctx context.Context) error {
	return w.changeClaim(ctx, "release ZooKeeper", func(s *standing) ([]zktree.Op, error) {
		switch {
		case s.marker == nil && !s.heldBy(w.owner):
			return nil, nil
		case s.marker != nil && s.marker.Phase != znode.PhaseDualWrite:
			return nil, notOwner("the cluster is %s, and there is no way back", s.marker.Phase)
		}
		ops := w.fenceOps()[:1]
		for _, path := range []string{znode.ControllerPath, znode.MigrationPath, znode.MarkerPath} {
			if node := s.nodes[path]; !absent(node) {
				ops = append(ops, remove(node))
			}
		}
		return ops, nil
	})
}

func (w *Writer) changeClaim(ctx context.Context, what string, decide func(*standing) ([]zktree.Op, error)) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	err := retryConflicts(func(bool) error {
		s, err := readStanding(ctx, w.session, w.owner)
		if err != nil {
			return err
		}
		ops, err := decide(s)
		if len(ops) == 0 {
			return err
		}
		return w.multi(ctx, ops)
	})
	if err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	return nil
}

func absent(node zktree.Node) bool { return errors.Is(node.Err, zktree.ErrNoNode) }
