package cli

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"kraftbridge/internal/ops/driver"
	"kraftbridge/internal/ops/driver/agent"
	"kraftbridge/internal/ops/driver/shell"
	"kraftbridge/internal/ops/driver/systemd"
	"kraftbridge/internal/ops/roll"
)

// newAgent is run only by a driver.
func newAgent(e *env) *cobra.Command {
	command := &cobra.Command{Use: "agent", Hidden: true, Args: cobra.NoArgs, RunE: func(command *cobra.Command, _ []string) error {
		return agent.Serve(command.Context(), e.stdin, e.stdout, agent.Handle)
	}}
	command.AddCommand(&cobra.Command{Use: "systemd", Args: cobra.NoArgs, RunE: func(command *cobra.Command, _ []string) error {
		return systemd.Serve(command.Context(), e.stdin, e.stdout)
	}}, &cobra.Command{Use: "gate FILE POD PASSED", Args: cobra.ExactArgs(3), RunE: func(command *cobra.Command, args []string) error {
		return agent.PassGate(command.Context(), args[0], args[1], args[2])
	}})
	return command
}

func newRestartBroker(e *env) *cobra.Command {
	return &cobra.Command{
		Use:   driver.RestartCommand + " rollback BROKER --cluster FILE",
		Short: "Have the driver restart a broker in ZooKeeper mode, for a forced rollback",
		Long: `Have the driver restart a broker in ZooKeeper mode, for a forced rollback.

It passes no gate, and needs no quorum. Run it only for the brokers that
'migrator rollback --force' says it is waiting for.`,
		Args: cobra.RangeArgs(2, 3), // a roll adds the host
		RunE: func(command *cobra.Command, args []string) error {
			step, stepErr := roll.ParseStep(args[0])
			id, idErr := parseBroker(args[1])
			waivers, err := new(waiverFlags).read()
			f := e.cluster
			switch err = errors.Join(stepErr, idErr, err); {
			case err != nil:
				return usageError{err}
			case f == nil || !f.Driven():
				return usagef("give --cluster FILE, with a driver")
			// The flags of a roll override the file, and may have led it to another target.
			case step != roll.Rollback && (os.Getenv("KRAFTBRIDGE_CLUSTER_ID") != f.ClusterID || os.Getenv("KRAFTBRIDGE_TO") != f.To.String()):
				return usagef("only a roll of the cluster file's own cluster and target takes a broker to the step %s", step)
			}
			d := driver.Open(f, shell.Shell{Say: e.say}, waivers)
			defer d.Close(command.Context())
			return d.Restart(command.Context(), string(step), id)
		},
	}
}
