package config

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"kraftbridge/internal/kafka/release"
)

// JMXReporter publishes metrics over JMX. Kafka 3 adds it to metric.reporters; in Kafka 4 it is only that key's default.
const JMXReporter = "org.apache.kafka.common.metrics.JmxReporter"

// neverEmpty holds the lists that Kafka 4.2 refuses when they have no item.
var neverEmpty = []string{
	"advertised.listeners", ControllerListeners, "group.consumer.assignors", "group.coordinator.rebalance.protocols",
	"group.share.assignors", "group.streams.assignors", "listeners", "log.dir", "log.dirs", "process.roles",
}

// isList goes by the latest release: earlier ones call some lists strings, and split them all the same.
func isList(key string) bool {
	d, _ := release.Broker.Define(baseKey(key), release.Latest)
	return d.Type == "list"
}

func items(value string) []string {
	if strings.TrimSpace(value) == "" {
		return nil
	}
	parts := strings.Split(value, ",")
	for i := range parts {
		parts[i] = strings.TrimSpace(parts[i])
	}
	return parts
}

// Fit returns the value that means the same on release to, or the nearest that it accepts. A list loses its empty and
// repeated items, a lost class gives way to its successor, and a number rises to the least. If keep is false, the key
// must be left out.
func Fit(key, value string, to release.Release) (fitted string, keep bool) {
	if least, bounded := to.Minimum(key); bounded {
		if n, err := strconv.ParseInt(strings.TrimSpace(value), 10, 64); err == nil && n < least {
			return strconv.FormatInt(least, 10), n != -1 // which stands for the default in Kafka 3
		}
	}
	if !isList(key) {
		if successor := to.Successor(strings.TrimSpace(value)); successor != strings.TrimSpace(value) {
			return successor, successor != ""
		}
		return value, true
	}
	var kept []string
	for _, item := range items(value) {
		if item = to.Successor(item); item != "" && !slices.Contains(kept, item) {
			kept = append(kept, item)
		}
	}
	if !slices.Equal(kept, items(value)) {
		value = strings.Join(kept, ",")
	}
	return value, len(kept) > 0 || !slices.Contains(neverEmpty, key)
}

// Refuses says why a KRaft broker of release to would refuse a value that a ZooKeeper-mode broker accepts.
// It quotes only values that are no secret.
func Refuses(key, value string, to release.Release) error {
	value = strings.TrimSpace(value)
	d, defined := release.Broker.Define(baseKey(key), to)
	if !defined || d.Type == "password" {
		return nil
	}
	if least, bounded := to.Minimum(key); bounded {
		d.Valid = fmt.Sprintf("[%d,...]", least)
	}
	if err := d.Check(value); err != nil {
		return fmt.Errorf("%s is %.100q, and Kafka %s %w", key, value, to, err)
	}
	for _, class := range items(value) {
		if successor := to.Successor(class); successor != class && successor != "" {
			return fmt.Errorf("%s names %s, and Kafka %s has %s in its place", key, class, to, successor)
		} else if successor != class {
			return fmt.Errorf("%s names %s, which Kafka %s does not have", key, class, to)
		}
	}
	switch {
	case d.Type != "list" || !to.Has(release.StrictLists):
	case slices.Contains(items(value), ""):
		return fmt.Errorf("%s has an empty item, which Kafka %s refuses: remove the stray comma", key, to)
	case value == "" && slices.Contains(neverEmpty, key):
		return fmt.Errorf("%s is empty, which Kafka %s refuses: leave the key out", key, to)
	}
	return nil
}
