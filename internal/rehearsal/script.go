package rehearsal

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"kraftbridge/testenv/each"
)

// guaranteeTimeout is how long a guarantee may take to hold on brokers that have been healthy for a while.
const guaranteeTimeout = 15 * time.Second

// script is the migration, which "migrator run" drives from one stage to the next. Each leader is killed in the middle of
// a roll, while the brokers' modes are mixed. A secured rehearsal leaves out the steps to which security makes no difference.
func (r *run) script() []step {
	if r.plan.Cutover {
		return r.cutoverScript()
	}
	if r.plan.Apache {
		return r.apacheScript()
	}
	flagged, to, secured := r.plan.From.Version, r.plan.To.Version, r.plan.Security != ""
	if r.plan.NeedsUpgrade() && r.plan.Via != nil {
		flagged = r.plan.Via.Version
	}
	upgrade := r.roll("onto "+flagged, r.runWith("--until", "upgraded"))
	flag := r.roll("with the migration flag", r.runWith("--until", "mirror"))
	// Without the cluster id, run must stop by itself before the handover.
	kraft := r.roll("into KRaft mode on "+to, r.runWith())
	back := r.roll("back into ZooKeeper mode on "+flagged, func() []string { return r.driver.roll(StepRollback) })
	inMirror := step{"compare ZooKeeper and the log in mirror", r.verify(PhaseMirror)}
	inDualWrite := step{"compare ZooKeeper and the log in dual-write", r.verify(PhaseDualWrite)}

	s := r.opening("start three bridge nodes")
	s.addIf(secured, step{"run plan", r.runPlan})
	s.addIf(r.plan.NeedsUpgrade(), upgrade...)
	s.add(flag[0])
	s.addIf(!secured, step{"kill the bridge's leader in mirror", r.killLeader})
	s.add(flag[1], flag[2], inMirror, step{"take over", r.takeover}, kraft[0],
		step{"kill the bridge's leader in dual-write", r.killLeader}, kraft[1], kraft[2])
	s.addIf(secured || r.plan.Rollback, step{"make a topic, a user, an ACL and a token", r.change})
	s.addIf(secured, step{"try users who lack rights, and check the znodes' ACLs", r.checkAccess})
	s.add(inDualWrite)
	s.addIf(r.plan.Rollback, back...)
	s.addIf(r.plan.Rollback,
		step{"roll back", func(ctx context.Context) error { return r.lab.Rollback(ctx) }},
		step{"change that topic and its ACL under ZooKeeper", func(ctx context.Context) error { return r.changes.Amend(ctx) }},
		step{inMirror.name, r.verify("mirror, after the rollback")},
		step{"take over again", r.takeover}, kraft[0], kraft[1], kraft[2],
		step{inDualWrite.name, r.verify("dual-write, after the rollback")})
	s.add(step{"hand over to stock " + to + " controllers", r.handover})
	return append(s, r.ending()...)
}

// opening is what precedes the first roll. Its last step has the name given.
func (r *run) opening(last string) (s script) {
	s.add(step{"start ZooKeeper and three " + r.plan.From.Version + " brokers", r.open})
	s.addIf(r.plan.Model != nil, step{"see the dump's metadata on the brokers", r.modelLoaded})
	return append(s,
		step{"seed credentials, ACLs, a quota, settings and old records", r.seed},
		step{"start the traffic", func(ctx context.Context) error { return r.lab.StartTraffic(ctx) }},
		step{last, r.startBridge})
}

// ending is what follows the handover.
func (r *run) ending() (s script) {
	s.add(step{"decommission and stop ZooKeeper", r.decommission})
	s.addIf(r.plan.Security == "",
		step{"restart the active stock controller", r.restartController},
		step{"upgrade to " + minorVersion(r.plan.To) + " with Kafka's features tool", r.upgrade})
	s.add(step{"restart a broker and create a topic", r.restartBroker})
	s.addIf(r.plan.Model != nil, step{"look for the dump's metadata", r.modelKept})
	return append(s,
		step{"try what was made under ZooKeeper", r.tryGuarantees},
		step{"stop the traffic and audit it", r.audit})
}

// runWith makes the command line of "migrator run" later, once there is a driver.
func (r *run) runWith(args ...string) func() []string {
	return func() []string { return r.driver.run(args...) }
}

// roll is one step for each broker that a command restarts, in the order that the command chooses.
func (r *run) roll(what string, command func() []string) []step {
	return r.restarts(command, "roll the first broker "+what, "roll the second broker "+what, "roll the last broker "+what)
}

// restarts is a step for each restart that a command is to make, and no more.
func (r *run) restarts(command func() []string, names ...string) (steps []step) {
	for i, name := range names {
		steps = append(steps, step{name, func(ctx context.Context) error {
			if i == 0 {
				r.driver.start(command())
			}
			if err := r.driver.nextBroker(ctx); err != nil || i < len(names)-1 {
				return err
			}
			return r.driver.end(ctx)
		}})
	}
	return steps
}

func (r *run) startBridge(ctx context.Context) (err error) {
	start := r.lab.StartBridge
	if r.plan.Apache { // run starts those
		start = r.lab.ConfigureBridge
	}
	if err := start(ctx); err != nil {
		return err
	}
	r.driver, err = newDriver(ctx, r.lab, true)
	return err
}

func (r *run) check(checks ...Check) { r.result.Checks = append(r.result.Checks, checks...) }

func (r *run) open(ctx context.Context) (err error) {
	r.lab, err = Open(ctx, r.env, r.plan.Options)
	return err
}

