package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/dualwrite"
	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/bridge/api"
	nodeconfig "kraftbridge/internal/bridge/config"
	"kraftbridge/internal/bridge/core"
	"kraftbridge/internal/kafka/admin"
	"kraftbridge/internal/zk/znode"
	"kraftbridge/metadata"
	"kraftbridge/zktree"
)

const probeTimeout = 15 * time.Second

// writtenParents are the znodes under which a controller creates others.
var writtenParents = []string{
	"", znode.TopicsPath, "/config/topics", "/config/brokers", "/config/users", "/config/clients", "/config/ips",
	"/kafka-acl/Topic", "/kafka-acl-extended/prefixed/Topic", znode.TokensPath, znode.DeletionsPath,
	znode.ConfigChangesPath, znode.LiteralACLChangesPath, znode.PrefixedACLChangesPath, znode.TokenChangesPath,
}

// probeAll has every node probe, since any of them may lead next.
func (n *node) probeAll(ctx context.Context) core.Probed {
	probed := core.Probed{Problems: append(n.probe(ctx), n.unwritable()...)}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	for _, answer := range n.peers.askAll(ctx, api.Request{Op: api.OpProbe}) {
		probed.Problems = append(probed.Problems, answer.response.Problems...)
		switch {
		case answer.err != nil:
			probed.Problems = append(probed.Problems, problem.OfNode(answer.ID, "does not answer: "+answer.err.Error(), "start it; a takeover needs the whole quorum"))
		case answer.response.Target != n.target().String():
			probed.OtherTargets = append(probed.OtherTargets, problem.OfNode(answer.ID,
				fmt.Sprintf("ends the migration on Kafka %s, and node %d on %s", cmp.Or(answer.response.Target, "of any release"), n.cfg.NodeID, n.target()),
				"run this release of migrator with the same "+nodeconfig.TargetKey+" on every node"))
		}
	}
	return probed
}

// unwritable names the first resources that the write-back would fail on, as when a znode is above jute.maxbuffer.
func (n *node) unwritable() (problems []problem.Problem) {
	const named = 20
	log, _ := n.Log()
	options := n.writeOptions()
	for _, key := range log.Image.Keys().Sorted() {
		if err := dualwrite.CanHold(log.Image, key, options); errors.Is(err, dualwrite.ErrTooLarge) && len(problems) < named {
			problems = append(problems, problem.Of(znode.PathOf(key), err.Error(), "make it smaller, or raise jute.maxbuffer on every ZooKeeper server and restart the nodes"))
		}
	}
	return problems
}

// probe tries what this node would do as the controller, in ways that change nothing.
func (n *node) probe(ctx context.Context) []problem.Problem {
	ctx, cancel := context.WithTimeout(ctx, brokerTimeout)
	defer cancel()
	log, _ := n.Log()
	brokers := slices.DeleteFunc(slices.Collect(log.Image.Brokers()), func(b *metadata.RegisterBrokerRecord) bool { return b.Fenced || !b.IsMigratingZkBroker })
	probes := atOnce(brokers, func(broker *metadata.RegisterBrokerRecord) error { return n.probeBroker(ctx, broker) })
	var problems []problem.Problem
	if err := n.probeZooKeeper(ctx); err != nil {
		problems = append(problems, problem.OfNode(n.cfg.NodeID, "cannot write to ZooKeeper: "+err.Error(), "give it the brokers' ZooKeeper address and identity"))
	}
	for i, err := range probes() {
		if err != nil {
			problems = append(problems, problem.OfNode(n.cfg.NodeID, fmt.Sprintf("cannot command broker %d: %v", brokers[i].BrokerID, err),
				fmt.Sprintf("it must reach the broker's %s listener as a principal that is allowed ClusterAction", n.cfg.BrokerListener)))
		}
	}
	return problems
}

// probeBroker sends an empty StopReplica from a controller epoch that is always
// stale. A broker says so only after it has authorized the sender.
func (n *node) probeBroker(ctx context.Context, broker *metadata.RegisterBrokerRecord) error {
	request := &kmsg.StopReplicaRequest{Version: 3, ControllerID: n.cfg.NodeID, ControllerEpoch: -1, BrokerEpoch: -1}
	reply, err := admin.Ask[*kmsg.StopReplicaResponse](ctx, n.broker(broker.Endpoints), request)
	if err != nil || reply.ErrorCode == kerr.StaleControllerEpoch.Code {
		return err
	}
	return admin.Refusal(reply.ErrorCode, nil)
}

// probeZooKeeper sends multis whose last step cannot pass. ZooKeeper checks the
// rights of the first step before it gets there, and writes nothing.
func (n *node) probeZooKeeper(ctx context.Context) error {
	session, err := n.zooKeeper.session(ctx)
	if err != nil {
		return err
	}
	ops := []zktree.Op{
		{Kind: zktree.OpSet, Path: znode.ControllerEpochPath, Version: math.MaxInt32},
		{Kind: zktree.OpSet, Path: znode.ProducerIDsPath, Version: math.MaxInt32},
	}
	for _, parent := range writtenParents {
		ops = append(ops, zktree.Op{Kind: zktree.OpCreate, Path: parent + "/kraftbridge-probe"})
	}
	for _, op := range ops {
		err := session.Multi(ctx, op, zktree.Op{Kind: zktree.OpCheck, Path: znode.ClusterIDPath, Version: math.MaxInt32})
		if !errors.Is(err, zktree.ErrBadVersion) && !errors.Is(err, zktree.ErrNoNode) {
			return err
		}
	}
	return nil
}

// serves reports whether a broker answers at its registered address, in its registered mode.
func (n *node) serves(ctx context.Context, broker *metadata.RegisterBrokerRecord) bool {
	versions, err := n.broker(broker.Endpoints).Versions(ctx)
	if err != nil {
		return false
	}
	if broker.IsMigratingZkBroker {
		return versions.ZkMigrationReady
	}
	return admin.InKRaftMode(versions)
}
