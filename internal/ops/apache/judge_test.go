package apache

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/bridge/api"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/internal/ops/plan"
	"kraftbridge/internal/zk/znode"
	"kraftbridge/kraftwriter"
	"kraftbridge/metadata"
	"kraftbridge/phases"
	"kraftbridge/zkreader"
	"kraftbridge/zktree"
)

func imageOf(t *testing.T, records ...metadata.Record) *metadata.Image {
	builder := metadata.Empty().Edit()
	require.NoError(t, builder.Replay(records...))
	return builder.Freeze()
}

var topic = []metadata.Record{
	&metadata.TopicRecord{Name: "orders", TopicID: metadata.UUID{9}},
	&metadata.PartitionRecord{TopicID: metadata.UUID{9}, Replicas: []int32{1, 2, 3}, ISR: []int32{1, 2, 3}, Leader: 1},
}

// cluster has three controllers, of which the second leads a log in the state. modes has a letter for each broker: u for
// unflagged, z for flagged, k for KRaft mode, and - for one that is down.
func clusterIn(t *testing.T, state metadata.MigrationState, modes string) *sight {
	s := &sight{clusterID: "c", to: release.Kafka42, compared: true, view: &zkreader.View{
		Image: imageOf(t, topic...), Brokers: map[int32]zkreader.Broker{}, Controller: 1, KRaftControllerEpoch: -1, MigrationOffset: -1, HasMigration: true,
	}}
	records := []metadata.Record{&metadata.FeatureLevelRecord{Name: metadata.FeatureMetadataVersion, Level: int16(metadata.LevelLastWithZK)}, &metadata.ZkMigrationStateRecord{State: state}}
	for i, mode := range modes {
		id := int32(i + 1)
		if s.voters = append(s.voters, Voter{Voter: config.Voter{ID: 3000 + id, Address: "c" + string('0'+id)}, flagged: true, release: release.Kafka39}); mode == 'u' || mode == 'z' {
			s.view.Brokers[id] = zkreader.Broker{}
		}
		if mode == 'z' || mode == 'k' {
			records = append(records, &metadata.RegisterBrokerRecord{BrokerID: id, IsMigratingZkBroker: mode == 'z'})
		}
	}
	if state == metadata.MigrationDualWrite || state == metadata.MigrationDone {
		records, s.view.Controller, s.view.KRaftControllerEpoch, s.view.MigrationOffset = append(records, topic...), 3002, 4, 97
	}
	s.leads, s.epoch, s.log = 2, 4, &kraftwriter.Log{Image: imageOf(t, records...), EndOffset: 100}
	return s
}

func (s *sight) stopAll() {
	for i := range s.voters {
		s.voters[i].silence = errors.New("refused")
	}
	s.leads, s.log = 0, nil
}

func TestStatusSaysWhomApacheWaitsForAndWhy(t *testing.T) {
	s := clusterIn(t, metadata.MigrationPre, "zu-")
	status := s.status()
	require.Equal(t, phases.Mirror, status.Phase)
	require.Equal(t, "migrator roll mirror", status.NextCommand)
	require.Regexp(t, "broker 2: it runs in ZooKeeper mode and has not registered.*\n.*broker 3: it holds replicas and is not running", strings.Join(status.Waiting, "\n"))
	require.Empty(t, status.Alarms)

	s.brokers = []plan.BrokerSettings{{ID: 2, Props: props.FromMap("", map[string]string{config.MigrationFlag: "true", config.ProtocolVersion: "3.7"})}}
	require.Contains(t, s.status().Waiting[0], "is 3.7-IV4, and the controllers were formatted for 3.9-IV0")
}

