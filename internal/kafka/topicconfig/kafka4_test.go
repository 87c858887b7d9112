package topicconfig

import (
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/release"
)

func TestRefusesWhatTheTargetDoesNotDefineOrAllow(t *testing.T) {
	for _, d := range table {
		_, defined := config.Topic.Define(d.name, release.Kafka44)
		require.Equal(t, defined, Refuses(d.name, d.fallback, release.Kafka44) == nil, d.name)
	}
	require.Error(t, Refuses("segment.bytes", "100000", release.Kafka42))
	require.NoError(t, Refuses("segment.bytes", "100000", release.Kafka39))
}

func TestPlanned(t *testing.T) {
	require.True(t, Planned("segment.bytes", "100000", "1048576"))
	require.True(t, Planned("message.format.version", "3.0-IV1", ""))
	require.True(t, Planned("max.decompressed.message.bytes", "", "2147483639"))
	require.False(t, Planned("retention.ms", "-1", "604800000"))
	require.False(t, Planned("message.timestamp.after.max.ms", maxLong, "3600000"))
}
