// Package topicconfig knows Kafka 3.9's topic configs: their names, types,
// ranges and defaults, and the broker keys that stand behind them.
package topicconfig

import "math"

// Names of the configs that the controller itself acts on or checks together.
const (
	UncleanElection       = "unclean.leader.election.enable"
	RemoteCopyDisable     = "remote.log.copy.disable"
	RemoteDeleteOnDisable = "remote.log.delete.on.disable"

	remoteStorage = "remote.storage.enable"
	cleanupPolicy = "cleanup.policy"
)

const (
	minuteMillis = 60_000
	hourMillis   = 60 * minuteMillis
	maxLong      = "9223372036854775807"
)

type definition struct {
	name     string
	kind     kind
	fallback string
	// synonyms are the broker keys that set the default, strongest first.
	synonyms []synonym
}

// synonym is a broker key. A scale other than 0 turns its unit into milliseconds.
type synonym struct {
	name  string
	scale int64
}

func broker(name string) []synonym { return []synonym{{name: name}} }

// table is sorted by name.
var table = []definition{
	{cleanupPolicy, listOf(oneOf("compact", "delete")), "delete", broker("log.cleanup.policy")},
	{"compression.gzip.level", gzipLevel, "-1", broker("compression.gzip.level")},
	{"compression.lz4.level", integer(1, 17), "9", broker("compression.lz4.level")},
	{"compression.type", oneOf("uncompressed", "zstd", "lz4", "snappy", "gzip", "producer"), "producer", broker("compression.type")},
	{"compression.zstd.level", integer(-131072, 22), "3", broker("compression.zstd.level")},
	{"delete.retention.ms", long(0), "86400000", broker("log.cleaner.delete.retention.ms")},
	{"file.delete.delay.ms", long(0), "60000", broker("log.segment.delete.delay.ms")},
	{"flush.messages", long(1), maxLong, broker("log.flush.interval.messages")},
	{"flush.ms", long(0), maxLong, []synonym{{name: "log.flush.interval.ms"}, {name: "log.flush.scheduler.interval.ms"}}},
	{"follower.replication.throttled.replicas", throttledReplicas, "", nil},
	{"index.interval.bytes", integer(0, math.MaxInt32), "4096", broker("log.index.interval.bytes")},
	{"leader.replication.throttled.replicas", throttledReplicas, "", nil},
	{"local.retention.bytes", long(-2), "-2", broker("log.local.retention.bytes")},
	{"local.retention.ms", long(-2), "-2", broker("log.local.retention.ms")},
	{"max.compaction.lag.ms", long(1), maxLong, broker("log.cleaner.max.compaction.lag.ms")},
	{"max.message.bytes", integer(0, math.MaxInt32), "1048588", broker("message.max.bytes")},
	{"message.downconversion.enable", boolean, "true", broker("log.message.downconversion.enable")},
	{"message.format.version", formatVersion, "3.0-IV1", broker("log.message.format.version")},
	{"message.timestamp.after.max.ms", long(0), maxLong, broker("log.message.timestamp.after.max.ms")},
	{"message.timestamp.before.max.ms", long(0), maxLong, broker("log.message.timestamp.before.max.ms")},
	{"message.timestamp.difference.max.ms", long(0), maxLong, broker("log.message.timestamp.difference.max.ms")},
	{"message.timestamp.type", oneOf("CreateTime", "LogAppendTime"), "CreateTime", broker("log.message.timestamp.type")},
	{"min.cleanable.dirty.ratio", ratio, "0.5", broker("log.cleaner.min.cleanable.ratio")},
	{"min.compaction.lag.ms", long(0), "0", broker("log.cleaner.min.compaction.lag.ms")},
	{"min.insync.replicas", integer(1, math.MaxInt32), "1", broker("min.insync.replicas")},
	{"preallocate", boolean, "false", broker("log.preallocate")},
	{RemoteCopyDisable, boolean, "false", nil},
	{RemoteDeleteOnDisable, boolean, "false", nil},
	{remoteStorage, boolean, "false", nil},
	{"retention.bytes", long(math.MinInt64), "-1", broker("log.retention.bytes")},
	{"retention.ms", long(-1), "604800000", []synonym{{name: "log.retention.ms"}, {"log.retention.minutes", minuteMillis}, {"log.retention.hours", hourMillis}}},
	{"segment.bytes", integer(14, math.MaxInt32), "1073741824", broker("log.segment.bytes")},
	{"segment.index.bytes", integer(4, math.MaxInt32), "10485760", broker("log.index.size.max.bytes")},
	{"segment.jitter.ms", long(0), "0", []synonym{{name: "log.roll.jitter.ms"}, {"log.roll.jitter.hours", hourMillis}}},
	{"segment.ms", long(1), "604800000", []synonym{{name: "log.roll.ms"}, {"log.roll.hours", hourMillis}}},
	{UncleanElection, boolean, "false", broker(UncleanElection)},
}

var byName = func() map[string]definition {
	index := make(map[string]definition, len(table))
	for _, d := range table {
		index[d.name] = d
	}
	return index
}()

// Known reports whether Kafka 3.9 has a topic config of that name.
func Known(name string) bool {
	_, ok := byName[name]
	return ok
}

// ListDefault returns the default of a config whose value is a list, and false for any other.
func ListDefault(name string) (string, bool) {
	d := byName[name]
	return d.fallback, d.kind.list
}

// BrokerKeys lists the broker keys that set a default for topics.
func BrokerKeys() []string {
	var keys []string
	for _, d := range table {
		for _, s := range d.synonyms {
			keys = append(keys, s.name)
		}
	}
	return keys
}

// InheritedFrom returns the strongest broker key that sets a config's default, or "" if none does.
func InheritedFrom(name string) string {
	if synonyms := byName[name].synonyms; len(synonyms) > 0 {
		return synonyms[0].name
	}
	return ""
}
