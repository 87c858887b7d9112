package rehearsal

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/kraftwriter"
	"kraftbridge/phases"
)

func TestConsecutiveSeedsAimEveryFaultAtEveryStep(t *testing.T) {
	for _, first := range []uint64{0, 1, 7, 999_999} {
		aimed, nodeDown := map[Cell]bool{}, 0
		for seed := first; seed < first+uint64(2*len(faults)); seed++ {
			s := newSchedule(seed)
			require.Equal(t, s, newSchedule(seed))
			for _, aims := range [][]aim{s.takeover, s.rollback, s.retake, s.handover, s.decommission} {
				require.NotEmpty(t, aims)
				require.LessOrEqual(t, len(aims), 2)
				for _, a := range aims {
					aimed[Cell{Point: a.Point, Fault: a.fault}] = true
				}
				if len(aims) == 2 {
					half := func(a aim) int { return slices.Index(faults, a.fault) / (len(faults) / 2) }
					require.NotEqual(t, half(aims[0]), half(aims[1]), "seed %d may need one victim twice", seed)
				}
			}
			if s.nodeDown {
				nodeDown++
			}
		}
		require.Len(t, aimed, len(pointOrder)*len(faults))
		require.Positive(t, nodeDown)
	}
}

func zooKeeperFrame(xid, op uint32) []byte {
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32([]byte{0, 0, 0, 8}, xid), op)
}

func TestTriggerFiresInItsStep(t *testing.T) {
	claim, announce := Point{phases.Takeover, "claim"}, Point{phases.Takeover, "announce"}
	path := filepath.Join(t.TempDir(), "node.log")
	require.NoError(t, appendFile(path, "INF a step begins step=tidy transition=takeover\n"), "an earlier takeover")
	log, err := openTail(firstNodeID, path)
	require.NoError(t, err)
	trigger := &trigger{logs: []*logTail{log}, aims: []aim{{Point: claim, late: true}, {Point: announce}}}
	defer trigger.close()
	fires := func(logged string, data []byte, reply bool) bool {
		require.NoError(t, appendFile(path, logged))
		trigger.see(link{firstNodeID, theZooKeeper}, data, reply)
		_, due := trigger.due()
		return due
	}
	require.False(t, fires("", zooKeeperFrame(1, 14), false))
	require.False(t, fires("INF a step begins step=claim transition=takeover\n", zooKeeperFrame(1, 0), true), "an earlier step's answer")
	require.False(t, fires("", append(zooKeeperFrame(2, 4), zooKeeperFrame(3, 14)...), false))
	require.False(t, fires("", zooKeeperFrame(2, 0), true))
	require.True(t, fires("", zooKeeperFrame(3, 0), true))
	require.Equal(t, claim, trigger.at)

	require.False(t, fires("INF a step begins step=announce transition=take", nil, false), "half a line")
	require.True(t, fires("over\nINF a step begins step=claim transition=takeover\n", nil, false))
	require.Equal(t, announce, trigger.at, "a repeated step moves nothing")
}

func kafkaRequest(clientID string) []byte {
	return kmsg.NewRequestFormatter(kmsg.FormatterClientID(clientID)).AppendRequest(nil, kmsg.NewPtrApiVersionsRequest(), 1)
}

func TestSenderNamesOnlyServers(t *testing.T) {
	for id, want := range map[string]party{"kraftbridge-3002": 3002, "raft-client-3001": 3001, "2": 2, "kraftbridge": 0, "broker-1-fetcher-0": 0} {
		got, ok := sender(kafkaRequest(id))
		require.Equal(t, want, got, id)
		require.Equal(t, want != 0, ok, id)
	}
}

func FuzzProxiedBytes(f *testing.F) {
	f.Add(kafkaRequest("kraftbridge-3002"))
	f.Add(zooKeeperFrame(3, 14))
	f.Fuzz(func(t *testing.T, data []byte) {
		sender(data)
		if xid, found := multiID(data); found {
			require.True(t, answers(data, xid))
		}
	})
}

func TestProducerIDsNoticeARepeat(t *testing.T) {
	var fine, sameID, sameBlock producerIDs
	fine.note(999, 1)
	fine.note(1000, 2)
	require.Empty(t, fine.repeats)
	sameID.note(5, 1)
	sameID.note(5, 1)
	require.Len(t, sameID.repeats, 1)
	sameBlock.note(1005, 1)
	sameBlock.note(1900, 2)
	require.Len(t, sameBlock.repeats, 1)
}

func TestExportJudgeNoticesAPartialDirectory(t *testing.T) {
	const segment = "__cluster_metadata-0/00000000000000000000.log"
	verdict := func(damage func(dir string) error) []error {
		dir := t.TempDir()
		require.NoError(t, os.CopyFS(dir, os.DirFS("../../testdata/controller-3.9.2")))
		require.NoError(t, damage(dir))
		judge := exportJudge{sealedAt: sampleEnd(t)}
		judge.read(dir)
		return judge.violations
	}
	require.Empty(t, verdict(func(string) error { return nil }))
	require.NotEmpty(t, verdict(func(dir string) error { return os.Remove(filepath.Join(dir, segment)) }))
	require.NotEmpty(t, verdict(func(dir string) error { return os.Truncate(filepath.Join(dir, segment), 1000) }))
	require.NotEmpty(t, verdict(func(dir string) error { return os.Remove(filepath.Join(dir, "__cluster_metadata-0/quorum-state")) }))

	var first exportJudge
	first.read("../../testdata/controller-4.4.0")
	require.Len(t, first.violations, 1, "the first directory must hold the seal")
}

func sampleEnd(t *testing.T) int64 {
	log, err := kraftwriter.ReadDirectory("../../testdata/controller-3.9.2")
	require.NoError(t, err)
	return log.EndOffset
}

func TestCoverageCountsWhereFaultsLandedInRunsThatPassed(t *testing.T) {
	runs := []*Result{
		{Passed: true, Seed: new(uint64(1)), Faults: []Strike{{Fault: KillLeader, Aimed: atDrain, Landed: atRelease}}},
		{Seed: new(uint64(2)), Dir: "/kept", Faults: []Strike{{Fault: KillBroker, Aimed: atDrain, Landed: atDrain}}},
	}
	var text bytes.Buffer
	series := &Series{Runs: runs}
	series.Coverage = series.coverage()
	series.WriteText(&text)
	require.Regexp(t, `rollback/drain( +\.){12}\n +rollback/release +1( +\.){11}\n`, text.String())
	require.Contains(t, text.String(), "Seed 2 FAILED. Its logs are in /kept")
	require.Contains(t, text.String(), "1 of 2 runs passed, and covered 1 of 192")
}
