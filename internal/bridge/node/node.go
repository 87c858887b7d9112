// Package node runs one quorum node: it drives core and the raft loop with a
// real clock, disk and network.
//
// The state loop alone touches core. It never waits for a worker: workers get
// immutable Images and post their results to its inbox.
package node

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"kraftbridge/dualwrite"
	"kraftbridge/internal/base/problem"
	nodeconfig "kraftbridge/internal/bridge/config"
	"kraftbridge/internal/bridge/controller"
	"kraftbridge/internal/bridge/core"
	"kraftbridge/internal/bridge/raft"
	"kraftbridge/internal/bridge/raft/raftloop"
	"kraftbridge/internal/bridge/server"
	"kraftbridge/internal/kafka/authz"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/internal/kafka/transport"
	"kraftbridge/metadata"
)

// inboxSize only has to absorb bursts: every sender can wait.
const inboxSize = 256

// errHandedOver ends a node whose directory now belongs to stock Kafka.
var errHandedOver = errors.New("handed over")

type node struct {
	cfg       *nodeconfig.Config
	log       zerolog.Logger
	clusterID string

	core      *core.Core
	raft      *raftloop.Loop
	zooKeeper *zooKeeper
	peers     *peers
	brokers   *transport.Dialer

	inbox     chan core.Event
	published atomic.Pointer[publication]
	calls     calls
	exports   exports
	trying    sync.Mutex
	lease     lease
	observer  observer
	// archiveBytes is the trial's.
	archiveBytes atomic.Int64
	// commandedAt is the last time that an operator asked for a transition's checks.
	commandedAt atomic.Pointer[time.Time]

	// These belong to the state loop.
	workers *workers
	// disk runs snapshots and the export, in order.
	disk serial

	tasks sync.WaitGroup
	alive context.Context
	stop  context.CancelCauseFunc
}

// Run serves until ctx ends or the node has been handed over. In the second
// case, also on a later start, it returns how to start stock Kafka.
func Run(ctx context.Context, cfg *nodeconfig.Config, log zerolog.Logger) (Stock, error) {
	if done, err := handedOver(cfg.Dir); done || err != nil {
		return Stock{stockPath(cfg.Dir), os.Environ()}, err
	}
	n := &node{cfg: cfg, log: log, inbox: make(chan core.Event, inboxSize), exports: newExports()}
	n.published.Store(&publication{log: &core.Log{Leader: -1, Image: metadata.Empty()}, next: make(chan struct{})})
	n.alive, n.stop = context.WithCancelCause(context.WithoutCancel(ctx))
	defer n.stop(nil)
	switch err := n.run(ctx); {
	case errors.Is(err, errHandedOver):
		return Stock{stockPath(cfg.Dir), n.trial().StockEnvironment()}, nil
	case errors.Is(err, context.Canceled):
		return Stock{}, nil
	default:
		return Stock{}, err
	}
}

// run checks all that it can before it writes to the directory. Its tasks outlive wanted, until the lead is passed on.
func (n *node) run(wanted context.Context) error {
	ctx := n.alive
	decisions, err := n.configure()
	if err != nil {
		return err
	}
	listener, err := transport.Listen(n.cfg.Props, n.cfg.ListenerName, n.cfg.ListenAddress, func() *metadata.Image { return n.published.Load().log.Image })
	if err != nil {
		return err
	}
	defer listener.Close()
	if err := n.observer.listen(n.cfg); err != nil {
		return err
	}
	defer n.observer.close()
	defer n.zooKeeper.close()
	if err := n.open(wanted); err != nil {
		return err
	}
	server := server.New(server.Config{
		ClusterID: n.clusterID, ListenerName: n.cfg.ListenerName, Voters: n.cfg.Voters, Dir: n.cfg.Dir, Policy: decisions.Policy, Log: n.log,
	}, n)
	decisions.ClusterID, decisions.Denied = n.clusterID, server.Denied
	n.core = core.New(n.coreConfig(decisions))
	n.log.Info().Int32("node", n.cfg.NodeID).Str("cluster", n.clusterID).Stringer("listener", listener.Addr()).Str("dir", n.cfg.Dir).Msg("serving")

	n.startMonitor(ctx)
	n.start(func() error { return n.raft.Run(ctx) })
	n.tasks.Go(func() { server.Serve(ctx, listener) })
	n.start(func() error { return n.loop(ctx) })
	n.start(func() error { return n.checkZooKeeper(ctx) })
	n.tasks.Go(func() { n.zooKeeper.measure(ctx) })
	n.start(func() error { return n.watchQuorum(ctx) })
	select {
	case <-ctx.Done():
	case <-wanted.Done():
		n.raft.Leave(ctx)
		n.stop(nil)
	}
	n.tasks.Wait()
	n.peers.close()
	_ = n.trial().Clean() // of a trial that was cut short; the next one tries again
	cause := context.Cause(ctx)
	if !errors.Is(cause, errHandedOver) {
		n.trial().Forget()
	}
	if errors.As(cause, new(failure)) {
		return cause
	}
	return context.Canceled
}