func TestPhasesAndTransitions(t *testing.T) {
	for name, c := range map[string]struct {
		state      metadata.MigrationState
		modes      string
		change     func(*sight)
		phase      phases.Phase
		transition phases.Transition
		next       string
	}{
		"before any controller":   {metadata.MigrationPre, "uuu", (*sight).stopAll, phases.Starting, phases.None, "migrator run"},
		"one broker is left":      {metadata.MigrationPre, "zzu", nil, phases.Mirror, phases.None, "migrator takeover"},
		"the last has registered": {metadata.MigrationPre, "zzz", nil, phases.Mirror, phases.Takeover, ""},
		"in dual-write":           {metadata.MigrationDualWrite, "kkk", nil, phases.DualWrite, phases.None, "migrator handover"},
		"a marked rollback":       {metadata.MigrationDualWrite, "zzz", func(s *sight) { s.stopAll(); s.marked = phases.DualWrite }, phases.DualWrite, phases.Rollback, "migrator rollback"},
		"a marked handover":       {metadata.MigrationDualWrite, "kkk", func(s *sight) { s.marked, s.view = phases.HandedOver, nil }, phases.DualWrite, phases.Handover, "migrator handover"},
		"finalized by hand":       {metadata.MigrationDone, "kkk", nil, phases.HandedOver, phases.None, "migrator handover"},
	} {
		s := clusterIn(t, c.state, c.modes)
		if c.change != nil {
			c.change(s)
		}
		status := s.status()
		require.Equal(t, []string{string(c.phase), string(c.transition), c.next}, []string{string(status.Phase), string(status.Transition), status.NextCommand}, name)
		require.Empty(t, status.Alarms, name)
	}
}

func TestEachHazardIsAnAlarmAndBarsTheWayForward(t *testing.T) {
	for says, c := range map[string]struct {
		state  metadata.MigrationState
		change func(*sight)
	}{
		"is left from an earlier attempt": {metadata.MigrationPre, func(s *sight) { s.view.MigrationOffset = 812 }},
		"on new or restored directories":  {metadata.MigrationPre, func(s *sight) { s.view.MigrationOffset, s.view.KRaftControllerEpoch = 12, 4 }},
		"hold less of the log":            {metadata.MigrationDualWrite, func(s *sight) { s.view.MigrationOffset = 100 }},
		"restored directories, and":       {metadata.MigrationDualWrite, func(s *sight) { s.epoch = 3 }},
		"never format them":               {metadata.MigrationDualWrite, (*sight).stopAll},
		"began a new cluster":             {metadata.MigrationNone, func(*sight) {}},
		"has two controllers":             {metadata.MigrationDualWrite, func(s *sight) { s.view.KRaftControllerEpoch = -1 }},
		"would end the migration":         {metadata.MigrationDualWrite, func(s *sight) { s.voters[0].flagged = false }},
	} {
		s := clusterIn(t, c.state, map[bool]string{true: "kkk", false: "zzu"}[c.state == metadata.MigrationDualWrite])
		c.change(s)
		alarm := s.status().Alarms[0]
		require.Equal(t, api.CodeHazard, alarm.Code)
		require.Contains(t, alarm.Sentence(), says)
		require.True(t, s.plan(s.phase().Next()).Has(phases.Failed), says)
	}
}

func TestChecks(t *testing.T) {
	refusal := func(s *sight, transition phases.Transition) string {
		return strings.Join(problem.Sentences(s.plan(transition).Problems()), "\n")
	}
	require.True(t, clusterIn(t, metadata.MigrationPre, "zzu").plan(phases.Takeover).Ready())
	require.Contains(t, refusal(clusterIn(t, metadata.MigrationPre, "zuu"), phases.Takeover), "broker 2: has not registered")
	require.Contains(t, refusal(clusterIn(t, metadata.MigrationPre, "zz-"), phases.Takeover), "broker 3: holds replicas and is not running")

	require.True(t, clusterIn(t, metadata.MigrationPre, "zzz").plan(phases.Rollback).Ready(), "a copy that fails can be given up")
	require.Contains(t, refusal(clusterIn(t, metadata.MigrationDualWrite, "zkz"), phases.Rollback), "broker 2: is in KRaft mode")
	require.Contains(t, refusal(clusterIn(t, metadata.MigrationDone, "kkk"), phases.Rollback), "one-way")
	s := clusterIn(t, metadata.MigrationDualWrite, "zzz")
	require.True(t, s.plan(phases.Rollback).Ready())
	s.ends = map[int32]int64{1: 0, 2: 0, 3: 0, 4: 0, 5: 0}
	require.Contains(t, refusal(s, phases.Rollback), "are 5, and this command was given 3")
	s.stopAll()
	require.Contains(t, refusal(s, phases.Rollback), "--force")

	s = clusterIn(t, metadata.MigrationDualWrite, "zkz")
	s.marked = phases.DualWrite
	require.Contains(t, s.inTheWay()[0].String(), "broker 2: is in KRaft mode", "also when it is resumed")
	s.stopAll()
	s.marked, s.view.KRaftControllerEpoch = "", -1
	require.Contains(t, refusal(s, phases.Rollback), "broker 2: does not run in ZooKeeper mode", "the log may be all that it has")

	require.Contains(t, refusal(clusterIn(t, metadata.MigrationDualWrite, "kzk"), phases.Handover), "broker 2: runs in ZooKeeper mode")
	s = clusterIn(t, metadata.MigrationDualWrite, "kkk")
	require.True(t, s.plan(phases.Handover).Ready())
	require.EqualValues(t, 2, s.status().Lag)
	s.compared = false
	require.False(t, s.plan(phases.Handover).Ready())
}

