// Package run drives a whole migration from one file.
//
// Each turn it reads the cluster, lets [Decide] pick the next step from those
// facts, and does it with the code of the command of the same name. Nothing
// else carries over from an earlier run, so any interrupt is resumed the same
// way. The journal only feeds the report.
package run

import (
	"fmt"
	"slices"
	"strings"

	"kraftbridge/internal/kafka/release"
	"kraftbridge/phases"
)

// Step is one thing that a run does.
type Step string

// The steps, in order.
const (
	Plan            Step = "plan"
	RollUpgrade     Step = "roll-upgrade"
	RollMirror      Step = "roll-mirror"
	TopicIDs        Step = "topic-ids"
	VerifyMirror    Step = "verify-mirror"
	Takeover        Step = "takeover"
	RollKRaft       Step = "roll-kraft"
	VerifyDualWrite Step = "verify-dual-write"
	Handover        Step = "handover"
	Decommission    Step = "decommission"

	// RolledBack is only ever reported.
	RolledBack Step = "rollback"
)

// Stage is a point at which a run can be told to stop.
type Stage string

// The stages. One that is named after a phase is the end of that phase's work.
const (
	Upgraded       Stage = "upgraded"
	Mirror         Stage = "mirror"
	TakenOver      Stage = "taken-over"
	DualWrite      Stage = "dual-write"
	HandedOver     Stage = "handed-over"
	Decommissioned Stage = "decommissioned"
)

var stages = []Stage{Upgraded, Mirror, TakenOver, DualWrite, HandedOver, Decommissioned}

// steps gives the stage that each step belongs to, and what it does.
var steps = map[Step]struct {
	stage   Stage
	summary string
}{
	Plan:            {Upgraded, "look for blockers"},
	RollUpgrade:     {Upgraded, "restart each broker on Kafka 3 binaries that can migrate, at its old protocol version"},
	RollMirror:      {Mirror, "restart each broker with the migration flag"},
	TopicIDs:        {Mirror, "check that every topic has an id"},
	VerifyMirror:    {Mirror, "compare ZooKeeper and the log"},
	Takeover:        {TakenOver, "make the bridge the controller"},
	RollKRaft:       {DualWrite, "restart each broker in KRaft mode"},
	VerifyDualWrite: {DualWrite, "compare ZooKeeper and the log"},
	Handover:        {HandedOver, "hand over to stock controllers"},
	Decommission:    {Decommissioned, "archive Kafka's znodes and remove them"},
}

// ParseStage reads the value of --until.
func ParseStage(text string) (Stage, error) {
	if stage := Stage(strings.ToLower(strings.TrimSpace(text))); slices.Contains(stages, stage) {
		return stage, nil
	}
	return "", fmt.Errorf("%.40q is not a point to stop at: want one of %s", text, join(stages))
}

// Facts is all that a decision rests on.
type Facts struct {
	Phase    phases.Phase
	Underway phases.Transition
	// Led means that the controllers, the bridge's or stock ones, have a leader that answered.
	Led bool
	// Trouble is what only a person can mend: a lost claim, or stores that have diverged.
	Trouble string
	// Target is the release that the nodes say the migration ends on; zero if they do not say.
	Target release.Release
	// Modes has an entry for each broker that the quorum knows. A fenced one is phases.Absent.
	Modes []phases.Mode
	// Versions has an entry for each running broker. The step Plan reads them.
	Versions []Version
	// InHand means that a roll has begun to restart a broker, and has not seen it through its gate.
	InHand bool
	// Done lists the steps that this process has finished. After an interrupt it is empty, and the checks run again.
	Done []Step
}

// Version is what a ZooKeeper-mode broker runs.
type Version struct{ Binaries, Protocol release.Release }

// Goal is what the operator asked for.
type Goal struct {
	To    release.Release
	Until Stage
	// Confirmed means that the cluster id was given.
	Confirmed bool
}

// Verdict is the kind of a Decision.
type Verdict int

// The verdicts.
const (
	Do          Verdict = iota // do Step
	Wait                       // look again
	Halt                       // because of Reason
	Unconfirmed                // Step cannot be undone
	Arrived                    // nothing is left up to Goal.Until
)

// Decision is what to do next.
type Decision struct {
	Verdict Verdict
	Step    Step
	Reason  string
}

