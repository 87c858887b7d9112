//go:build kafka && long

package scenarios

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/testenv"
)

// The jars of LocalTieredStorage, Kafka's own test plugin, which keeps the remote tier in a directory.
const (
	pluginFor39 = "org.apache.kafka:kafka-storage:3.9.2:jar:test"
	pluginFor42 = "org.apache.kafka:kafka-storage:4.2.2:jar:test"

	pluginPathKey = "remote.log.storage.manager.class.path"
)

// tieredRecords fill three segments of tieredConfigs.
var (
	tieredRecords = payload{label: "tiered", count: 30, size: 100 << 10}
	tieredConfigs = map[string]string{"remote.storage.enable": "true", "local.retention.bytes": "1", "segment.bytes": "1048576"}
)

// fetchPlugin returns a class path.
func fetchPlugin(t *testing.T, artifact string) string {
	dir := t.TempDir()
	out, err := exec.CommandContext(t.Context(), "mvn", "-q", "-B", "dependency:copy", "-Dartifact="+artifact, "-DoutputDirectory="+dir).CombinedOutput()
	require.NoError(t, err, "%s", out)
	return filepath.Join(dir, "*")
}

// tieredStorage returns the properties of 3.9 brokers that share a remote tier.
func tieredStorage(t *testing.T) testenv.Properties {
	return testenv.Properties{
		"remote.log.storage.system.enable":          "true",
		"remote.log.storage.manager.class.name":     "org.apache.kafka.server.log.remote.storage.LocalTieredStorage",
		pluginPathKey:                               fetchPlugin(t, pluginFor39),
		"remote.log.metadata.manager.listener.name": "INTERNAL",
		"remote.log.manager.task.interval.ms":       "1000",
		"rsm.config.dir":                            t.TempDir(),

		"rlmm.config.remote.log.metadata.topic.num.partitions": "1",
	}
}

func (c *cluster) createTiered(ctx context.Context, t *testing.T, topic string, replicas ...int32) {
	c.createAssigned(ctx, t, topic, tieredConfigs, replicas)
	c.fill(ctx, t, topic, 1, tieredRecords)
	c.awaitTiered(ctx, t, topic, replicas)
}

// awaitTiered waits until no replica has the first segment, and then reads it.
func (c *cluster) awaitTiered(ctx context.Context, t *testing.T, topic string, replicas []int32) {
	for _, id := range replicas {
		first := filepath.Join(c.broker(int(id)).LogDirs[0], topic+"-0", "00000000000000000000.log")
		c.await(ctx, t, "the removal of "+first, func() error {
			_, err := os.Stat(first)
			return unless(os.IsNotExist(err), "it is there")
		})
	}
	c.requireRecords(ctx, t, topic, 1, tieredRecords)
}

func (c *cluster) tieredTopics(ctx context.Context, t *testing.T) {
	c.requireRecords(ctx, t, "tiered-before", 1, tieredRecords)
	c.createTiered(ctx, t, "tiered-after", 3, 1)

	c.createAssigned(ctx, t, "tiered-later", map[string]string{"segment.bytes": tieredConfigs["segment.bytes"]}, []int32{1, 3})
	c.fill(ctx, t, "tiered-later", 1, tieredRecords)
	c.setTopicConfigs(ctx, t, "tiered-later", tieredConfigs)
	c.awaitTiered(ctx, t, "tiered-later", []int32{1, 3})

	c.setTopicConfigs(ctx, t, "tiered-before", map[string]string{"local.retention.ms": "60000"})
	off := map[string]string{"remote.storage.enable": "false"}
	require.ErrorIs(t, c.alterConfigs(ctx, kmsg.ConfigResourceTypeTopic, "tiered-before", off), kerr.InvalidConfig)
}
