package apache

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"kraftbridge/dualwrite"
	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/base/wait"
	"kraftbridge/internal/kafka/logclient"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/transport"
	"kraftbridge/internal/ops/compare"
	"kraftbridge/internal/ops/transition/salvage"
	"kraftbridge/internal/zk/znode"
	"kraftbridge/kraftwriter"
	"kraftbridge/metadata"
	"kraftbridge/phases"
	"kraftbridge/verify"
	"kraftbridge/zkreader"
	"kraftbridge/zktree"
)

const (
	// drained is the epoch in /migration once ZooKeeper holds the whole log. A forced rollback writes the next one.
	drained = znode.Forced - 1
	// followInterval is far less than a controller takes to shut down.
	followInterval = 10 * time.Millisecond
	// zooKeeperPatience outlasts an election there. The cluster has no controller meanwhile, so giving up helps nobody.
	zooKeeperPatience = 2 * time.Minute
)

// rollBack also clears away what an attempt has left that never got as far as the copy.
func (j *job) rollBack(ctx context.Context, s *sight) error {
	if !j.outcome.Done {
		if err := j.release(ctx, s); err != nil {
			return err
		}
	}
	j.begin(stepElect)
	s, err := j.awaitThat(ctx, "no broker is the controller yet", func(s *sight) bool {
		return s.view != nil && s.away == nil && !s.claimed() && s.view.Controller >= 0
	})
	if err != nil {
		return err
	}
	j.progress(fmt.Sprintf("broker %d is the controller", s.view.Controller))
	j.begin(stepRemove)
	j.outcome.Phase = phases.Starting
	for _, v := range s.voters {
		if transport.Listens(ctx, v.Address) == nil {
			return fmt.Errorf("%s accepts connections, although ZooKeeper is the brokers'; run the command again", v)
		}
		err = errors.Join(err, j.act(ctx, Remove, v))
	}
	if err != nil && !j.outcome.Done { // a host may be lost
		j.outcome.Notes, err = append(j.outcome.Notes, "run this again to empty the rest: "+err.Error()), nil
	}
	return err
}

func (j *job) release(ctx context.Context, s *sight) error {
	migration, err := j.migration(ctx)
	if err != nil {
		return err
	}
	if s.claimed() && migration.Epoch == znode.Forced {
		return errors.New("a forced rollback has taken the claim: run `migrator rollback --force` again")
	}
	if s.marked == "" {
		if err := j.mark(ctx, s, phases.DualWrite); err != nil {
			return err
		}
	}
	written := s.claimed() && migration.Epoch == drained
	if s.needsLog() && !written && s.state() != metadata.MigrationDualWrite {
		if s, err = j.revive(ctx, s); err != nil {
			return err
		}
	}
	if problems := s.inTheWay(); len(problems) > 0 && !written {
		return j.giveUp(ctx, s, problems[0])
	}
	j.begin(stepStop)
	last := *s
	if last.log, err = j.stopAll(ctx, s); err != nil {
		return fmt.Errorf("%w; the cluster may have no controller until this command is run again", err)
	}
	if problems := last.inTheWay(); len(problems) > 0 && !written { // such as a broker that has just started in KRaft mode
		return j.giveUp(ctx, s, problems[0])
	}
	// The cluster has no controller now, and the claim fences the writes, so neither an interrupt nor a lost lease ends this.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*zooKeeperPatience)
	defer cancel()
	j.begin(stepDrain)
	err = wait.Retry(ctx, wait.Options{Patience: zooKeeperPatience, Every: pollInterval}, func() (bool, error) {
		err := j.giveBack(ctx, last.log)
		return errors.Is(err, zktree.ErrConnectionLost), err
	})
	if err != nil {
		return fmt.Errorf("%w; the cluster has no controller until this command is run again, or with --force", err)
	}
	return nil
}

// giveUp returns to dual-write, unless the claim has been taken from Apache.
func (j *job) giveUp(ctx context.Context, s *sight, why problem.Problem) error {
	if s.view.KRaftControllerEpoch == znode.Forced {
		return fmt.Errorf("%s; the claim has been taken from Apache, so stop the controllers and run `migrator rollback --force`", why)
	}
	s, err := j.look(ctx)
	if err == nil && s.needsLog() {
		_, err = j.revive(ctx, s)
	}
	return errors.Join(fmt.Errorf("the rollback is given up: %s", why.Sentence()), err, j.unmark(ctx))
}

