package run

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"kraftbridge/internal/base/text"
	"kraftbridge/internal/kafka/logclient"
	"kraftbridge/internal/ops/apache"
	"kraftbridge/internal/ops/driver"
	"kraftbridge/internal/ops/driver/shell"
	"kraftbridge/internal/ops/route"
	"kraftbridge/phases"
)

// withDriver gives each use a driver of its own, since the servers' places change in between.
func (r *run) withDriver(ctx context.Context, step route.Step, use func(*driver.Driver) error) (err error) {
	say := func(line string) { r.say(step, line) }
	d := driver.Open(r.file, shell.Shell{DryRun: r.options.DryRun, Say: say}, r.waivers)
	defer d.Close(ctx)
	return use(d)
}

// deploy does a step of the driver's own, or in a dry run shows it.
func (r *run) deploy(ctx context.Context, step route.Step, d *driver.Driver) error {
	switch step {
	case route.StartNodes:
		return d.StartNodes(ctx)
	case route.Finish:
		return d.Finish(ctx, r.awaitControllers)
	}
	return d.Withdraw(ctx)
}

// awaitControllers returns once each answers and knows the leader.
func (r *run) awaitControllers(ctx context.Context) error {
	return r.await(ctx, func() (string, error) {
		for _, address := range r.file.Controllers {
			attempt, cancel := context.WithTimeout(ctx, controllerTimeout)
			leader, _, err := logclient.QuorumOf(attempt, r.quorum.Dialer, address, r.clusterID)
			if cancel(); err != nil || leader < 0 {
				return text.Line(fmt.Sprintf("the controller at %s does not serve yet: %v", address, err)), nil
			}
		}
		return "", nil
	})
}

const controllerTimeout = 5 * time.Second

// showChanges has the driver print each edit and command of the steps that are left.
func (r *run) showChanges(ctx context.Context) error {
	var step route.Step
	d := driver.Open(r.file, shell.Shell{DryRun: true, Say: func(line string) { r.say(step, line) }}, r.waivers)
	defer d.Close(ctx)
	for _, step = range r.goal.Left(r.facts) {
		var err error
		switch kind := step.Entry().Kind; {
		case !r.goal.Includes(step):
		case kind == route.Deploy:
			err = r.deploy(ctx, step, d)
		case kind == route.Roll:
			for _, id := range r.file.Brokers() {
				err = cmp.Or(err, d.Restart(ctx, step.Config(), id))
			}
		case r.facts.Apache && r.file.OwnsNodes():
			for _, action := range apache.Actions(phases.Transition(step), r.file.To) {
				for _, voter := range r.file.Nodes.Voters {
					err = cmp.Or(err, d.Control(ctx, action, voter.ID))
				}
			}
		}
		if err != nil {
			return fmt.Errorf("%s: %w", step, err)
		}
	}
	return nil
}
