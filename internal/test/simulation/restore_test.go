package simulation

import (
	"maps"
	"slices"
	"testing"
	"time"

	"kraftbridge/internal/bridge/api"
	"kraftbridge/internal/bridge/core"
	"kraftbridge/phases"
)

// backUp copies a node's disk, and returns what stops the node and puts the copy back.
func (m *machine) backUp() (restore func()) {
	id, disk, files := m.raftID, m.disk.Clone(), maps.Clone(m.files)
	return func() {
		m.crash()
		m.raftID, m.disk, m.files = id, disk, files
	}
}

// calm ends the faults.
func (w *world) calm() {
	w.faults.budget = 0
	w.sleep(max(w.faults.end-w.now, 0) + 12*ms)
}

// restoreQuorum brings every node back on a copy from before or after the takeover. ZooKeeper or the brokers may be away.
func (w *world) restoreQuorum() {
	w.calm()
	if w.oneIn(2) {
		w.transit(phases.Takeover)
	}
	w.settle()
	var restores []func()
	for _, m := range w.machines {
		restores = append(restores, m.backUp())
	}
	for range w.random.IntN(3) {
		w.strike(crashQuorum, w.machines[0], time.Second)
		w.sleep(5 * time.Second)
	}
	if !w.oneIn(4) {
		w.transit(phases.Takeover)
	}
	if w.history.place.Phase == phases.DualWrite && w.oneIn(2) {
		w.roll(w.brokers[1], kraft)
	}
	w.change(fixedTopic, w.setRetention)
	w.settle()
	w.clients.quiet = true
	w.sleep(2 * time.Second)

	w.logf("OPERATOR restores the quorum")
	for _, restore := range restores {
		restore()
	}
	w.sleep(time.Second) // for what the old nodes had sent
	w.restored = true
	switch w.random.IntN(3) {
	case 0:
		w.strike(outage, w.machines[0], 20*time.Second)
	case 1:
		for _, b := range w.brokers {
			if w.history.place.Phase == phases.DualWrite {
				w.prolong(&b.cutUntil, 20*time.Second)
			}
		}
	}
	for _, m := range w.machines {
		m.start()
	}
	w.awaitOutdated()
	w.strike(crashQuorum, w.machines[0], time.Second)
	w.sleep(25 * time.Second)
	w.awaitOutdated()
}

func (w *world) awaitOutdated() {
	var status *api.Status
	w.await(harmless, func() string {
		pick(&w.clock, w.machines...).ask(statusCommand, func(effect core.Effect) {
			answer, _ := effect.(core.Answer)
			status = answer.Response.Status
		})
		return unless(status != nil && status.NextCommand == "migrator rollback --force", "status does not name the forced rollback")
	})
}

func TestARestoredQuorumServesNobody(t *testing.T) {
	play(t, (*world).restoreQuorum)
}

// The leader that knew it is gone, so the node is just behind.
func TestOneRestoredNodeCatchesUp(t *testing.T) {
	play(t, func(w *world) {
		var restores []func()
		for _, m := range w.machines {
			restores = append(restores, m.backUp())
		}
		w.transit(phases.Takeover)
		w.settle()
		old := w.leader().machine
		restores[slices.Index(w.machines, old)]()
		w.sleep(tick)
		old.start()
		w.change(fixedTopic, w.setRetention)
		w.handover()
	})
}
