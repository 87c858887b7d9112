package config

import (
	"slices"
	"strings"

	"kraftbridge/internal/kafka/release"
)

// clientMetricsKeys are those of a client-metrics subscription.
var clientMetricsKeys = []string{"metrics", "interval.ms", "match"}

// Public reports whether a setting's value is known not to be secret, and so may be shown. That takes a key of Kafka's
// own, of a broker, topic or group, that no release calls a password. A plugin's key may hold anything, and so may a URL.
func Public(key, value string) bool {
	key = baseKey(key)
	revisions := slices.Concat(release.Broker.History(key), release.Topic.History(key), release.Broker.History("group."+key))
	switch {
	case slices.ContainsFunc(revisions, func(d release.Definition) bool { return d.Type == "password" }):
		return false
	case strings.HasSuffix(key, ".url"), strings.Contains(value, "://") && strings.ContainsAny(value, "@?"):
		return false
	}
	return len(revisions) > 0 || Throttle(key) || slices.Contains(startOnly, key) || slices.Contains(clientMetricsKeys, key) ||
		strings.HasPrefix(key, "metrics.jmx.")
}
