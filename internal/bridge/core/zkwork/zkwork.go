// Package zkwork carries out the effects of core that touch ZooKeeper. It
// starts no goroutine, so a node and the simulation run the same code.
package zkwork

import (
	"context"
	"errors"
	"fmt"

	"kraftbridge/dualwrite"
	"kraftbridge/internal/bridge/core"
	"kraftbridge/internal/zk/znode"
	"kraftbridge/verify"
	"kraftbridge/zkreader"
	"kraftbridge/zktree"
)

// Tasks runs the tasks of one term, one at a time.
type Tasks struct {
	Options dualwrite.Options
	// Dump saves the tree and returns the file's path.
	Dump func(zktree.Reader) (string, error)

	writer *dualwrite.Writer
}

// Run carries out a task.
func (t *Tasks) Run(ctx context.Context, session zktree.Session, task core.Task) (done core.TaskDone) {
	switch task.Kind {
	case core.TaskDump:
		done.Path, done.Err = t.Dump(session)
		return done
	case core.TaskDepose:
		task.Owner.MaxControllerEpoch = task.ControllerEpoch
		done.Deposed, done.ControllerEpoch, done.Err = dualwrite.Depose(ctx, session, task.Owner, t.Options)
		return done
	case core.TaskTakeover:
		task.Owner.MaxControllerEpoch, task.Owner.Resigned = task.ControllerEpoch, task.Resigned
		t.writer, done.Err = dualwrite.Takeover(ctx, session, task.Owner, t.Options)
	case core.TaskResume:
		t.writer, done.Err = dualwrite.Resume(ctx, session, task.Owner, task.ControllerEpoch, t.Options)
	case core.TaskWrite:
		done.Overwritten, done.Err = t.writer.Write(ctx, task.Change)
	case core.TaskTidy:
		done.Err = t.writer.Tidy(ctx, task.Image)
	case core.TaskPurge:
		done.Err = t.writer.PurgeNotifications(ctx)
	case core.TaskMark:
		done.Err = t.writer.MarkHandover(ctx)
	case core.TaskRelease:
		done.Err = t.writer.Release(ctx)
	}
	if done.Err == nil {
		done.ControllerEpoch, done.Offset, done.ProducerIDLimit = t.writer.ControllerEpoch(), t.writer.Offset(), t.writer.ProducerIDLimit()
	}
	return done
}

// Read carries out a Drain or a Compare. It reports what the tail has read, and then the result.
func Read(ctx context.Context, tail *zkreader.Tail, read core.Effect, report func(core.Outcome)) {
	compare, compares := read.(core.Compare)
	step := tail.Drain
	if compares && compare.Keys == nil {
		step = tail.Reread
	}
	update, err := step(ctx)
	report(core.Followed{Update: update, Err: err})
	switch {
	case !compares:
		report(core.Drained{Err: err})
	case err != nil:
		report(core.Compared{Err: err})
	default:
		differences := verify.AgainstZooKeeper(update.View.Image, compare.Log, compare.Keys)
		if len(differences) > 0 {
			// They may be the writes of a later leader, whose claim came in the middle of the reading.
			update, err = tail.Drain(ctx)
			report(core.Followed{Update: update, Err: err})
		}
		report(core.Compared{Differences: differences, Err: err})
	}
}

// Vet carries out a Vet. A znode that cannot be read says nothing here; the claim is refused for it.
func Vet(ctx context.Context, session zktree.Session) (v core.Vetted) {
	if v.Err = session.Sync(ctx); v.Err != nil {
		return v
	}
	nodes, err := session.Get(ctx, znode.MarkerPath, znode.MigrationPath, znode.ControllerPath)
	if err != nil {
		return core.Vetted{Err: err}
	}
	brokers, err := session.List(ctx, znode.BrokersPath)
	if err != nil {
		return core.Vetted{Err: err}
	}
	v.Marker, _ = znode.DecodeMarker(nodes[0].Data)
	v.Migration, _ = znode.DecodeMigration(nodes[1].Data)
	controller, err := znode.DecodeController(nodes[2].Data)
	v.Claimed, v.Brokers = nodes[2].Err == nil && err == nil && controller.KRaftEpoch >= 0, len(brokers[0].Names)
	return v
}

// Unclaimed returns why no log may be founded on this ZooKeeper: a second log must never lead.
func Unclaimed(ctx context.Context, session zktree.Session) error {
	if err := session.Sync(ctx); err != nil {
		return err
	}
	marker, _, err := znode.ReadMarker(ctx, session)
	if err != nil {
		return err
	}
	if marker != nil { // guards: unclaimed
		return fmt.Errorf("%s says that log %s owns ZooKeeper, in phase %s; start that log's nodes on their own directories", znode.MarkerPath, marker.LogID, marker.Phase)
	}
	nodes, err := session.Get(ctx, znode.ControllerPath)
	if err != nil {
		return err
	}
	if nodes[0].Err == nil && !nodes[0].Ephemeral {
		return errors.New(znode.ControllerPath + " is held by a KRaft controller; finish or roll back that migration first")
	}
	return nil
}
