package route

import (
	"fmt"
	"slices"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/bridge/api"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/phases"
)

// Facts is all that a decision rests on.
type Facts struct {
	Phase    phases.Phase
	Underway phases.Transition
	// Led means that the controllers, the bridge's or stock ones, have a leader that answered.
	Led bool
	// Trouble is what only a person can mend: a lost claim, or stores that have diverged.
	Trouble string
	// To is the release that the operator asked for.
	To release.Release
	// Target is the release that the nodes say the migration ends on; zero if they do not say.
	Target release.Release
	// Modes has an entry for each broker that the quorum knows. A fenced one is phases.Absent.
	Modes []phases.Mode
	// Versions has an entry for each running broker. The step Plan reads them.
	Versions []Version
	// InHand means that a roll has begun to restart a broker, and has not seen it through its gate.
	InHand bool
	// Driven means that a driver runs the nodes, and Whole that all of them are up.
	Driven, Whole bool
	// Apache means that the controller is Apache's, whose transitions only a command carries on, and which a rollback stops.
	Apache bool
	// Hazard means that Trouble is a state of Apache's migration that can destroy the cluster, and Lost that the brokers
	// have elected a controller of their own beside it.
	Hazard, Lost bool
	// Unmarked means that someone has finalized it by hand.
	Unmarked bool
	// Untouched means that every broker runs without the migration flag, so that none needs a node.
	Untouched bool
	// Stays means that time is to pass in dual-write.
	Stays bool
	// Done lists the steps that this process has finished. After an interrupt it is empty, and the checks run again.
	Done []Step
}

// Version is what a ZooKeeper-mode broker runs.
type Version struct{ Binaries, Protocol release.Release }

// Goal is what the operator asked for.
type Goal struct {
	Until Stage
	// Confirmed means that the cluster id was given.
	Confirmed bool
	// Back is the way to ZooKeeper alone. It has no stages.
	Back bool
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
	left := goal.Left(f)
	switch {
	case goal.Back:
		return f.goBack(left)
	case f.Apache && f.Underway == phases.Handover:
		return goal.next(Handover)
	case f.Apache && f.Underway == phases.Rollback:
		return Decision{Verdict: Halt, Reason: "a rollback is under way; `migrator run --back` sees it through"}
	case f.Apache && f.Trouble != "":
		return Decision{Verdict: Halt, Reason: f.Trouble}
	case !f.Led && f.Untouched && len(left) > 0 && (left[0] == Plan || left[0] == StartNodes):
		return Decision{Verdict: Do, Step: left[0]}
	case !f.Led:
		return Decision{Verdict: Wait}
	case f.Underway == phases.Rollback:
		return Decision{Verdict: Halt, Reason: "a rollback is under way; `migrator rollback` sees it through"}
	case f.Underway != phases.None:
		// The quorum finishes it alone. To ask again would begin another if this one is given up meanwhile.
		return Decision{Verdict: Wait}
	case f.Trouble != "":
		return Decision{Verdict: Halt, Reason: f.Trouble}
	case f.Target != 0 && f.Target != f.To:
		return Decision{Verdict: Halt, Reason: fmt.Sprintf("the cluster file has to=%s, and the nodes end on Kafka %s; correct it, or bridge.target.release on every node", f.To, f.Target)}
	case len(left) == 0:
		return Decision{Verdict: Arrived}
	case goal.Includes(left[0]) && f.Phase == phases.Starting && !f.startsLog(left[0]):
		return Decision{Verdict: Wait}
	}
	return goal.next(left[0])
}

// next takes a step that is due, if the operator has asked for it.
func (g Goal) next(step Step) Decision {
	switch {
	case !g.Includes(step):
		return Decision{Verdict: Arrived}
	case step.Entry().OneWay && !g.Confirmed:
		return Decision{Verdict: Unconfirmed, Step: step}
	}
	return Decision{Verdict: Do, Step: step}
}

