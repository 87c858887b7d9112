package apache

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"kraftbridge/internal/base/wait"
	"kraftbridge/internal/bridge/api"
	nodeconfig "kraftbridge/internal/bridge/config"
	"kraftbridge/internal/kafka/logclient"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/internal/ops/cluster"
	"kraftbridge/internal/ops/compare"
	"kraftbridge/internal/ops/plan"
	zkclient "kraftbridge/internal/zk/client"
	"kraftbridge/kraftwriter"
	"kraftbridge/metadata"
	"kraftbridge/phases"
	"kraftbridge/verify"
	"kraftbridge/zkreader"
)

const (
	pollInterval = 200 * time.Millisecond
	// settlePatience outlasts the settling time of a difference that began with the first look.
	settlePatience = 6 * compare.DefaultSettle
	// readTimeout bounds catching up with either store. The first reading of a large one may take longer.
	readTimeout = 20 * time.Second
)

// watch keeps up with both stores between two looks.
type watch struct {
	conn     *zkclient.Conn
	tail     *zkreader.Tail
	stopTail context.CancelFunc
	view     *zkreader.View // the last that could be read
	follower *logclient.Follower
	tracker  *verify.Tracker
	// moved has what ZooKeeper and the log have changed since the tracker last saw them.
	moved [2]metadata.Keys
	// seen, unless it is nil, gets every look, also those of a roll within a transition.
	seen func(*sight)
}

// sight is the cluster at one moment, and all that is judged.
type sight struct {
	clusterID string
	to        release.Release
	quorum
	// marked is the marker's phase: dual-write while a rollback is under way.
	marked phases.Phase
	// view is nil from the handover's mark on. With away, it is the last that could be read.
	view *zkreader.View
	away error
	// log is nil unless a leader has served it; unread then says why, if there is a leader.
	log    *kraftwriter.Log
	unread error
	// compared means that differences rests on enough looks.
	compared    bool
	differences []verify.Difference
	// brokers has the settings of those that run, if they were asked.
	brokers []plan.BrokerSettings
	// stock is the status of any stock quorum, once nothing of the handover is left.
	stock *api.Status
}

// Close ends the sessions. A later call opens them again.
func (w *watch) Close() {
	w.closeZooKeeper()
	w.closeLog()
}

func (w *watch) closeZooKeeper() {
	if w.tail != nil {
		w.stopTail()
	}
	if w.conn != nil {
		w.conn.Close()
	}
	w.conn, w.tail, w.tracker = nil, nil, nil
}

// closeLog forgets the log too, since the next quorum may be another.
func (w *watch) closeLog() {
	if w.follower != nil {
		w.follower.Close()
	}
	w.follower, w.tracker = nil, nil
}

// settled looks until lag has been told from divergence.
func (c *Controller) settled(ctx context.Context) (s *sight, err error) {
	err = wait.Until(ctx, wait.Options{Patience: settlePatience, Every: pollInterval}, func() (_ string, err error) {
		if s, err = c.look(ctx); err == nil && s.comparable() && !s.compared {
			return "the stores differ", nil
		}
		return "", err
	})
	if errors.As(err, new(wait.Expired)) {
		err = nil
	}
	return s, err
}

// Observed is a status, and what it was made from.
type Observed struct {
	*api.Status
	Brokers []phases.Broker
	// Image is the store's that is the source of truth, or nil if that could not be read.
	Image       *metadata.Image
	Epoch       int32
	ZooKeeperUp bool
}

// Observe is [Controller.Status], once lag has been told from divergence.
func (c *Controller) Observe(ctx context.Context) (Observed, error) {
	s, err := c.settled(ctx)
	if err != nil {
		return Observed{}, err
	}
	return Observed{Status: s.status(), Brokers: s.facts().Brokers, Image: s.truth(), Epoch: s.epoch, ZooKeeperUp: s.away == nil}, nil
}

func (c *Controller) look(ctx context.Context) (*sight, error) {
	s, err := c.lookAtBoth(ctx)
	if err == nil && c.seen != nil {
		c.seen(s)
	}
	return s, err
}

