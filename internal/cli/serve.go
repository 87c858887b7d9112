package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	nodeconfig "kraftbridge/internal/bridge/config"
	"kraftbridge/internal/bridge/node"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/ops/clean"
)

// nodeGCPercent is below Go's default because a node's heap is mostly two Images that stay.
const nodeGCPercent = 45

func newServe(e *env) *cobra.Command {
	var file string
	command := &cobra.Command{
		Use:   "serve --config FILE [-- COMMAND...]",
		Short: "Run one node of the bridge's quorum",
		Long: `Run one node of the bridge's quorum.

FILE is the properties file of Apache's migration controller, plus optional
bridge.* keys. There is no format step.

After the handover, and on every later start, serve exits 0. Given a COMMAND,
it becomes that command instead, with stock Kafka's properties file as the last
argument. A child process then waits for the decommission, removes the bridge's
database and dumps, and ends.`,
		Example: "  migrator serve --config controller.properties -- /opt/kafka/bin/kafka-server-start.sh",
		Args: func(command *cobra.Command, args []string) error {
			if len(args) > 0 && command.ArgsLenAtDash() != 0 {
				return fmt.Errorf("unexpected argument %q; stock Kafka's command goes after --", args[0])
			}
			return nil
		},
		RunE: func(command *cobra.Command, stock []string) error {
			var program string
			var err error
			if len(stock) > 0 {
				// A wrong command must show now, not after the point of no return.
				if program, err = exec.LookPath(stock[0]); err != nil {
					return fmt.Errorf("stock Kafka's command, after --, cannot be run: %w", err)
				}
			}
			next, err := runNode(command.Context(), e, file, stock)
			properties := next.Properties
			switch {
			case err != nil || properties == "":
				return err
			case len(stock) == 0:
				return e.print(handedOver{properties})
			}
			// Stock Kafka would never hear of a signal that this process has caught.
			signal.Reset(os.Interrupt, syscall.SIGTERM)
			if command.Context().Err() != nil {
				return e.print(handedOver{properties})
			}
			e.log.Info().Str("command", program).Str("properties", properties).Msg("handed over; becoming the stock controller")
			startCleaner(e, file)
			return fmt.Errorf("%s: %w", program, syscall.Exec(program, append(stock, properties), next.Environment))
		},
	}
	command.Flags().StringVar(&file, "config", "", "the node's properties `FILE`")
	_ = command.MarkFlagRequired("config") // the flag exists
	return command
}

// runNode asks nothing of a handed-over node's file but its directory: the secrets may have been cleaned out of it.
func runNode(ctx context.Context, e *env, file string, stock []string) (node.Stock, error) {
	if p, err := nodeSettings(file); err == nil {
		if properties, _, ok := clean.HandedOver(config.MetadataDir(p)); ok {
			return node.Stock{Properties: properties, Environment: os.Environ()}, nil
		}
	}
	cfg, err := nodeconfig.Load(file)
	if err != nil {
		return node.Stock{}, err
	}
	cfg.StockCommand = stock
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(nodeGCPercent)
	}
	return node.Run(ctx, cfg, e.log)
}

type handedOver struct {
	StockProperties string `json:"stock_properties"`
}

func (h handedOver) WriteText(w io.Writer) {
	fmt.Fprintf(w, "This node has been handed over. Start its stock controller with:\n  kafka-server-start.sh %s\n", h.StockProperties)
}