func (r *run) seed(ctx context.Context) (err error) {
	if r.seeds, err = r.lab.Seed(ctx); err != nil {
		return err
	}
	// As after a rotation, only the dynamic settings now name a key store that exists.
	if err := os.Remove(r.lab.keystore.KeyStore); err != nil || r.plan.Partitions == 0 {
		return err
	}
	return r.lab.AddPartitions(ctx, r.plan.Partitions)
}

func (r *run) runPlan(ctx context.Context) error {
	r.check(checkOf("plan", "it finds no blocker", r.lab.Plan(ctx)))
	return context.Cause(ctx)
}

func (r *run) takeover(ctx context.Context) error {
	return inOrder(ctx, r.driver.through("--until", "taken-over"), with(r.lab.Settle, PhaseDualWrite))
}

func (r *run) change(ctx context.Context) (err error) {
	r.changes, err = r.lab.Change(ctx)
	return err
}

func (r *run) checkAccess(ctx context.Context) error {
	znodes, err := r.lab.CheckZnodeACLs(ctx, r.changes.Znodes()...)
	r.check(checkOf("znodes protected", fmt.Sprintf("%d have the brokers' ACLs, and secrets need a login", znodes), err),
		checkOf("denied by default", "a command and a forwarded request without the right", r.seeds.CheckDenials(ctx)))
	return context.Cause(ctx)
}

func (r *run) killLeader(ctx context.Context) error {
	killed, err := r.lab.KillLeader(ctx)
	if err != nil {
		return err
	}
	return r.lab.RestartNode(ctx, killed)
}

// verify ends the rehearsal on a divergence, since the next transition would refuse.
func (r *run) verify(phase string) action { return r.noDivergence("no divergence in "+phase, "") }

func (r *run) noDivergence(name, where string) action {
	return func(ctx context.Context) error {
		err := r.lab.Verify(ctx)
		r.check(checkOf(name, "status and migrator verify agree"+where, err))
		return err
	}
}

func (r *run) handover(ctx context.Context) error {
	l := r.lab
	before, err := l.AwaitStatus(ctx, l.allInKRaft, InPhase(PhaseDualWrite))
	if err != nil {
		return err
	}
	if err := inOrder(ctx, r.driver.through("--until", "handed-over", "--confirm", l.ClusterID), l.awaitAllStock, with(l.Settle, PhaseHandedOver)); err != nil {
		return err
	}
	after, err := l.AwaitStatus(ctx, l.allInKRaft, HasLeader)
	if err != nil {
		return err
	}
	ids := each.Map(l.Brokers, func(b *Broker) int { return b.ID })
	r.check(checkOf("no broker restarted by the handover", "same processes, incarnations and broker epochs",
		errors.Join(l.Crashed(), sameRegistrations(ids, before, after))))
	return nil
}

func (r *run) decommission(ctx context.Context) error {
	closeHook := func(context.Context) error { return r.driver.close() }
	if err := inOrder(ctx, r.driver.through("--confirm", r.lab.ClusterID), closeHook, with(r.lab.Settle, PhaseDecommissioned)); err != nil {
		return err
	}
	r.check(reportCheck(r.lab.path("report.json")))
	return r.lab.ZooKeeper.Stop(ctx)
}

// restartController waits until the node is a stock controller again.
func (r *run) restartController(ctx context.Context) error {
	leader, err := r.lab.Leader(ctx)
	if err != nil {
		return err
	}
	return r.lab.relaunch(ctx, leader, func(ctx context.Context) error { return r.lab.AwaitStock(ctx, leader) }, r.lab.AwaitTraffic)
}

func (r *run) upgrade(ctx context.Context) error {
	level, err := r.lab.UpgradeFeatures(ctx)
	r.check(checkOf("features upgraded", "metadata.version is "+level, err))
	return err
}

func (r *run) restartBroker(ctx context.Context) error {
	return inOrder(ctx, with(r.lab.RestartBroker, r.lab.Brokers[0]), with(r.lab.CreateTopic, finalTopic))
}

// try gives each guarantee a time to hold in, and a line of the verdict.
func (r *run) try(ctx context.Context, within time.Duration, guarantees ...Guarantee) error {
	for _, g := range guarantees {
		limited, cancel := context.WithTimeout(ctx, within)
		err := g.Holds(limited)
		if cancel(); ctx.Err() != nil {
			return context.Cause(ctx)
		}
		r.check(checkOf(g.Name, g.Claim, err))
	}
	return nil
}

func (r *run) tryGuarantees(ctx context.Context) error {
	var all []Guarantee
	for _, g := range r.seeds.Guarantees() {
		all = append(all, Guarantee{g.Name, g.Claim, func(ctx context.Context) error {
			return r.lab.Await(ctx, "it to hold", func() error { return g.Holds(ctx) })
		}})
	}
	if r.plan.Rollback {
		all = append(all, Guarantee{"changes across the rollback", "the topic and ACL made in dual-write are as ZooKeeper's controller left them", r.changes.AwaitAmended})
	}
	return r.try(ctx, guaranteeTimeout, all...)
}

func (r *run) audit(ctx context.Context) error {
	report, err := r.lab.Traffic.Audit(ctx)
	if err != nil {
		return err
	}
	r.check(trafficChecks(report)...)
	r.result.Load = &report.Load
	for _, p := range report.Pauses {
		r.result.Pauses = append(r.result.Pauses, Pause{Client: p.Client, Seconds: seconds(p.Duration), Step: r.stepAt(p.Start)})
	}
	strays, ofDeleted, err := r.lab.Strays()
	if err != nil {
		return err
	}
	r.check(strayCheck(strays, ofDeleted, len(r.lab.Brokers)))
	return r.lab.Crashed()
}
