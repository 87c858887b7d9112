package apache

import (
	"fmt"
	"slices"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/ops/transition"
	"kraftbridge/metadata"
	"kraftbridge/phases"
)

// The steps that a command names as it begins them.
const (
	stepDump     = "dump"
	stepRestart  = "restart"
	stepCopy     = "copy"
	stepMark     = "mark"
	stepStop     = "stop"
	stepDrain    = "drain"
	stepRelease  = "release"
	stepElect    = "elect"
	stepRemove   = "remove"
	stepFinalize = "finalize"
	stepUpgrade  = "upgrade"
	stepCompare  = "compare"
)

// Steps has those of each transition, in order.
var Steps = map[phases.Transition][]phases.Step{
	phases.Takeover: {
		{Name: stepDump, Summary: "save Kafka's znodes"},
		{Name: stepRestart, Summary: "restart the last broker with the migration flag, on which Apache begins by itself"},
		{Name: stepCopy, Summary: "wait while Apache copies ZooKeeper; the cluster has no controller meanwhile"},
		{Name: stepCompare, Summary: "compare ZooKeeper and the log"},
	},
	phases.Rollback: {
		{Name: stepMark, Summary: "mark the rollback in ZooKeeper"},
		{Name: stepStop, Summary: "stop the controllers, the leader last, and follow their log to its end"},
		{Name: stepDrain, Summary: "raise the controller epoch above every stamped one, and write what ZooKeeper still lacks"},
		{Name: stepRelease, Summary: "delete /controller and /migration"},
		{Name: stepElect, Summary: "wait for a broker to become controller"},
		{Name: stepRemove, Summary: "remove the controllers' logs"},
	},
	phases.Repair: {
		{Name: stepRestart, Summary: "restart the leader; the next one writes all of ZooKeeper from the log"},
		{Name: stepCompare, Summary: "compare ZooKeeper and the log"},
	},
	phases.Handover: {
		{Name: stepMark, Summary: "mark the handover in ZooKeeper; from here on there is no way back"},
		{Name: stepFinalize, Summary: "restart each controller without the migration flag"},
		{Name: stepUpgrade, Summary: "restart each controller on the target release"},
	},
}

// shared names those of the bridge's checks that hold for Apache too.
var shared = map[phases.Transition][]string{
	phases.Takeover: {"phase", "zookeeper", "znodes", "settings"},
	phases.Rollback: {"phase", "zookeeper", "brokers"},
	phases.Repair:   {"phase", "zookeeper", "claim", "comparison"},
	phases.Handover: {"phase", "zookeeper", "claim", "settings", "brokers", "divergence"},
}

// plan checks a transition.
func (s *sight) plan(t phases.Transition) transition.Outcome {
	f := s.facts()
	o := transition.Outcome{ClusterID: s.clusterID, Phase: f.Phase, Apache: true}
	if t == phases.Rollback && phases.WayBack(f) == nil { // it leads from any earlier phase to one without controllers
		if f.Phase = phases.DualWrite; f.Underway == phases.Takeover {
			f.Underway = phases.None
		}
	}
	if t == phases.Handover && s.unmarked() { // the stores have parted since
		f.Phase, f.Compared = phases.DualWrite, true
	}
	o.Plan = phases.NewPlan(t, f)
	if s.unmarked() {
		o.Checks = slices.DeleteFunc(o.Checks, func(c phases.Check) bool { return c.Name == "divergence" })
	}
	o.Steps = slices.Clone(Steps[t])
	if t == phases.Rollback && o.Phase == phases.Starting && s.marked == "" && s.away == nil && !s.view.HasMigration && s.outsiders() == nil {
		o.Done, o.Checks = true, []phases.Check{}
	}
	if t == phases.Rollback || t == phases.Repair {
		o.Differences = s.shown()
	}
	if t == phases.Rollback && s.lost() {
		o.AtRisk = []string{"What the controllers have acknowledged since a broker became the controller beside them. `migrator verify` lists it."}
	}
	if o.Checks = slices.DeleteFunc(o.Checks, func(c phases.Check) bool { return !slices.Contains(shared[t], c.Name) }); len(o.Checks) < 2 {
		return o
	}
	if t == phases.Rollback {
		o.Checks[0].Summary = "the cluster has not been handed over"
		o.Checks = append(o.Checks, phases.NewCheck("log", "ZooKeeper has caught up, or the log can be read to bring it up", s.unreadLog()), s.listedCheck())
		return o
	}
	o.Checks = append(o.Checks, phases.NewCheck("hazards", "no state that is known to destroy a cluster", s.hazards()), s.listedCheck(),
		phases.NewCheck("controllers", "every controller runs, and one leads", s.absentVoters()))
	if t == phases.Takeover {
		o.Checks = append(o.Checks, phases.NewCheck("brokers", "every broker runs, and all but one have registered", s.notReady()))
	}
	return o
}

// needsLog reports whether the log may hold changes that ZooKeeper lacks.
func (s *sight) needsLog() bool { return s.claimed() && s.copied() }

// inTheWay repeats the checks of a rollback that has begun, since it may have been cut short long ago.
func (s *sight) inTheWay() []problem.Problem {
	fresh := *s
	fresh.marked = ""
	return fresh.plan(phases.Rollback).Problems()
}

func (s *sight) unreadLog() []problem.Problem {
	if !s.needsLog() {
		return s.outsiders()
	}
	if s.state() == metadata.MigrationDualWrite && !s.behind() {
		return nil
	}
	return []problem.Problem{problem.Of("controllers", "serve no log of this migration, so ZooKeeper may lack its last changes",
		"start a majority of them on their own directories; if those are lost for good, stop them all and run `migrator rollback --force`")}
}

// listedCheck keeps a controller that nobody has named from being left out.
func (s *sight) listedCheck() phases.Check {
	var problems []problem.Problem
	if len(s.ends) > len(s.voters) {
		problems = append(problems, problem.Of("controllers", fmt.Sprintf("are %d, and this command was given %d", len(s.ends), len(s.voters)), "give every one's address"))
	}
	return phases.NewCheck("voters", "every controller is known", problems)
}

func (s *sight) absentVoters() (problems []problem.Problem) {
	for _, v := range s.voters {
		if !v.up() {
			problems = append(problems, problem.Of(v.String(), "does not answer: "+v.silence.Error(), "start it"))
		}
	}
	if s.log == nil {
		problems = append(problems, problem.Of("controllers", "have no leader that serves the log", ""))
	}
	return problems
}

// notReady also names a broker that has registered and is not heard: Apache would count it, and it may run without the flag.
func (s *sight) notReady() (problems []problem.Problem) {
	left := s.unregistered()
	for _, b := range s.members() {
		switch {
		case b.HoldsReplicas && !b.InZooKeeper:
			problems = append(problems, problem.OfBroker(b.ID, "holds replicas and is not running", "start it"))
		case b.Mode == phases.ZooKeeper && b.InZooKeeper && !b.Active:
			problems = append(problems, problem.OfBroker(b.ID, "has registered but is fenced", "check that it still has the migration flag and can reach the controllers"))
		case len(left) > 1 && slices.Contains(left, b):
			problems = append(problems, problem.OfBroker(b.ID, "has not registered", "run `migrator roll mirror`, which leaves only the last"))
		}
	}
	return problems
}
