package core

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/bridge/api"
	"kraftbridge/internal/zk/znode"
	"kraftbridge/phases"
)

func (c *Core) status() *api.Status {
	s := api.NewStatus(c.phase(), c.cfg.ClusterID)
	s.NodeID, s.Transition, s.EndOffset, s.Target = c.cfg.NodeID, c.transition(), c.ledger.End, c.cfg.Target
	if at := c.ledger.Control.RolledBackAt; at != 0 {
		s.RolledBackAt = time.UnixMilli(at).UTC()
	}
	for i, id := range c.cfg.Voters {
		s.Voters = append(s.Voters, api.Voter{ID: id, Address: c.cfg.Addresses[i], Up: id == c.cfg.NodeID})
	}
	if c.leader != nil && c.leader.controller != nil {
		c.leaderStatus(s)
		return s
	}
	if c.exported {
		s.Phase, s.Transition = phases.HandedOver, phases.None
	}
	s.Describe(phases.Facts{Phase: s.Phase, Underway: s.Transition, Brokers: api.BrokerFacts(c.ledger.image, nil)}, c.ledger.image)
	switch {
	case c.exported:
		s.Waiting = append(s.Waiting, "the log is sealed; the nodes are comparing their exports")
	case c.ledger.Control.Outdated != "":
		problem := c.outdatedProblem()
		s.Transition, s.Outdated, s.NextCommand = phases.None, true, "migrator rollback --force"
		s.Alarm(problem)
		s.Waiting = append(s.Waiting, problem.Sentence())
		s.Rollback = api.Rollback{Reason: "only with --force"}
	case c.leader != nil && c.leader.owner.problem != nil:
		s.Waiting = append(s.Waiting, fmt.Sprintf("node %d is elected, and serves once ZooKeeper or a broker confirms that its log is the newest; ZooKeeper: %v",
			c.cfg.NodeID, c.leader.owner.problem))
	case c.role.Leader >= 0 && c.role.Leader != c.cfg.NodeID:
		s.LeaderID = c.role.Leader
		s.Waiting = append(s.Waiting, fmt.Sprintf("this is the view of a standby; the leader is node %d", s.LeaderID))
	default:
		s.Waiting = append(s.Waiting, fmt.Sprintf("the quorum has no leader; %d of its %d nodes must be running", len(c.cfg.Voters)/2+1, len(c.cfg.Voters)))
	}
	return s
}

func (c *Core) leaderStatus(s *api.Status) {
	l := c.leader
	facts := c.facts(time.Time{})
	s.Describe(facts, c.ledger.image)
	s.LeaderID, s.Step, s.Failure, s.Lag = c.cfg.NodeID, c.step(), c.ledger.Control.Failure, int64(l.mirror.lag())
	if c.phase() == phases.DualWrite {
		s.Lag = c.ledger.End - c.ledger.backlog.written
		if s.Rollback.Open && c.zooKeeperBehind() && l.owner.lost == nil {
			s.Rollback.Reason = fmt.Sprintf("ZooKeeper must first catch up; it is %d records behind", s.Lag)
		}
	}
	if view := l.mirror.view; view != nil && view.KRaftControllerEpoch < 0 {
		s.ZooKeeperController = view.Controller
	}
	shown, count := l.verifier.differences()
	s.Verifier.Compared, s.Verifier.Divergent = facts.Compared, count
	s.Verifier.Differences = append(s.Verifier.Differences, shown...)
	s.GivenUp, s.Lost = c.ledger.Control.GivenUp, len(facts.LostClaim) > 0
	s.Alarm(c.alarms(facts)...)
	s.Warnings = append(s.Warnings, c.warnings(facts)...)
	s.Waiting, s.NextCommand = c.next(facts)
}

// alarms are the warnings that do not pass by themselves.
func (c *Core) alarms(facts phases.Facts) []problem.Problem {
	alarms := slices.Concat(facts.LostClaim, facts.Unfit, c.stalledBrokers())
	if c.zooKeeperProblem() != nil {
		alarms = append(alarms, facts.ZooKeeper...)
	}
	if c.phase() == phases.DualWrite {
		alarms = append(alarms, facts.Blockers...)
	}
	for _, id := range slices.Sorted(maps.Keys(c.leader.troubles)) {
		if p := c.troubleOf(id); p != nil {
			alarms = append(alarms, *p)
		}
	}
	for broker := range c.ledger.image.Brokers() {
		if p := c.leader.link.brokers[broker.BrokerID].Problem; p != "" && broker.IsMigratingZkBroker && !broker.Fenced {
			alarms = append(alarms, problem.OfBroker(broker.BrokerID, p, ""))
		}
	}
	return append(alarms, phases.Interrupted(facts)...)
}

