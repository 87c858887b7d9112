package apache

import (
	"slices"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/bridge/api"
	"kraftbridge/internal/ops/plan"
	"kraftbridge/metadata"
	"kraftbridge/phases"
)

// status is what a bridge's leader would say in the same place.
func (s *sight) status() *api.Status {
	if s.stock != nil {
		s.stock.Controller = api.Apache
		return s.stock
	}
	f := s.facts()
	status := api.NewStatus(f.Phase, s.clusterID)
	status.Controller, status.Transition, status.Target, status.Lost = api.Apache, f.Underway, f.Target, s.lost()
	status.Unmarked = s.unmarked()
	for _, v := range s.voters {
		status.Voters = append(status.Voters, api.Voter{ID: v.ID, Address: v.Address, Up: v.up()})
	}
	if s.log != nil {
		status.NodeID, status.LeaderID, status.EndOffset = s.leader().ID, s.leader().ID, s.log.EndOffset
	}
	if s.view != nil && !s.claimed() {
		status.ZooKeeperController = s.view.Controller
	}
	if s.comparable() {
		status.Lag = max(0, s.log.EndOffset-1-s.view.MigrationOffset)
	}
	status.Verifier = api.Verifier{Compared: s.compared, Divergent: len(s.differences), Differences: s.shown()}
	if s.log == nil && f.Phase != phases.Starting {
		f.Brokers = nil // only the log tells their modes
	}
	status.Describe(f, s.image())
	status.Alarm(slices.Concat(s.hazards(), f.ZooKeeper, f.Unfit, s.stranded())...)
	s.advise(status, f)
	if f.Phase != phases.Starting && f.Underway != phases.Rollback {
		status.Judge()
	}
	return status
}

// stranded names the brokers that a migration which was finalized too early has left without a controller.
func (s *sight) stranded() (problems []problem.Problem) {
	for _, b := range s.members() {
		if s.state() == metadata.MigrationDone && b.InZooKeeper {
			problems = append(problems, problem.OfBroker(b.ID, "runs in ZooKeeper mode, and the migration is finalized", "restart it with the properties from `migrator config kraft`"))
		}
	}
	return problems
}

// advise fills in the next command, and what it waits for.
func (s *sight) advise(status *api.Status, f phases.Facts) {
	awaits := func(lines ...string) { status.Waiting = append(status.Waiting, lines...) }
	switch {
	case s.due():
		awaits("every broker has registered, and Apache has yet to claim ZooKeeper; if that lasts, `migrator takeover` restarts its leader")
	case f.Underway == phases.Takeover && !s.stuck():
		awaits("Apache has begun by itself, and is copying ZooKeeper; until it ends the cluster has no controller")
	case f.Underway != phases.None && !s.stuck():
		status.NextCommand = "migrator " + string(f.Underway)
	case len(s.hazards()) > 0:
		awaits(s.hazards()[0].Sentence())
	case f.Phase == phases.Starting && slices.ContainsFunc(s.brokers, plan.BrokerSettings.Flagged):
		awaits("brokers have the migration flag, and no controller answers: start the controllers on their own directories; on new ones, only after this command")
		status.NextCommand = "migrator roll zookeeper"
	case f.Phase == phases.Starting:
		awaits("no controller answers: " + s.voters[0].silence.Error())
		status.NextCommand = "migrator run"
	case s.unread != nil:
		awaits("the controllers' log cannot be read: " + s.unread.Error())
	case s.log == nil:
		awaits("the controllers have no leader")
	case f.Phase == phases.Mirror:
		left := s.unregistered()
		for _, b := range left {
			awaits(s.awaited(b))
		}
		if status.NextCommand = "migrator takeover"; len(left) > 1 {
			status.NextCommand = "migrator roll mirror"
		}
	default:
		handover := s.plan(phases.Handover)
		awaits(problem.Sentences(handover.Problems())...)
		status.NextCommand = "migrator handover"
	}
}
