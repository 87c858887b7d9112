package release

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestConfluentsNumbersNameKafkasReleases(t *testing.T) {
	for text, want := range map[string]Release{
		"5.0": Kafka20, "5.5.1": 205, "6.0": 206, "6.2.x": Kafka28, "7.0": Kafka30, "CP-7.9": Kafka39, "7.9.2-ccs": Kafka39, "7.6.1-12-ce": Kafka36,
		"3.3": Kafka33, "3.9-IV0": Kafka39, "cp-3.3": 0, "4.1": 0, "5.6": 0, "6.3": 0, "7.10": 0, "8.0": 0, "7.9-IV0": 0,
	} {
		got, err := ParseOrigin(text)
		assert.Equal(t, want, got, text)
		assert.Equal(t, want == 0, err != nil, text)
	}
	for text, want := range map[string]Release{
		"7.9.2": Kafka39, "8.2": Kafka42, " confluent-8.0.1 ": Kafka40, "4.1": Kafka41, "cp-4.1": 0, "4.1.0-ccs": 0, "5.0": 0, "7.8": 0, "8.99": 0, "9.0": 0,
	} {
		got, err := ParseTarget(text)
		assert.Equal(t, want, got, text)
		assert.Equal(t, want == 0, err != nil, text)
	}
}

func TestAProtocolVersionIsNeverConfluents(t *testing.T) {
	got, _ := Parse("7.9")
	assert.NotEqual(t, Kafka39, got)
	_, err := Parse("cp-7.9")
	require.Error(t, err)
}

func TestOfJar(t *testing.T) {
	for name, want := range map[string]Release{
		"kafka_2.13-3.9.2.jar": Kafka39, "/usr/share/java/kafka/kafka-clients-7.9.2-ccs.jar": Kafka39, "kafka_2.13-8.2.0-ce.jar": Kafka42,
		"kafka_2.11-2.1.1-cp1.jar": 201, "kafka_2.13-3.9.2-sources.jar": 0, "kafka-streams-3.9.2.jar": 0, "kafka.jar": 0, "spring-kafka-clients-3.1.0.jar": 0,
	} {
		got, commercial, ok := OfJar(name)
		assert.Equal(t, want, got, name)
		assert.Equal(t, want != 0, ok, name)
		assert.Equal(t, want == Kafka42, commercial, name)
	}
}