// failure is a task's reason to end the node, as opposed to the caller's.
type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

// start runs a task whose error ends the node.
func (n *node) start(task func() error) {
	n.tasks.Go(func() {
		if err := task(); err != nil {
			n.stop(failure{err})
		}
	})
}

func (n *node) configure() (controller.Config, error) {
	p := n.cfg.Props
	decisions, decisionsErr := controller.ConfigFromProps(p)
	policy, policyErr := authz.FromProps(p)
	peerDialer, peerErr := transport.PeerDialer(p, n.cfg.ListenerName)
	brokerDialer, brokerErr := transport.BrokerDialer(p, n.cfg.BrokerListener)
	_, zooKeeperErr := transport.ZooKeeperDialer(p)
	n.peers, n.brokers, n.zooKeeper = newPeers(peerDialer, n.cfg), brokerDialer, newZooKeeper(n.cfg, n.log)
	decisions.Policy, decisions.BrokerListener, decisions.Voters, decisions.Target = policy, n.cfg.BrokerListener, n.voterIDs(), n.target()
	decisions.CanHold = func(image *metadata.Image, key metadata.Key) error {
		return dualwrite.CanHold(image, key, n.writeOptions())
	}
	return decisions, errors.Join(decisionsErr, policyErr, peerErr, brokerErr, zooKeeperErr)
}

// open learns the cluster id and opens the raft loop. A node that has run before does not need ZooKeeper for that.
func (n *node) open(ctx context.Context) error {
	id, stored, err := raftloop.StoredClusterID(n.cfg.Dir)
	if err == nil && !stored {
		id, err = n.zooKeeper.clusterID(ctx)
	}
	if err != nil {
		return err
	}
	if err := os.MkdirAll(n.cfg.Dir, 0o700); err != nil {
		return fmt.Errorf("cannot create the metadata log directory: %w", err)
	}
	if n.clusterID = id; stored {
		n.lease.restarted(time.Now())
	}
	n.raft, err = raftloop.Open(raftloop.Config{
		Dir: n.cfg.Dir, ClusterID: id, NodeID: n.cfg.NodeID, Voters: n.voterIDs(), Call: n.peers.call, Found: n.found, Log: n.log,
	})
	return err
}

// target is the release whose rules the cluster's settings must meet.
func (n *node) target() release.Release { return cmp.Or(n.cfg.Target, release.DefaultTarget) }

func (n *node) voterIDs() []int32 {
	ids := make([]int32, len(n.cfg.Voters))
	for i, voter := range n.cfg.Voters {
		ids[i] = voter.ID
	}
	return ids
}

func (n *node) coreConfig(decisions controller.Config) core.Config {
	cfg := core.Config{
		ClusterID: n.clusterID, NodeID: n.cfg.NodeID, Voters: n.voterIDs(), Controller: decisions, Level: n.cfg.Level,
		EntryBytes: raft.MaxEntryBytes, SnapshotBytes: n.cfg.SnapshotBytes, SnapshotPrefix: raftloop.SnapshotPrefix, VerifyInterval: n.cfg.VerifyInterval,
		ZooKeeperWait: n.cfg.ZooKeeperWait, AdoptGrace: n.cfg.AdoptGrace, Random: rand.Reader, Log: n.log,
	}
	if n.cfg.Target != 0 {
		cfg.Target = n.cfg.Target.String()
	}
	cfg.Addresses = config.VoterAddresses(n.cfg.Voters)
	for _, strand := range n.cfg.Strands(os.Getenv) {
		p := problem.OfNode(n.cfg.NodeID, strand.Key+": "+strand.Message, strand.Remedy)
		n.log.Warn().Str("remedy", p.Remedy).Msg("to be mended before the handover: " + p.Message)
		cfg.Stranding = append(cfg.Stranding, p)
	}
	return cfg
}
