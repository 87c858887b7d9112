package node

import (
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"kraftbridge/internal/bridge/api"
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
func (l *lease) restarted(now time.Time) { l.until = now.Add(api.LeaseTerm) }

func (l *lease) ask(request api.LeaseRequest, now time.Time) api.Lease {
	l.mu.Lock()
	defer l.mu.Unlock()
	mine, forgotten := l.holder == request.Holder, l.holder == ""
	switch {
	case request.Release:
		if mine {
			l.holder, l.who, l.until = "", "", now
		}
		return api.Lease{}
	case mine, !now.Before(l.until), forgotten && request.Renew:
		l.holder, l.who, l.until = request.Holder, request.Who, now.Add(api.LeaseTerm)
		return api.Lease{Granted: true}
	}
	return api.Lease{Who: l.who, RemainingMs: l.until.Sub(now).Milliseconds()}
}

func (n *node) askLease(request api.Request) (api.Response, error) {
	switch l := request.Lease; {
	case request.ClusterID != n.clusterID:
		return api.Response{}, api.Errorf(kerr.InconsistentClusterID, "this is cluster %s, not %.40q", n.clusterID, request.ClusterID)
	case l == nil || l.Holder == "" || l.Who == "" || len(l.Holder)+len(l.Who) > maxLeaseText:
		return api.Response{}, api.Errorf(kerr.InvalidRequest, "a lease needs a holder and a description, of at most %d bytes together", maxLeaseText)
	}
	answer := n.lease.ask(*request.Lease, time.Now())
	answer.NodeID, answer.Voters = n.cfg.NodeID, len(n.cfg.Voters)
	return api.Response{Lease: &answer}, nil
}
