//go:build long

package simulation

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// A plantedBug is built into a copy of one source file. edits are pairs of old and new text.
type plantedBug struct {
	name, rule, file string
	edits            []string
}

var plantedBugs = []plantedBug{
	{"a partial reply has a high watermark", wholeLog, "internal/bridge/core/log.go", []string{"return data, -1", "return data, l.End"}},
	{"a new leader keeps the controller epoch", oneController, "internal/bridge/core/leader.go", []string{"next.ControllerEpoch++", ""}},
	{"writes are not fenced", oneController, "dualwrite/send.go", []string{"Version: w.fence", "Version: zktree.AnyVersion"}},
	{"the mirror claims unasked", mirrorReads, "internal/bridge/core/stages.go", []string{
		"case at.Transition == phases.Takeover && at.Phase == phases.Mirror:", "case at.Phase == phases.Mirror:",
		"		case phases.Takeover:", "		case phases.Takeover, phases.None:", "case c.transition() == phases.Takeover:", "default:",
	}},
	{"the claim is not followed by a drain", takeoverDelta, "internal/bridge/core/takeover.go", []string{"if c.drain(p.drain) {", "if true {"}},
	{"the old controller is fenced at once", fitToRun, "internal/bridge/core/takeover.go", []string{"case p.old.resigned || !running:", "case true || !running:"}},
	{"a rollback may elect an interrupted controller", fitToRun, "phases/checks.go", []string{"if b.Interrupted {", "if false {"}},
	{"every leader first announces no controller", harmless, "internal/bridge/core/link.go", []string{"First: c.leader.link.first", "First: true"}},
	{"a drain reads everything", takeoverDelta, "zkreader/tail.go", []string{"t.drain(ctx, t.blind)", "t.drain(ctx, true)"}},
	{"late settings are not adopted", noLostWrite, "internal/bridge/core/mirror.go", []string{"return []metadata.Key{key}", "return nil"}},
	{"admin changes give up on ZooKeeper", bothStores, "internal/bridge/core/requests.go", []string{"(r.Class == Admin || !c.zooKeeperBehind())", "!c.zooKeeperBehind()"}},
	{"states get the log's epoch", fitToRun, "dualwrite/write.go", []string{"topicJobs(change, w.controllerEpoch,", "topicJobs(change, w.owner.Epoch,"}},
	{"a log is founded on a claimed ZooKeeper", ownerWrites, "internal/bridge/core/zkwork/zkwork.go", []string{"if marker != nil {", "if marker != nil {\nreturn nil"}},
	{"the seal comes without the marker", finalSeal, "internal/bridge/core/handover.go", []string{"case c.marked():", "case true:"}},
	{"lag counts as divergence", honestVerifier, "internal/bridge/core/verifier.go", []string{"if done.moving.Covers(difference.Key) {", "if false {"}},
	{"divergence counts as lag", honestVerifier, "internal/bridge/core/verifier.go", []string{"if done.moving.Covers(difference.Key) {", "if true {"}},
	{"a leader resigns without replying", oneReply, "internal/bridge/core/leader.go", []string{"c.failReplies(-1, kerr.NotController, notLeader)", ""}},
	{"a new leader waits for heartbeats alone", harmless, "internal/bridge/core/liveness.go", []string{"c.emit(Ping{broker})", ""}},
	{"a leader blames brokers for its own pause", harmless, "internal/bridge/core/liveness.go", []string{"l.controller.Excuse(gap-absence, c.now)", ""}},
	{"a leader with a stuck disk keeps the lead", harmless, "internal/bridge/raft/node.go", []string{"n.stepOwn(errStuck)", ""}},
	{"ZooKeeper is no witness of a restore", harmless, "internal/bridge/core/outdated.go", []string{"case e.Marker == nil ||", "case true ||"}},
	{"a broker is no witness of a restore", harmless, "internal/bridge/core/outdated.go", []string{"if broker == nil && v.announced ||", "if true ||"}},
	{"a restored leader announces at once", harmless, "internal/bridge/core/outdated.go", []string{"c.askZooKeeper(); !v.cold", "c.askZooKeeper(); true"}},
	{"producer ids are not reserved first", freshIDs, "internal/bridge/core/requests.go", []string{"> c.producerIDLimit() {", "< 0 {"}},
}

// overlay returns the file that has the go command build the bug in.
func (b plantedBug) overlay(t *testing.T) string {
	path, err := filepath.Abs(filepath.Join("..", "..", "..", b.file))
	require.NoError(t, err)
	source, err := os.ReadFile(path)
	require.NoError(t, err)
	for i := 0; i < len(b.edits); i += 2 {
		require.Equal(t, 1, strings.Count(string(source), b.edits[i]), "%s no longer has %q exactly once; plant the bug anew", b.file, b.edits[i])
	}
	dir := t.TempDir()
	planted, overlay := filepath.Join(dir, "planted.go"), filepath.Join(dir, "overlay.json")
	require.NoError(t, os.WriteFile(planted, []byte(strings.NewReplacer(b.edits...).Replace(string(source))), 0o600))
	text, err := json.Marshal(map[string]map[string]string{"Replace": {path: planted}})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(overlay, text, 0o600))
	return overlay
}

func TestPlantedBugsAreCaught(t *testing.T) {
	for _, bug := range plantedBugs {
		t.Run(bug.name, func(t *testing.T) {
			output, _ := exec.CommandContext(t.Context(), "go", "test", "-overlay", bug.overlay(t), "-vet=off", "-count=1", "-cpu=1",
				"-run=^TestSeeds$", ".", "-seeds=1000", "-failures=1").CombinedOutput()
			caught := regexp.MustCompile(`seed \d+ breaks ` + bug.rule + `:.*`).Find(output)
			require.NotNil(t, caught, "no seed breaks %s:\n%s", bug.rule, output)
			t.Logf("%s", caught)
		})
	}
}
