package core

import (
	"maps"
	"time"

	"kraftbridge/internal/zk/znode"
	"kraftbridge/metadata"
	"kraftbridge/phases"
	"kraftbridge/verify"
)

// suspectInterval paces the comparison of what has changed lately.
const suspectInterval = time.Second

// verifier keeps comparing the two stores. A difference is lag if its key was
// on its way from one store to the other at any time during the comparison,
// and divergence otherwise. No clock decides that.
type verifier struct {
	// suspects have changed in either store since they were last compared.
	suspects  metadata.Keys
	running   *comparison
	startedAt time.Time
	// fullAt is the start of the last full comparison that ended; wantedAt asks for one that starts no earlier.
	fullAt, wantedAt time.Time
	divergent        map[metadata.Key][]verify.Difference
	foreign          []foreignZnode
	// findingsChanged asks for a comparison although no key may have changed.
	findingsChanged bool
}

type comparison struct {
	// keys is nil for a full comparison.
	keys   metadata.Keys
	moving metadata.Keys
	// void means that the direction of flow changed meanwhile.
	void bool
}

func newVerifier() verifier {
	return verifier{suspects: metadata.Keys{}, divergent: map[metadata.Key][]verify.Difference{}}
}

// reset forgets all results, but not that a worker is busy.
func (v *verifier) reset() {
	running := v.running
	if *v = newVerifier(); running != nil {
		running.void, v.running = true, running
	}
}

func (v *verifier) logChanged(keys metadata.Keys, phase phases.Phase) {
	v.changed(keys, phase, phase == phases.DualWrite)
}

func (v *verifier) zooKeeperChanged(keys metadata.Keys, phase phases.Phase) {
	v.changed(keys, phase, phase != phases.DualWrite)
}

func (v *verifier) changed(keys metadata.Keys, phase phases.Phase, atSource bool) {
	if phase == phases.Starting {
		return
	}
	v.suspects.AddAll(keys)
	if atSource && v.running != nil {
		v.running.moving.AddAll(keys)
	}
}

func (v *verifier) suspectsDue(now time.Time) bool {
	return (len(v.suspects) > 0 || v.findingsChanged) && now.Sub(v.startedAt) >= suspectInterval
}

// driveVerifier runs between proposals, when the ledger holds all that was absorbed.
func (c *Core) driveVerifier() {
	l := c.leader
	v := &l.verifier
	if v.running != nil || l.mirror.view == nil || l.mirror.problem != nil || c.phase() == phases.Starting ||
		c.transition() != phases.None || c.ledger.backlog.blind() || l.owner.lost != nil || c.phase() == phases.DualWrite && !l.owner.claimed {
		return
	}
	next := &comparison{}
	switch {
	case v.fullAt.Before(v.wantedAt), c.now.Sub(v.fullAt) >= c.cfg.VerifyInterval:
	case v.suspectsDue(c.now) && !c.bursting():
		next.keys = v.suspects
	default:
		return
	}
	next.moving = merge(c.ledger.backlog.steps).Keys
	next.moving.AddAll(l.mirror.pending)
	for _, key := range l.mirror.queue {
		next.moving.Add(key)
	}
	v.running, v.startedAt, v.suspects, v.findingsChanged = next, c.now, metadata.Keys{}, false
	routine := next.keys == nil && !v.fullAt.IsZero() && !v.fullAt.Before(v.wantedAt) && len(l.commands) == 0
	c.emit(Compare{Log: c.ledger.image, Keys: next.keys, Routine: routine})
}

func (c *Core) compared(e Compared) {
	v := &c.leader.verifier
	done := v.running
	if v.running = nil; done.void || c.leader.owner.lost != nil {
		return
	}
	if e.Err != nil || c.leader.mirror.problem != nil {
		v.suspects.AddAll(done.keys)
		v.findingsChanged = true
		return
	}
	c.noteForeignZnodes()
	if done.keys == nil {
		v.fullAt = v.startedAt
	}
	known := maps.Clone(v.divergent)
	maps.DeleteFunc(v.divergent, func(key metadata.Key, _ []verify.Difference) bool {
		return done.keys == nil || done.keys.Covers(key)
	})
	for _, difference := range e.Differences {
		if done.moving.Covers(difference.Key) { // guards: lag
			v.suspects.Add(difference.Key)
			continue
		}
		if known[difference.Key] == nil && len(v.divergent) < shownDifferences {
			c.cfg.Log.Warn().Str("path", znode.PathOf(difference.Key)).Str("resource", difference.Resource).
				Str("field", difference.Field).Msg("ZooKeeper and the log have diverged")
		}
		v.divergent[difference.Key] = append(v.divergent[difference.Key], difference)
	}
}

func (v *verifier) divergentKeys() metadata.Keys {
	keys := make(metadata.Keys, len(v.divergent))
	for key := range v.divergent {
		keys.Add(key)
	}
	return keys
}

// repairKeys are the resources that a repair writes anew.
func (v *verifier) repairKeys() metadata.Keys {
	keys := v.divergentKeys()
	for _, f := range v.foreign {
		if f.key != nil {
			keys.Add(f.key)
		}
	}
	return keys
}

// differing returns the Delta that takes ZooKeeper to the log, over the keys on which they differ.
func differing(zk, log *metadata.Image) *metadata.Delta {
	delta := &metadata.Delta{Before: zk, After: log, Keys: metadata.Keys{}}
	for _, difference := range verify.AgainstZooKeeper(zk, log, nil) {
		delta.Keys.Add(difference.Key)
	}
	return delta
}
