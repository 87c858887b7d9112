package core

import (
	"fmt"
	"slices"
	"time"

	"kraftbridge/internal/bridge/controller"
	"kraftbridge/metadata"
	"kraftbridge/phases"
	"kraftbridge/zkreader"
)

// levelRetry paces asking the brokers for their protocol version.
const levelRetry = time.Second

// mirror is the leader's view of ZooKeeper, and what of it the log still lacks.
type mirror struct {
	// view is nil until ZooKeeper has been read.
	view    *zkreader.View
	problem error
	// queue is being absorbed, in order; pending is next.
	queue   []metadata.Key
	pending metadata.Keys
	// draining awaits the end of the Drain that is under way.
	draining *drainState
	// deferred holds the first read back; see [Core.endDeferral].
	deferred bool

	level        metadata.Level
	levelProblem error
	askingLevel  bool
	askedLevelAt time.Time
}

func (m *mirror) lag() int { return len(m.queue) + len(m.pending) }

func (m *mirror) expect(keys metadata.Keys) {
	if m.pending == nil {
		m.pending = make(metadata.Keys, len(keys))
	}
	m.pending.AddAll(keys)
}

// expectAll covers what the log holds and ZooKeeper does not, which no change will ever name.
func (m *mirror) expectAll(log *metadata.Image) {
	if m.view != nil {
		m.expect(metadata.Between(log, m.view.Image).Keys)
	}
}

// absorbing reports whether changes flow from ZooKeeper into the log.
func (c *Core) absorbing() bool {
	return c.phase() != phases.DualWrite || c.mode() == controller.Adopting
}

// endDeferral lets a new leader read ZooKeeper once the brokers have their full state, or have had their time. They
// have no controller until then, and reading the whole tree would take the machine from telling them.
func (c *Core) endDeferral() {
	l := c.leader
	if l.mirror.deferred && (c.fullStateTold() || c.now.Sub(l.ledAt) > c.cfg.ZooKeeperWait) {
		c.drain(&drainState{})
	}
}

func (c *Core) followed(e Followed) {
	m := &c.leader.mirror
	if e.Err == nil && e.Update.View.ClusterID != c.cfg.ClusterID {
		e.Err = fmt.Errorf("it holds cluster %q, not %s", e.Update.View.ClusterID, c.cfg.ClusterID)
		m.view = nil // its changes are skipped, so start over if ours comes back
	}
	if (e.Err == nil) != (m.problem == nil) {
		c.cfg.Log.Warn().AnErr("cause", e.Err).Bool("readable", e.Err == nil).Msg("ZooKeeper's state has changed")
	}
	if m.problem = e.Err; e.Err != nil {
		return
	}
	first := m.view == nil
	if !first && !slices.Equal(m.view.Findings, e.Update.View.Findings) {
		c.leader.verifier.findingsChanged = true
	}
	m.view = e.Update.View
	c.checkClaim(m.view)
	c.noteBurst(len(e.Update.Keys), burstPause)
	c.leader.verifier.zooKeeperChanged(e.Update.Keys, c.phase())
	switch {
	case !c.absorbing():
	case first:
		m.expectAll(c.ledger.image)
	default:
		m.expect(e.Update.Keys)
	}
}

func (c *Core) levelFound(e LevelFound) {
	m := &c.leader.mirror
	if e.Err != nil && (m.levelProblem == nil || m.levelProblem.Error() != e.Err.Error()) {
		c.cfg.Log.Warn().Err(e.Err).Msg("the copy of ZooKeeper cannot start, because the metadata version is unknown")
	}
	m.askingLevel, m.level, m.levelProblem = false, e.Level, e.Err
}

// startLog writes the metadata version, which must be the first record, and reports whether the log has one.
func (c *Core) startLog(p *proposal) bool {
	m := &c.leader.mirror
	if p.tx.Image().Level() != 0 {
		return true
	}
	if c.cfg.Level != 0 {
		m.level = c.cfg.Level
	}
	if m.level == 0 {
		if !m.askingLevel && c.now.Sub(m.askedLevelAt) >= levelRetry {
			m.askingLevel, m.askedLevelAt = true, c.now
			c.emit(FindLevel{Brokers: m.view.Brokers})
		}
		return false
	}
	return c.record(p, &metadata.FeatureLevelRecord{Name: metadata.FeatureMetadataVersion, Level: int16(m.level)},
		&metadata.ZkMigrationStateRecord{State: metadata.MigrationPre})
}

