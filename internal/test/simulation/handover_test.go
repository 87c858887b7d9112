package simulation

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"kraftbridge/internal/bridge/api"
	"kraftbridge/internal/bridge/core"
)

// handOver stands in for a node's export, with a digest in place of the files.
func (p *process) handOver(e core.Export) {
	mark := p.raft.Flush()
	var flushed func()
	flushed = func() {
		switch {
		case !p.raft.Flushed(mark):
			p.after(10*ms, flushed)
		case e.Sealed:
			p.digest = p.checkExport(e)
			p.exports[p.nodeID] = p.digest
			p.awaitPeers()
		default:
			p.checkExport(e)
			p.becomeStock()
		}
	}
	flushed()
}

// checkExport requires the committed log, or unless it is sealed, a prefix of it.
func (p *process) checkExport(e core.Export) string {
	w, digest, end := p.w, sha256.New(), e.Snapshot.EndOffset
	if e.SnapshotName != "" {
		digest.Write(p.readFile(e.SnapshotName))
		w.checkImage(finalSeal, p.files[e.SnapshotName].Image, end)
	}
	for _, batch := range e.Batches {
		if batch.BaseOffset != end || !w.history.holds(end, batch.Bytes) {
			w.failf(finalSeal, "node %d exports a batch at offset %d that the log does not have at %d", p.nodeID, batch.BaseOffset, end)
		}
		digest.Write(batch.Bytes)
		end = batch.End()
	}
	if !w.history.sealed() || e.Sealed && end != w.history.end {
		w.failf(finalSeal, "node %d exports up to offset %d of a log that ends at %d in %+v", p.nodeID, end, w.history.end, w.history.place)
	}
	sum := fmt.Sprintf("%d %x", e.Epoch, digest.Sum(nil))
	for _, m := range w.machines {
		if e.Sealed && m.digest != "" && m.digest != sum {
			w.failf(finalSeal, "nodes %d and %d export different bytes", p.nodeID, m.nodeID)
		}
	}
	return sum
}

func (p *process) awaitPeers() {
	told := maps.Clone(p.exports)
	var up []int32
	for _, m := range p.w.machines {
		if m != p.machine && p.hears(m) {
			up = append(up, m.nodeID)
			maps.Copy(m.process.exports, told)
			maps.Copy(p.exports, m.process.exports)
		}
	}
	switch verdict := told.Judge(up, p.digest, len(p.w.voters)); {
	case verdict == api.Agreed && slices.ContainsFunc(up, func(id int32) bool { return p.w.machine(id).digest == "" }):
		p.w.failf(finalSeal, "node %d leaves a peer that is up and has not exported", p.nodeID)
	case verdict == api.Agreed, p.seesStock():
		p.becomeStock()
	default:
		p.after(50*ms, p.awaitPeers)
	}
}

func (p *process) seesStock() bool {
	return slices.ContainsFunc(p.w.machines, func(m *machine) bool { return m.stock && p.reaches(m) })
}

func (p *process) watchQuorum() {
	if !p.seesStock() || p.raft.Status().Leader >= 0 {
		return
	}
	if p.log.End == 0 && (p.log.Replayed || p.raft.Status().Waiting != "") {
		p.becomeStock() // the node ends, and tells the operator to format its directory
		return
	}
	p.step(core.StockSeen{})
}

func (m *machine) becomeStock() {
	exported := 0
	for _, peer := range m.w.machines {
		if peer.digest != "" {
			exported++
		}
	}
	if exported <= len(m.w.machines)/2 {
		m.w.failf(finalSeal, "node %d leaves when only %d have exported", m.nodeID, exported)
	}
	m.w.logf("node %d is stock's", m.nodeID)
	m.stock = true
	m.crash()
}
