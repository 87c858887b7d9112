package verify

import (
	"maps"
	"slices"
	"time"

	"kraftbridge/metadata"
)

// NoOffset is the offset of a view that does not know its place in the log.
const NoOffset = -1

// Multiples of the settling time.
const (
	// restlessAfter is how long a resource may keep both changing and differing before it counts as unsettled.
	restlessAfter = 2
	// stalledAfter is how long ZooKeeper's write-back may stand still before what it lacks counts as divergence.
	stalledAfter = 4
)

// Observation is one look at a view that may be changing.
type Observation struct {
	Side
	// Moved holds every key that has changed since the view's last Observation.
	Moved metadata.Keys
	// Offset is the end offset of the log up to which the view holds every change, or NoOffset.
	Offset int64
}

// Tracker tells lag from divergence in a series of looks at two views. A
// resource that differs has diverged once all of this holds:
//
//   - neither side has changed it for the settling time;
//   - if both sides know their offset, each has reached the offset that the
//     other had when the resource last changed, or has stopped advancing;
//   - no lag that is at least as old has cleared during the settling time.
//
// After the first look, each costs the size of what moved or differs.
type Tracker struct {
	settle   time.Duration
	started  time.Time
	shared   Aspects
	reached  int64 // the lower of the two offsets at the last look
	suspects map[metadata.Key]*suspect
}

// suspect is a resource that has differed at every look since first.
type suspect struct {
	first    time.Time
	moved    time.Time // its last change
	excused  time.Time // its last change, or the last sign that a side was catching up with it
	due      int64     // the offset that both sides must reach to have seen that change
	current  []Difference
	diverged []Difference // those of current that are not lag
}

// NewTracker returns a Tracker with the given settling time. With zero, every difference is divergence.
func NewTracker(settle time.Duration) *Tracker { return &Tracker{settle: settle} }

// Observe takes in a look at both sides, each made after the previous call.
func (t *Tracker) Observe(now time.Time, left, right Observation) {
	moved := withTopicConfigs(left.Moved, right.Moved)
	var keys metadata.Keys // everything
	if shared := left.holds() & right.holds(); t.suspects == nil {
		t.started, t.shared, t.reached = now, shared, NoOffset
	} else if shared != t.shared {
		t.shared = shared
	} else {
		keys = maps.Clone(moved)
		for key := range t.suspects {
			keys.Add(key)
		}
	}
	cleared := t.update(now, Compare(left.Side, right.Side, keys), moved, max(left.Offset, right.Offset))

	behind := left
	if right.Offset < left.Offset {
		behind = right
	}
	sameLogPosition := left.Store == Log && right.Store == Log && left.Offset == right.Offset && left.Offset != NoOffset
	for _, s := range t.suspects {
		// The previous offset counts, because a view may read its offset after the resource.
		waiting, patience := behind.Offset != NoOffset && t.reached < s.due, t.settle
		if waiting && behind.Offset > t.reached || !cleared.IsZero() && !cleared.After(s.moved) {
			s.excused = now
		}
		if waiting && behind.Store == ZooKeeper {
			patience *= stalledAfter
		}
		if sameLogPosition || now.Sub(s.excused) >= patience {
			s.diverged = s.current
		}
	}
	t.reached = behind.Offset
}

// update makes suspects of the resources that differ. It returns since when
// the oldest lag that has just cleared had lasted, or the zero time.
func (t *Tracker) update(now time.Time, found []Difference, moved metadata.Keys, offset int64) (cleared time.Time) {
	byKey := map[metadata.Key][]Difference{}
	for _, difference := range found {
		byKey[difference.Key] = append(byKey[difference.Key], difference)
	}
	next := make(map[metadata.Key]*suspect, len(byKey))
	for key, current := range byKey {
		s, known := t.suspects[key]
		if !known {
			s = &suspect{first: now}
		}
		if !known || moved.Covers(key) {
			s.moved, s.excused, s.due = now, now, offset
		}
		s.current, s.diverged = current, stillIn(current, s.diverged)
		next[key] = s
	}
	for key, s := range t.suspects {
		if next[key] == nil && (cleared.IsZero() || s.moved.Before(cleared)) {
			cleared = s.moved
		}
	}
	t.suspects = next
	return cleared
}

// stillIn returns the entries of current for the fields of old: divergence lasts until the field agrees.
func stillIn(current, old []Difference) []Difference {
	if len(old) == 0 {
		return nil
	}
	diverged := make(map[string]bool, len(old))
	for _, difference := range old {
		diverged[difference.Field] = true
	}
	return slices.DeleteFunc(slices.Clone(current), func(d Difference) bool { return !diverged[d.Field] })
}

// withTopicConfigs joins two sets, and adds the configs of their topics, which a missing topic stands for.
func withTopicConfigs(left, right metadata.Keys) metadata.Keys {
	all := make(metadata.Keys, len(left)+len(right))
	for _, keys := range []metadata.Keys{left, right} {
		for key := range keys {
			all.Add(key)
			if topic, is := key.(metadata.TopicKey); is {
				all.Add(metadata.ConfigResource{Type: metadata.ConfigTopic, Name: string(topic)})
			}
		}
	}
	return all
}

// Interrupt says that the views could not be read for a while, which therefore does not count as quiet.
func (t *Tracker) Interrupt(now time.Time) {
	for _, s := range t.suspects {
		s.excused = now
	}
}

// Differences lists what has diverged: topics first, then in the order of keys.
func (t *Tracker) Differences() []Difference {
	var differences []Difference
	for _, key := range t.sorted(func(s *suspect) bool { return len(s.diverged) > 0 }) {
		differences = append(differences, t.suspects[key].diverged...)
	}
	return differences
}

// Unsettled lists the resources that have long differed, but change too often to be judged.
func (t *Tracker) Unsettled() []metadata.Key { return t.sorted(t.restless) }

func (t *Tracker) restless(s *suspect) bool {
	return len(s.diverged) == 0 && s.moved.Sub(s.first) >= restlessAfter*t.settle
}

// Decided reports whether every resource that differed at the first look has
// since agreed, diverged or turned out to be unsettled.
func (t *Tracker) Decided() bool {
	for _, s := range t.suspects {
		if s.first.Equal(t.started) && len(s.diverged) == 0 && !t.restless(s) {
			return false
		}
	}
	return t.suspects != nil
}

// sorted does not use Keys.Sorted alone, which would drop the partitions of a topic whose id differs.
func (t *Tracker) sorted(include func(*suspect) bool) []metadata.Key {
	topics, others := metadata.Keys{}, metadata.Keys{}
	for key, s := range t.suspects {
		if _, isTopic := key.(metadata.TopicKey); include(s) && isTopic {
			topics.Add(key)
		} else if include(s) {
			others.Add(key)
		}
	}
	return append(topics.Sorted(), others.Sorted()...)
}
