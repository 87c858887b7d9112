package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"kraftbridge/internal/ops/route"
	"kraftbridge/internal/ops/run"
)

func init() { commands = append(commands, newRun) }

func newRun(e *env) *cobra.Command {
	var file, until string
	var o run.Options
	command := &cobra.Command{
		Use:   "run --file FILE [--confirm CLUSTER_ID]",
		Short: "Drive the whole migration from one file; run it again to resume",
		Long: `Drive the whole migration from one file: plan, the rolls, takeover, handover and
decommission. Start the nodes with 'serve'; this waits for them.

Each step is chosen from what the cluster shows, so after any interrupt the same
command carries on. Without --confirm it stops before the handover, which cannot
be undone. A second copy refuses to act, on any host.

FILE is a properties file. Its paths are relative to its own directory.
  zookeeper.connect            the brokers' own value
  bootstrap.servers            brokers
  bootstrap.controllers        the nodes
  to                           the Kafka release to end on
  hook, hook.arg.N             restarts one broker; see 'migrator roll --help'
  state.dir                    gets the journal, the report and the archive
Optional:
  command.config               security keys for the brokers and ZooKeeper
  controller.command.config    for the controllers, if they differ
  roll.exempt.topics           topics that a restart may interrupt
  roll.settle.ms               how long ISRs must stay full after a restart
  roll.timeout.ms              how long one broker may take
  plan.waivers                 as for 'migrator plan --waivers'
  plan.controller.config       a node's file, for the plan to check
  plan.broker.configs          brokers' files, for the keys that brokers hide
  decommission.ignore.clients  true if other programs use this ZooKeeper
  wait.ms                      how long to wait for the controllers or a check

Exit codes: 0 finished or stopped as asked, 1 failed, 3 a check refused.`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) (err error) {
			if o.Until, err = route.ParseStage(until); err != nil {
				return usagef("--until: %w", err)
			}
			return runMigration(command.Context(), e, file, o)
		},
	}
	flags := command.Flags()
	flags.StringVar(&file, "file", "", "the run `FILE`")
	flags.StringVar(&o.Confirm, "confirm", "", "the `CLUSTER_ID`, which allows the handover and the decommission")
	flags.StringVar(&until, "until", string(route.Decommissioned), "stop at this `PHASE`: upgraded, mirror, taken-over, dual-write, handed-over or decommissioned")
	flags.BoolVar(&o.DryRun, "dry-run", false, "refuse what the run would, and print the steps that are left, but change nothing")
	_ = command.MarkFlagRequired("file") // the flag exists
	return command
}

func runMigration(ctx context.Context, e *env, path string, o run.Options) error {
	file, err := run.Load(path)
	if err != nil {
		return err
	}
	o.Confirm, o.Progress, o.Log = strings.TrimSpace(o.Confirm), e.narration(), e.log
	report, err := run.Run(ctx, file, o)
	if report == nil {
		return err
	}
	if err := errors.Join(err, e.print(report)); err != nil || report.Outcome != run.Refused {
		return err
	}
	return errFound
}
