package apache

import (
	"context"

	"github.com/rs/zerolog"

	"kraftbridge/internal/ops/cluster"
	"kraftbridge/internal/ops/clusterfile"
)

// Of returns the controller of a cluster file. own does the actions where the file names no hook for them, and may be nil.
func Of(file *clusterfile.File, quorum *cluster.Quorum, logins clusterfile.Logins, own Act, log zerolog.Logger) *Controller {
	c := &Controller{
		Quorum: quorum, ZooKeeper: cluster.ZooKeeper{Connect: file.ZooKeeper, Keys: logins.Controllers, Log: log},
		Voters: file.Nodes.Voters, To: file.To, Dump: DumpIn(file.StateDir),
	}
	switch {
	case file.OwnsNodes():
		c.Act = own
	case len(file.ControllerHook) > 0:
		c.Act = func(ctx context.Context, action Action, v Voter) error {
			return Hook(file.ControllerHook, quorum.ClusterID, c.To)(ctx, action, v)
		}
	}
	return c
}
