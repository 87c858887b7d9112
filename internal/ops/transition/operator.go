// Package transition carries out an operator's steps against a running cluster:
// reading its status and driving the transitions.
package transition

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

const (
	statusTimeout = 5 * time.Second
	pollInterval  = 200 * time.Millisecond
)

var errSilent = errors.New("no controller answers")

// Quorum locates the controllers: the bridge's nodes, or the stock ones that replace them.
type Quorum struct {
	Dialer    *transport.Dialer
	Addresses []string
	// ClusterID, if it is set, is the cluster that the command's other addresses lead to, and Of names those.
	ClusterID, Of string
}

// OtherCluster is the error for addresses that lead to different clusters.
type OtherCluster string

func (o OtherCluster) Error() string { return string(o) }

func otherCluster(these, theirID, those, id string) error {
	return OtherCluster(fmt.Sprintf("different clusters: %s has %.40q, and %s has %s; give addresses of one cluster", those, id, these, theirID))
}

// survey is what the controllers answered.
type survey struct {
	// status is the best-informed bridge node's, and address is that node's.
	status  *api.Status
	address string
	// stock lists the addresses at which stock controllers answer.
	stock []string
	errs  []error
	// mixed says that the answers are of different clusters, so none counts.
	mixed error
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
	if s.status == nil || s.mixed != nil {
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
	// A voter that hangs must not delay its leader's answer. Any other address may be another cluster's, and is heard out.
	calls, abandon := make([]context.Context, len(addresses)), map[string]context.CancelFunc{}
	for i, address := range addresses {
		calls[i], abandon[address] = context.WithCancel(ctx)
	}
	var mu sync.Mutex
	var asking sync.WaitGroup
	clusterID, of := q.ClusterID, q.Of
	for i, address := range addresses {
		asking.Go(func() {
			response, err := apiclient.Call(calls[i], q.Dialer, address, api.Request{Op: api.OpStatus})
			mu.Lock()
			defer mu.Unlock()
			switch status := response.Status; {
			case errors.Is(err, apiclient.ErrStock):
				s.stock = append(s.stock, address)
			case err != nil:
				s.errs = append(s.errs, err)
			case status == nil:
			case clusterID != "" && status.ClusterID != clusterID:
				s.mixed = otherCluster("the node at "+address, strconv.Quote(status.ClusterID), of, clusterID)
			case !s.leads():
				clusterID, of = status.ClusterID, cmp.Or(of, "the node at "+address)
				s.status, s.address = status, address
				for _, voter := range status.Voters {
					if cancel := abandon[voter.Address]; cancel != nil && s.leads() {
						cancel()
					}
				}
			}
		})
	}
	asking.Wait()
	if s.status != nil && s.mixed == nil {
		s.stock, s.mixed = q.stockOf(ctx, s.stock, clusterID, of, !s.leads() || s.status.Phase == phases.HandedOver)
	}
	return s
}

// stockOf returns the stock controllers that are of a cluster, or the error for one that is not. One that does not
// tell counts only if they are expected.
func (q *Quorum) stockOf(ctx context.Context, addresses []string, clusterID, of string, expected bool) (ours []string, mixed error) {
	for _, address := range addresses {
		switch _, _, err := logclient.QuorumOf(ctx, q.Dialer, address, clusterID); {
		case errors.Is(err, logclient.ErrOtherCluster):
			return nil, otherCluster("the controller at "+address, "another", of, clusterID)
		case err == nil, expected:
			ours = append(ours, address)
		}
	}
	return ours, nil
}
