package run

import (
	"context"
	"errors"
	"slices"

	"kraftbridge/internal/ops/apache"
	"kraftbridge/internal/ops/clusterfile"
	"kraftbridge/internal/ops/driver"
	"kraftbridge/internal/ops/driver/shell"
	"kraftbridge/internal/ops/roll"
	"kraftbridge/internal/ops/route"
	"kraftbridge/internal/ops/transition"
	"kraftbridge/phases"
)

// startApache lets a driver install all its nodes at once.
func (r *run) startApache(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, r.file.Wait+r.file.Timeout)
	defer cancel()
	var install func() error
	if r.file.OwnsNodes() {
		install = func() error {
			// A rollback by hand leaves the brokers' copies of its log.
			if r.facts.Phase == phases.Starting && r.facts.Untouched {
				if err := r.withDriver(ctx, route.StartNodes, func(d *driver.Driver) error { return d.WithdrawEarlier(ctx) }); err != nil {
					return err
				}
			}
			return r.withDriver(ctx, route.StartNodes, func(d *driver.Driver) error { return d.StartNodes(ctx) })
		}
	}
	return r.apache.StartNodes(ctx, install, func(line string) { r.say(route.StartNodes, line) })
}

// removeApache repeats the end of a rollback, which an earlier run may not have reached.
func (r *run) removeApache(ctx context.Context) (err error) {
	if !r.file.OwnsNodes() && !r.did(route.Rollback) {
		ctx, cancel := context.WithTimeout(ctx, r.file.Wait)
		defer cancel()
		var outcome *transition.Outcome
		outcome, err = r.apache.Run(ctx, phases.Rollback, transition.Options{
			Checked: func(*transition.Outcome) error { return nil }, Progress: func(line string) { r.say(route.RemoveNodes, line) },
		})
		if err == nil && outcome.Refused {
			err = refuse(outcome.Problems())
		}
	}
	if err == nil && r.facts.Driven {
		err = r.withDriver(ctx, route.RemoveNodes, func(d *driver.Driver) error { return d.Withdraw(ctx) })
	}
	if err != nil {
		return errors.Join(err, ctx.Err())
	}
	return apache.RemoveDumps(r.file.StateDir)
}

func (r *run) did(step route.Step) bool { return slices.Contains(r.facts.Done, step) }

// Rest is for a command that ends before Apache's takeover. It leaves no definition on which the last broker could come
// back with the flag, and so begin that by itself.
func Rest(ctx context.Context, file *clusterfile.File, c transition.Controller, say func(string)) error {
	if !file.Apache || file.Driver != clusterfile.Kubernetes {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), file.Wait)
	defer cancel()
	status, err := c.Status(ctx)
	if err != nil || status.Phase != phases.Mirror || status.Transition != phases.None || roll.HookRuns(file.StateDir, file.ClusterID) {
		return err
	}
	waivers, err := file.ReadWaivers()
	if err != nil {
		return err
	}
	d := driver.Open(file, shell.Shell{Say: say}, waivers)
	defer d.Close(ctx)
	return d.Align(ctx, "zookeeper")
}

// FlagLast is the restart of a takeover that is a command of its own. The caller holds the lease.
func FlagLast(ctx context.Context, file *clusterfile.File, c *apache.Controller, progress func(roll.Event)) error {
	reached, err := reach(file, c.ZooKeeper.Log)
	if err != nil {
		return err
	}
	reached.quorum, reached.controller = c.Quorum, c
	_, err = roll.Run(ctx, reached.forRoll(), (&run{reached: reached}).rollOptions(route.Takeover), progress)
	return err
}
