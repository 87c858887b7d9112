// Command sandbox is what the containers of docker-compose.yml run besides migrator and Kafka. It stands in for an
// operator's service manager and applications, and is no part of a real migration.
package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
)

// exitFound is migrator's exit code for a check that failed.
const exitFound = 3

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := newRoot().ExecuteContext(ctx)
	stop()
	switch {
	case errors.Is(err, errAuditFailed):
		os.Exit(exitFound)
	case err != nil:
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func newRoot() *cobra.Command {
	root := &cobra.Command{Use: "sandbox", SilenceUsage: true, SilenceErrors: true}
	root.CompletionOptions.DisableDefaultCmd = true
	root.AddCommand(&cobra.Command{
		Use: "broker", Short: "Run this container's broker, and restart it when the hook asks", Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			listener, err := listen()
			if err != nil {
				return err
			}
			return newBroker(".", os.Getenv("QUORUM")).run(c.Context(), listener)
		},
	}, &cobra.Command{
		Use: "hook STEP BROKER_ID HOST", Short: "Take a broker to a step: the hook for migrator roll and run", Args: cobra.ExactArgs(3),
		RunE: func(c *cobra.Command, args []string) error {
			return askStep(c.Context(), controlAddr(args[2]), args[0], os.Getenv("KRAFTBRIDGE_TO"), c.OutOrStdout())
		},
	}, &cobra.Command{
		Use: "traffic", Short: "Load the cluster, and audit it on request", Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			return runTraffic(c.Context(), strings.Split(os.Getenv("BROKERS"), ","))
		},
	}, &cobra.Command{
		Use: "audit", Short: "Print the verdict on all traffic so far; exit 3 if it failed", Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			return askAudit(c.Context(), controlAddr("traffic"), c.OutOrStdout())
		},
	})
	return root
}

// controlPort takes requests from the other containers. It has no authentication, so it is never published.
const controlPort = "7070"

func controlAddr(host string) string { return net.JoinHostPort(host, controlPort) }

func listen() (net.Listener, error) { return net.Listen("tcp", controlAddr("")) }
