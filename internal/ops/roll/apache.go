package roll

import (
	"errors"
	"slices"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/base/statefile"
	"kraftbridge/internal/bridge/api"
	"kraftbridge/phases"
)

// apacheRules replaces those of [stepRules] that differ under Apache's controller.
var apacheRules = map[Step]stepRule{
	// The last broker's restart ends in dual-write.
	Mirror: {phases: []phases.Phase{phases.Mirror, phases.DualWrite}, remedy: "`migrator status` says what comes next"},
	// A controller never forgets a registration, so it would begin with brokers that have dropped the flag again.
	ZooKeeper: {phases: []phases.Phase{phases.Starting}, remedy: "first `migrator roll rollback` if any broker is in KRaft mode, and `migrator rollback`, which stops the controllers"},
}

func (s *sight) apache() bool { return s.status != nil && s.status.Controller == api.Apache }

// hazards bar only the way forward.
func (g goal) hazards(s *sight) (problems []problem.Problem) {
	for _, alarm := range s.status.Alarms {
		if alarm.Code == api.CodeHazard && !g.step.back() {
			problems = append(problems, alarm)
		}
	}
	return problems
}

// heldBack picks the broker whose restart is left to the takeover, or -1. Apache waits for one that holds replicas
// even while it is down, and ZooKeeper's controller should move only once.
func (g *gates) heldBack(s *sight) int32 {
	if g.step != Mirror || g.options.TakeOver || !s.apache() || s.status.Phase != phases.Mirror {
		return -1
	}
	last, best := int32(-1), -1
	for _, b := range s.brokers {
		registered := slices.ContainsFunc(s.status.Brokers, func(known api.Broker) bool { return known.ID == b.ID && known.Mode == phases.ZooKeeper })
		if registered || g.reached(b) || slices.Contains(g.inHand.ids(), b.ID) {
			continue
		}
		rank := 0
		if len(s.held(b.ID)) > 0 {
			rank += 4
		}
		if b.answers() {
			rank += 2
		}
		if b.ID == s.Controller {
			rank++
		}
		if rank >= best {
			last, best = b.ID, rank
		}
	}
	return last
}

// HookRuns reports whether a hook that a roll has begun is still at work.
func HookRuns(stateDir, clusterID string) bool {
	s, err := openState(stateDir, clusterID)
	if err != nil {
		return false
	}
	lock, err := statefile.Lock(s.hookLock())
	if err == nil {
		lock.Close()
	}
	return errors.Is(err, statefile.ErrLocked)
}
