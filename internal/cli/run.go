package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"kraftbridge/internal/ops/route"
	"kraftbridge/internal/ops/run"
)

type runFlags struct {
	run.Options
	until, rollUntil string
	stopped          []string
}

func newRun(e *env) *cobra.Command {
	var f runFlags
	command := &cobra.Command{
		Use:   "run --cluster FILE [--confirm CLUSTER_ID | --back]",
		Short: "Drive the whole migration from one file; run it again to resume",
		Long: `Drive the whole migration from one file: plan, the rolls, takeover, handover and
decommission. A driver also starts the nodes, and leaves stock controllers as
ordinary services. With a hook, start the nodes with 'serve'; this waits for them.

Each step is chosen from what the cluster shows, so after any interrupt the same
command carries on. Without --confirm it stops before the handover, which cannot
be undone; with a driver and a terminal, it asks there. A second copy refuses to
act, on any host.

'migrator init --help' lists the file's keys.

Exit codes: 0 finished or stopped as asked, 1 failed, 3 a check refused.`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return f.run(command.Context(), e) },
	}
	flags := command.Flags()
	flags.String("file", "", "the same `FILE` as --cluster")
	flags.StringVar(&f.Confirm, "confirm", "", "the `CLUSTER_ID`, which allows the handover and the decommission")
	addApache(command, new(bool)) // it overrides the file
	flags.BoolVar(&f.Back, "back", false, "go all the way back to ZooKeeper, from any point before the handover")
	flags.StringVar(&f.until, "until", string(route.Decommissioned), "stop at this `PHASE`: upgraded, mirror, taken-over, dual-write, handed-over or decommissioned")
	flags.BoolVar(&f.DryRun, "dry-run", false, "refuse what the run would, and print the steps, edits and commands that are left, but change nothing")
	flags.BoolVar(&f.Canary, "canary", false, "stop after one broker's restart")
	flags.StringVar(&f.rollUntil, "roll-until", "", "begin no restart after this `TIME`: the next 05:30 here, or 2030-01-31T05:30:00Z")
	flags.DurationVar(&f.Pause, "pause", 0, "wait this `DURATION` between restarts")
	flags.StringVar(&f.PauseFile, "pause-file", "", "begin no restart while this `FILE` exists")
	flags.StringSliceVar(&f.stopped, "stopped", nil, "brokers that are down, and are to be started: `ID[,...]`, or for a hook ID=HOST")
	command.MarkFlagsMutuallyExclusive("back", "confirm")
	command.MarkFlagsMutuallyExclusive("back", "until")
	return command
}

func (f *runFlags) run(ctx context.Context, e *env) (err error) {
	if e.cluster == nil {
		return usagef("give --cluster FILE; `migrator init` writes one")
	}
	if f.Until, err = route.ParseStage(f.until); err != nil {
		return usagef("--until: %w", err)
	}
	if f.RollUntil, err = parseUntil("--roll-until", f.rollUntil, time.Now()); err != nil {
		return err
	}
	if f.Stopped, err = e.parseStopped(f.stopped); err != nil {
		return err
	}
	if f.Pause < 0 {
		return usagef("--pause %s: want 0 or more", f.Pause)
	}
	f.Confirm, f.Progress, f.Log = strings.TrimSpace(f.Confirm), e.narration(), e.log
	if in, ok := e.stdin.(*os.File); ok && term.IsTerminal(int(in.Fd())) && e.cluster.Driven() {
		f.Ask = func(clusterID string) string {
			fmt.Fprintf(e.stderr, "The handover cannot be undone. To go ahead, type the cluster id, %s; to stop here, press Enter: ", clusterID)
			return strings.TrimSpace(readLine(ctx, in))
		}
	}
	report, err := run.Run(ctx, e.cluster, f.Options)
	if report == nil {
		return err
	}
	return verdictOf(errors.Join(err, e.print(report)), report.Outcome == run.Refused)
}
