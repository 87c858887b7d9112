package traffic

import (
	"fmt"
	"maps"
	"slices"
)

const maxExamples = 3

// minimumLoad takes a healthy cluster about five seconds.
var minimumLoad = Load{
	Acknowledged: 200, Aborted: 10, Transactions: 5, Consumed: 200, OffsetCommits: 5, TopicsCreated: 3, TopicsDeleted: 1,
}

// judge compares what the clients were told with what the cluster holds.
func judge(h *history, e evidence) Report {
	f := findings{}
	visible := f.checkLog(h.writes, e.log)
	f.checkWrites(h.writes, visible)
	f.checkDeliveries(h, visible)
	f.checkOffsets(slices.Concat(h.readings, e.readings))
	f.checkTopics(h.topics, e.topics)

	report := Report{Load: h.load()}
	for _, c := range h.clients {
		report.Pauses = append(report.Pauses, c.pause)
		if c.failure != nil {
			f.add(Stalled, "the %s: %v", c.pause.Client, c.failure)
		}
	}
	f.checkLoad(report.Load)
	report.Violations = f
	return report
}

type findings []Violation

func (f *findings) add(kind Kind, format string, args ...any) {
	i := slices.IndexFunc(*f, func(v Violation) bool { return v.Kind == kind })
	if i < 0 {
		i, *f = len(*f), append(*f, Violation{Kind: kind})
	}
	v := &(*f)[i]
	if v.Count++; v.Count <= maxExamples {
		v.Examples = append(v.Examples, fmt.Sprintf(format, args...))
	}
}

// admissible checks that a record that was read is one that a reader may see.
func (f *findings) admissible(writes []write, e entry) bool {
	switch {
	case e.id < 0 || e.id >= len(writes) || writes[e.id].partition != e.partition:
		f.add(Unexpected, "%s has a record at offset %d that was not sent there", e.partition, e.offset)
	case writes[e.id].fate == aborted:
		f.add(AbortedVisible, "record %d was read from %s at offset %d", e.id, e.partition, e.offset)
	default:
		return true
	}
	return false
}

// checkLog returns the offsets at which each record is visible.
func (f *findings) checkLog(writes []write, log []entry) map[int][]int64 {
	visible, latest := map[int][]int64{}, map[partition]int{}
	for _, e := range log {
		if !f.admissible(writes, e) {
			continue
		}
		switch earlier := visible[e.id]; {
		case len(earlier) > 0:
			f.add(Duplicated, "record %d is in %s at offsets %d and %d", e.id, e.partition, earlier[0], e.offset)
		case writes[e.id].fate != acknowledged: // the client gave up on it, so it may have landed late
		case e.id < latest[e.partition]:
			f.add(Reordered, "record %d follows record %d in %s, at offset %d", e.id, latest[e.partition], e.partition, e.offset)
		default:
			latest[e.partition] = e.id
		}
		visible[e.id] = append(visible[e.id], e.offset)
	}
	return visible
}

func (f *findings) checkWrites(writes []write, visible map[int][]int64) {
	sent, seen := map[int]int{}, map[int]int{} // records in each transaction of unknown outcome
	for id, w := range writes {
		switch {
		case w.fate == acknowledged && !slices.Contains(visible[id], w.offset):
			f.add(Lost, "record %d was acknowledged in %s at offset %d", id, w.partition, w.offset)
		case w.fate == unknown && w.transaction != 0:
			sent[w.transaction]++
			if len(visible[id]) > 0 {
				seen[w.transaction]++
			}
		}
	}
	for _, number := range slices.Sorted(maps.Keys(seen)) {
		if seen[number] != sent[number] {
			f.add(TornTransaction, "%d of the %d records of transaction %d are visible", seen[number], sent[number], number)
		}
	}
}

func (f *findings) checkDeliveries(h *history, visible map[int][]int64) {
	delivered := map[int]bool{}
	for _, d := range h.deliveries {
		if !f.admissible(h.writes, d) || delivered[d.id] {
			continue
		}
		delivered[d.id] = true
		// A record that a consumer saw must stay, even if its producer never heard back.
		if h.writes[d.id].fate == unknown && !slices.Contains(visible[d.id], d.offset) {
			f.add(Lost, "record %d was consumed from %s at offset %d", d.id, d.partition, d.offset)
		}
	}
	for id, w := range h.writes {
		if w.fate == acknowledged && !delivered[id] {
			f.add(Skipped, "record %d in %s at offset %d", id, w.partition, w.offset)
		}
	}
}

func (f *findings) checkOffsets(readings []reading) {
	for _, r := range readings {
		if r.got < r.acknowledged || r.got > r.attempted {
			f.add(OffsetLost, "group %s committed %d for %s, and was later given %d", r.group, r.acknowledged, r.partition, r.got)
		}
	}
}

func (f *findings) checkTopics(want map[string]topicState, have map[string]bool) {
	for _, topic := range slices.Sorted(maps.Keys(want)) {
		switch answers, exists := have[topic]; {
		case want[topic] == topicCreated && !exists:
			f.add(TopicLost, "%s was created and does not exist", topic)
		case want[topic] == topicCreated && !answers:
			f.add(TopicLost, "%s was created and has no leader that answers", topic)
		case want[topic] == topicDeleted && exists:
			f.add(TopicRevived, "%s was deleted and exists", topic)
		}
	}
}

func (f *findings) checkLoad(l Load) {
	need := func(what string, have, minimum int) {
		if have < minimum {
			f.add(TooLight, "%d %s, and %d are needed", have, what, minimum)
		}
	}
	need("acknowledged records", l.Acknowledged, minimumLoad.Acknowledged)
	need("aborted records", l.Aborted, minimumLoad.Aborted)
	need("committed transactions", l.Transactions, minimumLoad.Transactions)
	need("consumed records", l.Consumed, minimumLoad.Consumed)
	need("offset commits", l.OffsetCommits, minimumLoad.OffsetCommits)
	need("created topics", l.TopicsCreated, minimumLoad.TopicsCreated)
	need("deleted topics", l.TopicsDeleted, minimumLoad.TopicsDeleted)
}

func (h *history) load() Load {
	l := Load{Consumed: len(h.deliveries), OffsetCommits: h.commits, TopicsCreated: len(h.topics)}
	committed := map[int]bool{}
	for _, w := range h.writes {
		switch {
		case w.fate == acknowledged:
			l.Acknowledged++
			if w.transaction != 0 {
				committed[w.transaction] = true
			}
		case w.fate == unknown:
			l.Unknown++
		case w.offset >= 0:
			l.Aborted++
		}
	}
	l.Transactions = len(committed)
	for _, state := range h.topics {
		if state == topicDeleted {
			l.TopicsDeleted++
		}
	}
	return l
}
