package roll

import (
	"fmt"
	"slices"

	"kraftbridge/internal/base/text"
	"kraftbridge/internal/kafka/admin"
)

// group is the brokers that share one wait. By broker, it is one.
type group struct {
	brokers []int32 // whose hooks run at the same time
	// controller is ZooKeeper's, if it is to follow their hooks. Stopped with them, it could move to one that stops too.
	controller []int32
	why        string // some candidates are left out; may be empty
}

func (g group) all() []int32 { return slices.Concat(g.brokers, g.controller) }

// candidates lists those of the pending brokers that might go next: the first, or by rack a rack's, with the
// controller's rack last. A broker that is down tells no rack.
func (g goal) candidates(s *sight, pending []Broker, byRack bool) []int32 {
	first, last := pending[0], pending[len(pending)-1]
	if !byRack || !first.answers() {
		return []int32{first.ID}
	}
	if rack := s.Racks[last.ID]; rack != "" && g.controls(s, last.ID) {
		if i := slices.IndexFunc(pending, func(b Broker) bool { return s.Racks[b.ID] != rack }); i >= 0 {
			first = pending[i]
		}
	}
	rack := s.Racks[first.ID]
	if rack == "" {
		return []int32{first.ID}
	}
	return slices.DeleteFunc(ids(pending), func(id int32) bool { return s.Racks[id] != rack })
}

// choose takes the first candidate, and with it as many others as every partition can spare, up to most in all.
// Brokers that the cluster has already lost go together, and with no other.
func (g goal) choose(s *sight, least minISRs, candidates []int32, most int) group {
	if !s.broker(candidates[0]).listed {
		return group{brokers: slices.DeleteFunc(slices.Clone(candidates), func(id int32) bool { return s.broker(id).listed })}
	}
	chosen := group{brokers: []int32{candidates[0]}}
	if len(candidates) == 1 {
		return chosen
	}
	if g.endsDowngrade(s) {
		chosen.why = "the first restart that raises the protocol version cannot be undone, so it is tried on one broker"
		return chosen
	}
	held := s.held(candidates...)
	for _, id := range candidates[1:] {
		if len(chosen.brokers) >= most || !s.broker(id).answers() {
			continue
		}
		with := append(slices.Clone(chosen.brokers), id)
		i := slices.IndexFunc(held, func(p admin.Partition) bool {
			return slices.Contains(p.Replicas, id) && on(p, chosen.brokers) && !least.spares(p, with)
		})
		if i < 0 {
			chosen.brokers = with
		} else if p := held[i]; chosen.why == "" {
			chosen.why = fmt.Sprintf("partition %s, with ISR %v and min.insync.replicas=%d, cannot spare broker %d as well", p, p.ISR, least[p.Topic], id)
		}
	}
	if n := len(chosen.brokers); n > 1 && g.controls(s, chosen.brokers[n-1]) {
		if n == len(candidates) {
			chosen.controller = chosen.brokers[n-1:]
		}
		chosen.brokers = chosen.brokers[:n-1]
	}
	return chosen
}

// waits counts the groups in which the pending brokers would go, if nothing changed.
func (g goal) waits(s *sight, least minISRs, pending []Broker, byRack bool) (n int) {
	for pending = slices.Clone(pending); len(pending) > 0; n++ {
		next := g.choose(s, least, g.candidates(s, pending, byRack), len(pending)).all()
		pending = slices.DeleteFunc(pending, func(b Broker) bool { return slices.Contains(next, b.ID) })
	}
	return n
}

// explain is what a roll by rack says of a group. It may be empty.
func (g group) explain(s *sight) string {
	all := g.all()
	rack := s.Racks[all[0]]
	var says string
	switch listed := s.broker(all[0]).listed; {
	case len(all) == 1 && !listed:
		return ""
	case !listed:
		return named(all) + " are down, and are started together"
	case len(all) > 1:
		says = fmt.Sprintf("%s of rack %.80q go together", named(all), rack)
	case rack == "":
		return named(all) + " has no broker.rack, so it goes alone"
	default:
		says = fmt.Sprintf("%s of rack %.80q goes alone", named(all), rack)
	}
	if len(g.controller) > 0 {
		says += fmt.Sprintf("; %s is ZooKeeper's controller, so its hook follows the others'", named(g.controller))
	}
	if g.why != "" {
		says += "; the rack is split: " + g.why
	}
	return says
}

// named is "broker 1", or "brokers 1, 4".
func named(brokers []int32) string {
	if len(brokers) == 1 {
		return fmt.Sprint("broker ", brokers[0])
	}
	return "brokers " + text.Some(brokers, len(brokers))
}

// sole is the [Event.Broker] of what is said of all the brokers.
func sole(brokers []int32) int32 {
	if len(brokers) == 1 {
		return brokers[0]
	}
	return -1
}

func without(brokers, others []int32) []int32 {
	return slices.DeleteFunc(slices.Clone(brokers), func(id int32) bool { return slices.Contains(others, id) })
}
