package rehearsal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"kraftbridge/testenv"
)

const (
	defaultBridgeNodes = 3
	firstNodeID        = 3001
)

// Node is a bridge node, and after the handover the stock controller that it became.
type Node struct {
	*testenv.Process // the latest run

	ID         int
	Addr       string
	Dir        string
	ConfigFile string
}

// StartBridge derives the nodes' files from a broker's, starts them, and waits until they mirror ZooKeeper.
func (l *Lab) StartBridge(ctx context.Context) error {
	return inOrder(ctx, l.ConfigureBridge, l.startNodes)
}

func (l *Lab) startNodes(ctx context.Context) error {
	for _, n := range l.Nodes {
		if err := l.StartNode(n); err != nil {
			return err
		}
	}
	_, err := l.AwaitStatus(ctx, InPhase(l.firstPhase()), HasLeader)
	return err
}

// addNodes fills Nodes, and returns their entries of controller.quorum.voters.
func (l *Lab) addNodes() (voters []string, err error) {
	for i := range cmp.Or(l.opts.BridgeNodes, defaultBridgeNodes) {
		addr, err := l.Env.FreeAddr()
		if err != nil {
			return nil, err
		}
		n := &Node{ID: firstNodeID + i, Addr: addr}
		n.Dir, n.ConfigFile = l.path(n.name()), l.path(n.name()+".properties")
		l.Nodes, voters = append(l.Nodes, n), append(voters, fmt.Sprintf("%d@%s", n.ID, addr))
	}
	return voters, nil
}

// ConfigureBridge fills Nodes and writes their files, and starts nothing.
func (l *Lab) ConfigureBridge(ctx context.Context) error { return l.configureNodes(ctx, "live") }

func (l *Lab) configureNodes(ctx context.Context, route string) error {
	voters, err := l.addNodes()
	if err != nil {
		return err
	}
	brokerFile, err := l.Brokers[0].WriteConfig()
	if err != nil {
		return err
	}
	for _, n := range l.Nodes {
		derived, err := l.config(ctx, n.name()+".properties", "controller", "--file", brokerFile, "--route", route, "--to", l.opts.target().String(),
			"--node-id", strconv.Itoa(n.ID), "--voters", strings.Join(voters, ","), "--dir", n.Dir)
		if err != nil {
			return err
		}
		if len(l.opts.ControllerProperties) == 0 {
			continue // the file stays exactly as it was printed
		}
		if err := derived.With(l.opts.ControllerProperties).Write(n.ConfigFile); err != nil {
			return err
		}
	}
	return nil
}

func (n *Node) name() string { return fmt.Sprintf("node-%d", n.ID) }

// StartNode runs "migrator serve" with the stock controller as its successor, and does not wait.
func (l *Lab) StartNode(n *Node) error {
	if n.Running() {
		return fmt.Errorf("%s is already running", n.name())
	}
	serve := l.migrator(l.setUp.jvmFlags, "serve", "--config", n.ConfigFile, "--")
	p, err := l.Env.Start(n.name(), append(serve, l.Env.KafkaCommand(l.opts.To, l.opts.JVMFlags...)...)...)
	if err != nil {
		return err
	}
	n.Process = p
	return nil
}

// Leader waits until the quorum has a leader that runs, and returns it.
func (l *Lab) Leader(ctx context.Context) (leader *Node, err error) {
	_, err = l.AwaitStatus(ctx, HasLeader, func(s Status) error {
		i := slices.IndexFunc(l.Nodes, func(n *Node) bool { return n.ID == s.LeaderID && n.Running() })
		if i < 0 {
			return fmt.Errorf("node %d is named as the leader and does not run", s.LeaderID)
		}
		leader = l.Nodes[i]
		return nil
	})
	return leader, err
}

// KillLeader kills the leader and returns it, once another node leads and the traffic moves.
func (l *Lab) KillLeader(ctx context.Context) (*Node, error) {
	old, err := l.Leader(ctx)
	if err != nil {
		return nil, err
	}
	old.Kill()
	if _, err := l.Leader(ctx); err != nil {
		return nil, err
	}
	return old, l.AwaitTraffic(ctx)
}

func (l *Lab) relaunch(ctx context.Context, n *Node) error {
	if err := n.Stop(ctx); err != nil {
		return err
	}
	return l.StartNode(n)
}

// RestartNode stops a node if it runs, starts it, and waits until it answers for itself and knows a leader.
func (l *Lab) RestartNode(ctx context.Context, n *Node) error {
	if err := l.relaunch(ctx, n); err != nil {
		return err
	}
	return l.Await(ctx, n.name()+" to rejoin", func() error {
		s, err := l.statusFrom(ctx, n.Addr)
		if err != nil {
			return err
		}
		return HasLeader(s)
	})
}

// Controllers is the value of --bootstrap-controller. Like an operator's, it names nodes that are down too.
func (l *Lab) Controllers() string {
	var addrs []string
	for _, n := range l.Nodes {
		addrs = append(addrs, n.Addr)
	}
	return strings.Join(addrs, ",")
}

func (l *Lab) runningNodes() []*Node {
	return slices.DeleteFunc(slices.Clone(l.Nodes), func(n *Node) bool { return !n.Running() })
}

// AwaitStock waits until nodes have become stock controllers and have started.
func (l *Lab) AwaitStock(ctx context.Context, nodes ...*Node) error {
	for _, n := range nodes {
		if err := n.AwaitLog(ctx, testenv.KRaftStarted); err != nil {
			return errors.Join(err, l.Crashed())
		}
	}
	return nil
}

// RestartController restarts a node after the handover, and waits until it is a stock controller again.
func (l *Lab) RestartController(ctx context.Context, n *Node) error {
	if err := l.relaunch(ctx, n); err != nil {
		return err
	}
	if err := l.AwaitStock(ctx, n); err != nil {
		return err
	}
	return l.AwaitTraffic(ctx)
}