func (c *Core) warnings(facts phases.Facts) []problem.Problem {
	l := c.leader
	warnings := slices.Concat(l.owner.overwritten, c.unexaminedBrokers())
	if c.phase() != phases.DualWrite { // the rolls before the takeover clear some
		warnings = append(warnings, facts.Blockers...)
	}
	if view := l.mirror.view; view != nil && c.transition() == phases.None {
		warnings = append(warnings, c.findings(view, problem.Warning)...)
	}
	// A rollback after a lost claim has no fence under which to remove them.
	if view := l.mirror.view; view != nil && view.Owner == c.founding.LogID && c.phase() == phases.Mirror && c.transition() == phases.None {
		warnings = append(warnings, problem.Problem{
			Subject: znode.MarkerPath, Message: "and " + znode.MigrationPath + " are left from a claim that was lost",
			Remedy: "another takeover reuses them; to leave the migration instead, delete both",
		})
	}
	if level := c.ledger.image.Level(); level != 0 && c.cfg.Level != 0 && level != c.cfg.Level {
		warnings = append(warnings, problem.Problem{
			Subject: "bridge.metadata.version", Message: fmt.Sprintf("is %s, but the log was started at %s", c.cfg.Level, level), Remedy: "remove the key",
		})
	}
	for _, broker := range facts.Brokers {
		if l.mirror.view != nil && c.heardLately(broker.ID) && c.awaitsSession(c.ledger.image.Broker(broker.ID)) {
			warnings = append(warnings, problem.OfBroker(broker.ID, "stays fenced until it has a session with ZooKeeper",
				"unless it has just stopped, check that it can reach ZooKeeper"))
		}
		// Nobody sends it any metadata, so it serves nothing, and its own log does not say why.
		if c.phase() == phases.DualWrite && broker.InZooKeeper && !c.heardLately(broker.ID) && broker.Fenced && broker.Trouble == nil {
			warnings = append(warnings, problem.OfBroker(broker.ID, "has a znode in ZooKeeper but sends the controller no heartbeat",
				"unless it is starting or has just stopped, restart it with the properties from `migrator config mirror`"))
		}
	}
	return warnings
}

// next returns what stands before the next command, and that command.
func (c *Core) next(facts phases.Facts) (waiting []string, command string) {
	transition := c.phase().Next()
	switch {
	case c.phase() == phases.Starting:
		return []string{c.startingOn(facts)}, ""
	case c.transition() != phases.None:
		return c.transitionWaitsOn(facts), "migrator " + string(c.transition())
	case len(facts.LostClaim) > 0:
		transition = phases.Rollback
	}
	waiting = problem.Sentences(phases.NewPlan(transition, facts).Problems())
	return append([]string{}, waiting...), "migrator " + string(transition)
}

func (c *Core) startingOn(facts phases.Facts) string {
	switch m := c.leader.mirror; {
	case len(facts.ZooKeeper) > 0:
		return facts.ZooKeeper[0].Sentence()
	case c.ledger.image.Level() != 0:
		return "ZooKeeper is being copied into the log"
	case m.levelProblem != nil:
		return "the metadata version is unknown: " + m.levelProblem.Error()
	}
	return "the brokers are being asked for their protocol version"
}

func (c *Core) transitionWaitsOn(facts phases.Facts) []string {
	waiting := []string{fmt.Sprintf("%s is under way, at step %q", c.transition(), c.step())}
	waiting = append(waiting, problem.Sentences(facts.ZooKeeper)...)
	if c.at(awaiting) {
		waiting = append(waiting, fmt.Sprintf("broker %d has yet to resign as the controller, for at most %s", c.leader.progress.old.broker, resignPatience))
	}
	if c.at(announcing) {
		for _, id := range c.unansweredBy(1) {
			waiting = append(waiting, fmt.Sprintf("broker %d has not answered the new controller", id))
		}
	}
	return waiting
}
