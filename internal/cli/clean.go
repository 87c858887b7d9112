package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"kraftbridge/internal/base/text"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/transport"
	"kraftbridge/internal/ops/clean"
	"kraftbridge/internal/ops/cluster"
)

func newClean(e *env) *cobra.Command {
	var (
		where  connection
		result cleanResult
		beside int
	)
	command := &cobra.Command{
		Use:   "clean PATH...",
		Short: "Remove the copies of secrets that a finished migration left on this host",
		Long: `Remove the copies of secrets that a finished migration left on this host.

Each PATH is one of:
  a broker's file       loses its #kraftbridge comments and password.encoder.*
  a broker's env file   loses KRAFTBRIDGE_UNDO and ZooKeeper's passwords
  a node's file         loses ZooKeeper's secrets, and its directory is cleaned
  a copy of that file   loses every secret, if named with a broker's file
  a node's directory    loses the bridge's database, snapshots and dumps
  a cutover's --dir     loses the build and its inputs

It asks the controllers that the file names, with the file's own security keys
unless --command-config is given. While a way back is open for any PATH, it
changes nothing and exits 3.`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, paths []string) error {
			if beside != 0 {
				return cleanBeside(command.Context(), e, paths[0], beside)
			}
			var err error
			if result.Items, err = clean.Find(command.Context(), paths, where.finished); err != nil {
				return err
			}
			result.Refused = slices.ContainsFunc(result.Items, func(item *clean.Item) bool { return item.Refused != "" })
			if !result.Refused && !result.DryRun {
				for _, item := range result.Items {
					if err := item.Remove(); err != nil {
						return fmt.Errorf("%w; mend that, and the same command carries on", err)
					}
				}
			}
			return verdictOf(e.print(result), result.Refused)
		},
	}
	where.addCommandConfig(command)
	command.Flags().BoolVar(&result.DryRun, "dry-run", false, "run the checks and list what would go, but change nothing")
	command.Flags().IntVar(&beside, besideFlag, 0, "")
	_ = command.Flags().MarkHidden(besideFlag) // the flag exists
	return command
}

// finished asks the controllers that a server's settings name.
func (c *connection) finished(ctx context.Context, p *props.Props, clusterID string, broker int32) (err error) {
	quorum := &cluster.Quorum{Addresses: p.List(config.QuorumServers)}
	for _, voter := range p.List(config.QuorumVoters) {
		_, address, _ := strings.Cut(voter, "@")
		quorum.Addresses = append(quorum.Addresses, address)
	}
	listeners := p.List(config.ControllerListeners)
	switch {
	case len(quorum.Addresses) == 0 || len(listeners) == 0:
		return p.Errorf(config.QuorumVoters, "the file does not say where the controllers are")
	case c.commandConfig != "":
		quorum.Dialer, err = c.dialer()
	default:
		quorum.Dialer, err = transport.PeerDialer(p, strings.ToUpper(listeners[0]))
	}
	if err != nil {
		return fmt.Errorf("the controllers cannot be asked; give a --command-config that works on this host: %w", err)
	}
	return quorum.Finished(ctx, clusterID, broker)
}

type cleanResult struct {
	DryRun  bool          `json:"dry_run"`
	Refused bool          `json:"refused"`
	Items   []*clean.Item `json:"items"`
}

func (r cleanResult) WriteText(w io.Writer) {
	verb := "removed"
	if r.DryRun || r.Refused {
		verb = "would remove"
	}
	for _, item := range r.Items {
		fmt.Fprintln(w, text.Line(item.Path))
		switch {
		case item.Refused != "":
			fmt.Fprintln(w, "  REFUSED:", text.Line(item.Refused))
			continue
		case item.Empty():
			fmt.Fprintln(w, "  nothing of the migration's is here")
		case item.Marks > 0:
			fmt.Fprintf(w, "  %s %s\n", verb, text.Counted(item.Marks, "#kraftbridge comment"))
		}
		for _, name := range slices.Concat(item.Keys, item.Files) {
			fmt.Fprintf(w, "  %s %s\n", verb, text.Line(name))
		}
	}
	if r.DryRun || r.Refused {
		fmt.Fprintln(w, "Nothing was changed.")
	}
}
