package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"kraftbridge/internal/base/text"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/ops/driver/agent"
	"kraftbridge/internal/ops/roll"
)

func newCheckDirs(e *env) *cobra.Command {
	var (
		c      connection
		file   string
		strict bool
	)
	command := &cobra.Command{
		Use:   "check-dirs --file FILE --bootstrap-controller HOST:PORT[,...]",
		Short: "Name each replica on this host that a start in KRaft mode would set aside",
		Long: `Name each replica on this host that a start in KRaft mode would set aside.

Run it on the broker's host, after the stop and before its first KRaft start.
It compares the log directories with the quorum's metadata, and changes nothing.
Given the file from "config kraft", it also checks that the file still has the
values of the cluster's dynamic settings.

Exits with 3 if the broker would lose a replica that it is assigned, or a setting.`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			document, err := props.Read(file)
			if err != nil {
				return err
			}
			dialer, err := c.dialer()
			if err != nil {
				return err
			}
			report, _, err := agent.CheckDirs(command.Context(), document, dialer, c.controllers)
			if err != nil {
				return err
			}
			if strict {
				report.Problems, report.Leftovers = append(report.Problems, report.Leftovers...), report.Leftovers[:0]
			}
			return verdictOf(e.print(dirsResult{report}), len(report.Problems) > 0)
		},
	}
	c.addBootstrapController(command, true)
	command.Flags().StringVar(&file, "file", "", "the broker's properties `FILE`, from before or after the kraft step")
	command.Flags().BoolVar(&strict, "strict", false, "exit with 3 also for logs that the cluster has deleted or moved away")
	_ = command.MarkFlagRequired("file") // fails only for a flag that does not exist
	return command
}

type dirsResult struct{ roll.DirsReport }

func (r dirsResult) WriteText(w io.Writer) {
	if len(r.Leftovers) > 0 {
		fmt.Fprintln(w, "The cluster has deleted these logs or moved them away, so they do not stand in the way:")
	}
	for _, p := range r.Leftovers {
		fmt.Fprintf(w, "  %s\n", text.Line(p.String()))
	}
	if len(r.Problems) == 0 {
		fmt.Fprintf(w, "Broker %d would keep all its %d replicas in KRaft mode.\n", r.Broker, r.Replicas)
		return
	}
	fmt.Fprintf(w, "Do not start broker %d in KRaft mode:\n", r.Broker)
	writeProblemList(w, r.Problems)
}
