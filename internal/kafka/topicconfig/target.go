package topicconfig

import (
	"fmt"
	"math"

	"kraftbridge/internal/kafka/release"
)

// Refuses says why release to would not let a config be set to a value that [Check] accepts.
func Refuses(name, value string, to release.Release) error {
	if advice, removed := to.RemovedFromTopics(name); removed {
		return fmt.Errorf("there is no %s in Kafka %s: %s", name, to, advice)
	}
	if least, raised := to.Minimum(InheritedFrom(name)); raised && !integer(least, math.MaxInt32).accepts(trim(value)) {
		return fmt.Errorf("%s is %.100s, and Kafka 4 wants at least %d", name, value, least)
	}
	return nil
}
