package node

import (
	"context"
	"fmt"
	"net"
	"time"

	"kraftbridge/internal/bridge/api"
	"kraftbridge/internal/bridge/api/apiclient"
	nodeconfig "kraftbridge/internal/bridge/config"
	"kraftbridge/internal/bridge/monitor"
	"kraftbridge/internal/kafka/authz"
	"kraftbridge/internal/kafka/config"
)

const (
	// sampleInterval paces the state loop's reports to the monitor.
	sampleInterval = 250 * time.Millisecond
	// leaderTimeout is how long a standby's page waits for the leader's view.
	leaderTimeout = time.Second
)

// observer feeds the HTTP port. Without one it is empty and does nothing.
type observer struct {
	socket  net.Listener
	monitor *monitor.Monitor
	// These belong to the state loop.
	sampledAt, proposedAt time.Time
}

// listen binds the HTTP port, if the node has one.
func (o *observer) listen(cfg *nodeconfig.Config) (err error) {
	if cfg.HTTPAddress == "" {
		return nil
	}
	if o.socket, err = net.Listen("tcp", cfg.HTTPAddress); err != nil {
		return cfg.Props.Errorf(nodeconfig.HTTPKey, "%w: give a free port on an address of this host", err)
	}
	return nil
}

func (o *observer) close() {
	if o.socket != nil {
		o.socket.Close()
	}
}

// startMonitor precedes the state loop. The port is free again once the node's tasks have ended.
func (n *node) startMonitor(ctx context.Context) {
	o := &n.observer
	if o.socket == nil {
		return
	}
	o.monitor = monitor.New(monitor.Config{
		ClusterID: n.clusterID, NodeID: n.cfg.NodeID, Raft: n.raft.Status, VoterSilence: voterSilence, Status: n.bestStatus,
	}, n.core.Vitals())
	n.log.Info().Str("url", fmt.Sprintf("http://%s/", o.socket.Addr())).Msg("serving the status page and metrics")
	n.tasks.Go(func() {
		// The cluster needs its controller more than its metrics, so the node carries on.
		if err := o.monitor.Serve(ctx, o.socket); err != nil {
			n.log.Error().Err(err).Msg("the HTTP port has failed; restart the node to get it back")
		}
	})
}

// observe runs on the state loop, before each Advance.
func (n *node) observe() {
	o := &n.observer
	if o.monitor == nil {
		return
	}
	now := time.Now()
	if at := n.core.LastCommitted(); at.After(o.proposedAt) {
		o.proposedAt = at
		o.monitor.Committed(now.Sub(at))
	}
	if now.Sub(o.sampledAt) >= sampleInterval {
		o.sampledAt = now
		o.monitor.Publish(n.core.Vitals())
	}
}

// bestStatus returns the leader's status, or this node's if the leader does not give it.
func (n *node) bestStatus(ctx context.Context) (*api.Status, error) {
	request := api.Request{Op: api.OpStatus}
	own, err := n.Operate(ctx, authz.Caller{}, request)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, leaderTimeout)
	defer cancel()
	if address := config.VoterAddress(n.peers.others, own.Status.LeaderID); address != "" {
		if leader, err := apiclient.Call(ctx, n.peers.dialer, address, request); err == nil && leader.Status != nil {
			return leader.Status, nil
		}
	}
	return own.Status, nil
}
