package roll

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/bridge/api"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/phases"
)

// Step is a broker's step, as "migrator config" names it.
type Step string

// The steps, forward and back.
const (
	Upgrade   Step = "upgrade"   // the last binaries with ZooKeeper, on the old protocol
	Mirror    Step = "mirror"    // the migration flag on
	KRaft     Step = "kraft"     // KRaft mode
	Rollback  Step = "rollback"  // ZooKeeper mode again, with the flag
	ZooKeeper Step = "zookeeper" // the flag off
)

// ParseStep reads a step's name.
func ParseStep(text string) (Step, error) {
	step := Step(strings.ToLower(strings.TrimSpace(text)))
	if _, known := stepRules[step]; !known {
		return "", fmt.Errorf("%.40q is not a step: want upgrade, mirror, kraft, rollback or zookeeper", text)
	}
	return step, nil
}

type stepRule struct {
	mode   phases.Mode
	phases []phases.Phase
	remedy string // in an earlier or later phase
}

var stepRules = map[Step]stepRule{
	Upgrade: {},
	// On an old protocol version the nodes stay in starting until this roll has raised the first broker's.
	Mirror: {phases.ZooKeeper, []phases.Phase{phases.Mirror, phases.Starting}, "`migrator status` says what comes next"},
	KRaft: {
		phases.KRaft, []phases.Phase{phases.DualWrite, phases.HandedOver, phases.Decommissioned},
		"run `migrator takeover` first: until then no controller serves a KRaft broker",
	},
	Rollback:  {phases.ZooKeeper, []phases.Phase{phases.DualWrite}, "from mirror the step back is zookeeper; after the handover there is none"},
	ZooKeeper: {phases.Unflagged, []phases.Phase{phases.Mirror}, "from dual-write, first `migrator roll rollback` and `migrator rollback`; after the handover there is no way back"},
}

// NeedsQuorum reports whether the step depends on the phase.
func (s Step) NeedsQuorum() bool { return s != Upgrade }

func (s Step) back() bool { return s == Rollback || s == ZooKeeper }

// goal is where every broker is to end.
type goal struct {
	step Step
	to   release.Release
	// named says that the operator or the quorum chose the target.
	named bool
}

func (g goal) reached(b Broker) bool {
	if g.step == Upgrade {
		return b.Mode == phases.KRaft || b.answers() && b.release >= min(g.to, release.Kafka39)
	}
	return b.Mode == stepRules[g.step].mode && !g.offTarget(b)
}

// offTarget reports whether a broker has moved to KRaft on another release.
func (g goal) offTarget(b Broker) bool {
	return g.step == KRaft && b.Mode == phases.KRaft && b.release != 0 && b.release != g.to
}

// pending lists the brokers that are not at the step: those that are down, then by id, then ZooKeeper's controller,
// so that it moves only once.
func (g goal) pending(s *sight) []Broker {
	rank := func(b Broker) int {
		switch {
		case !b.answers():
			return 0
		case g.controls(s, b.ID):
			return 2
		}
		return 1
	}
	pending := slices.DeleteFunc(slices.Clone(s.brokers), func(b Broker) bool { return g.reached(b) || s.apache() && b.ID == s.last })
	slices.SortStableFunc(pending, func(a, b Broker) int { return cmp.Compare(rank(a), rank(b)) })
	return pending
}

// controls reports whether a broker is ZooKeeper's controller. Under a KRaft controller, brokers name one of themselves
// at random.
func (g goal) controls(s *sight, id int32) bool {
	return id == s.Controller && g.step != KRaft && g.step != Rollback
}

// undecided is why the phase cannot be told just now.
func (g goal) undecided(s *sight) []problem.Problem {
	switch status := s.status; {
	case !g.step.NeedsQuorum():
		return nil
	case status == nil:
		return clusterProblem(s.statusErr.Error(), "")
	case status.Transition != phases.None:
		return clusterProblem(fmt.Sprintf("%s is under way", status.Transition), "")
	case s.apache() && g.step == ZooKeeper && status.Phase == phases.Starting: // a rollback has stopped the controllers
	case !status.Led():
		return clusterProblem("the quorum is not serving: "+strings.Join(status.Waiting, "; "), "")
	}
	return nil
}

