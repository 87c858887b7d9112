// Package operator carries out an operator's steps against a running cluster:
// reading its status and driving the transitions.
package operator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"kraftbridge/internal/bridgeapi"
	"kraftbridge/internal/bridgeclient"
	"kraftbridge/internal/transport"
	"kraftbridge/phases"
)

const (
	statusTimeout = 5 * time.Second
	pollInterval  = 200 * time.Millisecond
)

var errSilent = errors.New("no controller answers")

// Quorum locates the controllers: the bridge's nodes, or the stock ones that replace them.
type Quorum struct {
	Dialer    *transport.Dialer
	Addresses []string
}

// survey is what the controllers answered.
type survey struct {
	// status is the best-informed bridge node's, and address is that node's.
	status  *bridgeapi.Status
	address string
	// stock lists the addresses at which stock controllers answer.
	stock []string
	errs  []error
}

// leads reports whether the node that answered can take a command.
func (s survey) leads() bool {
	return s.status != nil && (s.status.LeaderID == s.status.NodeID || s.status.Phase == phases.HandedOver)
}

func (s survey) silence() error {
	return fmt.Errorf("%w; check --bootstrap-controller, --command-config, and that the nodes are running:\n%w", errSilent, errors.Join(s.errs...))
}

// survey asks every address at once. It learns the other voters from the
// answers, so that one address is enough even if that node fails later.
func (q *Quorum) survey(ctx context.Context) survey {
	s := q.ask(ctx, q.Addresses)
	if s.status == nil {
		return s
	}
	known := len(q.Addresses)
	for _, voter := range s.status.Voters {
		if !slices.Contains(q.Addresses, voter.Address) {
			q.Addresses = append(slices.Clip(q.Addresses), voter.Address)
		}
	}
	if !s.leads() && len(q.Addresses) > known {
		return q.ask(ctx, q.Addresses)
	}
	return s
}

func (q *Quorum) ask(ctx context.Context, addresses []string) (s survey) {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	var mu sync.Mutex
	var calls sync.WaitGroup
	for _, address := range addresses {
		calls.Go(func() {
			response, err := bridgeclient.Call(ctx, q.Dialer, address, bridgeapi.Request{Op: bridgeapi.OpStatus})
			mu.Lock()
			defer mu.Unlock()
			switch {
			case errors.Is(err, bridgeclient.ErrStock):
				s.stock = append(s.stock, address)
			case err != nil:
				s.errs = append(s.errs, err)
			case response.Status != nil && !s.leads():
				if s.status, s.address = response.Status, address; s.leads() {
					cancel() // a node that hangs must not delay the answer
				}
			}
		})
	}
	calls.Wait()
	if s.leads() && s.status.Phase != phases.HandedOver {
		s.stock = nil // no node has left this quorum, so those are another cluster's
	}
	return s
}