// mark says in ZooKeeper that a transition has begun.
func (j *job) mark(ctx context.Context, s *sight, phase phases.Phase) error {
	j.begin(stepMark)
	if s.marked != "" { // of a rollback that came too late
		if err := j.unmark(ctx); err != nil {
			return err
		}
	}
	marker := znode.Marker{ClusterID: j.Quorum.ClusterID, Phase: string(phase), Controllers: j.Quorum.Addresses}
	return dualwrite.Create(ctx, j.conn, znode.MarkerPath, marker.Encode())
}

func (j *job) unmark(ctx context.Context) error {
	return j.conn.Multi(ctx, zktree.Op{Kind: zktree.OpDelete, Path: znode.MarkerPath, Version: zktree.AnyVersion})
}

func (j *job) migration(ctx context.Context) (znode.Migration, error) {
	nodes, err := j.conn.Get(ctx, znode.MigrationPath)
	if err != nil {
		return znode.Migration{}, err
	}
	return znode.DecodeMigration(nodes[0].Data)
}

// revive is for a rollback that was cut short with the controllers stopped: only they can tell the log's end.
func (j *job) revive(ctx context.Context, s *sight) (*sight, error) {
	for _, v := range slices.DeleteFunc(slices.Clone(s.voters), Voter.up) {
		if err := j.act(ctx, Start, v); err != nil { // a majority will do
			j.progress(err.Error())
		}
	}
	return j.awaitThat(ctx, "the controllers have no leader", func(s *sight) bool { return s.log != nil })
}

// stopAll returns the log's last state, or nil if it was not read. Apache acknowledges a change before ZooKeeper has
// it. Once the followers are gone nothing more is committed, and the leader still serves what was.
func (j *job) stopAll(ctx context.Context, s *sight) (log *kraftwriter.Log, err error) {
	if log = s.log; log != nil {
		following, stop := context.WithCancel(ctx)
		last := make(chan *kraftwriter.Log, 1)
		go func() { last <- follow(following, j.follower, s.log) }()
		defer func() {
			stop()
			log = <-last
			j.closeLog()
		}()
	}
	var stopped []string
	// Those that are down come first, while a failure still costs nothing. A minority on lost hosts can never lead.
	down := slices.DeleteFunc(slices.Clone(s.voters), func(v Voter) bool { return v.up() || transport.Listens(ctx, v.Address) == nil })
	for _, v := range down {
		if err := j.act(ctx, Stop, v); err != nil && 2*len(down) >= len(s.voters) {
			return nil, err
		} else if err != nil {
			j.outcome.Notes = append(j.outcome.Notes, "empty its directory before it starts again: "+err.Error())
		}
		stopped = append(stopped, v.Address)
	}
	for len(stopped) < len(s.voters) {
		q, err := j.askVoters(ctx)
		if err != nil {
			return nil, err
		}
		order := q.leaderLast()
		v := order[slices.IndexFunc(order, func(v Voter) bool { return !slices.Contains(stopped, v.Address) })]
		if err := j.stop(ctx, v); err != nil {
			return nil, err
		}
		stopped = append(stopped, v.Address)
	}
	return log, nil
}

func follow(ctx context.Context, follower *logclient.Follower, last *kraftwriter.Log) *kraftwriter.Log {
	for wait.For(ctx, followInterval) == nil {
		if log, _, err := follower.CatchUp(ctx); err == nil && log.EndOffset > last.EndOffset {
			last = log
		}
	}
	return last
}

// stop counts anything that accepts a connection as running: a paused process does, and can wake.
func (j *job) stop(ctx context.Context, v Voter) error {
	if err := j.act(ctx, Stop, v); err != nil {
		return err
	}
	return wait.Until(ctx, wait.Options{Patience: wait.Forever, Every: pollInterval}, func() (string, error) {
		if transport.Listens(ctx, v.Address) == nil {
			return "it runs", nil
		}
		return "", ctx.Err()
	})
}

