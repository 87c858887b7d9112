package config

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"kraftbridge/internal/kafka/release"
)

// The bounds on a record's timestamp. A topic's keys lack the "log.".
const (
	TimestampAfter      = "log.message.timestamp.after.max.ms"
	TimestampBefore     = "log.message.timestamp.before.max.ms"
	TimestampDifference = "log.message.timestamp.difference.max.ms"
	// Unbounded is the default of each in Kafka 3.
	Unbounded = "9223372036854775807"
)

// Other keys whose defaults change.
const (
	MessageFormat      = "log.message.format.version"
	ProducerExpiration = "producer.id.expiration.ms"
	RemoteThreads      = "remote.log.manager.thread.pool.size"
	CopierThreads      = "remote.log.manager.copier.thread.pool.size"
	ExpirationThreads  = "remote.log.manager.expiration.thread.pool.size"
)

// Planned reports whether a broker's effective value may change so across a restart, because plan lists the change.
// It holds in both directions, since brokers also roll back. A key without a value counts as empty. Pass each side's
// settings through [FoldTimestamps] first.
func Planned(key, before, after string) bool {
	return planned(key, before, after) || planned(key, after, before)
}

func planned(key, old, now string) bool {
	if fitted, keep := Fit(key, old, release.Latest); keep && fitted == now || !keep && release.EverDefault(key, now) {
		return true
	}
	subset := func(a, b []string) bool {
		return !slices.ContainsFunc(a, func(item string) bool { return item != "" && !slices.Contains(b, item) })
	}
	switch key {
	case Authorizer:
		return ZooKeeperAuthorizer(old) && (ZooKeeperAuthorizer(now) || now == StandardAuthorizer)
	case "metric.reporters":
		return subset(items(old), items(now)) && subset(items(now), append(items(old), JMXReporter))
	case ProtocolMap: // gains the controller listener
		return subset(items(strings.ToUpper(old)), items(strings.ToUpper(now)))
	case CopierThreads, ExpirationThreads: // config writes out the size that -1 stood for
		return old == "-1" || old == ""
	case ProducerExpiration: // config writes out the value of transactional.id.expiration.ms
		was, _ := strconv.Atoi(old)
		is, _ := strconv.Atoi(now)
		// Without --from it does so on later releases too, and a longer memory harms no client.
		return old == "" && !release.EverDefault(key, now) || release.EverDefault(key, old) && old != "" && is > was
	case TimestampBefore, TimestampAfter: // new in 3.6
		return old == "" && now == Unbounded
	}
	if strings.HasPrefix(baseKey(key), AllowUnverified) { // read from 4.4 on, whichever value the file has
		return old == ""
	}
	return release.EverDefault(key, old) && release.EverDefault(key, now)
}

// FoldTimestamps returns a broker's or a topic's settings as Kafka 4 spells them: the bound on the difference is gone,
// and stands in for each of its two successors that has no bound of its own, as it does in Kafka 3.
func FoldTimestamps(values map[string]string) map[string]string {
	folded := maps.Clone(values)
	for _, cut := range []int{0, len("log.")} {
		difference, ok := values[TimestampDifference[cut:]]
		if !ok {
			continue
		}
		delete(folded, TimestampDifference[cut:])
		for _, key := range []string{TimestampBefore[cut:], TimestampAfter[cut:]} {
			if own := strings.TrimSpace(values[key]); own == "" || own == Unbounded {
				folded[key] = difference
			}
		}
	}
	return folded
}
