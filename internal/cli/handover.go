package cli

import (
	"github.com/spf13/cobra"

	"kraftbridge/phases"
)

func newHandover(e *env) *cobra.Command {
	return controllerTransition(e, &cobra.Command{
		Use:   "handover --bootstrap-controller HOST:PORT[,...]",
		Short: "Hand the cluster over to stock controllers, for good",
		Long: `Hand the cluster over to stock controllers, for good.

Moves from dual-write to handed-over, and cannot be undone. Every broker must be
in KRaft mode. Each node writes a stock controller's directory and then exits, or
becomes the command that serve was given. Brokers keep running.

Apache's controllers are restarted one at a time: without the migration flag, and
then on the target release.`,
	}, phases.Handover, true)
}
