package roll

import (
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/kafka/logdirs"
	"kraftbridge/internal/test/metadatatest"
	"kraftbridge/metadata"
)

func subjects(problems []problem.Problem) (names []string) {
	for _, p := range problems {
		names = append(names, p.Subject)
	}
	return names
}

func TestCheckDirsTellsLossesFromLeftovers(t *testing.T) {
	id := metadata.UUID{9, 9}
	records := []metadata.Record{&metadata.TopicRecord{Name: "t", TopicID: id}}
	for i, broker := range []int32{1, 1, 1, 2} {
		records = append(records, &metadata.PartitionRecord{TopicID: id, PartitionID: int32(i), Replicas: []int32{broker}, ISR: []int32{broker}, Leader: broker})
	}
	image := metadatatest.Apply(metadata.Empty(), records...).After
	report := CheckDirs(&logdirs.Inventory{Dirs: []logdirs.Dir{
		{Path: "/a", Meta: &logdirs.Meta{Broker: 1}, Replicas: []logdirs.Replica{
			{Name: "t-0", Topic: "t", Partition: 0, Kind: logdirs.Live, TopicID: id},
			{Name: "t-1", Topic: "t", Partition: 1, Kind: logdirs.Live},
			{Name: "t-2", Topic: "t", Partition: 2, Kind: logdirs.Live, TopicID: metadata.UUID{8}},
			{Name: "t-3", Topic: "t", Partition: 3, Kind: logdirs.Live, TopicID: id},
			{Name: "gone-0", Topic: "gone", Kind: logdirs.Live},
			{Name: "t-0.1-delete", Topic: "t", Kind: logdirs.Delete},
		}},
		{Path: "/unmounted"},
		{Path: "/another", Meta: &logdirs.Meta{Broker: 2}},
		{Path: "/cluttered", Meta: &logdirs.Meta{Broker: 1}, Foreign: []string{"backup"}},
	}}, 1, image)
	require.Equal(t, []string{"/unmounted", "/another", "/cluttered", "/a/t-1", "/a/t-2"}, subjects(report.Problems))
	require.Equal(t, []string{"/a/t-3", "/a/gone-0"}, subjects(report.Leftovers))
	require.Equal(t, 3, report.Replicas)
}
