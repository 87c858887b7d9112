package rehearsal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"kraftbridge/internal/kafka/logclient"
	"kraftbridge/internal/kafka/transport"
	zkclient "kraftbridge/internal/zk/client"
	"kraftbridge/internal/zk/znode"
	"kraftbridge/phases"
	"kraftbridge/testenv"
	"kraftbridge/testenv/each"
)

const (
	// chaosSession is the session timeout of brokers and nodes, with ZooKeeper and with the controller.
	chaosSession = 4 * time.Second
	// outage is how long a pause or a cut lasts: sessions expire in it.
	outage = chaosSession + time.Second
	// election is how long a killed leader stays down: another is elected in it.
	election = 2500 * time.Millisecond
	// victimPatience bounds the search for a leader, during which all links stand still.
	victimPatience = 2 * time.Second
)

// harm is a fault that has been inflicted.
type harm struct {
	victim string
	lasts  time.Duration
	// heal undoes it, and returns once the victim serves again.
	heal func(context.Context) error
}

// inflict runs with c.mu held.
func (c *chaos) inflict(ctx context.Context, a aim) (harm, error) {
	broker := c.lab.Brokers[a.broker]
	up := c.lab.runningNodes()
	switch a.fault {
	case KillQuorum:
		return c.killNodes("every node", 0, up...), nil
	case PauseQuorum:
		return c.pauseNodes("every node", up...)
	case KillBroker:
		return c.killBroker(broker), nil
	case PauseBroker:
		return pause(broker.Name, broker.Process)
	case KillZooKeeper, PauseZooKeeper:
		return c.harmZooKeeper(a.fault)
	case CutZooKeeper:
		return c.cutOff(c.trigger.actor, func(p party) bool { return p == theZooKeeper }), nil
	case KillCommand:
		c.command.Kill()
		return harm{"the command", 0, func(context.Context) error { return nil }}, nil
	}
	leader, err := c.leader(ctx, a.Transition)
	if err != nil {
		return harm{}, err
	}
	switch a.fault {
	case KillLeader:
		return c.killNodes(leader.name(), election, leader), nil
	case PauseLeader:
		return c.pauseNodes(leader.name(), leader)
	case CutPeers:
		return c.cutOff(party(leader.ID), party.isNode), nil
	default:
		return c.cutOff(party(leader.ID), party.isBroker), nil
	}
}

// leader is the node that began the step. The decommission is the command's work, so there the nodes are asked.
func (c *chaos) leader(ctx context.Context, t phases.Transition) (*Node, error) {
	if t != phases.Decommission {
		return c.lab.Nodes[c.trigger.actor-firstNodeID], nil
	}
	leader := c.leaderAmong(ctx, c.lab.Nodes)
	return leader, unless(leader != nil, "no stock controller leads")
}

// leaderAmong asks Kafka's own controllers, past any proxy. It gives nil if none leads.
func (c *chaos) leaderAmong(ctx context.Context, nodes []*Node) *Node {
	dialer, _ := transport.CommandDialer(nil) // it has no keys to be wrong
	ctx, cancel := context.WithTimeout(ctx, victimPatience)
	defer cancel()
	for _, n := range nodes {
		if id, _, err := logclient.QuorumOf(ctx, dialer, cmp.Or(n.hidden, n.Addr), c.lab.ClusterID); err == nil && int(id) == n.ID {
			return n
		}
	}
	return nil
}

func (c *chaos) cutOff(p party, from func(party) bool) harm {
	cut, victim := c.net.cut(func(l link) bool { return l.joins(p, from) }), "the command"
	if p.isNode() {
		victim = c.lab.Nodes[p-firstNodeID].name()
	}
	return harm{victim, outage, func(context.Context) error {
		c.net.mend(cut)
		return nil
	}}
}

func pause(victim string, processes ...*testenv.Process) (harm, error) {
	signal := func(s syscall.Signal) error {
		return each.Try(processes, func(p *testenv.Process) error { return p.Signal(s) })
	}
	return harm{victim, outage, func(context.Context) error { return signal(syscall.SIGCONT) }}, signal(syscall.SIGSTOP)
}

// pauseNodes also holds what the nodes have just sent, so that a deposed leader's last message arrives when it wakes.
func (c *chaos) pauseNodes(victim string, nodes ...*Node) (harm, error) {
	processes := each.Map(nodes, func(n *Node) *testenv.Process { return n.Process })
	cut := c.net.cut(func(l link) bool {
		return slices.ContainsFunc(nodes, func(n *Node) bool { return party(n.ID) == l.from })
	})
	h, err := pause(victim, processes...)
	return harm{victim, outage, func(ctx context.Context) error {
		c.net.mend(cut)
		return h.heal(ctx)
	}}, err
}

func (c *chaos) killNodes(victim string, lasts time.Duration, nodes ...*Node) harm {
	for _, n := range nodes {
		n.Kill()
	}
	return harm{victim, lasts, with(c.revive, nodes)}
}

// revive starts nodes, and waits until each serves as the bridge or as a stock controller.
func (c *chaos) revive(ctx context.Context, nodes []*Node) error {
	var serving []action
	start := over(nodes, func(n *Node) error {
		ready := "INF serving"
		if formatted(n) {
			ready = testenv.KRaftStarted
		}
		return c.locked(func() error {
			err := c.lab.StartNode(n)
			serving = append(serving, with(n.AwaitLog, ready))
			return err
		})
	})
	return inOrder(ctx, start, func(ctx context.Context) error { return inOrder(ctx, serving...) })
}

// restart starts a killed server again, and waits until it is ready.
func (c *chaos) restart(start func() error, ready action) action {
	return func(ctx context.Context) error {
		if err := c.locked(start); err != nil {
			return err
		}
		return ready(ctx)
	}
}

func formatted(n *Node) bool {
	_, err := os.Stat(filepath.Join(n.Dir, "meta.properties"))
	return err == nil
}

func (c *chaos) killBroker(b *Broker) harm {
	b.Kill()
	return harm{b.Name, 0, func(ctx context.Context) error {
		return inOrder(ctx, with(c.awaitExpiry, b), c.restart(b.Start, b.AwaitReady))
	}}
}

// awaitExpiry waits until a ZooKeeper-mode broker's znode is gone. Kafka exits if it finds it at its start.
func (c *chaos) awaitExpiry(ctx context.Context, b *Broker) error {
	if b.Mode() == ModeKRaft {
		return nil
	}
	path := fmt.Sprintf("%s/%d", znode.BrokersPath, b.ID)
	return withZooKeeper(ctx, c.lab.Connect(), nil, func(conn *zkclient.Conn) error {
		return testenv.Await(ctx, path+" to expire", func() error {
			nodes, err := conn.Get(ctx, path)
			if err == nil && nodes[0].Err == nil {
				return errors.New("it exists")
			}
			return err
		})
	})
}

func (c *chaos) harmZooKeeper(fault Fault) (harm, error) {
	z := c.lab.ZooKeeper
	i := slices.IndexFunc(z.Nodes, func(n *testenv.ZooKeeperNode) bool {
		mode, _ := n.Mode()
		return mode == "leader"
	})
	if i < 0 {
		return harm{}, errors.New("ZooKeeper has no leader")
	}
	leader := z.Nodes[i]
	if fault == KillZooKeeper {
		leader.Kill()
		return harm{leader.Name, 0, c.restart(leader.Start, z.AwaitServing)}, nil
	}
	h, err := pause(leader.Name, leader.Process)
	return harm{h.victim, h.lasts, func(ctx context.Context) error { return errors.Join(h.heal(ctx), z.AwaitServing(ctx)) }}, err
}
