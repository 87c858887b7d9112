package cli

import (
	"github.com/spf13/cobra"

	"kraftbridge/phases"
)

func init() { commands = append(commands, newRollback) }

func newRollback(e *env) *cobra.Command {
	return bridgeTransition(e, &cobra.Command{
		Use:   "rollback --bootstrap-controller HOST:PORT[,...]",
		Short: "Give the cluster back to ZooKeeper's controller",
		Long: `Give the cluster back to ZooKeeper's controller.

Moves from dual-write back to mirror. Every broker must be in ZooKeeper mode
again, with the migration flag; a refusal names those that are not.`,
	}, phases.Rollback, false)
}
