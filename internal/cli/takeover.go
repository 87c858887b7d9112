package cli

import (
	"github.com/spf13/cobra"

	"kraftbridge/phases"
)

func newTakeover(e *env) *cobra.Command {
	return controllerTransition(e, &cobra.Command{
		Use:   "takeover --bootstrap-controller HOST:PORT[,...]",
		Short: "Make the bridge, or Apache's migration controller, the cluster's controller",
		Long: `Make the bridge the cluster's controller.

Moves from mirror to dual-write. Every broker must be running with the migration
flag. The leader saves ZooKeeper first, and rollback undoes the step.

Apache's controller begins by itself when the last broker registers. So with it,
every broker but one has the flag, and this command checks, saves ZooKeeper and
restarts that one: through the cluster file, or by asking you to.`,
	}, phases.Takeover, false)
}
