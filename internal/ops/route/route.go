// Package route has the steps of a migration in their order, and picks the next from what a cluster shows. It does no I/O.
package route

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"kraftbridge/phases"
)

// Step is one thing that a migration does. A transition's is named as the transition is.
type Step string

// The steps.
const (
	Plan            Step = "plan"
	StartNodes      Step = "start-nodes"
	RollUpgrade     Step = "roll-upgrade"
	RollMirror      Step = "roll-mirror"
	TopicIDs        Step = "topic-ids"
	VerifyMirror    Step = "verify-mirror"
	Takeover        Step = "takeover"
	RollKRaft       Step = "roll-kraft"
	VerifyDualWrite Step = "verify-dual-write"
	Stay            Step = "stay"
	Handover        Step = "handover"
	Decommission    Step = "decommission"
	Finish          Step = "finish"

	RollRollback  Step = "roll-rollback"
	Rollback      Step = "rollback"
	RollZooKeeper Step = "roll-zookeeper"
	RemoveNodes   Step = "remove-nodes"
)

// Stage is a point at which a run can be told to stop. One that is named after a phase is the end of that phase's work.
type Stage string

// The stages.
const (
	Upgraded       Stage = "upgraded"
	Mirror         Stage = "mirror"
	TakenOver      Stage = "taken-over"
	DualWrite      Stage = "dual-write"
	HandedOver     Stage = "handed-over"
	Decommissioned Stage = "decommissioned"
)

// Kind is what a step does to the cluster.
type Kind int

// The kinds.
const (
	Check      Kind = iota + 1 // nothing
	Roll                       // restarts each broker
	Transition                 // changes the phase
	Deploy                     // starts, changes or removes the nodes, through a driver
	Hold                       // lets time pass
)

// Entry is a step's row.
type Entry struct {
	Step    Step
	Stage   Stage
	Kind    Kind
	Summary string
	// Then is what an operator who took the step by hand does next.
	Then string
	// OneWay means that it needs the cluster id.
	OneWay bool
	// apache replaces Summary and Then under Apache's controller, where it has them.
	apache words
	needed func(Facts) bool
	// warning says what it makes impossible.
	warning func(Facts) string
}

type words struct{ summary, then string }

// For words an entry for Apache's controller, or leaves it the bridge's.
func (e Entry) For(apache bool) Entry {
	if apache {
		e.Summary, e.Then = cmp.Or(e.apache.summary, e.Summary), cmp.Or(e.apache.then, e.Then)
	}
	return e
}

// entries is the live route, in order.
var entries = []Entry{{
	Step: Plan, Stage: Upgraded, Kind: Check, Summary: "look for blockers", needed: Facts.preparing,
}, {
	Step: StartNodes, Stage: Upgraded, Kind: Deploy, Summary: "install the nodes and start them",
	apache: words{summary: "format Apache's controllers and start them"},
	needed: func(f Facts) bool { return (f.Driven || f.Apache) && f.preparing() && !f.Whole },
}, {
	Step: RollUpgrade, Stage: Upgraded, Kind: Roll, Summary: "restart each broker on Kafka 3 binaries that can migrate, at its old protocol version",
	needed: func(f Facts) bool { return f.preparing() && f.oldBinaries() },
}, {
	Step: RollMirror, Stage: Mirror, Kind: Roll, Summary: "restart each broker with the migration flag",
	apache: words{summary: "restart each broker but the last with the migration flag"},
	needed: func(f Facts) bool {
		return f.preparing() && (f.Phase == phases.Starting || f.InHand || f.unflagged() > 1 || f.unflagged() > 0 && !f.Apache)
	},
	warning: func(f Facts) string {
		if !f.oldProtocol() {
			return ""
		}
		return "This roll also raises inter.broker.protocol.version. From its first broker on, there is no downgrade to the old binaries; " +
			"--until upgraded stops before it."
	},
}, {
	Step: TopicIDs, Stage: Mirror, Kind: Check, Summary: "check that every topic has an id", needed: Facts.preparing,
}, {
	Step: VerifyMirror, Stage: Mirror, Kind: Check, Summary: "compare ZooKeeper and the log",
	needed: func(f Facts) bool { return f.preparing() && !f.Apache }, // its log is empty until the takeover
}, {
	Step: Takeover, Stage: TakenOver, Kind: Transition, Summary: "make the bridge the controller",
	apache: words{summary: "save ZooKeeper, and restart the last broker with the migration flag, on which Apache takes over"},
	Then:   "Next, restart the brokers one at a time with the properties from `migrator config kraft`.",
	needed: func(f Facts) bool { return f.early() || f.Underway == phases.Takeover },
}, {
	Step: RollKRaft, Stage: DualWrite, Kind: Roll, Summary: "restart each broker in KRaft mode",
	needed: func(f Facts) bool {
		return (f.bridged() || f.Unmarked) && (f.early() || f.InHand || !f.all(phases.KRaft))
	},
}, {
	Step: VerifyDualWrite, Stage: DualWrite, Kind: Check, Summary: "compare ZooKeeper and the log", needed: Facts.bridged,
}, {
	Step: Stay, Stage: HandedOver, Kind: Hold, Summary: "stay in dual-write for dual.write.ms",
	needed: func(f Facts) bool { return f.Stays && f.bridged() },
}, {
	Step: Handover, Stage: HandedOver, Kind: Transition, Summary: "hand over to stock controllers", OneWay: true,
	Then:   "Start the stock controllers now, unless `serve` was given their command. Then run `migrator decommission`.",
	apache: words{"finalize the migration, and take the controllers to the target release", "Next, run `migrator decommission`."},
	needed: func(f Facts) bool {
		return f.early() || f.Phase == phases.DualWrite || f.Underway == phases.Handover || f.Unmarked
	},
	warning: func(Facts) string { return "This is the one-way step: from here on there is no way back to ZooKeeper." },
}, {
	Step: Decommission, Stage: Decommissioned, Kind: Transition, Summary: "archive Kafka's znodes and remove them", OneWay: true,
	Then:   "Kafka no longer needs this ZooKeeper. Keep the archive safe: it holds secrets.",
	needed: func(f Facts) bool { return f.Phase != phases.Decommissioned },
}, {
	Step: Finish, Stage: Decommissioned, Kind: Deploy, Summary: "leave the stock controllers as ordinary services, and remove what was the migration's",
	needed: func(f Facts) bool { return f.Driven },
}}

