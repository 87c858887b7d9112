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
	"kraftbridge/testenv/each"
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

	hidden  string   // where it really listens, if a proxy has its Addr
	service *service // nil unless it is one of Apache's controllers, and is to run
}

// StartBridge derives the nodes' files from a broker's, starts them, and waits until they mirror ZooKeeper.
func (l *Lab) StartBridge(ctx context.Context) error {
	return inOrder(ctx, l.ConfigureBridge, l.startNodes)
}

func (l *Lab) startNodes(ctx context.Context) error {
	return inOrder(ctx, over(l.Nodes, l.StartNode), l.until(InPhase(l.firstPhase()), HasLeader))
}

// voters is the value of controller.quorum.voters.
func (l *Lab) voters() string {
	return strings.Join(each.Map(l.Nodes, func(n *Node) string { return fmt.Sprintf("%d@%s", n.ID, n.Addr) }), ",")
}

// ConfigureBridge fills Nodes and writes their files, and starts nothing.
func (l *Lab) ConfigureBridge(ctx context.Context) error { return l.configureNodes(ctx, "live") }

func (l *Lab) configureNodes(ctx context.Context, route string) error {
	for i := range cmp.Or(l.opts.BridgeNodes, defaultBridgeNodes) {
		addr, err := l.Env.FreeAddr()
		if err != nil {
			return err
		}
		n := &Node{ID: firstNodeID + i, Addr: addr}
		n.Dir, n.ConfigFile = l.path(n.name()), l.path(n.name()+".properties")
		l.Nodes = append(l.Nodes, n)
	}
	brokerFile, err := l.Brokers[0].WriteConfig()
	if err != nil {
		return err
	}
	return each.Do(l.Nodes, func(n *Node) error {
		args := []string{
			"controller", "--file", brokerFile, "--route", route, "--to", l.opts.target().String(),
			"--node-id", strconv.Itoa(n.ID), "--voters", l.voters(), "--dir", n.Dir,
		}
		if l.opts.Apache {
			args = append(args, "--controller", "apache", "--metadata-version", minorVersion(l.opts.From))
			if !l.opts.From.AtLeast(3, 0) {
				args[len(args)-1] = "3.0" // as any that must be raised
			}
		}
		derived, err := l.config(ctx, n.name()+".properties", args...)
		if err != nil || len(l.opts.ControllerProperties) == 0 {
			return err // with nothing to override, the file stays exactly as it was printed
		}
		return derived.With(l.opts.ControllerProperties).Write(n.ConfigFile)
	})
}

func (n *Node) name() string { return fmt.Sprintf("node-%d", n.ID) }

// StartNode runs "migrator serve" with the stock controller as its successor, and does not wait.
func (l *Lab) StartNode(n *Node) error {
	if l.opts.Apache {
		l.services.Lock()
		defer l.services.Unlock()
		return l.supervise(n)
	}
	if n.Running() {
		return fmt.Errorf("%s is already running", n.name())
	}
	serve := l.migrator(l.setUp.jvmFlags, "serve", "--config", n.ConfigFile, "--")
	return l.launch(n, append(serve, l.kafkaCommand(l.opts.To)...))
}

// launch keeps the node's last process if no new one starts.
func (l *Lab) launch(n *Node, argv []string) error {
	p, err := l.Env.Start(n.name(), argv...)
	if err == nil {
		n.Process = p
	}
	return err
}

func (l *Lab) kafkaCommand(r *testenv.Release) []string {
	return l.Env.KafkaCommand(r, l.opts.JVMFlags...)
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

// relaunch stops a node if it runs, starts it, and then does the rest.
func (l *Lab) relaunch(ctx context.Context, n *Node, rest ...action) error {
	return inOrder(ctx, append([]action{n.Stop, over([]*Node{n}, l.StartNode)}, rest...)...)
}

// RestartNode stops a node if it runs, starts it, and waits until it answers for itself and knows a leader.
func (l *Lab) RestartNode(ctx context.Context, n *Node) error {
	return l.relaunch(ctx, n, l.awaiting(n.name()+" to rejoin", func() error {
		if l.opts.Apache {
			return n.AwaitLog(ctx, testenv.KRaftStarted)
		}
		s, err := l.statusFrom(ctx, n.Addr)
		return cmp.Or(err, HasLeader(s))
	}))
}

// Controllers is the value of --bootstrap-controller. Like an operator's, it names nodes that are down too.
func (l *Lab) Controllers() string {
	return strings.Join(each.Map(l.Nodes, func(n *Node) string { return n.Addr }), ",")
}

func (l *Lab) runningNodes() []*Node {
	return slices.DeleteFunc(slices.Clone(l.Nodes), func(n *Node) bool { return !n.Running() })
}

// AwaitStock waits until nodes have become stock controllers and have started.
func (l *Lab) AwaitStock(ctx context.Context, nodes ...*Node) error {
	if err := each.Do(nodes, func(n *Node) error { return n.AwaitLog(ctx, testenv.KRaftStarted) }); err != nil {
		return errors.Join(err, l.Crashed())
	}
	return nil
}

func (l *Lab) awaitAllStock(ctx context.Context) error {
	return l.AwaitStock(ctx, l.Nodes...)
}
