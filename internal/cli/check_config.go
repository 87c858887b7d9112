package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"kraftbridge/internal/base/text"
	"kraftbridge/internal/bridge/trial"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/release"
)

func newCheckConfig(e *env) *cobra.Command {
	var (
		file    string
		to      release.Release
		timeout time.Duration
	)
	command := &cobra.Command{
		Use:   "check-config --file FILE -- COMMAND...",
		Short: "Have a Kafka release load a broker's next file, while the broker still runs",
		Long: `Have a Kafka release load a broker's next file, while the broker still runs.

Run it on the broker's host, as its user and with its environment. COMMAND is
started on a copy of FILE with scratch directories and ports, and no address of
the cluster. Of a ZooKeeper-mode file only the values are checked.

Exits with 3, and Kafka's reason, if the release would not start.`,
		Example: "  migrator check-config --file server.properties.new -- /opt/kafka-4.2/bin/kafka-server-start.sh",
		Args: func(command *cobra.Command, args []string) error {
			if len(args) == 0 || command.ArgsLenAtDash() != 0 {
				return errors.New("want the release's kafka-server-start.sh after --")
			}
			return nil
		},
		RunE: func(command *cobra.Command, start []string) error {
			if timeout <= 0 {
				return usagef("--timeout %s: want more than 0", timeout)
			}
			document, err := props.Read(file)
			if err != nil {
				return err
			}
			ctx, cancel := context.WithTimeoutCause(command.Context(), timeout, fmt.Errorf("%s passed (--timeout)", timeout))
			defer cancel()
			verdict, err := trial.Broker{File: document, Command: start, To: to}.Check(ctx)
			if err != nil {
				return fmt.Errorf("%s was not checked: %w", file, err)
			}
			return verdictOf(e.print(configVerdict{file, verdict}), len(verdict.Refusal) > 0)
		},
	}
	addTarget(command, &to)
	command.Flags().StringVar(&file, "file", "", "the broker's next properties `FILE`")
	command.Flags().DurationVar(&timeout, "timeout", 3*time.Minute, "give up after this `DURATION`")
	_ = command.MarkFlagRequired("file") // the flag exists
	return command
}

type configVerdict struct {
	File string `json:"file"`
	trial.Verdict
}

func (v configVerdict) WriteText(w io.Writer) {
	kafka := strings.TrimSpace("Kafka " + text.Line(v.Version))
	switch {
	case len(v.Refusal) > 0:
		fmt.Fprintf(w, "%s would not start on %s:\n", kafka, v.File)
		for _, line := range v.Refusal {
			fmt.Fprintf(w, "  %s\n", line)
		}
	case v.KRaft:
		fmt.Fprintf(w, "%s accepts %s, and has loaded its classes, key stores and logins.\n", kafka, v.File)
	default:
		fmt.Fprintf(w, "%s accepts the values of %s.\nNot checked in ZooKeeper mode: plugins, key stores and logins.\n", kafka, v.File)
	}
}
