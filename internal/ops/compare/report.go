package compare

import (
	"fmt"
	"slices"
	"time"

	"kraftbridge/internal/base/problem"
	"kraftbridge/verify"
)

// Report is the verdict on two views. Its lists are whole, and never null.
type Report struct {
	Time  time.Time `json:"time"`
	Left  Position  `json:"left"`
	Right Position  `json:"right"`
	// Looks counts the times that both views were read.
	Looks       int                 `json:"looks"`
	Counts      Counts              `json:"counts"`
	Differences []verify.Difference `json:"differences"`
	// Unsettled names the resources that kept changing and were never seen to agree.
	Unsettled   []string  `json:"unsettled"`
	Blockers    []Blocker `json:"blockers"`
	NotCompared []Gap     `json:"not_compared"`
	Notes       []string  `json:"notes"`
}

// Position says where a view stood when it was compared.
type Position struct {
	View      string `json:"view"`
	ClusterID string `json:"cluster_id"`
	Position  string `json:"position"`
	// EndOffset is -1 for a view that does not know its place in the metadata log.
	EndOffset  int64 `json:"end_offset"`
	Topics     int   `json:"topics"`
	Partitions int   `json:"partitions"`
}

// Counts counts the differences of each kind.
type Counts struct {
	Missing   int `json:"missing"`
	Extra     int `json:"extra"`
	Different int `json:"different"`
}

// Blocker is a znode that a view could not convert.
type Blocker struct {
	View string `json:"view"`
	problem.Problem
}

// Gap is what a view cannot speak for, and why.
type Gap struct {
	View   string   `json:"view"` // or "both"
	What   []string `json:"what"`
	Reason string   `json:"reason"`
}

// Found reports whether there are differences or blockers.
func (r *Report) Found() bool { return len(r.Differences)+len(r.Blockers) > 0 }

// sameVerdict ignores values, which change whenever a resource that has diverged does.
func (r *Report) sameVerdict(o *Report) bool {
	sameField := func(a, b verify.Difference) bool { return a.Key == b.Key && a.Field == b.Field }
	return slices.EqualFunc(r.Differences, o.Differences, sameField) && slices.Equal(r.Blockers, o.Blockers) &&
		(len(r.Unsettled) == 0) == (len(o.Unsettled) == 0)
}

func (c *Comparison) report() *Report {
	r := &Report{
		Time: time.Now().UTC().Truncate(time.Second), Left: c.sides[0].position(), Right: c.sides[1].position(), Looks: c.looks,
		Differences: append([]verify.Difference{}, c.tracker.Differences()...),
		Unsettled:   []string{}, Blockers: []Blocker{}, NotCompared: []Gap{}, Notes: []string{},
	}
	kinds := map[verify.Kind]int{}
	for _, difference := range r.Differences {
		kinds[difference.Kind]++
	}
	r.Counts = Counts{Missing: kinds[verify.Missing], Extra: kinds[verify.Extra], Different: kinds[verify.Different]}
	for _, key := range c.tracker.Unsettled() {
		r.Unsettled = append(r.Unsettled, key.String())
	}
	for i, side := range c.sides {
		r.addSide(side.spec.String(), side.last, c.sides[1-i].last)
	}
	return r
}

func (s *side) position() Position {
	return Position{
		View: s.spec.String(), ClusterID: s.last.clusterID, Position: s.last.position, EndOffset: s.last.Offset,
		Topics: s.last.Image.TopicCount(), Partitions: s.last.Image.PartitionCount(),
	}
}

func (r *Report) addSide(view string, l, other *look) {
	for _, finding := range l.blockers {
		r.Blockers = append(r.Blockers, Blocker{View: view, Problem: finding})
	}
	var gaps []Gap
	if lacks := l.Store.Lacks(); lacks != 0 {
		gaps = append(gaps, Gap{What: lacks.Names(), Reason: "it cannot hold them"})
	}
	if l.looseVersions && other.Store == verify.Log {
		gaps = append(gaps, Gap{What: verify.PartitionEpochs.Names(), Reason: "Apache's controller does not keep znode versions equal to them"})
	}
	if l.clusterID == "" {
		gaps = append(gaps, Gap{What: []string{"cluster ids"}, Reason: "it does not tell its own"})
	}
	for _, gap := range append(gaps, l.gaps...) {
		twin := slices.IndexFunc(r.NotCompared, func(g Gap) bool { return g.Reason == gap.Reason && slices.Equal(g.What, gap.What) })
		if gap.View = view; twin >= 0 {
			r.NotCompared[twin].View = "both"
		} else {
			r.NotCompared = append(r.NotCompared, gap)
		}
	}
	for _, note := range l.notes {
		r.Notes = append(r.Notes, view+": "+note)
	}
	if len(r.Differences) > 0 && l.Offset != verify.NoOffset && l.Offset < other.Offset {
		r.Notes = append(r.Notes, fmt.Sprintf("%s: it is at end offset %d and the other view at %d, so it lacks whatever changed in between", view, l.Offset, other.Offset))
	}
}
