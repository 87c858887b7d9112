package rehearsal

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"kraftbridge/internal/base/wait"
	"kraftbridge/testenv"
	"kraftbridge/testenv/each"
)

// hostOutage is how long a host's fault lasts: a broker that depended on that host would be fenced twice over.
const hostOutage = 2*chaosSession + time.Second

// failHost inflicts a fault that must cost the cluster nothing.
func (c *chaos) failHost(ctx context.Context) error {
	if _, err := c.lab.AwaitStatus(ctx, Calm); err != nil {
		return err
	}
	leader, err := c.lab.Leader(ctx)
	if err != nil {
		return err
	}
	before, err := c.lab.Fencings()
	if err != nil {
		return err
	}
	strike := Strike{Fault: c.schedule.host, Victim: leader.name(), Time: time.Now()}
	switch strike.Fault {
	case HangDisk:
		if err = c.hangDisk(ctx, leader); errors.Is(err, errNoTracer) {
			fmt.Fprintf(c.plan.Progress, "\n%v; silencing the leader instead\n", err)
			strike.Fault, err = SilenceLeader, c.silence(ctx, leader)
		}
	case RestoreLeader:
		err = c.restoreLeader(ctx, leader)
	case RestoreQuorum:
		strike.Victim, err = "every node", c.restoreQuorum(ctx)
	default:
		err = c.silence(ctx, leader)
	}
	if c.result.Faults = append(c.result.Faults, strike); err != nil {
		return err
	}
	if err := inOrder(ctx, c.lab.until(Calm), with(c.lab.Settle, PhaseDualWrite)); err != nil {
		return err
	}
	after, err := c.lab.Fencings()
	c.check(checkOf("no broker fenced", "none, for "+string(strike.Fault), cmp.Or(err, unless(after <= before, "the nodes' logs show %d", after-before))))
	return c.lab.Verify(ctx)
}

// Fencings counts how often the bridge has fenced a broker.
func (l *Lab) Fencings() (count int, err error) {
	for _, n := range l.Nodes {
		log, err := os.ReadFile(n.LogFile)
		if err != nil {
			return 0, err
		}
		count += bytes.Count(log, []byte("a broker is fenced"))
	}
	return count, nil
}

// outlast waits for another leader, and for the end of the outage.
func (c *chaos) outlast(ctx context.Context, old *Node, also ...Condition) error {
	end := time.Now().Add(hostOutage)
	if _, err := c.lab.AwaitStatus(ctx, append(also, LedByOther(old))...); err != nil {
		return err
	}
	return wait.For(ctx, time.Until(end))
}

// LedByOther holds when another node than old leads.
func LedByOther(old *Node) Condition {
	return func(s Status) error {
		return cmp.Or(unless(s.LeaderID != old.ID, "node %d still leads", old.ID), HasLeader(s))
	}
}

// silence drops every packet of the leader's host. No socket closes.
func (c *chaos) silence(ctx context.Context, leader *Node) error {
	defer c.net.mend(c.net.cut(func(l link) bool { return l.joins(party(leader.ID), func(party) bool { return true }) }))
	return c.outlast(ctx, leader)
}

var errNoTracer = errors.New("a disk can be made to hang only where strace is installed and may attach")

// HangDisk holds up every sync of a node, until the process that it returns is killed.
func (l *Lab) HangDisk(ctx context.Context, n *Node) (*testenv.Process, error) {
	if _, err := exec.LookPath("strace"); err != nil {
		return nil, errNoTracer
	}
	tracer, err := l.Env.Start("strace", "strace", "-f", "-p", strconv.Itoa(n.Pid()), "-e", "trace=fdatasync", "-e", "signal=none", "-e", "inject=fdatasync:delay_enter=600s")
	if err != nil {
		return nil, err
	}
	if err = tracer.AwaitLog(ctx, "fdatasync("); err != nil && !tracer.Running() {
		err = errNoTracer
	}
	if err != nil {
		tracer.Kill()
	}
	return tracer, err
}

func (c *chaos) hangDisk(ctx context.Context, leader *Node) error {
	tracer, err := c.lab.HangDisk(ctx, leader)
	if err != nil {
		return err
	}
	defer tracer.Kill()
	return c.outlast(ctx, leader, Alarmed(fmt.Sprint("node ", leader.ID), "its disk"))
}

// backUp copies each node's directory as a snapshot of its disk would.
func (c *chaos) backUp(context.Context) error {
	return each.Try(c.lab.Nodes, func(n *Node) error {
		return errors.Join(n.Signal(syscall.SIGSTOP), os.CopyFS(n.Dir+".older", os.DirFS(n.Dir)), n.Signal(syscall.SIGCONT))
	})
}

// swap kills nodes, and gives each the directory that has one suffix in place of its own, which gets the other.
func swap(from, to string, nodes ...*Node) action {
	return func(context.Context) error {
		for _, n := range nodes {
			n.Kill()
		}
		return each.Try(nodes, func(n *Node) error { return errors.Join(os.Rename(n.Dir, n.Dir+to), os.Rename(n.Dir+from, n.Dir)) })
	}
}

// restoreLeader brings one node back on its older copy, and empties its directory if it asks for that.
func (c *chaos) restoreLeader(ctx context.Context, n *Node) error {
	if err := inOrder(ctx, swap(".older", ".newest", n), c.lab.until(LedByOther(n)), over([]*Node{n}, c.lab.StartNode)); err != nil {
		return err
	}
	return testenv.Await(ctx, n.name()+" to rejoin", func() error {
		if log, _ := n.Log(); !n.Running() && strings.Contains(log, "empty it") {
			n.Kill()
			if err := errors.Join(os.RemoveAll(n.Dir), c.lab.StartNode(n)); err != nil {
				return testenv.Permanent(err)
			}
		}
		s, err := c.lab.statusFrom(ctx, n.hidden)
		return errors.Join(cmp.Or(err, unless(s.Phase == PhaseDualWrite, "it has not caught up")), Calm(s))
	})
}

// restoreQuorum brings every node back on its older copy. They must say so and harm nothing, which shows when the
// newest directories then carry on.
func (c *chaos) restoreQuorum(ctx context.Context) error {
	nodes := c.lab.Nodes
	return inOrder(ctx,
		swap(".older", ".newest", nodes...), with(c.revive, nodes),
		c.lab.until(Alarmed("the log", "is older than it once was")),
		swap(".newest", ".older", nodes...), with(c.revive, nodes))
}
