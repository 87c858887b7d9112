package roll

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/kafka/admin"
)

// shownPartitions bounds the partitions that one check names.
const shownPartitions = 20

// findings collects problems of partitions, up to the bound.
type findings struct {
	problems []problem.Problem
	more     int
}

func (f *findings) addf(subject fmt.Stringer, format string, args ...any) {
	if len(f.problems) == shownPartitions {
		f.more++
		return
	}
	f.problems = append(f.problems, problem.Problem{Subject: "partition " + subject.String(), Message: fmt.Sprintf(format, args...)})
}

func (f *findings) list() []problem.Problem {
	if f.more == 0 {
		return f.problems
	}
	return append(f.problems, problem.Problem{Subject: "partitions", Message: fmt.Sprintf("%d more", f.more)})
}

// absentees names the brokers that are down or silent, but for the excused.
func absentees(s *sight, excused ...int32) (problems []problem.Problem) {
	own := s.views()[1:]
	for _, b := range s.brokers {
		switch unaware := slices.IndexFunc(own, func(v *view) bool { return v.Addresses[b.ID] == "" }); {
		case slices.Contains(excused, b.ID):
		case !b.listed:
			problems = append(problems, problem.OfBroker(b.ID, "is not running, or is fenced", fmt.Sprintf(
				"see its log; `roll --stopped %d=HOST` has the hook start it, and `migrator drain %[1]d` moves its replicas if it is gone for good", b.ID)))
		case !b.answers():
			problems = append(problems, problem.OfBroker(b.ID, fmt.Sprintf("does not answer: %v", b.silence), ""))
		case unaware >= 0:
			problems = append(problems, problem.OfBroker(b.ID, "is not yet known to "+own[unaware].source, ""))
		}
	}
	return problems
}

// short names the partitions that have no leader, or whose ISR lacks a replica other than those in except. It excuses what
// follows from the absence of the brokers in down.
func short(s *sight, except []int32, down ...int32) []problem.Problem {
	var f findings
	for _, v := range s.views() {
		for _, p := range v.Partitions {
			switch {
			case stranded(p, down):
			case p.Leader < 0:
				f.addf(p, "has no leader")
			case slices.ContainsFunc(p.Replicas, func(id int32) bool {
				return !slices.Contains(except, id) && !slices.Contains(p.ISR, id) && !slices.Contains(down, id)
			}):
				f.addf(p, "has ISR %v of replicas %v", p.ISR, p.Replicas)
			}
		}
		if len(f.problems) > 0 {
			break
		}
	}
	return f.list()
}

// minISRs maps a topic to its min.insync.replicas. It lacks a topic that has just been deleted.
type minISRs map[string]int

// spares reports whether a partition keeps min.insync.replicas without the brokers. One that has too few replicas
// for that, and so must be exempt, may lack one replica and no more.
func (m minISRs) spares(p admin.Partition, brokers []int32) bool {
	return len(without(p.ISR, brokers)) >= min(max(m[p.Topic], 1), len(p.Replicas)-1)
}

// exposed names the partitions that would take no acks=all writes without the subjects, although they could. The
// brokers in gone do not count, even if an ISR still has them.
func (m minISRs) exposed(s *sight, subjects, gone []int32) []problem.Problem {
	var f findings
	away := slices.Concat(subjects, gone)
	for _, p := range s.held(subjects...) {
		if len(without(p.ISR, subjects)) < len(p.ISR) && !m.spares(p, away) {
			f.addf(p, "without %s its ISR %v would be below min.insync.replicas=%d", named(away), p.ISR, m[p.Topic])
		}
	}
	return f.list()
}

// hopeless names every topic that cannot spare one of the brokers even with full ISRs, and is not exempt.
func (m minISRs) hopeless(s *sight, brokers []int32, o Options) (problems []problem.Problem) {
	replicas := map[string]int{}
	for _, p := range s.Partitions {
		if len(p.Replicas) <= m[p.Topic] && on(p, brokers) {
			replicas[p.Topic] = len(p.Replicas)
		}
	}
	for _, topic := range slices.Sorted(maps.Keys(replicas)) {
		if slices.ContainsFunc(o.Exempt, func(pattern string) bool { is, _ := path.Match(strings.TrimSpace(pattern), topic); return is }) {
			continue
		}
		message := fmt.Sprintf("has %d replicas and min.insync.replicas=%d, so it refuses acks=all writes during a restart", replicas[topic], m[topic])
		if replicas[topic] == 1 {
			message = "has one replica, so it is offline during a restart"
		}
		problems = append(problems, problem.Of("topic "+topic, message, "add a replica, or accept that by exempting the topic ("+o.Terms.Or().Exempt+")"))
	}
	return problems
}

func on(p admin.Partition, brokers []int32) bool {
	return slices.ContainsFunc(p.Replicas, func(id int32) bool { return slices.Contains(brokers, id) })
}

// stranded reports whether only one of the brokers can lead the partition. From Kafka 4 on its ISR may be empty.
func stranded(p admin.Partition, down []int32) bool {
	return p.Leader < 0 && on(p, down) && !slices.ContainsFunc(p.ISR, func(id int32) bool { return !slices.Contains(down, id) })
}

// held lists the partitions with a replica on any of the brokers.
func (v *view) held(brokers ...int32) (held []admin.Partition) {
	for _, p := range v.Partitions {
		if on(p, brokers) {
			held = append(held, p)
		}
	}
	return held
}

// displaced lists the partitions that prefer one of the brokers as their leader and have another.
func (v *view) displaced(brokers []int32) []admin.Partition {
	return slices.DeleteFunc(v.held(brokers...), func(p admin.Partition) bool {
		return !slices.Contains(brokers, p.Replicas[0]) || p.Leader == p.Replicas[0] || p.Leader < 0
	})
}
