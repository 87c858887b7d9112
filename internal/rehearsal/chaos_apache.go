package rehearsal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"time"

	"kraftbridge/internal/base/wait"
	"kraftbridge/internal/ops/apache"
	"kraftbridge/phases"
	"kraftbridge/testenv"
	"kraftbridge/testenv/each"
)

// apacheFaults are those that need no link of the lab's between the servers.
var apacheFaults = []Fault{KillLeader, KillBroker, PauseZooKeeper, KillCommand, PauseLeader, KillQuorum, PauseBroker, KillZooKeeper, PauseQuorum}

const (
	logPoll = 5 * time.Millisecond
	// latestStrike bounds how far into its step a fault comes.
	latestStrike = 300 * time.Millisecond
)

func apachePoints(transitions ...phases.Transition) []Point {
	return points(func(t phases.Transition) []phases.Step { return apache.Steps[t] }, transitions...)
}

// apacheChaos meets the takeover and dual-write with a fault each, and then the rollback or, on an odd seed, the handover.
type apacheChaos struct {
	*chaos
	random *rand.Rand
}

func (c *apacheChaos) script() []step {
	script := []step{
		{"start three ZooKeeper nodes and three brokers, two with the flag", c.open},
		{"start Apache's controllers and the traffic", c.start},
		{"take over", c.cross(phases.Takeover, 0, PhaseDualWrite)},
		{"inflict a fault in dual-write", c.inDualWrite},
	}
	if *c.result.Seed%2 == 0 {
		return append(script, step{"roll back", c.cross(phases.Rollback, 3, "starting")},
			step{"restart a broker under ZooKeeper's controller", c.electAgain}, step{"stop the traffic and audit it", c.judge})
	}
	return append(script, step{"restart the brokers in KRaft mode", c.restartInKRaft}, step{"hand over", c.cross(phases.Handover, 3, PhaseHandedOver)},
		step{"decommission", c.retire}, step{"stop the traffic and audit it", c.judge})
}

func (c *apacheChaos) open(ctx context.Context) (err error) {
	o := c.options()
	o.prepare = func(ctx context.Context, l *Lab) error {
		return inOrder(ctx, l.ConfigureBridge, over(l.Brokers[:initialBrokers-1], func(b *Broker) error { return l.Configure(ctx, b, StepMirror) }))
	}
	c.lab, err = Open(ctx, c.env, o)
	return err
}

func (c *apacheChaos) start(ctx context.Context) (err error) {
	l := c.lab
	if c.driver, err = newDriver(ctx, l, false); err != nil {
		return err
	}
	return inOrder(ctx, over(l.Nodes, func(n *Node) error { return l.Control(ctx, ActionInstall, n) }),
		l.until(HasLeader, BrokerIn(1, ModeZooKeeper), BrokerIn(2, ModeZooKeeper)), l.StartTraffic, with(c.drawIDs, false))
}

// fault is the nth of this seed. Each seed moves every one of them on.
func (c *apacheChaos) fault(nth uint64) Fault {
	return apacheFaults[(*c.result.Seed+nth)%uint64(len(apacheFaults))]
}

// cross runs a transition's command under a fault, and again once that is healed. A run that no fault disturbs must succeed.
func (c *apacheChaos) cross(t phases.Transition, nth uint64, phase string) action {
	return func(ctx context.Context) error {
		points := apachePoints(t)
		if t == phases.Handover && !c.plan.To.AtLeast(4, 0) {
			points = points[:len(points)-1]
		}
		at := points[*c.result.Seed/2%uint64(len(points))]
		args := []string{string(t), "--cluster", c.driver.file, "--wait", transitionWait}
		if t == phases.Handover {
			args = append(args, "--confirm", c.lab.ClusterID)
		}
		log, err := openTail(theCommand, c.lab.path(commandLog+".log"))
		if err != nil {
			return err
		}
		defer log.file.Close()
		if c.command, err = c.env.Start(commandLog, c.lab.migrator(nil, args...)...); err != nil {
			return err
		}
		if err := c.strikeAt(ctx, log, at, c.fault(nth)); err != nil {
			return err
		}
		_ = c.command.Wait(ctx) // the fault may have ended it
		if failure, err := c.runCommand(ctx, args); err != nil || failure != nil {
			return doing("with every fault healed, the "+string(t), err, failure)
		}
		return inOrder(ctx, with(c.lab.Settle, phase), with(c.drawIDs, true), when(t == phases.Takeover, c.lab.Verify))
	}
}

