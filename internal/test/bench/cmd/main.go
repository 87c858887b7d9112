// Command cmd runs the benchmark for "make bench", and reports on its results.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"kraftbridge/internal/test/bench"
	"kraftbridge/testenv/each"
)

type flags struct {
	sizes, sides, extras    []string
	runs, changes           int
	timeout                 time.Duration
	migrator, results, page string
}

func main() {
	var f flags
	command := &cobra.Command{
		Use: "bench", Short: "Measure Apache's migration controller and the bridge, with simulated brokers", Args: cobra.NoArgs, SilenceUsage: true,
		RunE: func(command *cobra.Command, _ []string) error { return f.run(command.Context()) },
	}
	set := command.Flags()
	set.StringSliceVar(&f.sizes, "sizes", []string{"10x100", "2000x100"}, "the clusters, each as `TOPICSxPARTITIONS`")
	set.StringSliceVar(&f.sides, "sides", []string{"apache", "bridge"}, "whose controllers to measure")
	set.StringSliceVar(&f.extras, "extras", []string{"latency", "verifier", "endurance", "handover", "stock"}, "further stages for the bridge")
	set.IntVar(&f.runs, "runs", 3, "runs of each size and side; 0 only reports")
	set.IntVar(&f.changes, "changes", 1_000_000, "changes in the endurance stage")
	set.DurationVar(&f.timeout, "timeout", 30*time.Minute, "give one run up after this long")
	set.StringVar(&f.migrator, "migrator", "bin/migrator", "the bridge's executable")
	set.StringVar(&f.results, "results", "bin/bench.json", "the `FILE` to which runs are added")
	set.StringVar(&f.page, "page", "", "rewrite the tables in this Markdown `FILE`, and the chart beside it")
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := command.ExecuteContext(ctx)
	if stop(); err != nil {
		os.Exit(1)
	}
}

func (f *flags) run(ctx context.Context) error {
	plan, err := f.plan()
	if err != nil {
		return err
	}
	results, err := bench.LoadResults(f.results)
	if err != nil {
		return err
	}
	for range f.runs {
		if err := each.Do(plan, func(options bench.Options) error { return f.runOnce(ctx, options, results) }); err != nil {
			return err
		}
	}
	if fmt.Print(results.Verdicts(), "\n", results.Figures()); f.page == "" {
		return nil
	}
	return results.UpdatePage(f.page)
}

// plan lists one run of each size and side.
func (f *flags) plan() (plan []bench.Options, err error) {
	options := bench.Options{Migrator: f.migrator, Changes: f.changes, Progress: os.Stderr}
	for _, extra := range f.extras {
		if !slices.Contains(bench.Extras, bench.Extra(extra)) {
			return nil, fmt.Errorf("extra %q: choose from %v", extra, bench.Extras)
		}
		options.Extras = append(options.Extras, bench.Extra(extra))
	}
	if slices.Contains(options.Extras, bench.Stock) && !slices.Contains(options.Extras, bench.Handover) {
		return nil, fmt.Errorf("extra %s follows %s: give both", bench.Stock, bench.Handover)
	}
	for _, size := range f.sizes {
		if options.Shape, err = bench.ParseShape(size); err != nil {
			return nil, err
		}
		for _, side := range f.sides {
			if options.Side = bench.Side(side); options.Side != bench.Apache && options.Side != bench.Bridge {
				return nil, fmt.Errorf("side %q: choose %s or %s", side, bench.Apache, bench.Bridge)
			}
			plan = append(plan, options)
		}
	}
	return plan, nil
}

// runOnce saves only a run that ended well, and keeps the files of any other.
func (f *flags) runOnce(ctx context.Context, options bench.Options, results *bench.Results) (err error) {
	if options.Dir, err = os.MkdirTemp("", "kraftbridge-bench-"); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, f.timeout)
	defer cancel()
	result, err := bench.Run(ctx, options)
	if err != nil {
		return fmt.Errorf("%s at %s: %w\nits logs are in %s", options.Side, options.Shape, err, options.Dir)
	}
	results.Runs = append(results.Runs, result)
	if err := results.Save(f.results); err != nil {
		return err
	}
	return os.RemoveAll(options.Dir)
}
