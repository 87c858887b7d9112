package simulation

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/dualwrite"
	"kraftbridge/internal/zk/znode"
	"kraftbridge/metadata"
	"kraftbridge/phases"
	"kraftbridge/verify"
	"kraftbridge/zkreader"
	"kraftbridge/zktree"
)

// audit is what has been seen of ZooKeeper and of the controllers.
type audit struct {
	controllers map[int32]controllerID
	blocks      [][2]int64
	// dumped is set from a dump until the release.
	dumped bool
	// catchingUp is the session that has claimed, until the log is in dual-write.
	catchingUp *session
	claimedIn  int32
	// unannounced are the znodes that brokers have yet to be told to reread.
	unannounced map[string]bool
	// planted are the znodes that another program has written.
	planted []string
}

// controllerID is a broker, or a node in one term.
type controllerID struct {
	node int32
	term uint64
}

func newAudit() audit {
	return audit{controllers: map[int32]controllerID{}, unannounced: map[string]bool{}}
}

// commands notes that someone acts as the controller of an epoch.
func (w *world) commands(who controllerID, epoch int32) {
	if other, taken := w.audit.controllers[epoch]; taken && other != who {
		w.failf(oneController, "%+v and %+v both command brokers in controller epoch %d", other, who, epoch)
	}
	w.audit.controllers[epoch] = who
}

func (w *world) marker() znode.Marker {
	if marker, err := znode.DecodeMarker(w.zk.node(znode.MarkerPath).Data); err == nil {
		return *marker
	}
	return znode.Marker{}
}

func (w *world) readZooKeeper() *metadata.Image {
	view, err := zkreader.Read(context.Background(), w.zk, zkreader.Options{})
	if w.must(err); err != nil {
		return metadata.Empty()
	}
	return view.Image
}

func (w *world) differences() []verify.Difference {
	return verify.AgainstZooKeeper(w.readZooKeeper(), w.history.image, nil)
}

func about(path string) func(verify.Difference) bool {
	return func(d verify.Difference) bool { return znode.PathOf(d.Key) == path }
}

func (w *world) reservedIDs() int64 {
	next, err := znode.DecodeProducerIDs(w.zk.node(znode.ProducerIDsPath).Data)
	w.must(err)
	return next
}

func (w *world) issued(start, end int64) {
	for _, block := range w.audit.blocks {
		if start < block[1] && block[0] < end {
			w.failf(freshIDs, "the block at %d is issued twice", start)
		}
	}
	if end > w.reservedIDs() {
		w.failf(freshIDs, "ids up to %d are issued, and ZooKeeper has reserved only up to %d", end, w.reservedIDs())
	}
	w.audit.blocks = append(w.audit.blocks, [2]int64{start, end})
}

func (w *world) auditReply(response kmsg.Response) {
	if r, is := response.(*kmsg.AllocateProducerIDsResponse); is && r.ErrorCode == 0 && !w.history.sealed() {
		w.issued(r.ProducerIDStart, r.ProducerIDStart+int64(r.ProducerIDLen))
	}
}

func (w *world) auditRead(s *session, paths []string) {
	if w.audit.catchingUp == s && s.connection == 0 && !w.zk.blind && s.p.log.Epoch == w.audit.claimedIn && slices.Contains(paths, idlePath) {
		w.failf(takeoverDelta, "node %d reads everything while the cluster has no controller", s.p.nodeID)
	}
}

