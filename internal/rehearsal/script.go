package rehearsal

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// guaranteeTimeout is how long a guarantee may take to hold on brokers that have been healthy for a while.
const guaranteeTimeout = 15 * time.Second

// script is the migration. Each leader is killed in the middle of a roll, while the brokers' modes are mixed.
func (r *run) script() []step {
	from, to := r.plan.From.Version, r.plan.To.Version
	roll := func(broker int, s Step, what string) step {
		return step{fmt.Sprintf("roll broker %d %s", broker, what), func(ctx context.Context) error {
			return r.lab.Roll(ctx, s, r.lab.Brokers[broker-1])
		}}
	}
	flag := func(broker int) step { return roll(broker, StepMirror, "with the migration flag") }
	kraft := func(broker int) step { return roll(broker, StepKRaft, "into KRaft mode on "+to) }
	return []step{
		{"start ZooKeeper and three " + from + " brokers", r.open},
		{"seed credentials, ACLs, a quota and a password", r.seed},
		{"start the traffic", func(ctx context.Context) error { return r.lab.StartTraffic(ctx) }},
		{"start three bridge nodes", func(ctx context.Context) error { return r.lab.StartBridge(ctx) }},
		flag(1),
		{"kill the bridge's leader in mirror", r.killLeader},
		flag(2),
		flag(3),
		{"compare ZooKeeper and the log in mirror", r.verify(PhaseMirror)},
		{"take over", func(ctx context.Context) error { return r.lab.Takeover(ctx) }},
		kraft(1),
		{"kill the bridge's leader in dual-write", r.killLeader},
		kraft(2),
		kraft(3),
		{"compare ZooKeeper and the log in dual-write", r.verify(PhaseDualWrite)},
		{"hand over to stock " + to + " controllers", r.handover},
		{"decommission and stop ZooKeeper", r.decommission},
		{"restart the active stock controller", r.restartController},
		{"upgrade to " + minorVersion(r.plan.To) + " with Kafka's features tool", r.upgrade},
		{"restart a broker and create a topic", r.restartBroker},
		{"try what was made under ZooKeeper", r.tryGuarantees},
		{"stop the traffic and audit it", r.audit},
	}
}

func (r *run) check(checks ...Check) { r.result.Checks = append(r.result.Checks, checks...) }

func (r *run) open(ctx context.Context) (err error) {
	r.lab, err = Open(ctx, r.env, r.plan.Options)
	return err
}

func (r *run) seed(ctx context.Context) (err error) {
	r.seeds, err = r.lab.Seed(ctx)
	return err
}

func (r *run) killLeader(ctx context.Context) error {
	killed, err := r.lab.KillLeader(ctx)
	if err != nil {
		return err
	}
	return r.lab.RestartNode(ctx, killed)
}

// verify ends the rehearsal on a divergence, since the next transition would refuse.
func (r *run) verify(phase string) func(context.Context) error {
	return func(ctx context.Context) error {
		err := r.lab.Verify(ctx)
		r.check(checkOf("no divergence in "+phase, "the bridge's verifier and migrator verify agree", err))
		return err
	}
}

func (r *run) handover(ctx context.Context) error {
	var ids []int
	var live []Condition
	for _, b := range r.lab.Brokers {
		ids, live = append(ids, b.ID), append(live, BrokerIn(b.ID, ModeKRaft))
	}
	before, err := r.lab.AwaitStatus(ctx, live...)
	if err != nil {
		return err
	}
	if err := r.lab.Handover(ctx); err != nil {
		return err
	}
	after, err := r.lab.AwaitStatus(ctx, append(live, HasLeader)...)
	if err != nil {
		return err
	}
	r.check(checkOf("no broker restarted by the handover", "same processes, incarnations and broker epochs",
		errors.Join(r.lab.Crashed(), sameRegistrations(ids, before, after))))
	return nil
}

func (r *run) decommission(ctx context.Context) error {
	if err := r.lab.Decommission(ctx); err != nil {
		return err
	}
	return r.lab.ZooKeeper.Stop(ctx)
}

func (r *run) restartController(ctx context.Context) error {
	leader, err := r.lab.Leader(ctx)
	if err != nil {
		return err
	}
	return r.lab.RestartController(ctx, leader)
}

func (r *run) upgrade(ctx context.Context) error {
	level, err := r.lab.UpgradeFeatures(ctx)
	r.check(checkOf("features upgraded", "metadata.version is "+level, err))
	return err
}

func (r *run) restartBroker(ctx context.Context) error {
	if err := r.lab.RestartBroker(ctx, r.lab.Brokers[0]); err != nil {
		return err
	}
	return r.lab.CreateTopic(ctx, "after-migration")
}

func (r *run) tryGuarantees(ctx context.Context) error {
	for _, g := range r.seeds.Guarantees() {
		limited, cancel := context.WithTimeout(ctx, guaranteeTimeout)
		err := r.lab.Await(limited, "it to hold", func() error { return g.Holds(limited) })
		cancel()
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		r.check(checkOf(g.Name, g.Claim, err))
	}
	return nil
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
	strays, err := r.lab.Strays()
	if err != nil {
		return err
	}
	r.check(strayCheck(strays, len(r.lab.Brokers)))
	return r.lab.Crashed()
}
