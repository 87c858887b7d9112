package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"kraftbridge/internal/base/text"
	"kraftbridge/internal/zk/archive"
	zkclient "kraftbridge/internal/zk/client"
)

func newDump(e *env) *cobra.Command {
	var (
		where  connection
		file   string
		redact bool
	)
	command := &cobra.Command{
		Use:   "dump --zookeeper HOST:PORT[/CHROOT] --file FILE",
		Short: "Save Kafka's znodes to one file",
		Long: "Save Kafka's znodes, with their data versions and ACLs, to a new checksummed file.\n" +
			"It only reads ZooKeeper. Without --redact the file holds the cluster's secrets.\n\n" +
			"If some znodes may not be read, it writes the rest and exits 3.",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if file == "" {
				return usagef("--file: name the file to write")
			}
			tree, err := where.connectZooKeeper(command.Context(), e.log)
			if err != nil {
				return err
			}
			defer tree.Close()
			info, err := archive.Save(command.Context(), tree, file, redact)
			if err != nil {
				security, _ := where.props() // connecting has read it once
				return zkclient.SuggestChroot(command.Context(), err, where.zookeeper, security, e.log)
			}
			return verdictOf(e.print(dumpResult{file, info}), len(info.Unreadable) > 0)
		},
	}
	where.addZooKeeper(command, true)
	command.Flags().StringVar(&file, "file", "", "the `FILE` to write, which must not exist")
	command.Flags().BoolVar(&redact, "redact", false, "leave out passwords and credentials; such a dump cannot be restored")
	return command
}

type dumpResult struct {
	File string `json:"file"`
	archive.Saved
}

func (r dumpResult) WriteText(w io.Writer) {
	fmt.Fprintf(w, "Saved %d znodes of cluster %s to %s.\n", r.Znodes, r.ClusterID, r.File)
	if r.Redacted {
		fmt.Fprintln(w, "Secrets are left out, so it cannot be restored.")
	} else {
		fmt.Fprintln(w, "It holds the cluster's secrets; keep it safe.")
	}
	if len(r.Omitted) > 0 {
		fmt.Fprintln(w, "\nThese znodes are not this cluster's, and are left out:")
		writePaths(w, r.Omitted)
	}
	if len(r.Unreadable) > 0 {
		fmt.Fprintln(w, "\nIt is incomplete and cannot be restored. These znodes, and all below them, may not be read:")
		writePaths(w, r.Unreadable)
		fmt.Fprintln(w, "For a whole dump, give the brokers' ZooKeeper login with --command-config.")
	}
}

func writePaths(w io.Writer, paths []string) {
	const shown = 20
	for _, path := range paths[:min(shown, len(paths))] {
		fmt.Fprintf(w, "  %s\n", text.Line(path))
	}
	if more := len(paths) - shown; more > 0 {
		fmt.Fprintf(w, "  and %d more, which --output json lists\n", more)
	}
}
