package propagator

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"kraftbridge/metadata"
)

// view is an Image with its live brokers.
type view struct {
	image  *metadata.Image
	roster roster
}

// snapshot is a view with its full state, which is worked out once, by the first broker to need it.
type snapshot struct {
	view
	format format
	full   func() fullState
}

type fullState struct {
	all      []*metadata.Partition
	metadata []topicList
	replicas map[int32][]*metadata.Partition
}

func newSnapshot(f format, v view) *snapshot {
	return &snapshot{view: v, format: f, full: sync.OnceValue(func() fullState {
		all := slices.AppendSeq(make([]*metadata.Partition, 0, v.image.PartitionCount()), v.image.Partitions())
		state := fullState{all: all, metadata: f.metadata(all, v.roster), replicas: map[int32][]*metadata.Partition{}}
		for _, p := range all {
			for _, id := range p.Replicas {
				state.replicas[id] = append(state.replicas[id], p)
			}
		}
		return state
	})}
}

// target is where a broker should get to.
type target struct {
	*snapshot
	offset  int64
	written *metadata.Image
	// unsure holds the partitions that are not the very same in written. Finding
	// them in one shared pass spares a look-up for each replica of a full state.
	unsure func() map[*metadata.Partition]bool
}

func newTarget(s *snapshot, offset int64, written *metadata.Image) target {
	return target{s, offset, written, sync.OnceValue(func() map[*metadata.Partition]bool {
		unsure, rest := map[*metadata.Partition]bool{}, s.full().all
		for w := range written.Partitions() {
			for ; len(rest) > 0 && comparePartitions(rest[0], w) <= 0; rest = rest[1:] {
				if rest[0] != w {
					unsure[rest[0]] = true
				}
			}
		}
		for _, p := range rest {
			unsure[p] = true
		}
		return unsure
	})}
}

// change is a partition as it was and as it is; nil is absent.
type change struct{ before, after *metadata.Partition }

// step leads from one view to another. Brokers that keep up share one, and so
// its encoding; one that falls behind gets a merged step of its own.
type step struct {
	before, after view
	keys          metadata.Keys
	merged        bool // owned by one sender, and not yet read

	listOnce, encodeOnce sync.Once
	listed               []change
	encoded              []topicList
}

func newStep(before view, delta *metadata.Delta) *step {
	s := &step{before: before, after: view{image: delta.After}, keys: delta.Keys}
	s.after.roster = before.roster.next(delta.After, s.changes())
	return s
}

// extend returns a step that also covers next. s may be nil.
func (s *step) extend(next *step) *step {
	if s == nil {
		return next
	}
	if !s.merged {
		keys := make(metadata.Keys, len(s.keys))
		keys.AddAll(s.keys)
		s = &step{before: s.before, keys: keys, merged: true}
	}
	s.after = next.after
	s.keys.AddAll(next.keys)
	return s
}

func (s *step) changes() []change {
	s.listOnce.Do(func() {
		delta := metadata.Delta{Before: s.before.image, After: s.after.image, Keys: s.keys}
		for before, after := range delta.Partitions() {
			if before == nil || after == nil || !before.SameState(after) || !slices.Equal(before.Directories(), after.Directories()) {
				s.listed = append(s.listed, change{before, after})
			}
		}
	})
	return s.listed
}

// metadata encodes the UpdateMetadata requests for all but deletions: none if nothing changed.
func (s *step) metadata(f format) []topicList {
	s.encodeOnce.Do(func() {
		var partitions []*metadata.Partition
		for _, c := range s.changes() {
			if c.after != nil {
				partitions = append(partitions, c.after)
			}
		}
		if shifted := s.before.roster.shifted(s.after.roster); len(shifted) > 0 {
			for _, id := range shifted {
				partitions = slices.AppendSeq(partitions, s.after.image.PartitionsOn(id))
			}
			partitions = ordered(partitions)
		}
		if len(partitions) > 0 || !maps.Equal(s.before.roster, s.after.roster) {
			s.encoded = f.metadata(partitions, s.after.roster)
		}
	})
	return s.encoded
}

// ordered sorts partitions by topic id and index, and drops repeats.
func ordered(partitions []*metadata.Partition) []*metadata.Partition {
	slices.SortFunc(partitions, comparePartitions)
	return slices.Compact(partitions)
}

// comparePartitions is the order of Image.Partitions.
func comparePartitions(a, b *metadata.Partition) int {
	if a.Topic.ID != b.Topic.ID {
		return a.Topic.ID.Compare(b.Topic.ID)
	}
	return cmp.Compare(a.Index, b.Index)
}
