package core

import (
	"time"

	"kraftbridge/metadata"
)

// maxSteps bounds the Images that a backlog keeps alive. Later steps are merged.
const maxSteps = 256

// step is a stretch of the log and what it changed.
type step struct {
	end int64
	// delta is nil for a stretch that this node knows only from a snapshot.
	delta *metadata.Delta
	at    time.Time
	// merged means that delta belongs to this step alone and may be extended.
	merged bool
}

// backlog is what the log holds and ZooKeeper may not. Every node keeps it, so
// that a new leader writes only that much.
type backlog struct {
	written int64
	steps   []step
	// pinned is the end of the write under way, which stays the end of a step.
	pinned int64
	// restored is the snapshot's Image. ZooKeeper holds all of it but some leaders and ISRs.
	restored *metadata.Image
}

func (b *backlog) empty() bool { return len(b.steps) == 0 }

// blind reports whether it is unknown what the first step changed.
func (b *backlog) blind() bool { return !b.empty() && b.steps[0].delta == nil }

func (b *backlog) end() int64 {
	if b.empty() {
		return b.written
	}
	return b.steps[len(b.steps)-1].end
}

func (b *backlog) add(s step) {
	if s.end <= b.end() {
		return
	}
	if len(b.steps) < maxSteps || b.end() == b.pinned {
		b.steps = append(b.steps, s)
		return
	}
	last := &b.steps[len(b.steps)-1]
	if !last.merged {
		last.delta, last.merged = merge([]step{*last}), true
	}
	last.delta.Extend(s.delta)
	last.end = s.end
}

// advance notes that ZooKeeper holds the log up to offset.
func (b *backlog) advance(offset int64) {
	b.written = max(b.written, offset)
	if _, b.steps = splitSteps(b.steps, b.written); !b.blind() {
		b.restored = nil
	}
}

// base returns the newest Image that is wholly in ZooKeeper or, while blind, whose replicas are.
func (b *backlog) base(current *metadata.Image) *metadata.Image {
	switch {
	case b.empty():
		return current
	case b.blind():
		return b.restored
	}
	return b.steps[0].delta.Before
}

// splitSteps parts the steps that end by offset from a copy of the rest.
func splitSteps(steps []step, offset int64) (done, rest []step) {
	n := 0
	for n < len(steps) && steps[n].end <= offset {
		n++
	}
	if n == 0 {
		return nil, steps
	}
	return steps[:n], append([]step(nil), steps[n:]...)
}

// merge returns a new Delta over the known steps.
func merge(steps []step) *metadata.Delta {
	delta := &metadata.Delta{Keys: metadata.Keys{}}
	for _, s := range steps {
		if s.delta != nil {
			delta.Extend(s.delta)
		}
	}
	return delta
}
