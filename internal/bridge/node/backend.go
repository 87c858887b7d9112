package node

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/bridge/api"
	"kraftbridge/internal/bridge/core"
	"kraftbridge/internal/bridge/raft/raftloop"
	"kraftbridge/internal/kafka/authz"
	"kraftbridge/phases"
)

// voterSilence is how long a voter may be unheard and still count as up.
const voterSilence = 2 * time.Second

// calls pairs the core's replies with the goroutines that wait for them.
type calls struct {
	lastID  atomic.Uint64
	waiting sync.Map
}

func (c *calls) finish(id uint64, result core.Effect) {
	if done, ok := c.waiting.LoadAndDelete(id); ok {
		done.(chan core.Effect) <- result
	}
}

func ask[Result core.Effect](ctx context.Context, n *node, event func(id uint64) core.Event) (Result, error) {
	id, done := n.calls.lastID.Add(1), make(chan core.Effect, 1)
	n.calls.waiting.Store(id, done)
	defer n.calls.waiting.Delete(id)
	n.post(ctx, event(id))
	select {
	case result := <-done:
		return result.(Result), nil
	case <-ctx.Done():
		var none Result
		return none, ctx.Err()
	}
}

// Log implements server.Backend.
func (n *node) Log() (*core.Log, <-chan struct{}) {
	current := n.published.Load()
	return current.log, current.next
}

// Decide implements server.Backend.
func (n *node) Decide(ctx context.Context, request core.Request) (core.Reply, error) {
	return ask[core.Reply](ctx, n, func(id uint64) core.Event {
		request.ID = id
		return request
	})
}

// Peer implements server.Backend.
func (n *node) Peer(ctx context.Context, request []byte) ([]byte, error) {
	return n.raft.Handle(ctx, request)
}

// Voters implements server.Backend.
func (n *node) Voters() []raftloop.VoterStatus { return n.raft.Status().Voters }

// Fetched implements server.Backend.
func (n *node) Fetched(ctx context.Context, position core.Fetch) { n.post(ctx, position) }

// Operate implements server.Backend.
func (n *node) Operate(ctx context.Context, caller authz.Caller, request api.Request) (api.Response, error) {
	switch request.Op {
	case api.OpProbe:
		if request.Transition == phases.Handover {
			return api.Response{Problems: n.try(ctx)}, nil
		}
		return api.Response{Problems: n.probe(ctx), Target: n.target().String()}, nil
	case api.OpExports:
		return n.swapExports(request)
	case api.OpLease:
		return n.askLease(request)
	case api.OpPlan, api.OpBegin:
		n.commandedAt.Store(new(time.Now()))
	}
	answer, err := ask[core.Answer](ctx, n, func(id uint64) core.Event {
		return core.Command{ID: id, Principal: caller.Principal, Request: request}
	})
	if err != nil {
		return api.Response{}, err
	}
	if answer.Refusal != nil {
		return api.Response{}, answer.Refusal
	}
	response := answer.Response
	n.addQuorum(response.Status)
	if request.Op == api.OpBegin && request.Transition == phases.Handover && response.Plan.Ready() {
		response.Exports = n.exports.await(ctx)
	}
	return response, nil
}

// addQuorum adds what only the raft loop knows.
func (n *node) addQuorum(status *api.Status) {
	quorum := n.raft.Status()
	if quorum.Waiting != "" {
		status.Waiting = []string{quorum.Waiting}
	}
	for _, id := range quorum.Stuck {
		status.Alarm(problem.OfNode(id, "its disk does not finish a write, so it counts for no majority",
			"check the device under its metadata log directory; the node carries on by itself once the write ends"))
	}
	for i, voter := range status.Voters {
		status.Voters[i].Up = voter.Up || n.heard(voter.ID, voterSilence)
	}
	if status.LeaderID < 0 || status.Led() { // a standby cannot tell whether its leader answers the caller
		status.Judge()
	}
}
