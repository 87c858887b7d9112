package transition

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"kraftbridge/dualwrite"
	"kraftbridge/internal/base/wait"
	"kraftbridge/internal/ops/transition/salvage"
	"kraftbridge/internal/zk/znode"
	"kraftbridge/metadata"
	"kraftbridge/phases"
	"kraftbridge/zkreader"
	"kraftbridge/zktree"
)

// obeyPatience is how long brokers may take to act on the new controller's states.
const obeyPatience = time.Minute

// ForcedRollback gives ZooKeeper back to the brokers without the quorum, which is lost.
type ForcedRollback struct {
	Tree zktree.Session
	// Voters are asked besides those that the marker names.
	Voters  []string
	Brokers *salvage.Brokers
	// Stopped are the brokers that the operator knows to have stopped since the loss. They are neither asked nor awaited.
	Stopped []int32
	// Apache means that the lost quorum was Apache's, which has left no marker.
	Apache bool

	found forceFacts
}

// Run checks and carries it out. A rerun finishes an interrupted one.
func (f *ForcedRollback) Run(ctx context.Context, o Options) (*Outcome, error) {
	outcome := &Outcome{}
	proceed, err := o.Check(ctx, outcome, func() error { return f.evaluate(ctx, outcome) })
	if !proceed {
		return outcome, err
	}
	// The operator may have taken long to answer.
	switch err := f.evaluate(ctx, outcome); {
	case err != nil, outcome.Done && f.found.view.ControllerEpoch < salvage.EpochMargin:
		return outcome, err
	case outcome.Done: // an earlier run has released the claim, and may not have seen the end
		return outcome, f.confirm(ctx, outcome, o.Progress)
	}
	if !outcome.Ready() {
		return outcome, fmt.Errorf("nothing was changed: %s", outcome.Problems()[0])
	}
	if f.found.superseded() {
		err = f.removeLeftovers(ctx, o.Progress)
	} else {
		err = f.reclaim(ctx, o.Progress)
	}
	if err != nil {
		return outcome, err
	}
	if outcome.Phase = phases.Mirror; f.Apache {
		outcome.Phase = phases.Starting
	}
	return outcome, f.confirm(ctx, outcome, o.Progress)
}

// reclaim takes the claim from the lost log, mends the states under it, and releases it.
func (f *ForcedRollback) reclaim(ctx context.Context, progress func(string)) error {
	marker, epoch := f.found.marker, f.found.view.ControllerEpoch
	if f.found.view.KRaftControllerEpoch != znode.Forced {
		if epoch += salvage.EpochMargin; marker.ForApache() {
			epoch += max(0, f.found.view.KRaftControllerEpoch) // Apache stamps each state with that
		}
	}
	if f.found.unmarked {
		if err := dualwrite.Create(ctx, f.Tree, znode.MarkerPath, marker.Encode()); err != nil {
			return err
		}
	}
	acls, err := f.Tree.ACLs(ctx, znode.MarkerPath)
	if err != nil {
		return err
	}
	options := dualwrite.Options{SetACL: slices.ContainsFunc(acls[0], func(a zktree.ACL) bool { return a.Scheme != "world" })}
	owner := dualwrite.Owner{ClusterID: marker.ClusterID, LogID: marker.LogID, NodeID: znode.Forced, Epoch: znode.Forced, Controllers: marker.Controllers}
	writer, err := dualwrite.Resume(ctx, f.Tree, owner, epoch, options)
	if err != nil {
		return err
	}
	if !f.found.statesWritten {
		// The offset is written last, so its epoch tells a rerun that the brokers, which may have restarted since, were heard.
		change := dualwrite.Change{Delta: metadata.Between(f.found.view.Image, f.found.states.Image), Offset: writer.Offset(), Epoch: znode.Forced}
		if _, err := writer.Write(ctx, change); err != nil {
			return fmt.Errorf("%w; restart no broker, and run the command again", err)
		}
		progress(fmt.Sprintf("wrote the states of %d partitions; %d were stale in ZooKeeper", f.found.view.Image.PartitionCount(), len(f.found.states.Corrected)))
	}
	if err := f.awaitZooKeeperMode(ctx, progress); err != nil {
		return err
	}
	if alive := f.answeringVoters(ctx, marker); len(alive) > 0 {
		return fmt.Errorf("%s; stop it for good, and run the command again", alive[0])
	}
	return writer.Release(ctx)
}

