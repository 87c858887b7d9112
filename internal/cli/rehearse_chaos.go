package cli

import (
	"math/rand/v2"

	"github.com/spf13/cobra"
)

const (
	maxChaosRuns = 10_000
	// randomSeeds keeps a drawn seed short enough to type.
	randomSeeds = 1_000_000
)

// chaosFlags turn a rehearsal into a series of runs with faults.
type chaosFlags struct {
	on   bool
	seed uint32
	runs int
}

func (f *chaosFlags) add(command *cobra.Command) {
	flags := command.Flags()
	flags.BoolVar(&f.on, "chaos", false, "kill, pause and cut off servers at the steps of takeover, rollback, handover and decommission")
	flags.Uint32Var(&f.seed, "seed", 0, "with --chaos, the `number` that chooses the faults (default: a random one)")
	flags.IntVar(&f.runs, "runs", 1, "with --chaos, how many consecutive seeds to run")
}

func (f *chaosFlags) check(command *cobra.Command) error {
	given := command.Flags().Changed
	for _, name := range []string{"seed", "runs"} {
		if given(name) && !f.on {
			return usagef("--%s needs --chaos", name)
		}
	}
	for _, name := range []string{"security", "dump", "protocol", "partitions", "route"} {
		if given(name) && f.on {
			return usagef("--chaos cannot be combined with --%s: rehearse once with each", name)
		}
	}
	if f.runs < 1 || f.runs > maxChaosRuns {
		return usagef("--runs %d: want 1 to %d", f.runs, maxChaosRuns)
	}
	if !given("seed") {
		f.seed = rand.Uint32N(randomSeeds)
	}
	return nil
}
