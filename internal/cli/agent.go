package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"kraftbridge/internal/ops/driver"
	"kraftbridge/internal/ops/driver/agent"
	"kraftbridge/internal/ops/driver/shell"
	"kraftbridge/internal/ops/driver/systemd"
	"kraftbridge/internal/ops/roll"
)

// The commands that only a driver or a roll runs.
func init() { commands = append(commands, newAgent, newRestartBroker) }

func newAgent(e *env) *cobra.Command {
	command := &cobra.Command{Use: "agent", Hidden: true, Args: cobra.NoArgs, RunE: func(command *cobra.Command, _ []string) error {
		return agent.Serve(command.Context(), e.stdin, e.stdout, agent.Handle)
	}}
	command.AddCommand(&cobra.Command{Use: "systemd", Args: cobra.NoArgs, RunE: func(command *cobra.Command, _ []string) error {
		return systemd.Serve(command.Context(), e.stdin, e.stdout)
	}}, &cobra.Command{Use: "gate FILE PASSED", Args: cobra.ExactArgs(2), RunE: func(command *cobra.Command, args []string) error {
		pod, err := os.Hostname()
		if err != nil {
			return err
		}
		return agent.PassGate(command.Context(), args[0], pod, args[1])
	}})
	return command
}

func newRestartBroker(e *env) *cobra.Command {
	return &cobra.Command{Use: driver.RestartCommand + " STEP BROKER HOST", Hidden: true, Args: cobra.ExactArgs(3), RunE: func(command *cobra.Command, args []string) error {
		step, stepErr := roll.ParseStep(args[0])
		id, idErr := parseBroker(args[1])
		waivers, err := new(waiverFlags).read()
		if err = errors.Join(stepErr, idErr, err); err != nil {
			return err
		}
		// The flags of a roll override the file, and may have led it to another cluster or target.
		if f := e.cluster; f == nil || !f.Driven() || os.Getenv("KRAFTBRIDGE_CLUSTER_ID") != f.ClusterID || os.Getenv("KRAFTBRIDGE_TO") != f.To.String() {
			return errors.New("only a roll of the cluster file's own cluster and target may run this")
		}
		d := driver.Open(e.cluster, shell.Shell{Say: func(line string) { fmt.Fprintln(e.stdout, line) }}, waivers)
		defer d.Close(command.Context())
		return d.Restart(command.Context(), string(step), id)
	}}
}