// auditedMulti applies a node's write, and if it succeeds, judges it by what ZooKeeper held before.
func (w *world) auditedMulti(s *session, owner dualwrite.Owner, ops []zktree.Op) error {
	marker, place := w.marker(), w.history.place
	holder, _ := znode.DecodeController(w.zk.node(znode.ControllerPath).Data)
	before := w.controllerEpoch()
	if err := w.zk.Multi(context.Background(), ops...); err != nil {
		return err
	}
	if w.trace != nil {
		for _, op := range ops {
			if op.Kind != zktree.OpCheck {
				w.logf("    node %d writes %d %s %s", owner.NodeID, op.Kind, op.Path, op.Data)
			}
		}
	}
	claims := slices.ContainsFunc(ops, func(op zktree.Op) bool { return op.Kind == zktree.OpCreate && op.Path == znode.ControllerPath })
	switch {
	case w.restored:
		w.failf(harmless, "node %d writes to ZooKeeper from an older copy of the log", owner.NodeID)
	case owner.LogID != w.history.id || marker.LogID != owner.LogID && (marker.LogID != metadata.UUID{} || !claims):
		w.failf(ownerWrites, "node %d writes to a ZooKeeper that its log does not own", owner.NodeID)
	case place.Phase == phases.Starting || place.Phase == phases.Mirror && place.Transition == phases.None:
		w.failf(mirrorReads, "node %d writes %s in mirror", owner.NodeID, ops[len(ops)-1].Path)
	case claims && !w.audit.dumped:
		w.failf(ownerWrites, "node %d claims ZooKeeper without a dump", owner.NodeID)
	case claims && (w.controllerEpoch() < before || holder.KRaftEpoch > owner.Epoch):
		w.failf(oneController, "node %d claims ZooKeeper from a later controller", owner.NodeID)
	case !claims && holder != znode.Controller{ID: owner.NodeID, KRaftEpoch: owner.Epoch}:
		w.failf(oneController, "node %d writes in epoch %d under the claim of %+v", owner.NodeID, owner.Epoch, holder)
	case marker.Phase == znode.PhaseHandedOver && w.marker().Phase != marker.Phase:
		w.failf(finalSeal, "node %d takes back the mark of the handover", owner.NodeID)
	}
	if claims {
		w.ruler.noteClaim(w)
	}
	if claims && place.Phase == phases.Mirror {
		w.audit.catchingUp, w.audit.claimedIn = s, owner.Epoch
	}
	w.auditOps(ops)
	if !w.zk.has(znode.MarkerPath) {
		w.auditRelease()
	}
	return nil
}

func (w *world) controllerEpoch() int32 {
	epoch, err := znode.DecodeControllerEpoch(w.zk.node(znode.ControllerEpochPath).Data)
	w.must(err)
	return epoch
}

func (w *world) auditOps(ops []zktree.Op) {
	for _, op := range ops {
		place := znode.Classify(op.Path)
		switch {
		case op.Kind == zktree.OpCreateSequential:
			delete(w.audit.unannounced, string(op.Data))
		case op.Kind != zktree.OpSet && op.Kind != zktree.OpCreate:
		case place.Kind == znode.KindACL:
			w.audit.unannounced[string(znode.ACLsChanged(place.Key.(metadata.ResourcePattern)).Data)] = true
		case op.Kind == zktree.OpSet && place.Kind == znode.KindConfig:
			w.audit.unannounced[string(znode.ConfigChanged(op.Path).Data)] = true
		case strings.HasSuffix(op.Path, "/state"):
			if state, _, _ := znode.DecodeState(op.Data); state.ControllerEpoch != w.controllerEpoch() {
				w.failf(fitToRun, "%s is written with controller epoch %d, not %d", op.Path, state.ControllerEpoch, w.controllerEpoch())
			}
		}
	}
	if len(w.audit.unannounced) > 0 {
		w.failf(fitToRun, "brokers are not told of a change: %v", slices.Sorted(maps.Keys(w.audit.unannounced)))
	}
}

// auditRelease runs at the moment when brokers may elect a controller again.
func (w *world) auditRelease() {
	w.audit.dumped = false
	if differences := w.differences(); len(differences) > 0 {
		w.failf(fitToRun, "ZooKeeper is released although it differs from the log: %v", differences)
	}
	for _, b := range w.brokers {
		if b.life != nil && b.interrupted {
			w.failf(fitToRun, "ZooKeeper is released while broker %d, which was fenced in mid-change, can be elected", b.id)
		}
	}
	if w.zk.has(znode.MigrationPath) {
		w.failf(fitToRun, "ZooKeeper is released with %s left behind", znode.MigrationPath)
	}
}
