package rehearsal

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"

	"kraftbridge/phases"
	"kraftbridge/testenv"
)

const chaosZooKeepers = 3

// chaos is a rehearsal in which every transition meets faults.
type chaos struct {
	*run
	schedule    schedule
	net         *network
	producerIDs producerIDs
	healing     sync.WaitGroup

	// During a transition, mu guards these, the result's faults and the lab's processes.
	mu       sync.Mutex
	trigger  *trigger // nil between transitions
	strike   func(aim)
	command  *testenv.Process
	delay    *cut // draws a step out until its fault has come
	unhealed int
}

func (r *run) performChaos(ctx context.Context) error {
	seed := *r.plan.Seed
	c := &chaos{run: r, schedule: newSchedule(seed)}
	if r.result.Seed = &seed; r.plan.Apache {
		c.schedule = schedule{} // it draws its own
		return r.perform(ctx, (&apacheChaos{c, rand.New(rand.NewPCG(seed, 0))}).script())
	}
	c.net = newNetwork(r.env, c.observe)
	defer c.net.close()
	return r.perform(ctx, c.script())
}

func (c *chaos) script() []step {
	s := c.schedule
	handover := "hand over"
	if s.nodeDown {
		handover += " with a node down"
	}
	host, restart := step{"inflict " + string(s.host), c.failHost}, step{"restart the brokers in KRaft mode", c.restartInKRaft}
	first, second := host, restart
	if s.hostInKRaft {
		first, second = restart, host
	}
	return []step{
		{"start three ZooKeeper nodes and three flagged brokers", c.open},
		{"start the bridge and the traffic", c.start},
		{"take over", c.cross(phases.Takeover, s.takeover)},
		{"roll back", c.cross(phases.Rollback, s.rollback)},
		{"take over again", c.cross(phases.Takeover, s.retake)},
		first,
		second,
		{handover, c.handOver},
		{"decommission", c.retire},
		{"stop the traffic and audit it", c.judge},
	}
}

func (c *chaos) options() Options {
	session := strconv.FormatInt(chaosSession.Milliseconds(), 10)
	sessions := testenv.Properties{
		"zookeeper.session.timeout.ms": session, "zookeeper.connection.timeout.ms": "18000", "broker.session.timeout.ms": session,
	}
	o := c.plan.Options
	o.ZooKeeper.Nodes = chaosZooKeepers
	o.ZooKeeper.Settings = testenv.Properties{"syncLimit": "6"}.With(o.ZooKeeper.Settings) // ticks, and less than an outage
	o.BrokerProperties = sessions.With(testenv.Properties{"broker.heartbeat.interval.ms": "500"}, o.BrokerProperties)
	o.ControllerProperties = sessions.With(o.ControllerProperties)
	return o
}

func (c *chaos) open(ctx context.Context) (err error) {
	o := c.options()
	if !c.schedule.trial {
		o.ControllerProperties["bridge.trial.timeout.ms"] = "0"
	}
	o.prepare = c.net.wire
	c.lab, err = Open(ctx, c.env, o)
	return err
}

func (c *chaos) start(ctx context.Context) error {
	backUp := when(!c.schedule.hostInKRaft, c.backUp) // otherwise the copies are from dual-write
	return inOrder(ctx, c.lab.startNodes, c.lab.StartTraffic, backUp, with(c.drawIDs, false))
}

// cross is a transition after which ZooKeeper and the log must agree.
func (c *chaos) cross(t phases.Transition, aims []aim) action {
	return func(ctx context.Context) error {
		uninterrupted := func(context.Context) error { return c.lab.Uninterrupted() }
		return inOrder(ctx, c.under(aims, t), with(c.settle, t), uninterrupted, c.lab.Verify)
	}
}

func (c *chaos) under(aims []aim, t phases.Transition, args ...string) action {
	return func(ctx context.Context) error { return c.transition(ctx, t, aims, args...) }
}

func (c *chaos) settle(ctx context.Context, t phases.Transition) error {
	return inOrder(ctx, with(c.lab.Settle, string(t.Target())), with(c.drawIDs, t != phases.Decommission))
}

// restartInKRaft stops each broker without waiting for the last to be back, which halves the time of a roll.
func (c *chaos) restartInKRaft(ctx context.Context) error {
	l := c.lab
	restart := func(b *Broker) error {
		if err := errors.Join(l.Configure(ctx, b, StepKRaft), b.Stop(ctx)); err != nil {
			return err
		}
		return b.Start()
	}
	return inOrder(ctx,
		when(c.schedule.hostInKRaft, c.backUp),
		over(l.Brokers, restart),
		over(l.Brokers, func(b *Broker) error { return b.AwaitReady(ctx) }),
		l.until(l.allInKRaft),
		with(l.Settle, PhaseDualWrite),
		c.noDivergence("no divergence", " after each takeover, the rollback and the restart"))
}

func (c *chaos) handOver(ctx context.Context) error {
	stopWatching := watchExports(ctx, c.lab.Nodes)
	err := c.handOverAndRejoin(ctx)
	formatted, violation := stopWatching()
	if err == nil || violation != nil {
		c.check(checkOf("no partial directory", fmt.Sprintf("each of %d held its whole log when its meta.properties appeared", formatted), violation))
	}
	return err
}

func (c *chaos) handOverAndRejoin(ctx context.Context) error {
	var absent []*Node
	if c.schedule.nodeDown {
		leader, err := c.lab.Leader(ctx)
		if err != nil {
			return err
		}
		absent = append(absent, c.lab.Nodes[slices.IndexFunc(c.lab.Nodes, func(n *Node) bool { return n != leader })])
		absent[0].Kill()
	}
	return inOrder(ctx, c.under(c.schedule.handover, phases.Handover, "--confirm", c.lab.ClusterID), with(c.revive, absent),
		c.lab.awaitAllStock, with(c.settle, phases.Handover))
}

func (c *chaos) retire(ctx context.Context) error {
	connect, err := c.net.zooKeeperFor(theCommand, c.lab.ZooKeeper)
	if err != nil {
		return err
	}
	archive := c.lab.path("znodes.archive")
	err = c.transition(ctx, phases.Decommission, c.schedule.decommission, "--zookeeper", connect, "--archive", archive, "--confirm", c.lab.ClusterID)
	if err != nil {
		return err
	}
	c.check(checkOf("znodes archived and removed", "only the marker is left, and the archive holds the traffic's topics", c.lab.checkRetired(ctx, archive)))
	return c.settle(ctx, phases.Decommission)
}

func (c *chaos) judge(ctx context.Context) error {
	if err := c.lab.Traffic.AwaitLoad(ctx); err != nil {
		return err
	}
	c.check(checkOf("no producer id issued twice", c.producerIDs.String(), errors.Join(c.producerIDs.repeats...)))
	if err := c.audit(ctx); err != nil {
		return err
	}
	c.check(checkOf("no server died", "none ended but those that a fault or the restart stopped", c.lab.Crashed()))
	return nil
}
