package topicconfig

import (
	"fmt"
	"math"
)

// minSegmentBytes4 is the smallest segment that Kafka 4 allows.
const minSegmentBytes4 = 1 << 20

// dropped says, for each config that Kafka 4 no longer has, what to do instead.
var dropped = map[string]string{
	"message.downconversion.enable":       "Kafka 4 never converts to old message formats",
	"message.format.version":              "Kafka 4 always writes format 2",
	"message.timestamp.difference.max.ms": "use message.timestamp.before.max.ms and message.timestamp.after.max.ms",
}

// DroppedByKafka4 reports whether Kafka 4 no longer has a config that 3.9 has, and what replaces it.
func DroppedByKafka4(name string) (advice string, ok bool) {
	advice, ok = dropped[name]
	return advice, ok
}

// RefusedByKafka4 says why Kafka 4.4 refuses a value that [Check] accepts.
func RefusedByKafka4(name, value string) error {
	if name == "segment.bytes" && !integer(minSegmentBytes4, math.MaxInt32).accepts(trim(value)) {
		return fmt.Errorf("%s is %.100s, and Kafka 4 wants at least %d", name, value, minSegmentBytes4)
	}
	return nil
}
