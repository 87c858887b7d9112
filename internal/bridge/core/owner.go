package core

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"kraftbridge/dualwrite"
	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/bridge/controller"
	"kraftbridge/internal/zk/znode"
	"kraftbridge/metadata"
	"kraftbridge/phases"
	"kraftbridge/zkreader"
)

const (
	// purgeInterval paces the removal of old notifications.
	purgeInterval = 5 * time.Minute
	// keptOverwrites bounds the overwritten znodes that status names.
	keptOverwrites = 20
)

// owner is the leader's hold on ZooKeeper.
type owner struct {
	// claimed means that this term's claim stands.
	claimed         bool
	controllerEpoch int32
	producerIDLimit int64
	// lost is why the log no longer owns ZooKeeper. It lasts until a rollback.
	lost error

	// task is under way, and then is what follows its end.
	task    TaskKind
	then    func(TaskDone)
	problem error
	retryAt time.Time

	// blindDrain comes before a write without a backlog.
	blindDrain *drainState
	// wroteOnce is set by the term's first write, which reserves producer ids.
	wroteOnce   bool
	purgedAt    time.Time
	overwritten []problem.Problem
}

func (c *Core) producerIDLimit() int64 {
	return max(c.ledger.Control.ProducerIDLimit, c.leader.owner.producerIDLimit)
}

func (c *Core) zooKeeperProblem() error {
	return cmp.Or(c.leader.mirror.problem, c.leader.owner.problem)
}

// zooKeeperBehind reports whether changes have waited for ZooKeeper long
// enough. They then stop waiting, until it has caught up.
func (c *Core) zooKeeperBehind() bool {
	b := &c.ledger.backlog
	return c.zooKeeperProblem() != nil || c.leader.owner.lost != nil || !b.empty() && c.now.Sub(b.steps[0].at) > c.cfg.ZooKeeperWait
}

// idle reports whether a task may start.
func (c *Core) idle() bool {
	return c.leader.vetting.passed && c.leader.owner.task == "" && !c.now.Before(c.leader.owner.retryAt)
}

// run starts a task unless another is under way. then follows only a success.
func (c *Core) run(task Task, then func(TaskDone)) {
	if !c.idle() {
		return
	}
	task.Owner = dualwrite.Owner{
		ClusterID: c.cfg.ClusterID, LogID: c.founding.LogID, NodeID: c.cfg.NodeID,
		Epoch: c.ledger.epoch(), Controllers: c.cfg.Addresses,
	}
	c.leader.owner.task, c.leader.owner.then = task.Kind, then
	c.emit(task)
}

func (c *Core) taskDone(e TaskDone) {
	o := &c.leader.owner
	kind, then := o.task, o.then
	o.task, o.then = "", nil
	switch {
	case e.Err == nil:
		o.problem = nil
		o.producerIDLimit = max(o.producerIDLimit, e.ProducerIDLimit)
		then(e)
	case kind == TaskDump:
		c.failCommands(phases.Takeover, fmt.Errorf("nothing was changed, because the dump failed: %w", e.Err))
	case errors.Is(e.Err, dualwrite.ErrNotOwner):
		c.loseClaim(e.Err)
	case kind == TaskPurge:
		c.cfg.Log.Warn().Err(e.Err).Msg("old notifications could not be removed")
	default:
		if o.problem == nil {
			c.cfg.Log.Warn().Err(e.Err).Str("task", string(kind)).Msg("cannot write to ZooKeeper; will keep trying")
		}
		o.problem, o.retryAt = fmt.Errorf("%s: %w", kind, e.Err), c.now.Add(retryDelay)
	}
}

