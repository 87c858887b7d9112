package cli

import (
	"github.com/spf13/cobra"

	"kraftbridge/phases"
)

func init() { commands = append(commands, newTakeover) }

func newTakeover(e *env) *cobra.Command {
	return bridgeTransition(e, &cobra.Command{
		Use:   "takeover --bootstrap-controller HOST:PORT[,...]",
		Short: "Make the bridge the cluster's controller",
		Long: `Make the bridge the cluster's controller.

Moves from mirror to dual-write. Every broker must be running with the migration
flag. The leader saves ZooKeeper first, and rollback undoes the step.`,
	}, phases.Takeover, false)
}