// goBack halts for no trouble: a lost claim or a divergence is a reason to go back, and each step has its own checks.
func (f Facts) goBack(left []Step) Decision {
	switch {
	case f.handedOver():
		return Decision{Verdict: Halt, Reason: "the cluster has been handed over, and there is no way back"}
	case f.Apache && f.Underway == phases.Handover:
		return Decision{Verdict: Halt, Reason: "the handover has begun, and there is no way back"}
	case f.Apache && f.Phase == phases.DualWrite && f.Underway == phases.None && f.Hazard && !f.Lost:
		return Decision{Verdict: Halt, Reason: f.Trouble}
	case f.Apache && f.Phase == phases.DualWrite && f.Underway == phases.None && !f.Led:
		return Decision{Verdict: Wait}
	case f.Apache && len(left) > 0 && (left[0] != RemoveNodes || f.Untouched):
		return Decision{Verdict: Do, Step: left[0]}
	case !f.Led && !f.Untouched, f.Underway != phases.None:
		return Decision{Verdict: Wait}
	case len(left) == 0:
		return Decision{Verdict: Arrived}
	case f.Led && f.Phase == phases.Starting && f.InHand:
		return Decision{Verdict: Halt, Reason: "a restart was cut short before the nodes could begin; see it through with `migrator run --canary`, and then go back"}
	case left[0] == RemoveNodes && !f.Untouched, left[0] == RollZooKeeper && f.Phase == phases.Starting:
		return Decision{Verdict: Wait}
	}
	return Decision{Verdict: Do, Step: left[0]}
}

// Includes reports whether a step comes before the goal's end.
func (g Goal) Includes(step Step) bool {
	return g.Back || slices.Index(stages(), string(step.Entry().Stage)) <= slices.Index(stages(), string(g.Until))
}

func (f Facts) handedOver() bool {
	return f.Phase == phases.HandedOver || f.Phase == phases.Decommissioned
}

func (f Facts) early() bool     { return f.Phase == phases.Starting || f.Phase == phases.Mirror }
func (f Facts) preparing() bool { return f.early() && f.Underway == phases.None }
func (f Facts) bridged() bool {
	return (f.early() || f.Phase == phases.DualWrite) && f.Underway != phases.Handover
}

func (f Facts) all(mode phases.Mode) bool {
	return !slices.ContainsFunc(f.Modes, func(m phases.Mode) bool { return m != mode })
}

// unflagged counts the brokers that have yet to register in ZooKeeper mode.
func (f Facts) unflagged() int {
	return len(slices.DeleteFunc(slices.Clone(f.Modes), func(m phases.Mode) bool { return m == phases.ZooKeeper }))
}

// startsLog reports whether a step comes before the nodes can start their log, which takes an agreed protocol version.
func (f Facts) startsLog(step Step) bool {
	return step == Plan || step == StartNodes || step == RollUpgrade || step == RollMirror && (f.oldProtocol() || f.InHand)
}

func (v Version) old() bool { return v.Protocol < release.Kafka36 }

// oldProtocol reports whether the mirror roll has a protocol version to raise.
func (f Facts) oldProtocol() bool { return slices.ContainsFunc(f.Versions, Version.old) }

// oldBinaries reports whether brokers need other binaries before their protocol can be raised. A broker in hand may
// not tell its own, so it counts as old until another shows that the mirror roll has begun.
func (f Facts) oldBinaries() bool {
	behind := slices.ContainsFunc(f.Versions, func(v Version) bool { return v.Binaries < min(f.To, release.Kafka39) })
	raised := slices.ContainsFunc(f.Versions, func(v Version) bool { return !v.old() })
	return f.oldProtocol() && (behind || f.InHand && !raised)
}

// Note takes in all that a status says.
func (f *Facts) Note(s *api.Status) {
	f.Phase, f.Underway, f.Modes, f.Trouble = s.Phase, s.Transition, nil, ""
	f.Target, _ = release.Parse(s.Target)
	stock := s.NodeID < 0
	f.Led = s.Led()
	f.Whole = f.Led && !slices.ContainsFunc(s.Voters, func(v api.Voter) bool { return !v.Up })
	for _, broker := range s.Brokers {
		if broker.Fenced {
			broker.Mode = phases.Absent
		}
		f.Modes = append(f.Modes, broker.Mode)
	}
	hazard := slices.IndexFunc(s.Alarms, func(p problem.Problem) bool { return p.Code == api.CodeHazard })
	switch f.Hazard, f.Lost, f.Unmarked = hazard >= 0, s.Lost, s.Unmarked; {
	case hazard >= 0:
		f.Trouble = s.Alarms[hazard].Sentence()
	case stock && s.Phase == phases.DualWrite && !f.Apache:
		f.Trouble = "stock controllers answer, but ZooKeeper bears no mark of a handover; check zookeeper.connect and bootstrap.controllers"
	case s.ClaimLost():
		f.Trouble = "the bridge has lost its claim on ZooKeeper; `migrator status` says how to go back"
	case s.Verifier.Divergent > 0:
		f.Trouble = fmt.Sprintf("ZooKeeper and the log have diverged; `migrator status` names the differences (%d)", s.Verifier.Divergent)
	}
}
