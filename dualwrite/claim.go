package dualwrite

import (
	"context"
	"fmt"

	"kraftbridge/internal/zk/znode"
	"kraftbridge/zktree"
)

// Depose replaces /controller and leaves the controller epoch, so that the old controller finishes its change and then
// resigns. It returns that broker, or -1, and the epoch. It may be repeated, also by a later leader of the same log.
func Depose(ctx context.Context, session zktree.Session, owner Owner, options Options) (broker, controllerEpoch int32, err error) {
	broker = -1
	_, err = claim(ctx, session, owner, options, func(s *standing) (int32, error) {
		if controllerEpoch, s.deposing = s.epoch, true; s.controller.ID >= 0 && s.controller.KRaftEpoch < 0 {
			s.deposed = &s.controller.ID
		}
		if s.deposed != nil {
			broker = *s.deposed
		}
		_, err := s.takeoverEpoch(owner)
		return s.epoch, err
	})
	return broker, controllerEpoch, err
}

// Takeover makes owner the controller at the next controller epoch, which fences the old one. It may be repeated, also
// by a later leader of the same log.
func Takeover(ctx context.Context, session zktree.Session, owner Owner, options Options) (*Writer, error) {
	return claim(ctx, session, owner, options, func(s *standing) (int32, error) {
		if owner.Resigned {
			s.deposed = nil
		}
		return s.takeoverEpoch(owner)
	})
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
		Controllers: w.owner.Controllers, ControllerEpoch: w.controllerEpoch, Deposed: s.deposed,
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
	fence := put(epoch, fmt.Append(nil, w.controllerEpoch))
	switch {
	case absent(epoch):
	case s.deposing:
		fence = zktree.Op{Kind: zktree.OpCheck, Path: epoch.Path, Version: epoch.Version}
	default:
		w.fence++
	}
	migration.Controller = znode.Controller{ID: w.owner.NodeID, KRaftEpoch: w.owner.Epoch}
	ops := []zktree.Op{fence}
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