func TestTheHandoverTakesTheLeaderLastAndNoControllerToKafka4BeforeTheEnd(t *testing.T) {
	s := clusterIn(t, metadata.MigrationDualWrite, "kkk")
	var restarts []string
	for v, action, due := s.nextRestart(); due; v, action, due = s.nextRestart() {
		restarts = append(restarts, string(action)+" "+v.Address)
		own := &s.voters[v.ID-3001]
		if own.flagged = false; action == Upgrade {
			own.release = s.to
		} else if v.ID == s.leader().ID {
			s.log = clusterIn(t, metadata.MigrationDone, "kkk").log
		}
	}
	require.Equal(t, []string{"finalize c1", "finalize c3", "finalize c2", "upgrade c1", "upgrade c3", "upgrade c2"}, restarts)

	s = clusterIn(t, metadata.MigrationDualWrite, "kkk")
	s.voters[2].silence = errors.New("refused")
	v, _, _ := s.nextRestart()
	require.Equal(t, "c3", v.Address, "one that is down comes first")
}

func TestTheLease(t *testing.T) {
	tree, now := zktree.NewMemory(), time.Now()
	ask := func(holder string, release bool, after time.Duration) api.Lease {
		answer, err := askLease(t.Context(), tree, api.LeaseRequest{Holder: holder, Who: holder, Release: release}, now.Add(after))
		require.NoError(t, err)
		return answer
	}
	require.True(t, ask("ann", false, 0).Granted)
	require.Equal(t, api.Lease{Voters: 1, Who: "ann", RemainingMs: 20_000}, ask("bo", false, 10*time.Second))
	ask("bo", true, 10*time.Second)
	require.False(t, ask("bo", false, 11*time.Second).Granted, "only its holder releases it")
	require.True(t, ask("bo", false, api.LeaseTerm).Granted)
	ask("bo", true, api.LeaseTerm)
	nodes, err := tree.Get(t.Context(), znode.LeasePath)
	require.NoError(t, err)
	require.ErrorIs(t, nodes[0].Err, zktree.ErrNoNode)
}

func TestACopyThatWasNeverNotedIsAnAlarm(t *testing.T) {
	s := clusterIn(t, metadata.MigrationDualWrite, "zzz")
	s.view.MigrationOffset = -1
	require.Empty(t, s.status().Alarms, "its leader is about to note it")
	s.epoch++
	require.Contains(t, s.status().Alarms[0].Sentence(), "none will command the brokers")
	require.True(t, s.plan(phases.Rollback).Ready())
}

func TestALeaderThatNeverClaimsIsNoticed(t *testing.T) {
	var idle idleness
	s, start := clusterIn(t, metadata.MigrationPre, "zzz"), time.Now()
	after := func(s *sight, patiences time.Duration) bool {
		return idle.tooLong(s, start.Add(patiences*claimPatience))
	}
	require.Contains(t, s.status().Waiting[0], "has yet to claim ZooKeeper")
	require.False(t, after(s, 0))
	require.True(t, after(s, 1))

	s.epoch++
	require.False(t, after(s, 2), "a new leader gets its own time")
	s.voters[0].silence = errors.New("refused")
	require.False(t, after(s, 3), "the quorum cannot spare the leader")

	copying := clusterIn(t, metadata.MigrationPre, "zzz")
	copying.view.Controller, copying.view.KRaftControllerEpoch = 3002, 4
	for _, s := range []*sight{copying, clusterIn(t, metadata.MigrationPre, "zzu"), clusterIn(t, metadata.MigrationDualWrite, "zzz")} {
		require.False(t, after(s, 4))
		require.False(t, after(s, 9))
	}
}
