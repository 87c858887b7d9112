package rehearsal

import (
	"context"
	"errors"
	"fmt"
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
	seed := r.plan.Chaos.Seed
	c := &chaos{run: r, schedule: newSchedule(seed)}
	c.net, r.result.Seed = newNetwork(r.env, c.observe), &seed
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

func (c *chaos) open(ctx context.Context) (err error) {
	session := strconv.FormatInt(chaosSession.Milliseconds(), 10)
	sessions := testenv.Properties{
		"zookeeper.session.timeout.ms": session, "zookeeper.connection.timeout.ms": "18000", "broker.session.timeout.ms": session,
	}
	o := c.plan.Options
	o.ZooKeeper.Nodes = chaosZooKeepers
	o.ZooKeeper.Settings = testenv.Properties{"syncLimit": "6"}.With(o.ZooKeeper.Settings) // ticks, and less than an outage
	o.BrokerProperties = sessions.With(testenv.Properties{"broker.heartbeat.interval.ms": "500"}, o.BrokerProperties)
	o.ControllerProperties = sessions.With(o.ControllerProperties)
	if !c.schedule.trial {
		o.ControllerProperties["bridge.trial.timeout.ms"] = "0"
	}
	o.prepare = c.net.wire
	c.lab, err = Open(ctx, c.env, o)
	return err
}

func (c *chaos) start(ctx context.Context) error {
	if err := inOrder(ctx, c.lab.startNodes, c.lab.StartTraffic); err != nil {
		return err
	}
	if !c.schedule.hostInKRaft { // otherwise the copies are from dual-write
		if err := c.backUp(); err != nil {
			return err
		}
	}
	return c.producerIDs.draw(ctx, c.lab, false)
}

// cross is a transition after which ZooKeeper and the log must agree.
func (c *chaos) cross(t phases.Transition, aims []aim) func(context.Context) error {
	return func(ctx context.Context) error {
		if err := c.transition(ctx, t, aims); err != nil {
			return err
		}
		if err := c.settle(ctx, t); err != nil {
			return err
		}
		if err := c.lab.Uninterrupted(); err != nil {
			return err
		}
		return c.lab.Verify(ctx)
	}
}

func (c *chaos) settle(ctx context.Context, t phases.Transition) error {
	if err := c.lab.Settle(ctx, string(t.Target())); err != nil {
		return err
	}
	return c.producerIDs.draw(ctx, c.lab, t != phases.Decommission)
}

// restartInKRaft stops each broker without waiting for the last to be back, which halves the time of a roll.
func (c *chaos) restartInKRaft(ctx context.Context) error {
	if c.schedule.hostInKRaft {
		if err := c.backUp(); err != nil {
			return err
		}
	}
	var registered []Condition
	for _, b := range c.lab.Brokers {
		if err := errors.Join(c.lab.Configure(ctx, b, StepKRaft), b.Stop(ctx)); err != nil {
			return err
		}
		if err := b.Start(); err != nil {
			return err
		}
		registered = append(registered, BrokerIn(b.ID, ModeKRaft))
	}
	for _, b := range c.lab.Brokers {
		if err := b.AwaitReady(ctx); err != nil {
			return err
		}
	}
	if _, err := c.lab.AwaitStatus(ctx, registered...); err != nil {
		return err
	}
	if err := c.lab.Settle(ctx, PhaseDualWrite); err != nil {
		return err
	}
	err := c.lab.Verify(ctx)
	c.check(checkOf("no divergence", "the bridge's verifier and migrator verify agree after each takeover, the rollback and the restart", err))
	return err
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
	if err := c.transition(ctx, phases.Handover, c.schedule.handover, "--confirm", c.lab.ClusterID); err != nil {
		return err
	}
	if err := c.revive(ctx, absent...); err != nil {
		return err
	}
	if err := c.lab.AwaitStock(ctx, c.lab.Nodes...); err != nil {
		return err
	}
	return c.settle(ctx, phases.Handover)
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
