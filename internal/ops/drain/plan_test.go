package drain

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// layout makes one topic, led by each partition's first running replica. Broker N is in racks[N-1], and down if that is "-".
func layout(racks []string, assignment ...[]int32) *Cluster {
	c := &Cluster{Racks: map[int32]string{}}
	for i, rack := range racks {
		if rack != "-" {
			c.Racks[int32(i+1)] = rack
		}
	}
	for i, replicas := range assignment {
		p := Partition{ID: ID{"t", int32(i)}, Replicas: replicas, Leader: -1}
		if at := slices.IndexFunc(replicas, c.runs); at >= 0 {
			p.Leader = replicas[at]
		}
		c.Partitions = append(c.Partitions, p)
	}
	return c
}

func targets(moves []Move) (to [][]int32) {
	for _, m := range moves {
		to = append(to, m.To)
	}
	return to
}

func TestRacksComeBeforeLoad(t *testing.T) {
	c := layout([]string{"a", "b", "a", "b"}, []int32{1, 2}, []int32{2, 1}, []int32{3}, []int32{3})
	require.Equal(t, [][]int32{{3, 2}, {2, 3}}, targets(newPlan(c, 1, false).Moves))
}

func TestReplicasAndLeadersAreSpread(t *testing.T) {
	c := layout([]string{"", "", "", ""}, slices.Repeat([][]int32{{1}}, 7)...)
	c.Partitions = append(c.Partitions, Partition{ID: ID{"u", 0}, Replicas: []int32{2, 3}, Leader: 2})
	got := map[int32]int{}
	for _, to := range targets(newPlan(c, 1, false).Moves) {
		got[to[0]]++
	}
	require.Equal(t, map[int32]int{2: 2, 3: 2, 4: 3}, got)

	c = layout([]string{"", "", ""}, []int32{1}, []int32{2, 3})
	require.Equal(t, [][]int32{{3}}, targets(newPlan(c, 1, false).Moves), "broker 2 leads more")
}

func TestTooFewBrokersOrRacksAreRefused(t *testing.T) {
	plan := newPlan(layout([]string{"", "", "-"}, []int32{1, 2}), 1, true)
	require.Contains(t, plan.Refusals[0].Message, "has 2 replicas")

	c := layout([]string{"a", "b", "b"}, []int32{1, 2})
	require.Contains(t, newPlan(c, 1, false).Refusals[0].Message, `would lose rack "a"`)
	require.Equal(t, Plan{Moves: []Move{{ID{"t", 0}, []int32{1, 2}, []int32{3, 2}}}, Narrowed: 1}, newPlan(c, 1, true))

	c = layout([]string{"b", "b", "b"}, []int32{1, 2})
	require.Empty(t, newPlan(c, 1, false).Refusals, "the partition was on one rack already")
}

func TestADeadBrokersUnknownRackRefusesNothing(t *testing.T) {
	plan := newPlan(layout([]string{"-", "b", "b"}, []int32{1, 2}, []int32{1}), 1, false)
	require.Equal(t, [][]int32{{3, 2}}, targets(plan.Moves))
	require.Equal(t, 1, plan.Narrowed)
	require.Equal(t, ID{"t", 1}, plan.Stuck[0].ID)
}

// The ZooKeeper controller ends a reassignment only when all its target is in sync.
func TestTwoDeadBrokersDoNotWaitForEachOther(t *testing.T) {
	c := layout([]string{"-", "-", "", "", ""}, []int32{1, 2, 3}, []int32{1, 3})
	require.Equal(t, [][]int32{{5, 3}, {4, 2, 3}}, targets(newPlan(c, 1, false).Moves))

	c.Partitions[0].Replicas, c.Partitions[0].Adding, c.Partitions[0].Removing = []int32{4, 2, 3, 1}, []int32{4}, []int32{1}
	require.Contains(t, newPlan(c, 1, false).Stuck[0].Remedy, "start broker 2, or drain it too")
	require.Equal(t, [][]int32{{4, 5, 3}}, targets(newPlan(c, 2, false).Moves))
}

func TestAnotherReassignmentIsLeftToFinish(t *testing.T) {
	c := layout([]string{"", "", "", ""}, []int32{1, 3, 2})
	c.Partitions[0].Adding, c.Partitions[0].Removing = []int32{3}, []int32{2}
	plan := newPlan(c, 1, false)
	require.Empty(t, plan.Moves)
	require.Equal(t, 1, plan.Waiting)
}

func TestEveryPlanKeepsSizesAndRacks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		racks := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c"}), 2, 7).Draw(t, "racks")
		replicas := rapid.SliceOfNDistinct(rapid.Int32Range(1, int32(len(racks))), 1, min(4, len(racks)), rapid.ID)
		c := layout(racks, rapid.SliceOfN(replicas, 0, 20).Draw(t, "assignment")...)
		spread := func(brokers []int32) int {
			seen := map[string]bool{}
			for _, id := range brokers {
				seen[c.Racks[id]] = true
			}
			return len(seen)
		}
		plan := newPlan(c, 1, false)
		held := slices.DeleteFunc(slices.Clone(c.Partitions), func(p Partition) bool { return !slices.Contains(p.Replicas, 1) })
		require.Len(t, held, len(plan.Moves)+len(plan.Refusals))
		for _, m := range plan.Moves {
			heirs := without(m.To, m.From...)
			require.Len(t, heirs, 1)
			require.Equal(t, slices.Index(m.From, 1), slices.Index(m.To, heirs[0]))
			require.Equal(t, without(m.From, 1), without(m.To, heirs...))
			require.GreaterOrEqual(t, spread(m.To), spread(m.From))
		}
		for _, refusal := range plan.Refusals {
			p, _ := c.partition(refusal.ID)
			for _, heir := range without(slices.Collect(maps.Keys(c.Racks)), p.Replicas...) {
				require.Less(t, spread(append(without(p.Replicas, 1), heir)), spread(p.Replicas), "broker %d would have done", heir)
			}
		}
	})
}

func BenchmarkPlan(b *testing.B) {
	var assignment [][]int32
	for i := range int32(200_000) {
		assignment = append(assignment, []int32{1 + i%12, 1 + (i+1)%12, 1 + (i+2)%12})
	}
	c := layout(slices.Repeat([]string{"a", "b", "c"}, 4), assignment...)
	for b.Loop() {
		newPlan(c, 1, false)
	}
}
