package cli

import (
	"context"

	"github.com/spf13/cobra"

	"kraftbridge/internal/ops/transition"
	"kraftbridge/internal/ops/transition/salvage"
	"kraftbridge/phases"
)

func newRollback(e *env) *cobra.Command {
	var f transitionFlags
	var force bool
	var forced transition.ForcedRollback
	command := &cobra.Command{
		Use:   "rollback --bootstrap-controller HOST:PORT[,...]",
		Short: "Give the cluster back to ZooKeeper's controller",
		Long: `Give the cluster back to ZooKeeper's controller.

Moves from dual-write back to mirror. Every broker must be in ZooKeeper mode
again, with the migration flag; a refusal names those that are not.

Apache's controllers are stopped and their logs removed, from mirror too, which
leaves the phase starting.

--force is for a quorum that is lost for good. Run it before you restart any
broker: it takes leaders and ISRs from those that are running, and then tells
you which to restart. It says what may be lost, and asks for the cluster id.`,
		RunE: func(command *cobra.Command, _ []string) error {
			if force {
				return forceRollback(command.Context(), e, &f, &forced)
			}
			for _, name := range []string{"zookeeper", "bootstrap-server", "stopped", "confirm"} {
				if command.Flags().Changed(name) && (name != "zookeeper" || !f.apache) {
					return usagef("--%s goes only with --force", name)
				}
			}
			f.confirm = nil
			return f.runOnQuorum(command.Context(), e, phases.Rollback)
		},
	}
	f.add(command, true)
	f.addBootstrapServer(command, false)
	command.Flags().BoolVar(&force, "force", false, "roll back without the quorum; needs --zookeeper and --bootstrap-server")
	command.Flags().Int32SliceVar(&forced.Stopped, "stopped", nil, "with --force, the `IDS` of brokers that are down, or have restarted since the loss")
	return command
}

func forceRollback(ctx context.Context, e *env, f *transitionFlags, forced *transition.ForcedRollback) error {
	if f.zookeeper == "" || len(f.servers) == 0 {
		return usagef("--force needs --zookeeper, and --bootstrap-server with every broker that is running")
	}
	dialer, err := f.dialer()
	if err != nil {
		return err
	}
	conn, err := f.connectZooKeeper(ctx, e.log)
	if err != nil {
		return err
	}
	defer conn.Close()
	forced.Apache = f.apache
	forced.Tree, forced.Voters, forced.Brokers = conn, f.controllers, &salvage.Brokers{Dialer: dialer, Bootstrap: f.servers}
	return f.run(ctx, e, forced.Run)
}
