package config

import (
	"slices"
	"strings"

	"kraftbridge/internal/kafka/release"
)

// Removal says when Kafka stopped reading a key. It then ignores the key in silence.
type Removal struct {
	In         release.Release
	Successors []string // keys that take the same value
}

var removals = map[string]Removal{
	"port":                   {In: release.Kafka30},
	"host.name":              {In: release.Kafka30},
	"advertised.port":        {In: release.Kafka30},
	"advertised.host.name":   {In: release.Kafka30},
	"quota.producer.default": {In: release.Kafka30},
	"quota.consumer.default": {In: release.Kafka30},
	"group.share.max.groups": {In: release.Kafka41},

	"alter.config.policy.kraft.compatibility.enable": {In: release.Kafka40},
	"auto.include.jmx.reporter":                      {In: release.Kafka40},
	"controlled.shutdown.max.retries":                {In: release.Kafka40},
	"controlled.shutdown.retry.backoff.ms":           {In: release.Kafka40},
	"eligible.leader.replicas.enable":                {In: release.Kafka40},
	"leader.imbalance.per.broker.percentage":         {In: release.Kafka40},
	"log.message.downconversion.enable":              {In: release.Kafka40},
	MessageFormat:                                    {In: release.Kafka40},
	"offsets.commit.required.acks":                   {In: release.Kafka40},

	"delegation.token.master.key": {release.Kafka40, []string{"delegation.token.secret.key"}},
	"metrics.jmx.blacklist":       {release.Kafka40, []string{"metrics.jmx.exclude"}},
	"metrics.jmx.whitelist":       {release.Kafka40, []string{"metrics.jmx.include"}},
	TimestampDifference:           {release.Kafka40, []string{TimestampBefore, TimestampAfter}},
}

// Removed reports whether release to no longer reads a key.
func Removed(key string, to release.Release) (Removal, bool) {
	removal, ok := removals[key]
	return removal, ok && removal.In <= to
}

// minimums holds the lower bounds that Kafka 4 raised. The internal topics'
// segment sizes become topic settings, which have the same bound.
var minimums = map[string]int64{
	"log.segment.bytes":                   1 << 20,
	"offsets.topic.segment.bytes":         1 << 20,
	"transaction.state.log.segment.bytes": 1 << 20,
	"metadata.log.segment.bytes":          8 << 20,
	"num.replica.fetchers":                1,
	CopierThreads:                         1,
	ExpirationThreads:                     1,
}

// Minimum returns a key's lower bound, if release to has a higher one than
// ZooKeeper-mode brokers have.
func Minimum(key string, to release.Release) (int64, bool) {
	least, ok := minimums[key]
	return least, ok && to >= release.Kafka40
}

// ZooKeeperOnly reports whether a key means nothing, or is refused, in KRaft mode.
func ZooKeeperOnly(key string) bool {
	return hasPrefix(key, "zookeeper.", "password.encoder.", "authorizer.zookeeper.") ||
		slices.Contains([]string{ProtocolVersion, ControlPlane, "broker.id.generation.enable", "reserved.broker.max.id"}, key)
}

// ModeChanges says, for the keys that Kafka 3.9 defines alike in both modes, what a value does otherwise in KRaft mode.
// The others are in [ZooKeeperOnly] and [ControllerDefaults].
var ModeChanges = map[string]string{
	"alter.config.policy.class.name":         "the policy is shown each changed setting's resulting value, and null for a deleted one",
	"controlled.shutdown.max.retries":        "it is ignored, and a broker waits until the controller lets it go",
	"controlled.shutdown.retry.backoff.ms":   "it is ignored, and a broker waits until the controller lets it go",
	"leader.imbalance.per.broker.percentage": "it is ignored, and any imbalance is corrected",
}

// ControllerDefaults maps the keys that the controller applies from its own
// file, whatever the brokers' files say, to Kafka's default for each.
var ControllerDefaults = map[string]string{
	"num.partitions":                            "1",
	"default.replication.factor":                "1",
	"min.insync.replicas":                       "1",
	"delete.topic.enable":                       "true",
	"unclean.leader.election.enable":            "false",
	"auto.leader.rebalance.enable":              "true",
	"leader.imbalance.check.interval.seconds":   "300",
	"remote.log.storage.system.enable":          "false",
	"delegation.token.max.lifetime.ms":          "604800000",
	"delegation.token.expiry.time.ms":           "86400000",
	"delegation.token.expiry.check.interval.ms": "3600000",
	"controller.quota.window.num":               "11",
	"controller.quota.window.size.seconds":      "1",
}

func hasPrefix(key string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}
