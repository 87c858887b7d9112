package roll

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/bridge/api"
	"kraftbridge/phases"
)

func TestTheQuorumsTargetIsTheRolls(t *testing.T) {
	t.Parallel()
	c := simulate(t, phases.DualWrite, phases.ZooKeeper)
	c.status.Target = "4.1"
	o := c.options(KRaft)
	o.To = "4.2"
	c.ends(t, o, Refused, "set bridge.target.release")

	o.To, o.Hook[2] = "", `test "$KRAFTBRIDGE_TO" = 4.1 || exit; `+restartScript
	c.ends(t, o, Halted, "does not run the target, Kafka 4.1\n  broker 1: runs Kafka 4.2")
	c.onStart = func(id int32) { c.brokers[id].kraft = "4.1" }
	require.Equal(t, []int32{1, 2, 3}, restarted(c.ends(t, o, Done, "")))
	require.Len(t, c.acts(), 8, "the broker on another release was not counted as done")

	o.Step, o.To = Rollback, "4.4"
	c.ends(t, o, Done, "")
}

func TestTheDefaultTargetChangesNoBrokersRelease(t *testing.T) {
	t.Parallel()
	c := simulate(t, phases.HandedOver, phases.KRaft)
	c.brokers[2].kraft = "4.3"
	c.ends(t, c.options(KRaft), Refused, "give the release to end on with --to")
}

func TestAFaultOfTheTargetIsRefusedOnTheWayForwardUnlessWaived(t *testing.T) {
	t.Parallel()
	c := simulate(t, phases.DualWrite, phases.ZooKeeper)
	c.status.Target, c.onStart = "4.4", func(id int32) { c.brokers[id].kraft = "4.4" }
	o := c.options(KRaft)
	c.ends(t, o, Refused, "transaction-defect")
	o.Waivers = waived(t, "transaction-defect # read\nsetting-changed a.*")
	o.Hook[2] = "test \"$KRAFTBRIDGE_WAIVERS\" = 'transaction-defect\nsetting-changed a.*' || exit; " + restartScript
	c.ends(t, o, Done, "")
	require.Len(t, c.ends(t, c.options(Rollback), Done, "").Restarts, 3)
}

func TestATieredTopicWithASizeLimitIsRefused(t *testing.T) {
	t.Parallel()
	c := simulate(t, phases.Mirror, phases.Unflagged)
	c.tiered = "t2"
	require.Len(t, c.ends(t, c.options(Mirror), Refused, "tiered-retention-defect (/brokers/topics/t2)").Problems, 1)
}

func TestASettingThatTheTargetRefusesKeepsEveryBrokerRunning(t *testing.T) {
	t.Parallel()
	c := simulate(t, phases.DualWrite, phases.ZooKeeper)
	c.status.Warnings = []problem.Problem{{Code: api.CodeUnfitSetting, Subject: "config of topic t1", Message: "segment.bytes is too small"}}
	o := c.options(KRaft)
	o.Timeout = time.Nanosecond
	c.ends(t, o, Refused, "segment.bytes")
	o.StateDir = t.TempDir() // a parallel test's fork can share the first roll's lock for longer than this timeout
	c.status.Warnings = []problem.Problem{{Code: api.CodeUnfitSetting, Subject: "t1", Message: "segment.bytes is too small"}}
	c.ends(t, o, Refused, "segment.bytes")
}