// lookAtBoth reads the controllers first: what ZooKeeper then shows is at least as late.
func (c *Controller) lookAtBoth(ctx context.Context) (s *sight, err error) {
	s = &sight{to: c.To}
	var early error
	if c.Quorum.ClusterID == "" || c.conn == nil {
		early = c.readMarker(ctx, s)
	}
	if s.quorum, err = c.askVoters(ctx); err != nil {
		return nil, err
	}
	c.readLog(ctx, s)
	if s.away = early; early == nil {
		s.away = c.readZooKeeper(ctx, s)
	}
	if errors.As(s.away, new(cluster.OtherCluster)) || errors.Is(s.away, ErrBridge) {
		return nil, s.away
	}
	if s.clusterID = c.Quorum.ClusterID; s.away != nil && s.state() == metadata.MigrationDone {
		s.marked = phases.HandedOver // ZooKeeper may have been retired
	} else if s.view = c.view; s.away != nil && c.view == nil {
		return nil, fmt.Errorf("with Apache's controller the phase is read from ZooKeeper too: %w", s.away)
	}
	if s.past() {
		// A session that stayed would pass for another program's at the decommission.
		defer c.closeZooKeeper()
		if s.view = nil; s.transition() == phases.None {
			s.stock, err = c.stockStatus(ctx, s)
		}
		return s, err
	}
	if s.behind() { // it was read first
		if s.quorum, err = c.askVoters(ctx); err != nil {
			return nil, err
		}
		s.log = nil
		c.readLog(ctx, s)
	}
	c.compare(s)
	if c.Brokers != nil && !s.claimed() && s.phase() != phases.DualWrite {
		if asked, err := c.Brokers.Ask(ctx); err == nil { // it only explains
			s.brokers = asked.Brokers
		}
	}
	return s, ctx.Err()
}

func (c *Controller) stockStatus(ctx context.Context, s *sight) (*api.Status, error) {
	if s.away != nil {
		return c.Quorum.Status(ctx, nil)
	}
	return c.Quorum.Status(ctx, c.conn)
}

// ErrBridge is the error for a cluster that the bridge migrates.
var ErrBridge = errors.New("this cluster is the bridge's: leave out --controller apache, or controller=apache")

// readMarker also ties the controllers to ZooKeeper's cluster.
func (c *Controller) readMarker(ctx context.Context, s *sight) (err error) {
	if c.conn == nil {
		if c.conn, err = zkclient.Connect(ctx, c.ZooKeeper.Connect, c.ZooKeeper.Keys, c.ZooKeeper.Log); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	if err := c.conn.Sync(ctx); err != nil {
		return err
	}
	own := *c.Quorum
	marker, err := own.ExpectClusterOf(ctx, c.conn)
	switch {
	case err != nil:
		return err
	case c.Quorum.ClusterID == "":
		c.Quorum.ClusterID, c.Quorum.Of = own.ClusterID, own.Of
	case c.Quorum.ClusterID != own.ClusterID:
		return cluster.Mismatch("ZooKeeper", own.ClusterID, c.Quorum.Of, c.Quorum.ClusterID)
	}
	if s.marked = ""; marker != nil {
		if s.marked = phases.Phase(marker.Phase); !marker.ForApache() {
			return ErrBridge
		}
	}
	return nil
}

func (c *Controller) readZooKeeper(ctx context.Context, s *sight) (err error) {
	if err := c.readMarker(ctx, s); err != nil || s.past() {
		return err
	}
	if c.tail == nil {
		lasting, stop := context.WithCancel(context.WithoutCancel(ctx))
		if c.tail, err = zkreader.Follow(lasting, c.conn, zkreader.Options{Secrets: c.secrets()}); err != nil {
			stop()
			return err
		}
		c.stopTail, c.view = stop, nil
	}
	if c.view != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, readTimeout+c.tail.PollInterval())
		defer cancel()
	}
	update, err := c.tail.Drain(ctx)
	if err == nil {
		c.view = update.View
		c.note(0, update.Keys)
	}
	return err
}

func (c *Controller) secrets() []string { return nodeconfig.EncoderSecrets(c.ZooKeeper.Keys) }

func (w *watch) note(side int, keys metadata.Keys) {
	if w.moved[side] == nil {
		w.moved[side] = metadata.Keys{}
	}
	if w.tracker != nil {
		w.moved[side].AddAll(keys)
	}
}

func (c *Controller) readLog(ctx context.Context, s *sight) {
	if s.leader() == nil {
		if !slices.ContainsFunc(s.voters, Voter.up) {
			c.closeLog()
		}
		return
	}
	if c.follower == nil {
		c.follower = logclient.Follow(c.Quorum.Dialer, append([]string{s.leader().Address}, c.Quorum.Addresses...))
		c.follower.Expect(c.Quorum.ClusterID)
	} else {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, readTimeout)
		defer cancel()
	}
	log, keys, err := c.follower.CatchUp(ctx)
	switch {
	case err != nil:
		s.unread = err
		c.closeLog()
	case log.Image.Level() == 0:
		s.unread = errors.New("it has no records yet")
	default:
		s.log = log
		c.note(1, keys)
	}
}

func (c *Controller) compare(s *sight) {
	if !s.comparable() {
		c.tracker = nil
		return
	}
	if c.tracker == nil {
		c.tracker = verify.NewTracker(compare.DefaultSettle)
	}
	zk, log := compare.Observe(s.view, s.log)
	zk.Lacks |= verify.PartitionEpochs
	zk.Moved, log.Moved, c.moved = c.moved[0], c.moved[1], [2]metadata.Keys{}
	c.tracker.Observe(time.Now(), zk, log)
	s.compared, s.differences = c.tracker.Decided(), c.tracker.Differences()
}
