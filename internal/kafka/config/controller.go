package config

import (
	"errors"
	"math"
	"slices"

	"kraftbridge/internal/kafka/props"
)

// The keys that say how long a broker may be silent.
const (
	SessionKey          = "broker.session.timeout.ms"
	ZooKeeperSessionKey = "zookeeper.session.timeout.ms"
	heartbeatKey        = "broker.heartbeat.interval.ms"
)

// SessionTimeout returns the milliseconds for which a broker may be silent, by a broker's file or a node's: KRaft's
// key if it is set, or else what ZooKeeper allowed. That is raised to three heartbeats, the number that ZooKeeper's
// client sends in a session, since a shorter one would fence healthy brokers.
func SessionTimeout(p *props.Props) (int64, error) {
	if p.Has(SessionKey) {
		return p.Int(SessionKey, 18_000, 1, math.MaxInt32)
	}
	session, sessionErr := p.Int(ZooKeeperSessionKey, 18_000, 1, math.MaxInt32)
	heartbeat, heartbeatErr := p.Int(heartbeatKey, 2_000, 1, math.MaxInt32/3)
	return max(session, 3*heartbeat), errors.Join(sessionErr, heartbeatErr)
}

// OnController reports whether a KRaft controller applies a key from its own file, where ZooKeeper-mode brokers applied
// theirs. The defaults of topics and the security keys are apart. The internal topics' keys are not among them: the
// broker that asks for such a topic sends its own.
func OnController(key string) bool {
	_, applied := ControllerDefaults[key]
	return applied || slices.Contains([]string{SessionKey, heartbeatKey, "unclean.leader.election.interval.ms"}, key) ||
		hasPrefix(key, "controller.quota.window.", "quota.window.") ||
		hasPrefix(key, "group.consumer.", "group.share.", "group.streams.") // the bounds of a group's own settings
}
