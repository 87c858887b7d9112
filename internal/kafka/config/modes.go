package config

import (
	"slices"
	"strings"
)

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
