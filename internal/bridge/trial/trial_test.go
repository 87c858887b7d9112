package trial

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"kraftbridge/metadata"
)

func TestAControllerThatLoadsLessFails(t *testing.T) {
	log, err := metadata.Replay(&metadata.TopicRecord{Name: "orders", TopicID: metadata.UUID{9, 9}})
	require.NoError(t, err)
	require.NoError(t, compare(log, log))
	require.ErrorContains(t, compare(log, metadata.Empty()), "orders")
}

func TestTheCauseIsAnExceptionWithoutItsMessage(t *testing.T) {
	for output, want := range map[string]string{
		"Error: LinkageError occurred while loading main class kafka.Kafka\n\tjava.lang.UnsupportedClassVersionError: kafka/Kafka\n":       " after UnsupportedClassVersionError",
		"org.apache.kafka.common.KafkaException: keystore\n\tat x\nCaused by: java.security.UnrecoverableKeyException: hunter2\n\t... 3\n": " after UnrecoverableKeyException",
		"sh: java: not found\n": "",
	} {
		p := &process{output: filepath.Join(t.TempDir(), "output")}
		require.NoError(t, os.WriteFile(p.output, []byte(output), 0o600))
		assert.Equal(t, want, p.cause())
	}
}