// checkClaim notices another controller. An idle leader would otherwise learn of it only from its next write.
func (c *Core) checkClaim(view *zkreader.View) {
	switch o := &c.leader.owner; {
	case !o.claimed || c.lettingGo() || view.ControllerEpoch <= o.controllerEpoch:
	case view.KRaftControllerEpoch < 0:
		c.loseClaim(fmt.Errorf("a broker has become the controller, at controller epoch %d", view.ControllerEpoch))
	case view.KRaftControllerEpoch != c.ledger.epoch():
		c.loseClaim(fmt.Errorf("node %d has claimed ZooKeeper, at controller epoch %d", view.Controller, view.ControllerEpoch))
	}
}

func (c *Core) loseClaim(why error) {
	c.cfg.Log.Error().Err(why).Msg("this log does not own ZooKeeper, and will not act as the controller")
	o := &c.leader.owner
	o.claimed, o.lost, o.problem = false, why, nil
}

func (c *Core) claimed(e TaskDone) {
	o := &c.leader.owner
	o.claimed, o.controllerEpoch, o.purgedAt = true, e.ControllerEpoch, c.now
	c.cfg.Log.Info().Int32("controller_epoch", e.ControllerEpoch).Msg("claimed ZooKeeper")
}

// driveOwner keeps ZooKeeper claimed and in step with the log.
func (c *Core) driveOwner() {
	o, b := &c.leader.owner, &c.ledger.backlog
	if c.phase() != phases.DualWrite || o.lost != nil || c.lettingGo() || !c.idle() {
		return
	}
	switch {
	case !o.claimed:
		c.run(Task{Kind: TaskResume, ControllerEpoch: c.ledger.Control.ControllerEpoch}, func(e TaskDone) {
			c.claimed(e)
			b.advance(min(e.Offset, c.ledger.End))
		})
	case b.blind():
		c.rewriteAll()
	case !b.empty():
		c.write(merge(b.steps), c.ledger.End, nil)
	case !o.wroteOnce:
		c.write(&metadata.Delta{Before: c.ledger.image, After: c.ledger.image, Keys: metadata.Keys{}}, c.ledger.End, nil)
	case c.now.Sub(o.purgedAt) >= purgeInterval:
		o.purgedAt = c.now
		c.run(Task{Kind: TaskPurge}, func(TaskDone) {})
	}
}

// write takes ZooKeeper to the log's state at offset.
func (c *Core) write(delta *metadata.Delta, offset int64, then func()) {
	o := &c.leader.owner
	if !c.idle() {
		return
	}
	c.noteBurst(len(delta.Keys), time.Duration(len(delta.Keys))*ownBurstPause)
	c.ledger.backlog.pinned = offset
	change := dualwrite.Change{Delta: delta, Offset: offset, Epoch: c.ledger.epoch(), Adopting: c.mode() == controller.Adopting}
	c.run(Task{Kind: TaskWrite, Change: change}, func(e TaskDone) {
		o.wroteOnce = true
		c.ledger.backlog.advance(offset)
		for _, path := range e.Overwritten {
			c.noteOverwrite(path, "held a value that the controller had not written")
		}
		if then != nil {
			then()
		}
	})
}

// rewriteAll stands in for a backlog that was lost in a snapshot: whatever
// differs is written. That cannot tell lag from another program's write, so it
// names what it changes.
func (c *Core) rewriteAll() {
	if !c.drain(c.leader.owner.blindDrain) {
		return
	}
	delta := differing(c.leader.mirror.view.Image, c.ledger.image)
	c.write(delta, c.ledger.End, func() {
		for _, key := range delta.Keys.Sorted() {
			c.noteOverwrite(znode.PathOf(key), "differed from the log after a change of leader")
		}
	})
}

func (c *Core) noteOverwrite(path, why string) {
	o := &c.leader.owner
	c.cfg.Log.Warn().Str("path", path).Msg("overwrote a znode that " + why)
	o.overwritten = append(o.overwritten[max(0, len(o.overwritten)-keptOverwrites+1):], problem.Problem{
		Subject: path, Message: fmt.Sprintf("%s, and was overwritten at %s", why, c.now.UTC().Format(time.RFC3339)),
		Remedy: "if a program still writes to ZooKeeper, move it to Kafka's admin API",
	})
}