func (c *apacheChaos) strikeAt(ctx context.Context, log *logTail, at Point, fault Fault) error {
	var begun []Point
	read := func() {
		for _, line := range log.lines() {
			points := apachePoints(at.Transition)
			if i := slices.IndexFunc(points, func(p Point) bool { return strings.HasPrefix(line, p.Step+": ") }); i >= 0 {
				begun = append(begun, points[i])
			}
		}
	}
	if err := wait.Until(ctx, wait.Options{Patience: wait.Forever, Every: logPoll}, func() (string, error) {
		running := c.command.Running()
		if read(); slices.Contains(begun, at) {
			return "", nil
		}
		return "the step", unless(running, "the %s ended, and %s was never seen; see %s", at.Transition, at, c.command.LogFile)
	}); err != nil {
		return err
	}
	if at.Step == "copy" || at.Step == "stop" || at.Transition == phases.Handover && at.Step != "mark" { // the others are over at once
		if err := wait.For(ctx, time.Duration(c.random.Int64N(int64(latestStrike)))); err != nil {
			return err
		}
	}
	return c.strikeAndWait(ctx, fault, func(s *Strike) {
		read()
		s.Aimed, s.Landed = at, begun[len(begun)-1]
	})
}

// strikeAndWait returns once the fault is healed.
func (c *apacheChaos) strikeAndWait(ctx context.Context, fault Fault, place func(*Strike)) error {
	fault, h, err := c.inflict(ctx, fault)
	if err != nil {
		return fmt.Errorf("%s: %w", fault, err)
	}
	strike := Strike{Fault: fault, Victim: h.victim, Time: time.Now()}
	place(&strike)
	c.result.Faults = append(c.result.Faults, strike)
	return inOrder(ctx, with(wait.For, h.lasts), h.heal)
}

// inflict falls on a broker instead where no controller is left to harm. It spares the last, which the takeover restarts.
func (c *apacheChaos) inflict(ctx context.Context, fault Fault) (Fault, harm, error) {
	if !slices.Contains([]Fault{KillLeader, PauseLeader, KillQuorum, PauseQuorum}, fault) {
		h, err := c.chaos.inflict(ctx, aim{fault: fault, broker: c.random.IntN(initialBrokers - 1)})
		return fault, h, err
	}
	victims, name := c.lab.runningNodes(), "every controller"
	if len(victims) == 0 {
		return c.inflict(ctx, KillBroker)
	}
	if fault == KillLeader || fault == PauseLeader {
		victims = []*Node{cmp.Or(c.leaderAmong(ctx, victims), victims[0])}
		name = victims[0].name()
	}
	processes := each.Map(victims, func(n *Node) *testenv.Process { return n.Process })
	signal := func(s syscall.Signal) error {
		for _, p := range processes {
			_ = p.Signal(s) // the hook may just have stopped it
		}
		return nil
	}
	if fault == PauseLeader || fault == PauseQuorum {
		return fault, harm{name, outage, func(context.Context) error { return signal(syscall.SIGCONT) }}, signal(syscall.SIGSTOP)
	}
	for _, p := range processes {
		p.Kill()
	}
	return fault, harm{name, election, over(victims, c.lab.StartNode)}, nil
}

func (c *apacheChaos) inDualWrite(ctx context.Context) error {
	fault := c.fault(6)
	if fault == KillCommand { // none runs
		fault = KillLeader
	}
	strike := func(ctx context.Context) error { return c.strikeAndWait(ctx, fault, func(*Strike) {}) }
	return inOrder(ctx, strike, c.lab.until(HasLeader), with(c.lab.Settle, PhaseDualWrite), c.noDivergence("no divergence after a fault", ""))
}

// electAgain shows that ZooKeeper's controller can still move leaders and ISRs, which it cannot under a stamped epoch above its own.
func (c *apacheChaos) electAgain(ctx context.Context) error {
	l := c.lab
	b := l.Brokers[c.random.IntN(initialBrokers)]
	left := over(l.Nodes, func(n *Node) error { return unless(!n.Running() && !formatted(n), "%s runs, or has its log", n.name()) })
	unflag := func(ctx context.Context) error { return l.Configure(ctx, b, StepZooKeeper) }
	err := inOrder(ctx, left, b.Stop, l.AwaitHealthy, unflag, with(l.StartBroker, b), with(l.CreateTopic, finalTopic))
	c.check(checkOf("ZooKeeper's controller works", fmt.Sprintf("the controllers are gone, and broker %d left its ISRs and came back", b.ID), err))
	return err
}

func (c *apacheChaos) retire(ctx context.Context) error {
	_, err := c.lab.Migrator(ctx, "decommission", "--cluster", c.driver.file, "--confirm", c.lab.ClusterID, "--wait", transitionWait)
	if err != nil {
		return errors.Join(err, c.lab.Crashed())
	}
	c.check(checkOf("znodes archived and removed", "only the marker is left, and the archive holds the traffic's topics", c.lab.checkRetired(ctx, c.lab.path("znodes.archive"))))
	return c.settle(ctx, phases.Decommission)
}
