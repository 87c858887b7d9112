package core

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/bridge/api"
	"kraftbridge/internal/bridge/controller"
	"kraftbridge/internal/zk/znode"
	"kraftbridge/metadata"
	"kraftbridge/phases"
	"kraftbridge/verify"
	"kraftbridge/zkreader"
)

// shownDifferences bounds the differences and findings that an answer lists.
const shownDifferences = 100

// facts gathers what the checks need. Costly checks count if they started at since or later.
func (c *Core) facts(since time.Time) phases.Facts {
	l := c.leader
	f := phases.Facts{
		Phase: c.phase(), Underway: c.transition(), Target: c.cfg.Target, Brokers: c.brokerFacts(), Marked: c.marked(), Stranding: c.cfg.Stranding,
		Compared: !l.verifier.fullAt.IsZero() && !l.verifier.fullAt.Before(since), Divergence: c.divergence(), Unfit: l.unfit.problems(),
	}
	if f.Probed = !l.probe.at.IsZero() && !l.probe.at.Before(since); f.Probed {
		f.Access, f.OtherTargets = l.probe.problems, l.otherTargets
	}
	if err := c.zooKeeperProblem(); err != nil {
		f.ZooKeeper = []problem.Problem{{Subject: "ZooKeeper", Message: err.Error(), Remedy: "check it, and the nodes' zookeeper.connect"}}
	} else if l.mirror.view == nil {
		f.ZooKeeper = []problem.Problem{{Subject: "ZooKeeper", Message: "the leader is still reading it", Remedy: "wait"}}
	}
	if l.owner.lost != nil && f.Marked {
		// Only the seal is left, and no comparison runs without the claim.
		f.Compared, f.Divergence = true, nil
	} else if l.owner.lost != nil {
		f.LostClaim = []problem.Problem{{
			Subject: znode.ControllerPath, Message: l.owner.lost.Error(),
			Remedy: "the quorum has stopped acting as the controller; run `migrator rollback`",
		}}
	}
	if view := l.mirror.view; view != nil {
		f.Forced = view.KRaftControllerEpoch == znode.Forced
		f.OtherClaim, f.Blockers = c.otherClaim(view), c.findings(view, problem.Blocker)
	}
	return f
}

func (c *Core) brokerFacts() []phases.Broker {
	var running []int32
	if view := c.leader.mirror.view; view != nil {
		running = slices.Collect(maps.Keys(view.Brokers))
	}
	brokers := api.BrokerFacts(c.ledger.image, running)
	for i := range brokers {
		b := &brokers[i]
		b.Active = b.Active && c.heardLately(b.ID)
		b.Interrupted = b.InZooKeeper && c.interrupted(b.ID)
		b.Formatted, b.Trouble = slices.Contains(c.ledger.Control.Formatted, b.ID), c.troubleOf(b.ID)
	}
	return brokers
}

func (c *Core) heardLately(broker int32) bool {
	heard, ok := c.leader.controller.LastHeartbeat(broker)
	return ok && c.now.Sub(heard) <= controller.Freshness
}

func (c *Core) otherClaim(view *zkreader.View) []problem.Problem {
	const remedy = "finish or roll back that migration first"
	switch {
	case view.Owner == c.founding.LogID:
		return nil
	case view.Owner != metadata.UUID{}:
		return []problem.Problem{{Subject: znode.MarkerPath, Message: fmt.Sprintf("another quorum's log, %s, owns ZooKeeper", view.Owner), Remedy: remedy}}
	case view.KRaftControllerEpoch >= 0:
		return []problem.Problem{{Subject: znode.ControllerPath, Message: fmt.Sprintf("KRaft controller %d owns ZooKeeper", view.Controller), Remedy: remedy}}
	case view.MigrationOffset >= 0:
		return []problem.Problem{{Subject: znode.MigrationPath, Message: "is left from an earlier migration", Remedy: "make sure that its controllers are stopped for good, then delete the znode"}}
	}
	return nil
}

// findings leaves out those that count as divergence, which has its own remedy.
func (c *Core) findings(view *zkreader.View, severity problem.Severity) []problem.Problem {
	var problems []problem.Problem
	if severity == problem.Blocker {
		problems = missingTopicIDs(view)
	}
	for _, finding := range view.Findings {
		if finding.Code == zkreader.CodeMissingTopicID {
			continue
		}
		if _, foreign := foreignZnodeOf(finding); foreign && c.phase() == phases.DualWrite {
			continue
		}
		if finding.Severity == severity && len(problems) < shownDifferences {
			problems = append(problems, problem.Problem{Subject: finding.Path, Message: finding.Message, Remedy: finding.Remedy})
		}
	}
	return problems
}

// missingTopicIDs blocks a takeover: the mirror's ids are made up, and brokers would set those topics' logs aside.
// It is one problem, since below protocol 2.8 every topic has it.
func missingTopicIDs(view *zkreader.View) []problem.Problem {
	var paths []string
	for _, finding := range view.Findings {
		if finding.Code == zkreader.CodeMissingTopicID {
			paths = append(paths, finding.Path)
		}
	}
	if len(paths) == 0 {
		return nil
	}
	message := "has no topic id"
	if len(paths) > 1 {
		message = fmt.Sprintf("and %d more have no topic id", len(paths)-1)
	}
	return []problem.Problem{{
		Subject: paths[0], Message: message,
		Remedy: "finish `migrator roll mirror`: a broker at protocol 2.8 or later assigns the ids when it becomes the controller",
	}}
}

// differences returns the first of the divergent differences, and how many there are.
func (v *verifier) differences() (shown []api.Difference, count int) {
	count = len(v.foreign)
	for _, f := range v.foreign[:min(count, shownDifferences)] {
		shown = append(shown, f.Difference)
	}
	for _, differences := range v.divergent {
		count += len(differences)
	}
	for _, key := range v.divergentKeys().Sorted() {
		if len(shown) >= shownDifferences {
			break
		}
		for _, d := range v.divergent[key] {
			shown = append(shown, describe(d))
		}
	}
	return shown, count
}

func (c *Core) divergence() []problem.Problem {
	remedy := "stop whatever writes to ZooKeeper directly, then run `migrator repair`"
	if c.phase() != phases.DualWrite {
		remedy = "the log cannot hold this at its metadata version; remove it, or start the quorum anew at a higher one"
	}
	var problems []problem.Problem
	shown, count := c.leader.verifier.differences()
	for _, d := range shown {
		problems = append(problems, problem.Problem{Subject: d.Path, Message: d.String(), Remedy: remedy})
	}
	if count > len(shown) {
		problems = append(problems, problem.Problem{
			Subject: "ZooKeeper", Message: fmt.Sprintf("has %d more differences", count-len(shown)), Remedy: "`migrator verify` lists them all",
		})
	}
	return problems
}

func describe(d verify.Difference) api.Difference {
	return api.Difference{Path: znode.PathOf(d.Key), Resource: d.Resource, Field: d.Field, ZooKeeper: d.Left, Log: d.Right}
}