// record appends a group of the core's own records. What the log refuses shows up as divergence.
func (c *Core) record(p *proposal, records ...metadata.Record) bool {
	err := p.tx.Append(records...)
	if err != nil {
		c.cfg.Log.Error().Err(err).Msg("the log refuses a change")
	}
	return err == nil
}

// absorb brings the log in line with ZooKeeper, a bounded part at a time.
func (c *Core) absorb(p *proposal) {
	m := &c.leader.mirror
	if !c.absorbing() {
		m.queue, m.pending = nil, nil
		return
	}
	if m.view == nil || !c.startLog(p) {
		return
	}
	if len(m.queue) == 0 {
		m.queue, m.pending = m.pending.Sorted(), nil
	}
	adopted := metadata.Keys{}
	for len(m.queue) > 0 && p.tx.NextOffset()-c.ledger.End < proposalRecords {
		key := m.queue[0]
		m.queue = m.queue[1:]
		if c.phase() != phases.DualWrite {
			c.copyKey(p, key)
			continue
		}
		for _, key := range adoptable(p.tx.Image(), m.view, key) {
			if c.copyKey(p, key) {
				adopted.Add(key)
			}
		}
	}
	if len(adopted) > 0 {
		c.leader.controller.Takeover(p.tx, adopted)
		c.leader.progress.adoptedAt = p.tx.NextOffset()
	}
	if c.phase() == phases.Starting && len(m.queue) == 0 {
		p.control.Phase = phases.Mirror
	}
}

// copyKey makes the log agree with ZooKeeper on one key, and reports whether that took records.
func (c *Core) copyKey(p *proposal, key metadata.Key) bool {
	if p.tx.Image().Level() < lowestLevel(key) {
		return false // brokers could not read the record, so this stays a difference
	}
	records := zkreader.Records(p.tx.Image(), c.leader.mirror.view.Image, key, c.cfg.Random)
	return c.record(p, records...) && len(records) > 0
}

func lowestLevel(key metadata.Key) metadata.Level {
	switch key.(type) {
	case metadata.UserKey:
		return metadata.LevelSCRAM
	case metadata.TokenKey:
		return metadata.LevelTokens
	}
	return 0
}

// adoptable narrows a changed key to what brokers may have written after the
// claim. The states of known partitions and the producer ids are the log's own
// by then, and ZooKeeper may hold older ones.
func adoptable(log *metadata.Image, view *zkreader.View, key metadata.Key) []metadata.Key {
	switch key := key.(type) {
	case metadata.ProducerIDsKey:
		return nil
	case metadata.PartitionKey:
		if log.PartitionByKey(key) != nil {
			return nil
		}
		return adoptable(log, view, metadata.TopicKey(key.Topic))
	case metadata.TopicKey:
		return adoptableTopic(log, view, string(key))
	case metadata.ConfigResource:
		if key.Type == metadata.ConfigTopic && view.Image.Topic(key.Name) == nil {
			return nil // it goes or stays with its topic
		}
	}
	return []metadata.Key{key} // guards: late-settings
}

func adoptableTopic(log *metadata.Image, view *zkreader.View, name string) []metadata.Key {
	ours, theirs := log.Topic(name), view.Image.Topic(name)
	if ours == nil {
		return []metadata.Key{metadata.TopicKey(name)}
	}
	if theirs == nil || theirs.ID != ours.ID {
		// Removing a topic deletes its data, so only a request to delete it counts.
		if slices.ContainsFunc(view.Deleting, func(p *metadata.Partition) bool { return p.Topic.ID == ours.ID }) {
			return []metadata.Key{metadata.TopicKey(name)}
		}
		return nil
	}
	var added []metadata.Key
	for partition := range view.Image.PartitionsOf(theirs.ID) {
		if log.Partition(ours.ID, partition.Index) == nil {
			added = append(added, partition.Key())
		}
	}
	return added
}

// drainState is one wish for a current view.
type drainState struct {
	done    bool
	retryAt time.Time
}

// drain reports whether the view holds all that ZooKeeper held at the first call with this state.
func (c *Core) drain(state *drainState) bool {
	m := &c.leader.mirror
	if !state.done && m.draining == nil && !c.now.Before(state.retryAt) {
		m.draining, m.deferred = state, false
		c.emit(Drain{})
	}
	return state.done && m.view != nil
}

func (c *Core) drained(e Drained) {
	m := &c.leader.mirror
	*m.draining = drainState{done: e.Err == nil && m.problem == nil, retryAt: c.now.Add(retryDelay)}
	m.draining = nil
}