// wrong is why the step must not be taken on this cluster, however long one waits.
func (g goal) wrong(s *sight) (problems []problem.Problem) {
	if rule := stepRules[g.step]; g.step.NeedsQuorum() {
		if s.apache() {
			if problems := g.hazards(s); problems != nil {
				return problems
			}
			if own, differs := apacheRules[g.step]; differs {
				rule.phases, rule.remedy = own.phases, own.remedy
			}
		}
		switch status := s.status; {
		case !slices.Contains(rule.phases, status.Phase):
			return clusterProblem(fmt.Sprintf("the phase is %s, and %s is a step of %s", status.Phase, g.step, rule.phases[0]), rule.remedy)
		case g.step == Rollback && !status.Rollback.Open:
			return clusterProblem(status.Rollback.Reason, "")
		case g.step == KRaft && status.ClaimLost():
			return clusterProblem("the bridge no longer owns ZooKeeper", "see `migrator status`")
		}
	}
	unfinished := len(g.pending(s)) > 0
	for _, b := range s.brokers {
		switch {
		case !b.answers() || !unfinished:
		case g.step == Upgrade && b.Mode != phases.Unflagged:
			problems = append(problems, problem.OfBroker(b.ID, "runs "+b.describe(), "upgrade comes before the migration flag"))
		case (g.step == Mirror || g.step == ZooKeeper) && b.Mode == phases.KRaft:
			problems = append(problems, problem.OfBroker(b.ID, "runs "+b.describe(), "these controllers are not the ones that took over: see `migrator status`"))
		case g.offTarget(b) && !g.named: // a default is no reason to change a broker's release
			problems = append(problems, problem.OfBroker(b.ID, "runs "+b.describe()+", and the quorum names no target", "give the release to end on with --to"))
		case g.step == Mirror && g.needsUpgrade(b):
			problems = append(problems, problem.OfBroker(b.ID, "runs "+b.describe()+", which is too old for this step", "run `migrator roll upgrade` first"))
		}
	}
	return problems
}

// diverged holds back a KRaft start, which sets aside every log that the metadata lacks, and fails on a setting that
// the target refuses.
func (g goal) diverged(s *sight) (problems []problem.Problem) {
	if g.step != KRaft {
		return nil
	}
	if s.status.Verifier.Divergent > 0 {
		return clusterProblem("ZooKeeper and the log differ", "see `migrator status`")
	}
	if s.apache() && s.status.Phase == phases.DualWrite && !s.status.Verifier.Compared { // this process has to do that first
		return clusterProblem("ZooKeeper and the log have not been compared yet", "")
	}
	for _, warning := range s.status.Warnings {
		if warning.Code == api.CodeUnfitSetting {
			problems = append(problems, warning)
		}
	}
	return problems
}

// unregistered is why the quorum does not yet count a broker as being at the step.
func (g goal) unregistered(s *sight, id int32) []problem.Problem {
	if g.step == Upgrade || g.step == ZooKeeper {
		return nil
	}
	if problems := g.undecided(s); problems != nil {
		return problems
	}
	if s.status.ClaimLost() || slices.ContainsFunc(s.status.Brokers, func(b api.Broker) bool {
		return b.ID == id && b.Mode == stepRules[g.step].mode && !b.Fenced
	}) {
		return nil
	}
	p := problem.OfBroker(id, "is not registered and unfenced with the quorum", "")
	if i := slices.IndexFunc(s.status.Warnings, func(w problem.Problem) bool { return w.Subject == p.Subject }); i >= 0 {
		p = s.status.Warnings[i]
	}
	return []problem.Problem{p}
}
