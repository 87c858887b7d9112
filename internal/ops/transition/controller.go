package transition

import (
	"context"

	"kraftbridge/internal/bridge/api"
	"kraftbridge/internal/ops/cluster"
	"kraftbridge/internal/ops/roll/lease"
	"kraftbridge/phases"
)

// Controller is what runs a cluster between ZooKeeper and stock controllers: the [Bridge], or Apache's migration controller.
type Controller interface {
	Status(context.Context) (*api.Status, error)
	// Run checks and carries out a transition other than the decommission, or sees an interrupted one through.
	Run(context.Context, phases.Transition, Options) (*Outcome, error)
	// Lease asks for the right to restart the cluster's servers.
	Lease(clusterID string) lease.Ask
	// Close ends any session. A later call opens another.
	Close()
}

// Bridge leaves all the work to the nodes.
type Bridge struct{ Quorum *cluster.Quorum }

// Status does without ZooKeeper.
func (b Bridge) Status(ctx context.Context) (*api.Status, error) { return b.Quorum.Status(ctx, nil) }

// Lease is granted by a majority of the nodes.
func (b Bridge) Lease(clusterID string) lease.Ask {
	return lease.Nodes(b.Quorum.Dialer, b.Quorum.Addresses, clusterID)
}

// Close has nothing to end.
func (Bridge) Close() {}
