package node

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"kraftbridge/internal/bridge/api"
	"kraftbridge/internal/bridge/api/apiclient"
	nodeconfig "kraftbridge/internal/bridge/config"
	"kraftbridge/internal/bridge/raft/raftloop"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/transport"
	"kraftbridge/internal/kafka/wire"
)

// peers reaches the other voters.
type peers struct {
	dialer *transport.Dialer
	others []config.Voter
	lanes  map[laneID]*lane
}

type laneID struct {
	peer int32
	lane raftloop.Lane
}

// lane is one connection. The raft loop makes one call at a time on it.
type lane struct {
	address string
	client  *apiclient.Client
}

func newPeers(dialer *transport.Dialer, cfg *nodeconfig.Config) *peers {
	p := &peers{dialer: dialer, lanes: map[laneID]*lane{}}
	for _, voter := range cfg.Voters {
		if voter.ID != cfg.NodeID {
			p.others = append(p.others, voter)
			p.lanes[laneID{voter.ID, raftloop.Control}] = &lane{address: voter.Address}
			p.lanes[laneID{voter.ID, raftloop.Bulk}] = &lane{address: voter.Address}
		}
	}
	return p
}

func (p *peers) call(ctx context.Context, peer int32, which raftloop.Lane, request []byte) (reply []byte, err error) {
	l := p.lanes[laneID{peer, which}]
	if l == nil {
		return nil, fmt.Errorf("node %d is not in controller.quorum.voters", peer)
	}
	if l.client == nil {
		if l.client, err = apiclient.Dial(ctx, p.dialer, l.address); err != nil {
			return nil, err
		}
	}
	reply, err = l.client.Raw(ctx, wire.KeyPeer, request)
	if err != nil && !errors.As(err, new(*api.Error)) {
		l.client.Close()
		l.client = nil
	}
	return reply, err
}

// close follows the end of the raft loop.
func (p *peers) close() {
	for _, l := range p.lanes {
		if l.client != nil {
			l.client.Close()
		}
	}
}

type peerAnswer struct {
	config.Voter
	response api.Response
	err      error
}

// askAll makes the same operator's call on every other voter at once.
func (p *peers) askAll(ctx context.Context, request api.Request) []peerAnswer {
	return atOnce(p.others, func(voter config.Voter) peerAnswer {
		response, err := apiclient.Call(ctx, p.dialer, voter.Address, request)
		return peerAnswer{voter, response, err}
	})()
}

// atOnce starts a call for each item. The function that it returns waits for their results, in the items' order.
func atOnce[T, R any](items []T, call func(T) R) (await func() []R) {
	results := make([]R, len(items))
	var calls sync.WaitGroup
	for i, item := range items {
		calls.Go(func() { results[i] = call(item) })
	}
	return func() []R {
		calls.Wait()
		return results
	}
}
