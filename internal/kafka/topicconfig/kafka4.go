package topicconfig

import (
	"fmt"
	"math"
	"slices"

	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/release"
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

// Refuses says why release to would not let a config be set to a value that [Check] accepts.
func Refuses(name, value string, to release.Release) error {
	if to < release.Kafka40 {
		return nil
	}
	if advice, ok := dropped[name]; ok {
		return fmt.Errorf("there is no %s in Kafka %s: %s", name, to, advice)
	}
	return RefusedByKafka4(name, value)
}

// Planned is [config.Planned] for a config that a topic inherits.
func Planned(name, before, after string) bool {
	if slices.ContainsFunc(byName[name].synonyms, func(s synonym) bool { return s.scale == 0 && config.Planned(s.name, before, after) }) {
		return true
	}
	// A config that only one of the two releases has.
	_, gone := dropped[name]
	latest, _ := config.Topic.Define(name, release.Kafka44)
	return (before == "" || after == "") && (gone || byName[name].synonyms == nil && before+after == latest.Default)
}