// wayBack is from any point before the handover, in order.
var wayBack = []Entry{{
	Step: RollRollback, Kind: Roll, Summary: "restart each KRaft broker in ZooKeeper mode, with the migration flag",
	needed: func(f Facts) bool {
		begun := f.Apache && f.Underway == phases.Rollback
		return f.Phase == phases.DualWrite && !begun && (f.InHand || !f.all(phases.ZooKeeper))
	},
}, {
	Step: Rollback, Kind: Transition, Summary: "give the cluster back to ZooKeeper's controller",
	Then: "To leave altogether: restart each broker with the properties from `migrator config zookeeper`, stop the nodes,\n" +
		"then delete their directories and each broker's __cluster_metadata-0, which hold secrets.",
	apache: words{
		"stop the controllers, and give the cluster back to ZooKeeper's",
		"Next, run `migrator roll zookeeper`. Start no new controllers before every broker has dropped the migration flag.",
	},
	needed: func(f Facts) bool {
		return f.Phase == phases.DualWrite || f.Apache && (f.Phase == phases.Mirror || f.Underway != phases.None || f.Hazard)
	},
}, {
	Step: RollZooKeeper, Kind: Roll, Summary: "restart each broker without the migration flag",
	needed: func(f Facts) bool { return f.InHand && (f.Led || f.Apache) || !f.Untouched },
}, {
	Step: RemoveNodes, Kind: Deploy, Summary: "remove the nodes, and the brokers' copies of their log",
	needed: func(f Facts) bool { return f.Driven || f.Apache },
}}

// Entry returns the step's row, which is empty for a step that has none.
func (s Step) Entry() Entry {
	for _, e := range slices.Concat(entries, wayBack) {
		if e.Step == s {
			return e
		}
	}
	return Entry{}
}

// Compare orders two steps of the way forward.
func (s Step) Compare(other Step) int {
	position := func(s Step) int { return slices.IndexFunc(entries, func(e Entry) bool { return e.Step == s }) }
	return cmp.Compare(position(s), position(other))
}

// Config is a roll's step as "migrator config" and "migrator roll" name it.
func (s Step) Config() string { return strings.TrimPrefix(string(s), "roll-") }

// Warning says what the step makes impossible, if anything.
func (s Step) Warning(f Facts) string {
	if warning := s.Entry().warning; warning != nil {
		return warning(f)
	}
	return ""
}

// Left lists every step that is still to do, to the very end of the goal's way.
func (g Goal) Left(f Facts) (left []Step) {
	way := entries
	if g.Back && f.handedOver() {
		return nil
	} else if g.Back {
		way = wayBack
	}
	for _, e := range way {
		if e.needed(f) && !slices.Contains(f.Done, e.Step) {
			left = append(left, e.Step)
		}
	}
	return left
}

func stages() (all []string) {
	for _, e := range entries {
		all = append(all, string(e.Stage))
	}
	return slices.Compact(all)
}

// ParseStage reads the value of --until.
func ParseStage(text string) (Stage, error) {
	if name := strings.ToLower(strings.TrimSpace(text)); slices.Contains(stages(), name) {
		return Stage(name), nil
	}
	return "", fmt.Errorf("%.40q is not a point to stop at: want one of %s", text, strings.Join(stages(), ", "))
}