// Decide picks what comes next.
func Decide(f Facts, goal Goal) Decision {
	switch {
	case !f.Led:
		return Decision{Verdict: Wait}
	case f.Underway == phases.Rollback:
		return Decision{Verdict: Halt, Reason: "a rollback is under way; `migrator rollback` sees it through"}
	case f.Underway != phases.None:
		// The quorum finishes it alone. To ask again would begin another if this one is given up meanwhile.
		return Decision{Verdict: Wait}
	case f.Trouble != "":
		return Decision{Verdict: Halt, Reason: f.Trouble}
	case f.Target != 0 && f.Target != goal.To:
		return Decision{Verdict: Halt, Reason: fmt.Sprintf("the run file has to=%s, and the nodes end on Kafka %s; correct it, or bridge.target.release on every node", goal.To, f.Target)}
	}
	route := Route(f, goal.To)
	if len(route) == 0 || !goal.includes(route[0]) {
		return Decision{Verdict: Arrived}
	}
	switch step := route[0]; {
	case f.Phase == phases.Starting && !f.startsLog(step):
		return Decision{Verdict: Wait}
	case step.oneWay() && !goal.Confirmed:
		return Decision{Verdict: Unconfirmed, Step: step}
	default:
		return Decision{Verdict: Do, Step: step}
	}
}

// Route lists every step that is left, to the very end.
func Route(f Facts, to release.Release) []Step {
	var route []Step
	add := func(needed bool, steps ...Step) {
		for _, step := range steps {
			if needed && !slices.Contains(f.Done, step) {
				route = append(route, step)
			}
		}
	}
	early := f.Phase == phases.Starting || f.Phase == phases.Mirror
	preparing := early && f.Underway == phases.None
	bridged := (early || f.Phase == phases.DualWrite) && f.Underway != phases.Handover

	add(preparing, Plan)
	add(preparing && f.oldBinaries(to), RollUpgrade)
	add(preparing && (f.Phase == phases.Starting || f.InHand || !f.all(phases.ZooKeeper)), RollMirror)
	add(preparing, TopicIDs, VerifyMirror)
	add(early || f.Underway == phases.Takeover, Takeover)
	add(bridged && (early || f.InHand || !f.all(phases.KRaft)), RollKRaft)
	add(bridged, VerifyDualWrite)
	add(early || f.Phase == phases.DualWrite, Handover)
	add(f.Phase != phases.Decommissioned, Decommission)
	return route
}

func (g Goal) includes(step Step) bool {
	return slices.Index(stages, steps[step].stage) <= slices.Index(stages, g.Until)
}

func (s Step) oneWay() bool { return s == Handover || s == Decommission }

func (f Facts) all(mode phases.Mode) bool {
	return !slices.ContainsFunc(f.Modes, func(m phases.Mode) bool { return m != mode })
}

// startsLog reports whether a step comes before the nodes can start their log, which takes an agreed protocol version.
func (f Facts) startsLog(step Step) bool {
	return step == Plan || step == RollUpgrade || step == RollMirror && (f.oldProtocol() || f.InHand)
}

func (v Version) old() bool { return v.Protocol < release.Kafka36 }

// oldProtocol reports whether the mirror roll has a protocol version to raise.
func (f Facts) oldProtocol() bool { return slices.ContainsFunc(f.Versions, Version.old) }

// oldBinaries reports whether brokers need other binaries before their protocol can be raised. A broker in hand may
// not tell its own, so it counts as old until another shows that the mirror roll has begun.
func (f Facts) oldBinaries(to release.Release) bool {
	behind := slices.ContainsFunc(f.Versions, func(v Version) bool { return v.Binaries < min(to, release.Kafka39) })
	raised := slices.ContainsFunc(f.Versions, func(v Version) bool { return !v.old() })
	return f.oldProtocol() && (behind || f.InHand && !raised)
}

// warning says what a step makes impossible, if anything.
func (f Facts) warning(step Step) string {
	switch {
	case step == RollMirror && f.oldProtocol():
		return "This roll also raises inter.broker.protocol.version. From its first broker on, there is no downgrade to the old binaries; " +
			"--until upgraded stops before it."
	case step == Handover:
		return "This is the one-way step: from here on there is no way back to ZooKeeper."
	}
	return ""
}

func join[T any](items []T) string {
	words := make([]string, len(items))
	for i, item := range items {
		words[i] = fmt.Sprint(item)
	}
	return strings.Join(words, ", ")
}
