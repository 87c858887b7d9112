package simulation

import (
	"flag"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	seedCount = flag.Uint64("seeds", 30, "how many seeds to run")
	firstSeed = flag.Uint64("from", 1, "the first seed")
	oneSeed   = flag.Uint64("seed", 0, "run this seed alone, and print its trace")
	failures  = flag.Int("failures", 5, "stop after this many failed seeds")
)

// coverageSeeds is how many seeds are enough to strike at every step.
const coverageSeeds = 1000

// steps are the occasions on which a long run must have started a fault.
var steps = []string{
	"starting/time", "mirror/time", "mirror/snapshot", "mirror/dump", "mirror/propose",
	"takeover/claim", "takeover/claim again", "takeover/drain", "takeover/announce", "takeover/write-back", "takeover/tidy", "takeover/propose",
	"dual-write/time", "dual-write/snapshot", "dual-write/write-back", "dual-write/claim again", "dual-write/tidy", "dual-write/propose",
	"rollback/claim again", "rollback/release", "rollback/drain", "rollback/propose",
	"handover/mark", "handover/propose", "handed-over/export",
}

func randomSetup(w *world) setup {
	return setup{voters: pick(&w.clock, 1, 1, 3, 3, 3, 3, 3, 3, 3, 5), flagged: !w.oneIn(6), blind: w.oneIn(20), faults: w.random.IntN(10)}
}

func runSeed(t *testing.T, seed uint64, traced bool) *world {
	return simulate(t, seed, traced, randomSetup, (*world).migrate)
}

func TestSeeds(t *testing.T) {
	if *oneSeed != 0 {
		w := runSeed(t, *oneSeed, true)
		t.Log("\n" + w.trace.String())
		require.Empty(t, w.failure)
		return
	}
	struck, failed := map[string]int{}, 0
	for seed := *firstSeed; seed < *firstSeed+*seedCount && failed < *failures; seed++ {
		w := runSeed(t, seed, false)
		if w.failure != "" {
			failed++
			t.Errorf("seed %d breaks %s\nfor its trace: go test ./internal/test/simulation -run Seeds -seed %d", seed, w.failure, seed)
		}
		for step, count := range w.faults.struck {
			struck[step] += count
		}
	}
	if *seedCount < coverageSeeds || failed > 0 {
		return
	}
	for _, step := range slices.Sorted(maps.Keys(struck)) {
		t.Logf("%6d faults at %s", struck[step], step)
	}
	assert.Subset(t, slices.Collect(maps.Keys(struck)), steps)
}

func TestASeedRepeatsItsRun(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+max(*seedCount/10, 1); seed++ {
		first, second, untraced := runSeed(t, seed, true), runSeed(t, seed, true), runSeed(t, seed, false)
		require.Equal(t, first.trace.String(), second.trace.String(), "seed %d", seed)
		require.Equal(t, first.random.Uint64(), untraced.random.Uint64(), "seed %d runs differently with a trace", seed)
	}
}
