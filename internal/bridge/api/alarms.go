package api

import (
	"fmt"
	"slices"

	"kraftbridge/internal/base/problem"
	"kraftbridge/metadata"
	"kraftbridge/phases"
)

// CodeUnfitSetting marks a warning of a dynamic setting that the target release refuses.
const CodeUnfitSetting = "unfit-setting"

// CodeHazard marks an alarm on which no broker may be taken further.
const CodeHazard = "hazard"

// UnfitSetting is the warning of [CodeUnfitSetting].
func UnfitSetting(resource metadata.ConfigResource, why error, target string) problem.Problem {
	return problem.Problem{
		Code: CodeUnfitSetting, Subject: resource.String(), Message: why.Error(),
		Remedy: "change or delete it with kafka-configs before any broker starts on Kafka " + target,
	}
}

// Alarm adds warnings on which someone must act.
func (s *Status) Alarm(problems ...problem.Problem) {
	s.Warnings, s.Alarms = append(s.Warnings, problems...), append(s.Alarms, problems...)
}

// Led reports whether the status is a leader's, or was read from one.
func (s *Status) Led() bool { return s.LeaderID >= 0 && (s.NodeID < 0 || s.NodeID == s.LeaderID) }

// Judge adds the alarms that the other fields imply, and closes a way back that needs a leader.
func (s *Status) Judge() {
	raise := func(subject, message, remedy string) {
		if p := (problem.Problem{Subject: subject, Message: message, Remedy: remedy}); !slices.Contains(s.Alarms, p) {
			s.Alarms = append(s.Alarms, p)
		}
	}
	switch {
	case s.Outdated, s.Phase == phases.HandedOver && s.NodeID >= 0: // nodes that are comparing their exports have no leader
		return
	case !s.Led():
		if s.Phase == phases.DualWrite && s.Rollback.Open {
			s.Rollback = Rollback{Reason: "until the quorum has a leader; if it is lost for good, only with --force"}
		}
		if s.LeaderID >= 0 {
			raise(fmt.Sprintf("node %d", s.LeaderID), "leads, and has not answered", "check that it can be reached from here")
		} else if len(s.Alarms) == 0 || s.NodeID >= 0 {
			raise("controllers", "have no leader", "start a majority of them")
		}
		return
	case s.NodeID < 0:
		return
	}
	if s.Verifier.Divergent > 0 {
		raise("ZooKeeper", "and the log have diverged", "`migrator verify` lists the differences, and in dual-write `migrator repair` overwrites them")
	}
	// A comparison shows that the leader has read ZooKeeper.
	if s.Phase == phases.Mirror && s.Transition == phases.None && (s.Verifier.Compared || s.Controller == Apache) && s.ZooKeeperController < 0 {
		raise("cluster", "has no controller", "start a broker in ZooKeeper mode, or see what holds /controller")
	}
	for _, voter := range s.Voters {
		if !voter.Up {
			raise(fmt.Sprintf("node %d", voter.ID), "is down", "start it")
		}
	}
}
