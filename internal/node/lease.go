package node

import (
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"kraftbridge/internal/bridgeapi"
)

const maxLeaseText = 512

// lease is this node's vote on who drives the migration. It needs neither a
// log nor a leader, so it holds in phase starting and across elections.
type lease struct {
	mu          sync.Mutex
	holder, who string
	until       time.Time
}

// restarted makes the node grant only renewals for one term, since it may have forgotten a lease.
func (l *lease) restarted(now time.Time) { l.until = now.Add(bridgeapi.LeaseTerm) }

func (l *lease) ask(request bridgeapi.LeaseRequest, now time.Time) bridgeapi.Lease {
	l.mu.Lock()
	defer l.mu.Unlock()
	mine, forgotten := l.holder == request.Holder, l.holder == ""
	switch {
	case request.Release:
		if mine {
			l.holder, l.who, l.until = "", "", now
		}
		return bridgeapi.Lease{}
	case mine, !now.Before(l.until), forgotten && request.Renew:
		l.holder, l.who, l.until = request.Holder, request.Who, now.Add(bridgeapi.LeaseTerm)
		return bridgeapi.Lease{Granted: true}
	}
	return bridgeapi.Lease{Who: l.who, RemainingMs: l.until.Sub(now).Milliseconds()}
}

func (n *node) askLease(request bridgeapi.Request) (bridgeapi.Response, error) {
	switch l := request.Lease; {
	case request.ClusterID != n.clusterID:
		return bridgeapi.Response{}, bridgeapi.Errorf(kerr.InconsistentClusterID, "this is cluster %s, not %.40q", n.clusterID, request.ClusterID)
	case l == nil || l.Holder == "" || l.Who == "" || len(l.Holder)+len(l.Who) > maxLeaseText:
		return bridgeapi.Response{}, bridgeapi.Errorf(kerr.InvalidRequest, "a lease needs a holder and a description, of at most %d bytes together", maxLeaseText)
	}
	answer := n.lease.ask(*request.Lease, time.Now())
	answer.NodeID, answer.Voters = n.cfg.NodeID, len(n.cfg.Voters)
	return bridgeapi.Response{Lease: &answer}, nil
}
