package api

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/phases"
)

func TestSomeoneMustAct(t *testing.T) {
	for want, change := range map[string]func(*Status){
		"":                                     func(*Status) {},
		"ZooKeeper: and the log have diverged": func(s *Status) { s.Verifier.Divergent = 1 },
		"controllers: have no leader":          func(s *Status) { s.LeaderID = -1 },
		"node 2: leads, and has not answered":  func(s *Status) { s.LeaderID = 2 },
		"node 2: is down":                      func(s *Status) { s.Voters[1].Up = false },
		"cluster: has no controller":           func(s *Status) { s.Phase = phases.Mirror },
	} {
		s := NewStatus(phases.DualWrite, "cluster")
		s.NodeID, s.LeaderID, s.Voters, s.Rollback.Open, s.Verifier.Compared = 1, 1, []Voter{{ID: 1, Up: true}, {ID: 2, Up: true}}, true, true
		change(s)
		s.Judge()
		s.Judge()
		got := ""
		for _, alarm := range s.Alarms {
			got += alarm.String()
		}
		require.Equal(t, want, got)
		require.Equal(t, s.LeaderID == 1, s.Rollback.Open, want)
	}
}

func TestTheFirstReleasesStatusIsUnderstood(t *testing.T) {
	var s Status
	require.NoError(t, json.Unmarshal([]byte(`{"phase":"dual-write","failure":"takeover: a broker has become the controller","next_command":"migrator rollback",
		"warnings":[{"subject":"/controller"},{"subject":"config of topic t"}]}`), &s))
	s.Upgrade()
	require.True(t, s.ClaimLost())
	require.Equal(t, s.Warnings[:1], s.Alarms)
	require.Equal(t, CodeUnfitSetting, s.Warnings[1].Code)
	require.Equal(t, phases.Takeover, s.GivenUp)
}
