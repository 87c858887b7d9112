package cli

import (
	"github.com/spf13/cobra"

	"kraftbridge/internal/rehearsal"
)

func newLabHook() *cobra.Command {
	return &cobra.Command{
		Use:    rehearsal.HookCommand + " SOCKET STEP BROKER HOST",
		Short:  "The hook by which a roll restarts a rehearsal's brokers",
		Hidden: true,
		Args:   cobra.ExactArgs(4),
		RunE: func(command *cobra.Command, args []string) error {
			return rehearsal.CallHook(command.Context(), args[0], rehearsal.Step(args[1]), args[2])
		},
	}
}
