package topicconfig

import (
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/kafka/release"
)

func TestRefusesWhatTheTargetDoesNotDefineOrAllow(t *testing.T) {
	for _, d := range table {
		_, defined := release.Topic.Define(d.name, release.Kafka44)
		require.Equal(t, defined, Refuses(d.name, d.fallback, release.Kafka44) == nil, d.name)
	}
	require.Error(t, Refuses("segment.bytes", "100000", release.Kafka42))
	require.NoError(t, Refuses("segment.bytes", "100000", release.Kafka39))
}
