package cli

import (
	"github.com/spf13/cobra"

	"kraftbridge/phases"
)

func newRepair(e *env) *cobra.Command {
	return controllerTransition(e, &cobra.Command{
		Use:   "repair --bootstrap-controller HOST:PORT[,...]",
		Short: "Overwrite what other programs wrote to ZooKeeper in dual-write",
		Long: `Overwrite what other programs wrote to ZooKeeper in dual-write.

Shows each difference between ZooKeeper and the log, asks for the cluster id,
and then writes the log's value. To keep a change instead, make it again through
Kafka's admin API. Apache's controller does that itself when its leader is restarted.`,
	}, phases.Repair, true)
}
