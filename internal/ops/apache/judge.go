package apache

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/bridge/api"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/internal/kafka/topicconfig"
	"kraftbridge/internal/zk/znode"
	"kraftbridge/metadata"
	"kraftbridge/phases"
	"kraftbridge/zkreader"
)

// This file says what a sight means. It does no I/O.

// unknownState stands for the migration state of a log that was not read.
const unknownState metadata.MigrationState = -1

func (s *sight) state() metadata.MigrationState {
	if s.log == nil {
		return unknownState
	}
	return s.log.Image.MigrationState()
}

// past reports whether the handover has been marked.
func (s *sight) past() bool {
	return s.marked == phases.HandedOver || s.marked == phases.Decommissioned
}

// claimed reports whether a KRaft controller holds /controller, which keeps the brokers from electing one.
func (s *sight) claimed() bool { return s.view != nil && s.view.KRaftControllerEpoch >= 0 }

// copied reports whether /migration tells any controller that the copy is done.
func (s *sight) copied() bool { return s.view != nil && s.view.MigrationOffset > 0 }

func (s *sight) comparable() bool {
	return s.state() == metadata.MigrationDualWrite && s.claimed() && s.copied() && s.away == nil && s.view.KRaftControllerEpoch != znode.Forced
}

func (s *sight) phase() phases.Phase {
	switch state := s.state(); {
	case s.marked == phases.Decommissioned:
		return phases.Decommissioned
	case state == metadata.MigrationDone, s.past() && state != metadata.MigrationDualWrite:
		return phases.HandedOver
	case state == metadata.MigrationDualWrite && (s.copied() || !s.claimed()), s.claimed() && s.copied():
		return phases.DualWrite
	case s.claimed(), slices.ContainsFunc(s.voters, Voter.up):
		return phases.Mirror
	}
	return phases.Starting
}

func (s *sight) transition() phases.Transition {
	switch phase := s.phase(); {
	case phase == phases.Decommissioned:
	case s.past() && (phase == phases.DualWrite || slices.ContainsFunc(s.voters, s.unfinished)):
		return phases.Handover
	case s.marked == phases.DualWrite && phase != phases.HandedOver:
		return phases.Rollback
	case phase == phases.Mirror && (s.claimed() || s.state() == metadata.MigrationPre && len(s.unregistered()) == 0 && len(s.hazards()) == 0):
		return phases.Takeover
	}
	return phases.None
}

// unfinished reports whether the handover has yet to restart a controller. One that is down may be in the midst of it.
func (s *sight) unfinished(v Voter) bool { return !v.up() || v.flagged || v.release < s.to }

// truth is the store that the cluster runs on, or nil if it could not be read.
func (s *sight) truth() *metadata.Image {
	switch state := s.state(); {
	case state == metadata.MigrationDualWrite, state == metadata.MigrationDone:
		return s.log.Image
	case s.view != nil && !s.claimed():
		return s.view.Image
	}
	return nil
}

func (s *sight) image() *metadata.Image {
	if s.log == nil {
		return metadata.Empty()
	}
	return s.log.Image
}

// members lists the brokers. Before the copy only ZooKeeper knows who holds replicas.
func (s *sight) members() []phases.Broker {
	if s.view == nil {
		return api.BrokerFacts(s.image(), nil)
	}
	return api.BrokersOf(s.image(), cmp.Or(s.truth(), s.view.Image).ReplicaHolders(), slices.Collect(maps.Keys(s.view.Brokers)))
}

// unregistered lists the brokers that Apache waits for. It counts a registration however old.
func (s *sight) unregistered() []phases.Broker {
	return slices.DeleteFunc(s.members(), func(b phases.Broker) bool { return b.Mode == phases.ZooKeeper || !b.HoldsReplicas && !b.InZooKeeper })
}

func (s *sight) lost() bool {
	return s.state() == metadata.MigrationDualWrite && s.view != nil && s.away == nil && !s.claimed()
}

