package testenv

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"kraftbridge/testenv/each"
)

const probeTimeout = time.Second

// ZooKeeperOptions describes an ensemble. The zero value is one node.
type ZooKeeperOptions struct {
	Nodes    int        // 1 or 3
	Settings Properties // added to each node's zoo.cfg
	JVMFlags []string   // such as -Djute.maxbuffer=N
}

// ZooKeeper is an ensemble.
type ZooKeeper struct {
	Nodes []*ZooKeeperNode
}

// ZooKeeperNode is one server. Its address and data survive restarts.
type ZooKeeperNode struct {
	*Process        // the latest run
	Addr     string // the client port

	env  *Env
	name string
	argv []string
}

// StartZooKeeper starts the ZooKeeper that a Kafka release before 4.0 ships, and waits until it serves.
func (e *Env) StartZooKeeper(ctx context.Context, r *Release, opts ZooKeeperOptions) (*ZooKeeper, error) {
	if r.AtLeast(4, 0) {
		return nil, fmt.Errorf("there is no ZooKeeper in Kafka %s: use 3.9 or older", r.Version)
	}
	peers := Properties{}
	for id := 1; opts.Nodes > 1 && id <= opts.Nodes; id++ {
		quorum, err1 := e.FreeAddr()
		election, err2 := e.FreeAddr()
		if err := errors.Join(err1, err2); err != nil {
			return nil, err
		}
		_, electionPort, _ := strings.Cut(election, ":")
		peers["server."+strconv.Itoa(id)] = quorum + ":" + electionPort
	}
	opts.Settings = peers.With(opts.Settings)
	z := &ZooKeeper{}
	for i := range max(opts.Nodes, 1) {
		node, err := e.newZooKeeperNode(r, i+1, opts)
		if err != nil {
			return nil, err
		}
		z.Nodes = append(z.Nodes, node)
	}
	return z, z.Start(ctx)
}

func (e *Env) newZooKeeperNode(r *Release, id int, opts ZooKeeperOptions) (*ZooKeeperNode, error) {
	addr, err := e.FreeAddr()
	if err != nil {
		return nil, err
	}
	name := fmt.Sprint("zookeeper-", id)
	dir, config := filepath.Join(e.Dir, name), filepath.Join(e.Dir, name+".properties")
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	host, port, _ := strings.Cut(addr, ":")
	settings := Properties{
		"dataDir": dir, "clientPortAddress": host, "clientPort": port,
		"tickTime": "500", "initLimit": "60", "syncLimit": "30", "maxSessionTimeout": "60000",
		"maxClientCnxns": "0", "admin.enableServer": "false", "4lw.commands.whitelist": "*",
		"forceSync":    "no", // the page cache outlives a killed process
		"preAllocSize": "4096",
	}.With(opts.Settings)
	err = errors.Join(settings.Write(config), os.WriteFile(filepath.Join(dir, "myid"), []byte(strconv.Itoa(id)), 0o600))
	argv := e.java(r, serverLogging, opts.JVMFlags, "org.apache.zookeeper.server.quorum.QuorumPeerMain", config)
	return &ZooKeeperNode{Addr: addr, env: e, name: name, argv: argv}, err
}

// Connect is the value of zookeeper.connect, without a chroot.
func (z *ZooKeeper) Connect() string {
	return strings.Join(each.Map(z.Nodes, func(n *ZooKeeperNode) string { return n.Addr }), ",")
}

// Start starts the nodes that are down and waits until all serve.
func (z *ZooKeeper) Start(ctx context.Context) error {
	down := slices.DeleteFunc(slices.Clone(z.Nodes), (*ZooKeeperNode).Running)
	if err := each.Do(down, (*ZooKeeperNode).Start); err != nil {
		return err
	}
	return z.AwaitServing(ctx)
}

// Start launches a node that is down, and does not wait for it.
func (n *ZooKeeperNode) Start() error {
	p, err := n.env.Start(n.name, n.argv...)
	if err == nil {
		n.Process = p
	}
	return err
}

// AwaitServing waits until every node serves.
func (z *ZooKeeper) AwaitServing(ctx context.Context) error {
	return each.Do(z.Nodes, func(n *ZooKeeperNode) error {
		return Await(ctx, n.name, func() error {
			if err := n.Exited(); err != nil {
				return err
			}
			_, err := n.Mode()
			return err
		})
	})
}

// Stop ends every node with SIGTERM.
func (z *ZooKeeper) Stop(ctx context.Context) error {
	return each.Try(z.Nodes, func(n *ZooKeeperNode) error { return n.Stop(ctx) })
}

// Mode is "standalone", "leader" or "follower". It fails unless the node serves, which is later than its port opens.
func (n *ZooKeeperNode) Mode() (string, error) { return n.Statistic("Mode") }

// Statistic is the value on one line of the node's answer to srvr.
func (n *ZooKeeperNode) Statistic(name string) (string, error) {
	conn, err := net.DialTimeout("tcp", n.Addr, probeTimeout)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(probeTimeout)); err != nil {
		return "", err
	}
	if _, err := io.WriteString(conn, "srvr"); err != nil {
		return "", err
	}
	reply, err := io.ReadAll(conn)
	for line := range strings.Lines(string(reply)) {
		if value, found := strings.CutPrefix(line, name+": "); found {
			return strings.TrimSpace(value), nil
		}
	}
	return "", errors.Join(fmt.Errorf("%s does not serve yet", n.name), err)
}
