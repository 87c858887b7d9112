package config

import (
	"regexp"
	"slices"
	"strings"

	"kraftbridge/internal/kafka/release"
)

var listenerKey = regexp.MustCompile(`^listener\.name\.[^.]*\.(.*)$`)

// baseKey strips the listener, and the SASL mechanism, from a key that applies to one of them only.
func baseKey(key string) string {
	parts := listenerKey.FindStringSubmatch(key)
	if parts == nil {
		return key
	}
	if _, rest, _ := strings.Cut(parts[1], "."); release.Broker.History(parts[1]) == nil && release.Broker.History(rest) != nil {
		return rest
	}
	return parts[1]
}

// Dynamic reports whether a ZooKeeper-mode broker applies a key from its dynamic settings: its own if perBroker, or
// else the cluster's default. It hands a key that Kafka does not define to its plugins.
func Dynamic(key string, perBroker bool) bool {
	if parts := listenerKey.FindStringSubmatch(key); parts != nil {
		return perBroker || slices.Contains([]string{"max.connections", "max.connection.creation.rate", "num.network.threads"}, parts[1])
	}
	d, defined := release.Broker.Define(key, release.Kafka39)
	switch {
	case Throttle(key):
		return true
	case !defined:
		return release.Broker.History(key) == nil && !ZooKeeperOnly(key) && !slices.Contains(startOnly, key) && !strings.HasPrefix(key, "config.providers")
	case strings.HasPrefix(key, "ssl.keystore."), strings.HasPrefix(key, "ssl.truststore."), key == "ssl.key.password":
		return false // only with a listener's prefix
	}
	return d.Update == "cluster-wide" || d.Update == "per-broker" && perBroker
}

// Throttle reports whether a key is a replication throttle. These come and go with reassignments, and belong in no file.
func Throttle(key string) bool {
	return strings.HasSuffix(key, ".replication.throttled.rate") || key == "replica.alter.log.dirs.io.max.bytes.per.second"
}

// startOnly holds the keys that no release publishes a definition of, and that Kafka reads from the file alone.
var startOnly = []string{
	SuperUsers, AllowEveryone,
	"group.coordinator.new.enable", "group.share.enable", "log.initial.task.delay.ms", "metadata.log.segment.min.bytes",
	"producer.id.expiration.check.interval.ms", "remote.log.manager.task.retry.backoff.max.ms", "remote.log.manager.task.retry.backoff.ms",
	"remote.log.manager.task.retry.jitter", "server.max.startup.time.ms", "unclean.leader.election.interval.ms",
	"unstable.api.versions.enable", "unstable.feature.versions.enable",
}

// threadCounts may change by no more than a factor of two at a time. A starting KRaft broker takes its file for the
// last value, and ignores every dynamic setting if one of these is further from it.
var threadCounts = []string{
	"background.threads",
	"log.cleaner.threads",
	"num.io.threads",
	"num.network.threads",
	"num.recovery.threads.per.data.dir",
	"num.replica.fetchers",
	"remote.log.manager.copier.thread.pool.size",
	"remote.log.manager.expiration.thread.pool.size",
	"remote.log.manager.follower.thread.pool.size",
	"remote.log.reader.threads",
}

// ThreadCount reports whether a key, a listener's included, may change by no more than a factor of two at a time.
func ThreadCount(key string) bool { return slices.Contains(threadCounts, baseKey(key)) }