// behind reports whether ZooKeeper has seen more of a log than was read.
func (s *sight) behind() bool {
	if s.log == nil || !s.needsLog() {
		return false
	}
	// An older copy of the log grows past any offset, but its leader is not the one that has claimed.
	claim := s.view.KRaftControllerEpoch
	earlier := claim != znode.Forced && (s.epoch < claim || s.epoch == claim && s.leader().ID != s.view.Controller)
	return s.state() == metadata.MigrationPre || s.log.EndOffset <= s.view.MigrationOffset || earlier
}

// outdated leaves out a log that a deposed leader may have served.
func (s *sight) outdated() bool {
	return s.behind() && (s.state() == metadata.MigrationPre || !slices.ContainsFunc(s.voters, Voter.down))
}

// stuck reports whether a leader has found the copy in the log and not in /migration, on which it gives up for good.
func (s *sight) stuck() bool {
	return s.state() == metadata.MigrationDualWrite && s.away == nil && s.claimed() && !s.copied() && s.epoch > s.view.KRaftControllerEpoch
}

// due reports whether Apache has all that it waits for, and has not claimed ZooKeeper.
func (s *sight) due() bool {
	return s.away == nil && !s.claimed() && s.transition() == phases.Takeover && len(s.absentVoters()) == 0
}

// unmarked reports whether someone has finalized the migration by hand.
func (s *sight) unmarked() bool { return s.state() == metadata.MigrationDone && !s.past() }

// outsiders names the brokers that hold replicas and are not in ZooKeeper. Without the log, any may run in KRaft mode.
func (s *sight) outsiders() (problems []problem.Problem) {
	for _, b := range s.members() {
		if s.log == nil && b.HoldsReplicas && !b.InZooKeeper {
			problems = append(problems, problem.OfBroker(b.ID, "does not run in ZooKeeper mode, and no controller tells whether it runs in KRaft mode",
				"start it in ZooKeeper mode, or start the controllers on their own directories"))
		}
	}
	return problems
}

// hazards are the states in which the next start of a controller or a broker destroys data.
func (s *sight) hazards() (found []problem.Problem) {
	add := func(subject, message, remedy string) {
		found = append(found, problem.Problem{Code: api.CodeHazard, Subject: subject, Message: message, Remedy: remedy})
	}
	const overwrite = "would skip the copy, and overwrite ZooKeeper from its empty log"
	switch state := s.state(); {
	case s.past() || s.marked == phases.DualWrite:
		return nil
	case state == metadata.MigrationNone:
		add("controllers", "began a new cluster, since they first ran without "+config.MigrationFlag+"; a broker that starts in KRaft mode would set all its logs aside",
			"run `migrator rollback`, which stops and empties them")
	case s.outdated():
		add("controllers", "hold less of the log than "+znode.MigrationPath+" names, as on new or restored directories, and would overwrite ZooKeeper from it",
			"stop them now; start them on the right directories, or run `migrator rollback --force`")
	case s.copied() && !s.claimed() && state != metadata.MigrationDualWrite && state != metadata.MigrationDone:
		add(znode.MigrationPath, "is left from an earlier attempt: a controller on a new directory "+overwrite,
			"start no controller, and no broker with the flag; run `migrator rollback`, which removes it")
	case s.stuck():
		add("controllers", "changed their leader between the copy and its note in "+znode.MigrationPath+", so none will command the brokers, and the cluster has no controller",
			"run `migrator rollback` now")
	case s.lost():
		add(znode.ControllerPath, "is no longer the controllers', but their log is in dual-write, so the cluster has two controllers",
			"restart none of them, and run `migrator rollback`")
	case s.claimed() && s.copied() && !slices.ContainsFunc(s.voters, Voter.up):
		add("controllers", "are all down; one that starts on a new directory "+overwrite,
			"start them on their own directories, and never format them; if those are lost, run `migrator rollback --force`")
	}
	for _, v := range s.voters {
		if state := s.state(); v.up() && !v.flagged && (state == metadata.MigrationPre || state == metadata.MigrationDualWrite) {
			add(v.String(), "runs without "+config.MigrationFlag+": in dual-write its election would end the migration for good", "stop it, and start it with the flag")
		}
	}
	return found
}

