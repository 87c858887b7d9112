package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"kraftbridge/internal/zk/archive"
)

func newRestore(e *env) *cobra.Command {
	var (
		where connection
		file  string
	)
	command := &cobra.Command{
		Use:   "restore --zookeeper HOST:PORT[/CHROOT] --file FILE",
		Short: "Write a dump into an empty ZooKeeper tree",
		Long: "Write a dump into an empty ZooKeeper or a new chroot, with its data versions and ACLs.\n" +
			"Ephemeral znodes and notifications are skipped. Start no broker on the tree until it\n" +
			"has finished; if it is interrupted, run it again.",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if file == "" {
				return usagef("--file: name the dump to restore")
			}
			ctx := command.Context()
			dump, err := archive.Load(ctx, file)
			if err != nil {
				return err
			}
			tree, err := where.connectZooKeeper(ctx, e.log)
			if err != nil {
				return err
			}
			defer tree.Close()
			// Measuring has tree write as much at once as its servers take. One that cannot be measured is no reason to stop.
			if _, err := tree.Measure(ctx); err != nil {
				e.log.Warn().Err(err).Int("assumed", tree.Limit()).Msg("ZooKeeper's limit on requests is not known for every server")
			}
			if err := tree.CreateChroot(ctx); err != nil {
				return err
			}
			restored, err := archive.Restore(ctx, tree, dump)
			if err != nil {
				return err
			}
			return e.print(restoreResult{file, restored})
		},
	}
	where.addZooKeeper(command, true)
	command.Flags().StringVar(&file, "file", "", "the dump `FILE` to read")
	return command
}

type restoreResult struct {
	File string `json:"file"`
	archive.Restoration
}

func (r restoreResult) WriteText(w io.Writer) {
	fmt.Fprintf(w, "Restored %d znodes from %s, and skipped %d ephemeral znodes and notifications.\n", r.Znodes, r.File, r.Skipped)
	if len(r.Claims) > 0 {
		fmt.Fprintf(w, "The dump was taken after a takeover. Before ZooKeeper-mode brokers can elect a controller\n"+
			"on this tree, delete %s.\n", strings.Join(r.Claims, ", "))
	}
}