// giveBack may be repeated.
func (j *job) giveBack(ctx context.Context, log *kraftwriter.Log) error {
	if err := j.conn.Sync(ctx); err != nil {
		return err
	}
	update, err := j.tail.Drain(ctx)
	if err != nil {
		return err
	}
	view := update.View
	if j.view = view; view.KRaftControllerEpoch < 0 {
		j.begin(stepRelease)
		return j.removeLeftovers(ctx)
	}
	writer, err := j.claim(ctx, view)
	if err != nil {
		return err
	}
	migration, err := j.migration(ctx)
	if err == nil && view.MigrationOffset > 0 && migration.Epoch != drained {
		err = j.drain(ctx, writer, view, log)
	}
	if err != nil {
		return err
	}
	j.begin(stepRelease)
	return writer.Release(ctx)
}

// claim takes an epoch above every one that Apache has stamped on a partition's state, which are its own leader epochs.
// A ZooKeeper controller of a lower one would give those partitions no leader (KAFKA-20488).
func (j *job) claim(ctx context.Context, view *zkreader.View) (*dualwrite.Writer, error) {
	epoch := view.ControllerEpoch
	if view.KRaftControllerEpoch != znode.Forced {
		epoch = max(epoch, view.KRaftControllerEpoch) + salvage.EpochMargin
	}
	secured, err := dualwrite.Secured(ctx, j.conn)
	if err != nil {
		return nil, err
	}
	owner := dualwrite.Owner{ClusterID: view.ClusterID, NodeID: znode.Forced, Epoch: znode.Forced, Controllers: j.Quorum.Addresses}
	return dualwrite.Resume(ctx, j.conn, owner, epoch, dualwrite.Options{SetACL: secured, Secrets: j.secrets()})
}

// drain also makes each state's znode version its partition epoch, which Apache does not: running brokers would
// otherwise ignore the new controller, or be refused by it.
func (j *job) drain(ctx context.Context, writer *dualwrite.Writer, view *zkreader.View, log *kraftwriter.Log) error {
	if log == nil || log.Image.MigrationState() != metadata.MigrationDualWrite || log.EndOffset <= view.MigrationOffset {
		return errors.New("the end of the controllers' log was not seen")
	}
	zk, last := compare.Observe(view, log)
	delta := &metadata.Delta{Before: view.Image, After: log.Image, Keys: metadata.Keys{}}
	for _, d := range verify.Compare(zk.Side, last.Side, nil) {
		if resource, is := d.Key.(metadata.ConfigResource); is && len(j.secrets()) == 0 && hasPassword(log.Image, resource) {
			j.outcome.Notes = append(j.outcome.Notes, "set this again, since without password.encoder.secret it could not be written: "+d.String())
			continue
		}
		delta.Keys.Add(d.Key)
	}
	_, err := writer.Write(ctx, dualwrite.Change{Delta: delta, Offset: log.EndOffset, Epoch: drained})
	if err == nil {
		j.progress(fmt.Sprintf("ZooKeeper holds the log up to offset %d; %d resources had to be written", log.EndOffset, len(delta.Keys)))
	}
	return err
}

func hasPassword(image *metadata.Image, resource metadata.ConfigResource) bool {
	return resource.Type == metadata.ConfigBroker && slices.ContainsFunc(slices.Collect(maps.Keys(image.Config(resource))), props.IsSecret)
}

// removeLeftovers is all that is left to do where the brokers have a controller. If Apache has stamped a higher epoch
// than that one's, they must elect another.
func (j *job) removeLeftovers(ctx context.Context) error {
	nodes, err := j.conn.Get(ctx, znode.ControllerEpochPath, znode.ControllerPath, znode.MigrationPath, znode.MarkerPath)
	if err != nil {
		return err
	}
	epoch, _ := znode.DecodeControllerEpoch(nodes[0].Data) // the view has read both
	migration, _ := znode.DecodeMigration(nodes[2].Data)
	var ops []zktree.Op
	spent := nodes[2:]
	if stamped := migration.Controller.KRaftEpoch; migration.Offset > 0 && stamped > epoch && stamped != znode.Forced {
		ops, spent = []zktree.Op{{Kind: zktree.OpSet, Path: nodes[0].Path, Data: fmt.Append(nil, stamped+1), Version: nodes[0].Version}}, nodes[1:]
	}
	for _, node := range spent {
		if node.Err == nil {
			ops = append(ops, zktree.Op{Kind: zktree.OpDelete, Path: node.Path, Version: node.Version})
		}
	}
	if len(ops) == 0 {
		return nil
	}
	return j.conn.Multi(ctx, ops...)
}