func (s *sight) facts() phases.Facts {
	f := phases.Facts{Phase: s.phase(), Underway: s.transition(), Brokers: s.members(), Marked: s.past(), Compared: s.compared, Unfit: s.unfit()}
	if s.to != 0 {
		f.Target = s.to.String()
	}
	if s.away != nil && !s.past() {
		f.ZooKeeper = []problem.Problem{problem.Of("ZooKeeper", "cannot be read: "+s.away.Error(), "")}
	}
	if s.lost() {
		f.LostClaim = s.hazards()
	}
	for _, d := range s.shown() {
		f.Divergence = append(f.Divergence, problem.Of(d.Path, d.String(), "`migrator repair` has Apache write ZooKeeper anew"))
	}
	if s.view != nil {
		for _, finding := range s.view.Findings {
			// The controllers have a secret that this command may lack.
			if finding.Severity == problem.Blocker && finding.Code != zkreader.CodeUndecryptable || finding.Code == zkreader.CodeMissingTopicID {
				f.Blockers = append(f.Blockers, problem.Of(finding.Path, finding.Message, finding.Remedy))
			}
		}
	}
	return f
}

// shownDifferences bounds the lists of a status.
const shownDifferences = 20

func (s *sight) shown() []api.Difference {
	shown := []api.Difference{}
	for _, d := range s.differences[:min(len(s.differences), shownDifferences)] {
		shown = append(shown, api.Difference{Path: znode.PathOf(d.Key), Resource: d.Resource, Field: d.Field, ZooKeeper: d.Left, Log: d.Right})
	}
	return shown
}

// unfit lists the dynamic settings that the target's brokers would refuse, and that a 3.9 controller takes.
func (s *sight) unfit() (problems []problem.Problem) {
	image := s.truth()
	if image == nil || s.to == 0 {
		return nil
	}
	for resource := range image.ConfigResources() {
		refuses := map[metadata.ConfigType]func(string, string, release.Release) error{metadata.ConfigTopic: topicconfig.Refuses, metadata.ConfigBroker: config.Refuses}[resource.Type]
		for name, value := range image.Config(resource) {
			if _, dropped := s.to.RemovedFromTopics(name); dropped || refuses == nil { // a broker ignores it
				continue
			}
			if err := refuses(name, value, s.to); err != nil {
				problems = append(problems, api.UnfitSetting(resource, err, s.to.String()))
			}
		}
	}
	slices.SortFunc(problems, func(a, b problem.Problem) int { return strings.Compare(a.String(), b.String()) })
	return problems[:min(len(problems), shownDifferences)]
}

// awaited says why Apache has not begun, for one broker.
func (s *sight) awaited(b phases.Broker) string {
	why := "it runs in ZooKeeper mode and has not registered: it lacks the migration flag, or cannot reach the controllers"
	for _, own := range s.brokers {
		level, _ := metadata.ParseLevel(own.String(config.ProtocolVersion, ""))
		switch {
		case own.ID != b.ID:
		case !own.Flagged():
			why = "it runs without the migration flag"
		case level != s.image().Level():
			why = fmt.Sprintf("its %s is %s, and the controllers were formatted for %s", config.ProtocolVersion, level, s.image().Level())
		default:
			why = "it has the migration flag, and has not registered: see its log for why it cannot reach the controllers"
		}
	}
	if !b.InZooKeeper {
		why = fmt.Sprintf("it holds replicas and is not running; if it is gone for good, move them with `migrator drain %d`", b.ID)
	}
	return fmt.Sprintf("Apache waits for broker %d: %s", b.ID, why)
}
