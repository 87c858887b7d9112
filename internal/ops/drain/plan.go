package drain

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"kraftbridge/internal/base/problem"
)

// Move is one partition's reassignment.
type Move struct {
	ID
	From []int32 `json:"from"`
	To   []int32 `json:"to"`
}

// Problem is why a partition cannot move, or does not.
type Problem struct {
	ID
	problem.Problem
}

func (id ID) problem(message, remedy string) Problem {
	return Problem{id, problem.Of("", message, remedy)}
}

// Plan is what stands between a cluster and an empty broker.
type Plan struct {
	// Moves are yet to start, in order. Moving are under way.
	Moves, Moving []Move
	// Waiting counts the partitions that someone else's reassignment must finish with first.
	Waiting int
	// Refusals are partitions that the other brokers cannot hold.
	Refusals []Problem
	// Stuck are held up by something that may pass.
	Stuck []Problem
	// Narrowed counts the Moves that leave a partition on fewer racks, or may do so.
	Narrowed int
}

// newPlan gives each replica of the broker to the running broker that best keeps
// the partition's racks apart, and among those to the one with the least load.
// Unless anyRack is set, a partition that would lose a rack is a refusal.
func newPlan(c *Cluster, broker int32, anyRack bool) Plan {
	plan, placer := underway(c, broker), newPlacer(c, broker)
	var late []Move
	for _, p := range c.Partitions {
		if !movable(c, p, broker) {
			continue
		}
		move := Move{ID: p.ID, From: p.target(), To: p.target()}
		slot, others := slices.Index(move.From, broker), without(move.From, broker)
		heir, found := placer.choose(others, p.Removing, slot == 0)
		narrows := found && placer.narrows(others, heir)
		switch {
		case !found:
			plan.Refusals = append(plan.Refusals, p.problem(
				fmt.Sprintf("has %d replicas, and every other running broker holds one already", len(move.From)),
				"add or start a broker, or lower the topic's replication factor"))
			continue
		case narrows && c.runs(broker) && !anyRack:
			plan.Refusals = append(plan.Refusals, p.problem(
				fmt.Sprintf("would lose rack %q, and no running broker can give it another", c.Racks[broker]),
				"add a broker to that rack, or pass --disable-rack-aware"))
			continue
		case narrows:
			plan.Narrowed++
		}
		placer.place(heir, slot == 0)
		// A move that may not finish goes last, where it holds up no other.
		if move.To[slot] = heir; len(c.down(others)) > 0 {
			late = append(late, move)
		} else {
			plan.Moves = append(plan.Moves, move)
		}
	}
	plan.Moves = append(plan.Moves, late...)
	return plan
}

// movable reports whether a move can start now. Someone else's reassignment is left
// to finish, unless it counts on the broker and that is down: then it might never.
func movable(c *Cluster, p Partition, broker int32) bool {
	return slices.Contains(p.Replicas, broker) && !slices.Contains(p.Removing, broker) &&
		c.runs(p.Leader) && (!p.moving() || !c.runs(broker))
}

// underway is the part of a plan that concerns the broker's partitions that are not movable.
func underway(c *Cluster, broker int32) (plan Plan) {
	for _, p := range c.Partitions {
		if !slices.Contains(p.Replicas, broker) || movable(c, p, broker) {
			continue
		}
		if slices.Contains(p.Removing, broker) {
			plan.Moving = append(plan.Moving, Move{ID: p.ID, From: p.origin(), To: p.target()})
		} else if p.moving() {
			plan.Waiting++
		}
		if message, remedy := obstacle(c, p, broker); message != "" {
			plan.Stuck = append(plan.Stuck, p.problem(message, remedy))
		}
	}
	return plan
}

func obstacle(c *Cluster, p Partition, broker int32) (message, remedy string) {
	switch down := c.down(p.target()); {
	case !c.runs(p.Leader):
		return "has no leader to copy from",
			fmt.Sprintf("start the last in-sync one of brokers %v; if it is lost, run an unclean election or delete the topic", p.origin())
	case len(down) > 0:
		return fmt.Sprintf("is to end on broker %d, which is down", down[0]), fmt.Sprintf("start broker %d, or drain it too", down[0])
	case !slices.Contains(p.Removing, broker):
		return "is in another reassignment", "wait for it, or cancel it with kafka-reassign-partitions"
	}
	return "", ""
}

// placer tracks the load that each broker will have once all moves are done.
type placer struct {
	*Cluster
	broker     int32
	candidates []int32
	// leaders counts the partitions whose preferred leader a broker is.
	replicas, leaders map[int32]int
}

func newPlacer(c *Cluster, broker int32) *placer {
	pl := &placer{Cluster: c, broker: broker, replicas: map[int32]int{}, leaders: map[int32]int{}}
	pl.candidates = without(slices.Sorted(maps.Keys(c.Racks)), broker)
	for _, p := range c.Partitions {
		for slot, id := range p.target() {
			pl.place(id, slot == 0)
		}
	}
	return pl
}

func (pl *placer) place(broker int32, leads bool) {
	if pl.replicas[broker]++; leads {
		pl.leaders[broker]++
	}
}

// choose finds a broker to join others, apart from those that are leaving.
func (pl *placer) choose(others, leaving []int32, leads bool) (heir int32, found bool) {
	free := without(pl.candidates, slices.Concat(others, leaving)...)
	if len(free) == 0 {
		return 0, false
	}
	return slices.MinFunc(free, func(a, b int32) int {
		// On a tie, a follower goes to the broker with more leaders, which leaves the other one free for the next leader.
		byLeaders := cmp.Compare(pl.leaders[a], pl.leaders[b])
		if !leads {
			byLeaders = -byLeaders
		}
		return cmp.Or(cmp.Compare(pl.inRackOf(a, others), pl.inRackOf(b, others)), cmp.Compare(pl.replicas[a], pl.replicas[b]), byLeaders)
	}), true
}

// inRackOf counts those of others that are known to share a running broker's rack.
func (pl *placer) inRackOf(broker int32, others []int32) (n int) {
	for _, id := range others {
		if rack, known := pl.Racks[id]; known && rack == pl.Racks[broker] {
			n++
		}
	}
	return n
}

// narrows reports whether the heir adds no rack to others while the drained broker did, or may have.
func (pl *placer) narrows(others []int32, heir int32) bool {
	if pl.inRackOf(heir, others) == 0 {
		return false
	}
	if !pl.runs(pl.broker) {
		return pl.Racks[heir] != ""
	}
	return pl.inRackOf(pl.broker, others) == 0
}
