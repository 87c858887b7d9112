package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/bridge/api"
	"kraftbridge/phases"
)

func TestStatusSaysEachThingOnceAndKeepsNamesHarmless(t *testing.T) {
	blocker := problem.Problem{Subject: "/config/topics/a", Message: "It is not JSON.", Remedy: "Mend it."}
	s := api.NewStatus(phases.DualWrite, "id")
	s.NodeID, s.LeaderID, s.EndOffset, s.MetadataVersion, s.Lag = 1, 1, 70, "3.9-IV0", 2
	s.Voters = []api.Voter{{ID: 1, Up: true}, {ID: 2}}
	s.Brokers = []api.Broker{{ID: 7, Mode: phases.KRaft, Fenced: true, Epoch: 3}}
	s.Verifier = api.Verifier{Compared: true, Divergent: 1, Differences: []api.Difference{{Path: "/p", Resource: "r", Field: "f", ZooKeeper: "\x1b[2J"}}}
	s.Warnings, s.Waiting = []problem.Problem{blocker, {Subject: "broker 8", Message: "is slow"}}, []string{blocker.Sentence()}
	s.Rollback.Open, s.NextCommand = true, "migrator handover"

	var text strings.Builder
	statusResult{s}.WriteText(&text)
	assert.Equal(t, `Cluster   id
Phase     dual-write
Quorum    led by node 1; node 2 is DOWN
Log       offset 70, metadata version 3.9-IV0
Stores    DIVERGED; differences: 1, lag 2
          /p: r, f: ZooKeeper has  [2J, the log has nothing
Brokers   7: KRaft mode, fenced
Rollback  open
Warnings  broker 8: is slow
Waiting   /config/topics/a: It is not JSON. Mend it.
Then      migrator handover
`, text.String())
}
