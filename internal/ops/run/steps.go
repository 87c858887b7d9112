package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"kraftbridge/internal/base/wait"
	"kraftbridge/internal/ops/apache"
	"kraftbridge/internal/ops/driver"
	"kraftbridge/internal/ops/route"
	"kraftbridge/internal/ops/transition"
	zkclient "kraftbridge/internal/zk/client"
	"kraftbridge/phases"
)

// transitionTimeout bounds watching a transition that has begun. The quorum carries it on regardless.
const transitionTimeout = 30 * time.Minute

// do does one step. leased also ends when the lease is lost.
func (r *run) do(ctx, leased context.Context, step route.Step) error {
	switch kind := step.Entry().Kind; {
	case step == route.Plan:
		return r.plan(leased)
	case step == route.TopicIDs:
		return r.topicIDs(leased)
	case step == route.Decommission:
		return r.decommission(ctx)
	case kind == route.Hold:
		return r.stay(ctx)
	case step == route.StartNodes && r.facts.Apache:
		return r.startApache(ctx)
	case step == route.RemoveNodes && r.facts.Apache:
		return r.removeApache(ctx)
	case kind == route.Deploy:
		return cmp.Or(r.withDriver(ctx, step, func(d *driver.Driver) error { return r.deploy(ctx, step, d) }), ctx.Err())
	case kind == route.Roll:
		return r.roll(leased, step)
	case kind == route.Transition:
		return r.transition(ctx, leased, step)
	}
	return r.verify(leased, step)
}

// brokersAt has the step at which each transition needs the brokers.
var brokersAt = map[route.Step]string{route.Takeover: "mirror", route.Rollback: "rollback", route.Handover: "kraft"}

// transition needs the lease only to begin: the handover ends the nodes that grant it.
func (r *run) transition(ctx, leased context.Context, step route.Step) error {
	begun := r.facts.Underway != phases.None
	if step != route.Rollback && !begun { // ill health may be the very reason for it
		if err := r.awaitHealth(leased, step); err != nil {
			return err
		}
	}
	// Under Apache the last broker is yet to be restarted, or may never be.
	if r.facts.Driven && !begun && (!r.facts.Apache || r.facts.Phase == phases.DualWrite) {
		if err := r.withDriver(leased, step, func(d *driver.Driver) error { return d.Align(leased, brokersAt[step]) }); err != nil {
			return err
		}
	}
	limit := r.file.Wait + transitionTimeout
	if r.facts.Apache { // here this process does the work
		ctx, limit = leased, limit+r.file.Timeout*time.Duration(len(r.file.Controllers))
		r.apache.Flag = func(ctx context.Context) error { return r.roll(ctx, route.Takeover) }
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	outcome, err := r.controller.Run(ctx, phases.Transition(step), transition.Options{
		DryRun: r.options.DryRun, Wait: r.file.Wait, Progress: func(line string) { r.say(step, line) },
		Checked: func(o *transition.Outcome) error {
			if err := context.Cause(leased); err != nil && !o.Underway && !o.Done {
				return err
			}
			return r.recordChecks(step, o)
		},
	})
	if err != nil {
		return err
	}
	return r.recordOutcome(step, outcome)
}

// decommission does its own waiting, so that the first try already refuses the ZooKeeper of another cluster.
func (r *run) decommission(ctx context.Context) error {
	r.controller.Close()
	var outcome *transition.Outcome
	err := r.await(ctx, func() (obstacle string, err error) {
		d := transition.Decommission{Quorum: r.quorum, Archive: ArchivePath(r.file), IgnoreClients: r.file.IgnoreClients}
		err = r.zooKeeper.With(ctx, func(conn *zkclient.Conn) (err error) {
			d.Tree, d.Census = conn, r.zooKeeper.Others(conn)
			outcome, err = d.Run(ctx, transition.Options{
				DryRun: r.options.DryRun, Progress: func(line string) { r.say(route.Decommission, line) },
				Checked: func(o *transition.Outcome) error {
					if err := r.sameCluster(o.ClusterID); err != nil || o.Refused {
						return err
					}
					return r.recordChecks(route.Decommission, o)
				},
			})
			return err
		})
		if err != nil || !outcome.Refused {
			return "", err
		}
		return outcome.Problems()[0].String(), nil
	})
	if errors.As(err, new(wait.Expired)) {
		err = r.recordChecks(route.Decommission, outcome)
	}
	if err != nil {
		return err
	}
	if err = r.recordOutcome(route.Decommission, outcome); err != nil || r.options.DryRun {
		return err
	}
	return apache.RemoveDumps(r.file.StateDir)
}

// recordChecks comes before the transition begins, so that the journal names who began one that it never saw end.
func (r *run) recordChecks(step route.Step, o *transition.Outcome) error {
	if err := r.record(Entry{Step: step, Checks: o.Checks}); err != nil || o.Refused || o.Underway || o.Done || r.options.DryRun {
		return err
	}
	return r.record(Entry{Step: step, Text: "asked to begin"})
}

func (r *run) recordOutcome(step route.Step, o *transition.Outcome) error {
	if o.Refused {
		return refuse(o.Problems())
	}
	if r.options.DryRun {
		return nil
	}
	r.facts.Phase, r.facts.Underway = o.Phase, phases.None
	text := fmt.Sprintf("done; the phase is %s", o.Phase)
	if o.Dump != "" {
		text += "; ZooKeeper as it was: " + o.Dump
	}
	for _, note := range o.Notes {
		text += "; " + note
	}
	return r.record(Entry{Step: step, Text: text})
}
