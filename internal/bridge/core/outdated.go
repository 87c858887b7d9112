package core

import (
	"fmt"
	"slices"
	"time"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/zk/znode"
	"kraftbridge/phases"
)

// Nodes that come back on older copies of their directories elect a leader like any other. Only those who have seen
// more of the log can tell: ZooKeeper, and the brokers. A leader that finds one stops, and commits that finding, which
// one that is merely deposed cannot do. No leader of the log serves again.

const (
	// continuity is how long after it last knew a serving leader a node still takes its log for the newest.
	continuity = 10 * time.Second
	// hearing is how long any other waits for the brokers' fetches. They try a voter several times a second.
	hearing = 3 * time.Second
)

// Vet reads what ZooKeeper has seen of the log. It may come before Lead, and its Result is stamped with Term.
type Vet struct{ Term uint64 }

// Vetted ends a Vet.
type Vetted struct {
	Err error
	// Marker is nil if no log owns ZooKeeper.
	Marker    *znode.Marker
	Migration znode.Migration
	// Claimed means that a KRaft controller holds /controller.
	Claimed bool
	// Brokers counts those that run in ZooKeeper mode.
	Brokers int
}

// Fetch is where a broker says that it stands.
type Fetch struct {
	Broker int32
	// Offset is the end of its copy, and Epoch that of the last batch.
	Offset int64
	Epoch  int32
	// LeaderEpoch is the latest that it has heard of.
	LeaderEpoch int32
}

func (Vet) effect()     {}
func (Vetted) outcome() {}
func (Fetch) event()    {}

// vetting is what a leader knows of whether its log is the newest.
type vetting struct {
	// since is when it had applied all that earlier leaders committed, and cold that it had not lately known one.
	since time.Time
	cold  bool

	asking  bool
	retryAt time.Time
	// passed means that ZooKeeper has seen nothing that the log lacks. Until then the leader does not claim it.
	passed    bool
	noBrokers bool
	// witnesses are the brokers that hold a part of the log, and no more.
	witnesses map[int32]bool

	announced bool
	// outdated is the finding, until it is committed.
	outdated string
}

func (c *Core) outdated() bool {
	return c.ledger.Control.Outdated != "" || c.leader != nil && c.leader.vetting.outdated != ""
}

func (c *Core) askZooKeeper() {
	if v := &c.leader.vetting; !v.passed && !v.asking && !c.now.Before(v.retryAt) {
		v.asking = true
		c.emit(Vet{Term: c.leader.term})
	}
}

// mayAnnounce holds back the term's epoch, since a broker dies on hearing of a second leader in one epoch.
func (c *Core) mayAnnounce() bool {
	v := &c.leader.vetting
	if v.since.IsZero() {
		v.since, v.cold = c.now, c.ledger.End > 0 && c.now.Sub(c.servedAt) > continuity
	}
	if c.askZooKeeper(); !v.cold { // guards: cold-start
		return true
	}
	unfenced, unheard := 0, 0
	for broker := range c.ledger.image.Brokers() {
		if !broker.Fenced {
			unfenced++
			if !v.witnesses[broker.BrokerID] {
				unheard++
			}
		}
	}
	if c.now.Sub(v.since) < hearing {
		return unheard == 0 && (unfenced > 0 || v.noBrokers) && (v.passed || c.leader.owner.problem != nil)
	}
	return v.passed || unfenced == 0 || len(v.witnesses) > 0
}

func (c *Core) vetted(e Vetted) {
	v, m := &c.leader.vetting, e.Migration
	v.asking, v.retryAt = false, c.now.Add(retryDelay)
	switch c.leader.owner.problem = e.Err; {
	case e.Err != nil:
	case e.Marker == nil || e.Marker.LogID != c.founding.LogID || m.Controller.KRaftEpoch == znode.Forced: // guards: zookeeper-witness
		v.passed, v.noBrokers = true, e.Brokers == 0 // the claim is refused for that reason
	case c.lacks(m.Offset, m.Epoch):
		c.findOutdated(fmt.Sprintf("ZooKeeper holds it up to offset %d of epoch %d", m.Offset, m.Epoch))
	case c.lacks(0, m.Controller.KRaftEpoch), e.Claimed && c.phase() != phases.DualWrite && c.transition() == phases.None:
		c.findOutdated(fmt.Sprintf("it has claimed ZooKeeper in epoch %d", m.Controller.KRaftEpoch))
	default:
		v.passed, v.noBrokers = true, e.Brokers == 0
	}
}

func (c *Core) noteFetch(e Fetch) {
	l := c.leader
	if l == nil || c.ledger.term != l.term || c.ledger.sealed() || c.outdated() {
		return
	}
	if c.Log().Foreign(e.Offset, e.Epoch) {
		c.noteTrouble(e.Broker, "holds the metadata log of an earlier quorum",
			"stop it, delete __cluster_metadata-0 from its metadata log directory, and start it")
	}
	// A broker that does not serve may have come with any disk, and must not be able to stop the quorum.
	v, broker := &l.vetting, c.ledger.image.Broker(e.Broker)
	if broker == nil && v.announced || broker != nil && broker.Fenced { // guards: broker-witness
		return
	}
	// A standby may apply the announcement, and tell of it, before the leader does.
	ours := v.announced && e.LeaderEpoch == c.epochOf(l.term)
	switch {
	case c.lacks(e.Offset, e.Epoch):
		c.findOutdated(fmt.Sprintf("broker %d holds it up to offset %d of epoch %d", e.Broker, e.Offset, e.Epoch))
	case !ours && c.lacks(0, e.LeaderEpoch):
		c.findOutdated(fmt.Sprintf("broker %d has heard of its epoch %d", e.Broker, e.LeaderEpoch))
	case broker != nil && e.Epoch > c.founding.EpochBase:
		v.witnesses[e.Broker] = true
	}
}

// lacks reports whether a position is of this log's epochs, and not in it.
func (c *Core) lacks(offset int64, epoch int32) bool {
	epochs, end := c.ledger.Epochs, c.ledger.End
	i := slices.IndexFunc(epochs, func(e epochStart) bool { return e.Epoch == epoch })
	if i < 0 {
		forgotten := len(epochs) > keptEpochs && epoch < epochs[0].Epoch
		return epoch > c.founding.EpochBase && !forgotten
	}
	if i+1 < len(epochs) {
		end = epochs[i+1].Start
	}
	return offset > end
}

// findOutdated ends all that the leader does but for committing the finding.
func (c *Core) findOutdated(witness string) {
	old := c.leader
	c.resign()
	c.leader = newLeader(old.term)
	c.leader.proposing = old.proposing
	c.leader.vetting.outdated = fmt.Sprintf("%s, and the nodes' copy ends at offset %d of epoch %d", witness, c.ledger.End, c.ledger.epoch())
}

func (c *Core) commitOutdated() {
	if next := c.ledger.Control; next.Outdated == "" && !c.leader.proposing {
		next.Outdated = c.leader.vetting.outdated
		c.propose(next, nil, c.ledger.Written)
	}
}

func (c *Core) outdatedProblem() problem.Problem {
	return problem.Problem{
		Subject: "the log", Message: "is older than it once was, as after a restore, and serves nobody: " + c.ledger.Control.Outdated,
		Remedy: "stop every node for good, and run `migrator rollback --force`, which changes nothing if there was no takeover",
	}
}
