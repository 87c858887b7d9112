package cli

import (
	"github.com/spf13/cobra"

	"kraftbridge/internal/ops/apache"
	"kraftbridge/internal/ops/cluster"
	"kraftbridge/internal/ops/transition"
)

func newDecommission(e *env) *cobra.Command {
	var f transitionFlags
	var d transition.Decommission
	command := &cobra.Command{
		Use:   "decommission --zookeeper HOST:PORT[/CHROOT] --bootstrap-controller HOST:PORT[,...] --archive FILE",
		Short: "Archive Kafka's znodes and remove them",
		Long: `Archive Kafka's znodes and remove them.

Moves from handed-over to decommissioned. A znode that is not recognised as this
cluster's is listed, and neither archived nor removed.
An interrupted run is finished by running it again with the same archive.`,
		RunE: func(command *cobra.Command, _ []string) error {
			ctx := command.Context()
			p, err := f.props()
			if err != nil {
				return err
			}
			if d.Quorum, err = f.quorum(); err != nil {
				return err
			}
			conn, err := f.connectZooKeeper(ctx, e.log)
			if err != nil {
				return err
			}
			defer conn.Close()
			d.Tree, d.Census = conn, cluster.ZooKeeper{Connect: f.zookeeper, Keys: p}.Others(conn)
			if err := f.run(ctx, e, d.Run); err != nil || f.dryRun {
				return err
			}
			if e.say(transition.CleanAdvice); e.cluster != nil {
				return apache.RemoveDumps(e.cluster.StateDir)
			}
			return nil
		},
	}
	f.add(command, true)
	_ = command.MarkFlagRequired("zookeeper") // the flag exists
	command.Flags().StringVar(&d.Archive, "archive", "", "the `FILE` to save the znodes to")
	command.Flags().BoolVar(&d.IgnoreClients, "ignore-clients", false, "go ahead although other programs use this ZooKeeper")
	_ = command.MarkFlagRequired("archive") // the flag exists
	return command
}
