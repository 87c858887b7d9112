package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"kraftbridge/internal/bridge/api"
	"kraftbridge/internal/bridge/api/apiclient"
	"kraftbridge/internal/kafka/logclient"
	"kraftbridge/internal/kafka/transport"
	"kraftbridge/phases"
)

const statusTimeout = 5 * time.Second

// ErrSilent is wrapped by [Answers.Silence].
var ErrSilent = errors.New("no controller answers")

// Quorum locates the controllers: the bridge's nodes, or the stock ones that replace them.
type Quorum struct {
	Dialer    *transport.Dialer
	Addresses []string
	// ClusterID, if it is set, is the cluster that the command's other addresses lead to, and Of names those.
	ClusterID, Of string
	Terms         Terms
}

// OtherCluster is the error for addresses that lead to different clusters.
type OtherCluster string

func (o OtherCluster) Error() string { return string(o) }

// Mismatch is the [OtherCluster] for two places and their ids.
func Mismatch(these, theirID, those, id string) error {
	return OtherCluster(fmt.Sprintf("different clusters: %s has %.40q, and %s has %s; give addresses of one cluster", those, id, these, theirID))
}

// Answers is what the controllers said.
type Answers struct {
	// Status is the best-informed bridge node's, and Address is that node's.
	Status  *api.Status
	Address string
	// Stock lists the addresses at which stock controllers answer.
	Stock []string

	errs  []error
	terms Terms
}

// Leads reports whether the node that answered can take a command.
func (s Answers) Leads() bool {
	return s.Status != nil && (s.Status.LeaderID == s.Status.NodeID || s.Status.Phase == phases.HandedOver)
}

// Silence is the error for no answer at all.
func (s Answers) Silence() error {
	return fmt.Errorf("%w; check %s, %s, and that the nodes are running:\n%w", ErrSilent, s.terms.Controllers, s.terms.Keys, errors.Join(s.errs...))
}

// Call asks one node.
func (q *Quorum) Call(ctx context.Context, address string, request api.Request) (api.Response, error) {
	return apiclient.Call(ctx, q.Dialer, address, request)
}

// Ask asks every address at once. It learns the other voters from the answers, so that one address is enough even if
// that node fails later. Its only error is an [OtherCluster].
func (q *Quorum) Ask(ctx context.Context) (Answers, error) {
	s, err := q.ask(ctx)
	if s.Status == nil || err != nil {
		return s, err
	}
	known := len(q.Addresses)
	for _, voter := range s.Status.Voters {
		if !slices.Contains(q.Addresses, voter.Address) {
			q.Addresses = append(slices.Clip(q.Addresses), voter.Address)
		}
	}
	if !s.Leads() && len(q.Addresses) > known {
		return q.ask(ctx)
	}
	return s, nil
}

func (q *Quorum) ask(ctx context.Context) (s Answers, mixed error) {
	s.terms = q.Terms.Or()
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	// A voter that hangs must not delay its leader's answer. Any other address may be another cluster's, and is heard out.
	calls, abandon := make([]context.Context, len(q.Addresses)), map[string]context.CancelFunc{}
	for i, address := range q.Addresses {
		calls[i], abandon[address] = context.WithCancel(ctx)
	}
	var mu sync.Mutex
	var asking sync.WaitGroup
	clusterID, of := q.ClusterID, q.Of
	for i, address := range q.Addresses {
		asking.Go(func() {
			response, err := q.Call(calls[i], address, api.Request{Op: api.OpStatus})
			mu.Lock()
			defer mu.Unlock()
			switch status := response.Status; {
			case errors.Is(err, apiclient.ErrStock):
				s.Stock = append(s.Stock, address)
			case err != nil:
				s.errs = append(s.errs, err)
			case status == nil:
			case clusterID != "" && status.ClusterID != clusterID:
				mixed = Mismatch("the node at "+address, strconv.Quote(status.ClusterID), of, clusterID)
			case !s.Leads():
				clusterID, of = status.ClusterID, cmp.Or(of, "the node at "+address)
				s.Status, s.Address = status, address
				for _, voter := range status.Voters {
					if cancel := abandon[voter.Address]; cancel != nil && s.Leads() {
						cancel()
					}
				}
			}
		})
	}
	asking.Wait()
	if s.Status != nil && mixed == nil {
		s.Stock, mixed = q.stockOf(ctx, s.Stock, clusterID, of, !s.Leads() || s.Status.Phase == phases.HandedOver)
	}
	return s, mixed
}

// stockOf returns the stock controllers that are of a cluster, or the error for one that is not. One that does not
// tell counts only if they are expected.
func (q *Quorum) stockOf(ctx context.Context, addresses []string, clusterID, of string, expected bool) (ours []string, mixed error) {
	for _, address := range addresses {
		switch _, _, err := logclient.QuorumOf(ctx, q.Dialer, address, clusterID); {
		case errors.Is(err, logclient.ErrOtherCluster):
			return nil, Mismatch("the controller at "+address, "another", of, clusterID)
		case err == nil, expected:
			ours = append(ours, address)
		}
	}
	return ours, nil
}