// awaitZooKeeperMode keeps a ZooKeeper controller from giving away the partitions that a KRaft broker still leads.
func (f *ForcedRollback) awaitZooKeeperMode(ctx context.Context, progress func(string)) error {
	holders := f.found.view.Image.ReplicaHolders()
	if f.found.states != nil {
		holders = f.found.states.Image.ReplicaHolders()
	}
	var awaited []int32
	err := wait.Until(ctx, wait.Options{Patience: wait.Forever, Every: pollInterval, Progress: progress}, func() (string, error) {
		registered, err := registeredBrokers(ctx, f.Tree)
		if errors.Is(err, zktree.ErrConnectionLost) {
			return "waiting for ZooKeeper", nil
		}
		awaited = slices.DeleteFunc(slices.Clone(holders), func(id int32) bool {
			return slices.Contains(registered, id) || slices.Contains(f.Stopped, id) && !f.Brokers.Listens(ctx, id)
		})
		if err != nil || len(awaited) == 0 {
			return "", err
		}
		return fmt.Sprintf("waiting for brokers %v: restart each now with the properties from `migrator config rollback`; name any that stays down in --stopped", awaited), nil
	})
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("stopped waiting for brokers %v; run the command again to finish: %w", awaited, err)
	}
	return err
}

// removeLeftovers is all that is left to do once a broker has made itself the controller.
func (f *ForcedRollback) removeLeftovers(ctx context.Context, progress func(string)) error {
	if err := f.awaitZooKeeperMode(ctx, progress); err != nil {
		return err
	}
	ops := []zktree.Op{{Kind: zktree.OpDelete, Path: znode.MarkerPath, Version: f.found.markerVersion}}
	nodes, err := f.Tree.Get(ctx, znode.MigrationPath)
	if err != nil {
		return err
	}
	if nodes[0].Err == nil {
		ops = append(ops, zktree.Op{Kind: zktree.OpDelete, Path: znode.MigrationPath, Version: nodes[0].Version})
	}
	return f.Tree.Multi(ctx, ops...)
}

// confirm waits for a controller, and for the running brokers to obey it.
func (f *ForcedRollback) confirm(ctx context.Context, outcome *Outcome, progress func(string)) error {
	err := wait.Retry(ctx, wait.Options{Patience: obeyPatience, Every: recheckInterval}, func() (again bool, _ error) {
		view, err := zkreader.Read(ctx, f.Tree, zkreader.Options{})
		if err != nil {
			return false, fmt.Errorf("the claim is released, but no controller was seen: %w", err)
		}
		witnesses, err := f.Brokers.Ask(ctx, view.Image)
		switch behind := salvage.Behind(view.Image, witnesses); {
		case view.Controller < 0:
			return true, errors.New("the claim is released, but no broker has become the controller; start the brokers in ZooKeeper mode")
		case err != nil:
			return true, fmt.Errorf("broker %d is the controller, but not every broker could be checked: %w", view.Controller, err)
		case len(behind) > 0:
			return true, fmt.Errorf("broker %d is the controller, but brokers %v have not taken its states; restart the controller first, "+
				"then those that are still behind, one at a time in ZooKeeper mode", view.Controller, behind)
		}
		progress(fmt.Sprintf("broker %d is the controller", view.Controller))
		outcome.Notes = append(outcome.Notes, "never start the old nodes again; to migrate anew, start nodes on empty directories")
		return false, nil
	})
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("the claim is released; stopped waiting for a controller: %w", context.Cause(ctx))
	}
	return err
}

// registeredBrokers lists the brokers that run in ZooKeeper mode.
func registeredBrokers(ctx context.Context, tree zktree.Reader) (ids []int32, err error) {
	listings, err := tree.List(ctx, znode.BrokersPath)
	if err != nil {
		return nil, err
	}
	for _, name := range listings[0].Names {
		if id, ok := znode.ParseID(name); ok {
			ids = append(ids, id)
		}
	}
	return ids, nil
}
