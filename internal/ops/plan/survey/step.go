package survey

import (
	"context"
	"errors"
	"fmt"

	"kraftbridge/internal/ops/plan"
	"kraftbridge/internal/ops/stepconfig"
)

// MakeBroker makes a broker's file for a step, with the cluster's dynamic settings where they matter. Of d it needs
// only Dump, Security and Log. The result comes with an error that is only [plan.Blockers].
func (d Dynamic) MakeBroker(ctx context.Context, step stepconfig.Step, b *stepconfig.Broker, waivers []plan.Waiver) (*stepconfig.Result, error) {
	if step.Back {
		return step.Make(*b)
	}
	// Once without the cluster, so that a mistake in the file shows before anything is asked.
	draft, err := plan.MakeBroker(step, *b, waivers)
	if err != nil || !step.NeedsCluster(*b) {
		return draft, err
	}
	d.Controller, d.Cutover, d.Before = b.Controller, step.Cutover, stepconfig.BeforeKRaft(b.File)
	d.After = draft.File.Settings() // a secret that is out of reach shows when it is needed
	if d.Broker, err = b.Identify(); err != nil {
		return nil, err
	}
	if b.Cluster, err = d.Read(ctx); err == nil {
		return plan.MakeBroker(step, *b, waivers)
	}
	if step.EntersKRaft || d.Dump != "" {
		return nil, errors.Join(err, errNeedsDynamic)
	}
	// In ZooKeeper mode nothing is at stake but the registration, for which the gate after the restart waits.
	draft.Notes = append(draft.Notes, fmt.Sprintf("If this broker's key store or login is a dynamic setting, give --dump: %v.", err))
	return draft, nil
}

//nolint:staticcheck // it is a sentence on a line of its own
var errNeedsDynamic = errors.New("Without them a start in KRaft mode can lose data. Run this on the broker's host with its KAFKA_OPTS, " +
	"or give --command-config, or a fresh `migrator dump` as --dump")
