package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/spf13/cobra"

	"kraftbridge/internal/base/wait"
	"kraftbridge/internal/bridge/monitor"
	"kraftbridge/internal/ops/apache"
	"kraftbridge/internal/ops/cluster"
)

const monitorInterval = time.Second

func newMonitor(e *env) *cobra.Command {
	var c connection
	var address string
	command := &cobra.Command{
		Use:   "monitor --cluster FILE",
		Short: "Keep comparing ZooKeeper and Apache's log, and serve the metrics and the status page",
		Long: `Keep comparing ZooKeeper and Apache's log, and serve the metrics and the status page.

It does for Apache's migration controller what a bridge node does on
bridge.http.listener. It only reads, and runs until it is interrupted.`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if !c.apache {
				return usagef("this is for --controller apache; the bridge's nodes serve the same on bridge.http.listener")
			}
			quorum, err := c.quorum()
			if err != nil {
				return err
			}
			controller, err := c.observer(e, e.cluster, quorum)
			if err != nil {
				return err
			}
			defer controller.Close()
			return e.monitor(command.Context(), controller, address)
		},
	}
	c.addBootstrapController(command, true)
	c.addController(command)
	command.Flags().StringVar(&address, "listen", "127.0.0.1:9480", "the `HOST:PORT` to serve on; it asks for no login")
	return command
}

// monitor outlasts any failure but that of its first look, which is a wrong address and not a passing state.
func (e *env) monitor(ctx context.Context, controller *apache.Controller, address string) error {
	seen, err := controller.Observe(ctx)
	if err != nil {
		return err
	}
	socket, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	observer, served := monitor.NewObserver(monitor.Seen(seen)), make(chan error, 1)
	go func() {
		served <- observer.Serve(ctx, socket)
		stop()
	}()
	e.log.Info().Str("address", "http://"+socket.Addr().String()).Msg("serving")
	for said := ""; wait.For(ctx, monitorInterval) == nil; {
		seen, err := controller.Observe(ctx)
		if errors.As(err, new(cluster.OtherCluster)) {
			return err
		}
		says := fmt.Sprint(err)
		if err == nil {
			observer.Show(monitor.Seen(seen))
			says = fmt.Sprintf("phase %s, %d differences, %d alarms", seen.Phase, seen.Verifier.Divergent, len(seen.Alarms))
		}
		if says != said && ctx.Err() == nil {
			e.log.Info().Msg(says)
		}
		said = says
	}
	return <-served
}
