package cli

import (
	"context"

	"github.com/spf13/cobra"

	"kraftbridge/internal/rehearsal"
)

// oldRoute holds the flags of a rehearsal that starts below protocol 3.6.
type oldRoute struct{ via kafkaChoice }

func (o *oldRoute) addFlags(command *cobra.Command, plan *rehearsal.Plan) {
	o.via = kafkaChoice{flag: "via", version: rehearsal.LastZooKeeperRelease}
	o.via.addFlags(command, "roll old brokers onto first")
	command.Flags().StringVar(&plan.Protocol, "protocol", "", "start with inter.broker.protocol.version pinned to this `version`, such as 2.8")
}

// check fetches nothing. opts.From need only name a version.
func (o *oldRoute) check(opts rehearsal.Options, dump string) (err error) {
	if opts.Via, err = o.via.identify(); err != nil {
		return err
	}
	if err := opts.CheckOld(dump != ""); err != nil {
		return usageError{err}
	}
	return nil
}

func (o *oldRoute) resolve(ctx context.Context, e *env, plan *rehearsal.Plan) (err error) {
	if plan.NeedsUpgrade() && !plan.Cutover {
		plan.Via, err = o.via.resolve(ctx, e)
	}
	return err
}
