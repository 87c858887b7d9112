package report

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/internal/ops/plan"
	"kraftbridge/metadata"
	"kraftbridge/zkreader"
)

// hostile is a name that tries to leave every context that a report puts it in.
const hostile = "</script><img src=x onerror=\"document.title='run'\"><b>[a](b)`\x1b[2J\u202e\n# x"

// synthetic plans a made-up cluster of twelve brokers and topics of 100
// partitions. In each topic, partition 0 is out of sync.
func synthetic(t testing.TB, topics int, name string) *plan.Plan {
	view := &zkreader.View{ClusterID: name, Brokers: map[int32]zkreader.Broker{}, KRaftControllerEpoch: -1, MigrationOffset: -1}
	for id := range int32(12) {
		view.Brokers[id] = zkreader.Broker{Rack: fmt.Sprint(name, id%3)}
	}
	secret := "hunter2"
	records := []metadata.Record{
		&metadata.ConfigRecord{ResourceType: metadata.ConfigBroker, ResourceName: "1", Name: "plugin.pin", Value: &secret},
		&metadata.AccessControlEntryRecord{
			ID: metadata.UUID{1}, ResourceType: metadata.ResourceGroup, ResourceName: name, PatternType: metadata.PatternLiteral,
			Principal: "User:" + name, Host: "*", Operation: metadata.OpRead, Permission: metadata.Allow,
		},
	}
	for i := range topics {
		id := metadata.UUID{1, byte(i >> 8), byte(i)}
		records = append(records, &metadata.TopicRecord{Name: fmt.Sprintf("topic%04d", i), TopicID: id})
		for p := range int32(100) {
			first := (int32(i) + p) % 12
			replicas := []int32{first, (first + 1) % 12, (first + 2) % 12}
			records = append(records, &metadata.PartitionRecord{TopicID: id, PartitionID: p, Leader: first, Replicas: replicas, ISR: replicas[:min(3, 2+p)]})
		}
	}
	var err error
	view.Image, err = metadata.Replay(records...)
	require.NoError(t, err)
	view.Findings = []problem.Problem{
		{Code: zkreader.CodeMalformed, Severity: problem.Blocker, Path: "/kafka-acl/Group/" + name, Message: "Bad " + name},
		{Code: zkreader.CodeUnknownZnode, Severity: problem.Warning, Path: "/config/" + name, Message: "Stray " + name},
	}
	waivers, err := plan.ParseWaivers("w", "unknown-znode # "+strings.ReplaceAll(name, "\n", " "))
	require.NoError(t, err)
	facts := &plan.Facts{Source: "dump:" + name, ZooKeeper: name, To: release.DefaultTarget, View: view, Silent: []string{name}}
	facts.Znodes.FeatureVersion = 2
	return plan.Assess(facts, waivers)
}

func TestNamesStayText(t *testing.T) {
	plan := synthetic(t, 1, hostile)
	var text strings.Builder
	Text(&text, plan)
	page, err := Page(plan)
	require.NoError(t, err)
	record := string(ChangeRecord(plan))
	for _, out := range []string{text.String(), record, string(page)} {
		for _, raw := range []string{"\x1b", "\u202e", "\n# x", "hunter2"} {
			require.NotContains(t, out, raw)
		}
	}
	require.Contains(t, text.String(), `\x1b[2J\u202e\n#`)
	require.NotContains(t, string(page), "<img")
	for line := range strings.Lines(record) {
		if !strings.HasPrefix(line, "    ") { // a block of code
			require.NotRegexp(t, "(^|[^\\\\])(<|`|\\[a)", line)
		}
	}
}

func TestTheChangeRecordEscapesEveryText(t *testing.T) {
	const mark = "<\x1b"
	p := synthetic(t, 1, mark)
	p.From, p.To, p.Log.MetadataVersion, p.Findings[0].Code, p.Findings[0].Remedy, p.Waived[0].Code = mark, mark, mark, mark, mark, mark
	p.Route.Steps = []plan.Step{{Title: mark, Action: mark, Check: mark, Rollback: mark, OneWay: true, EndsDowngrade: true}}
	record := string(ChangeRecord(p))
	require.Contains(t, record, `\<\\x1b`)
	require.NotRegexp(t, `(^|[^\\])<|\x1b`, record)
}

func TestLongListsAreCutAndCounted(t *testing.T) {
	plan := synthetic(t, 30, "c")
	var text strings.Builder
	Text(&text, plan)
	require.Regexp(t, `^Blocked: 1 blocker, 31 warnings, \d notes, 1 waived, `, text.String())
	require.Equal(t, 5, strings.Count(text.String(), "short of in-sync replicas"))
	require.Contains(t, text.String(), "and 25 more")
	require.Contains(t, string(ChangeRecord(plan)), "And 10 more.")
	require.Equal(t, len(plan.Route.Steps), strings.Count(string(ChangeRecord(plan)), "- [ ] **Check:**"))
}

func BenchmarkPlanAndPage200kPartitions(b *testing.B) {
	for b.Loop() {
		page, err := Page(synthetic(b, 2000, "c"))
		require.NoError(b, err)
		b.ReportMetric(float64(len(page))/(1<<20), "MiB/page")
	}
}
