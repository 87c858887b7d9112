package node

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"kraftbridge/internal/base/wait"
	"kraftbridge/internal/bridge/api"
	"kraftbridge/internal/bridge/api/apiclient"
)

const (
	exportsPoll = 20 * time.Millisecond
	// exportsWait is how long a call to begin the handover waits for its end.
	exportsWait = 10 * time.Second
)

// exports is what this node knows of everyone's export. Nodes pass all of it
// on, so one that is slow still learns of those that have left.
type exports struct {
	mu    sync.Mutex
	known api.Exports
	// finished is closed once this node's directory is stock's.
	finished chan struct{}
}

func newExports() exports {
	return exports{known: api.Exports{}, finished: make(chan struct{})}
}

func (x *exports) merge(news api.Exports) api.Exports {
	x.mu.Lock()
	defer x.mu.Unlock()
	for id, digest := range news {
		if x.known[id] == "" {
			x.known[id] = digest
		}
	}
	return maps.Clone(x.known)
}

// await returns the exports if the handover ends soon, and nil otherwise.
func (x *exports) await(ctx context.Context) api.Exports {
	select {
	case <-x.finished:
	case <-ctx.Done():
	case <-time.After(exportsWait):
	}
	select {
	case <-x.finished:
		return x.merge(nil)
	default:
		return nil
	}
}

func (n *node) swapExports(request api.Request) (api.Response, error) {
	if request.ClusterID != n.clusterID {
		return api.Response{}, api.Errorf(kerr.InconsistentClusterID, "this is cluster %s", n.clusterID)
	}
	maps.DeleteFunc(request.Exports, func(id int32, _ string) bool { return id == n.cfg.NodeID || !slices.Contains(n.voterIDs(), id) })
	return api.Response{Exports: n.exports.merge(request.Exports)}, nil
}

// awaitPeers keeps the node up, and so raft serving, until no peer needs it.
func (n *node) awaitPeers(ctx context.Context, digest string) error {
	known := n.exports.merge(api.Exports{n.cfg.NodeID: digest})
	for logged := time.Now(); ; {
		up, stock := n.swapWithPeers(ctx, known)
		switch verdict := known.Judge(up, digest, len(n.cfg.Voters)); {
		case ctx.Err() != nil:
			return ctx.Err()
		case verdict == api.Outvoted:
			return fmt.Errorf("this node's export differs from the majority's (%v); empty %s, format it with kafka-storage, and start a stock controller on it", known, n.cfg.Dir)
		case verdict == api.Agreed, stock && n.stockCarriesOn(ctx):
			return nil
		}
		if time.Since(logged) > exportsWait {
			logged = time.Now()
			n.log.Warn().Ints32("exported", slices.Sorted(maps.Keys(known))).Msg("waiting for every node that is up, and a majority, to export")
		}
		before := len(known)
		if known = n.exports.merge(nil); len(known) == before {
			_ = wait.For(ctx, exportsPoll)
		}
	}
}

// swapWithPeers returns the peers that answered, and whether a stock controller answers in the place of one.
func (n *node) swapWithPeers(ctx context.Context, known api.Exports) (up []int32, stock bool) {
	ctx, cancel := context.WithTimeout(ctx, peerTimeout)
	defer cancel()
	for _, answer := range n.peers.askAll(ctx, api.Request{Op: api.OpExports, ClusterID: n.clusterID, Exports: known}) {
		stock = stock || errors.Is(answer.err, apiclient.ErrStock)
		if answer.err == nil {
			up = append(up, answer.ID)
			n.exports.merge(answer.response.Exports)
		}
	}
	return up, stock
}
