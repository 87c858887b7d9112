//go:build kafka

package kraftwriter

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/test/realtest"
	"kraftbridge/metadata"
	"kraftbridge/testenv"
	"kraftbridge/verify"
)

// migratedLog holds what Apache's controller made of a real ZooKeeper, written
// anew by us as a finished migration, and then one more topic.
func migratedLog(t *testing.T) Directory {
	sample, err := ReadDirectory(sample392)
	require.NoError(t, err)
	content := slices.DeleteFunc(slices.Collect(sample.Image.Records()), func(record metadata.Record) bool {
		switch record.(type) {
		case *metadata.FeatureLevelRecord, *metadata.RegisterBrokerRecord, *metadata.RegisterControllerRecord, *metadata.ZkMigrationStateRecord:
			return true
		}
		return false
	})
	late := topic("late")
	change := metadata.NewPartitionChange(late.TopicID, 0)
	change.ISR, change.Leader, change.Directories = []int32{2}, 2, []metadata.UUID{{7}, {8}}
	return logOf(t, content, []metadata.Record{&metadata.ZkMigrationStateRecord{State: metadata.MigrationDone}}, []metadata.Record{
		late, &metadata.PartitionRecord{TopicID: late.TopicID, Replicas: []int32{1, 2}, ISR: []int32{1, 2}, Leader: 1}, change,
	})
}

func TestStockKafkaTakesOurDirectory(t *testing.T) {
	full := migratedLog(t)
	for version, dropped := range map[string]string{
		"3.9.2": "[]",
		"4.4.0": "[config of topic legacy: message.format.version: only on the left (2.5)]", // which Kafka 4 no longer knows
	} {
		for layout, d := range map[string]Directory{"log": full, "snapshot and log": compacted(t, full, 4, 3), "snapshot": compacted(t, full, 5, 5)} {
			t.Run(version+" "+layout, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
				defer cancel()
				env, kafka := realtest.Env(t), realtest.Release(t, version)
				controller, err := realtest.NewController(env, kafka, int(d.NodeID), testenv.Properties{"metadata.log.max.snapshot.interval.ms": "100"})
				require.NoError(t, err)
				_, err = WriteLog(controller.Dir, d)
				require.NoError(t, err)
				require.NoError(t, WriteMetaProperties(controller.Dir, d))
				ours, err := ReadDirectory(controller.Dir)
				require.NoError(t, err)
				if layout == "snapshot and log" {
					checkDumpTool(ctx, t, env, controller, d)
				}

				require.NoError(t, testenv.StartServers(ctx, controller))
				theirs := awaitKafkasSnapshot(ctx, t, controller, ours.EndOffset)
				require.Greater(t, theirs.Epoch, d.Epoch)
				require.NotNil(t, theirs.Image.Topic("late"))
				lacks := verify.Registrations // the controller has added its own
				found := verify.Compare(verify.Side{Image: ours.Image}, verify.Side{Image: theirs.Image, Lacks: lacks}, nil)
				require.Equal(t, dropped, fmt.Sprint(found))
			})
		}
	}
}

// awaitKafkasSnapshot returns the directory once it rests on a snapshot by Kafka, which shows what Kafka understood.
func awaitKafkasSnapshot(ctx context.Context, t *testing.T, controller *testenv.Server, after int64) (log *Log) {
	require.NoError(t, testenv.Await(ctx, "a snapshot by Kafka", func() error {
		newest, _, err := listLog(filepath.Join(controller.Dir, partitionDir))
		if err != nil || newest.EndOffset <= after {
			return fmt.Errorf("the newest ends at %d (%w)", newest.EndOffset, err)
		}
		log, err = ReadDirectory(controller.Dir)
		return err
	}))
	return log
}

func checkDumpTool(ctx context.Context, t *testing.T, env *testenv.Env, controller *testenv.Server, d Directory) {
	snapshot := filepath.Join(controller.Dir, partitionDir, snapshotName(d.Snapshot))
	segment := filepath.Join(controller.Dir, partitionDir, segmentName(d.Batches[0].BaseOffset))
	out, err := env.Tool(ctx, controller.Release, "dump-log", "--cluster-metadata-decoder", "--files", snapshot+","+segment)
	require.NoError(t, err)
	records := 0
	for _, batch := range append(split(t, readFile(t, snapshot)), d.Batches...) {
		if !batch.Control {
			records += int(batch.Count)
		}
	}
	require.Equal(t, records, strings.Count(out, `payload: {"type":`), out)
	require.NotContains(t, out, "isvalid: false")
	require.Contains(t, out, "SnapshotFooter")
	require.Contains(t, out, `"isr":[2],"leader":2,"directories":["BwAAAAAAAAAAAAAAAAAAAA","CAAAAAAAAAAAAAAAAAAAAA"]`)
}
