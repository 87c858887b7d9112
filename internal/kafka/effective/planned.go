package effective

import (
	"slices"
	"strings"

	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/release"
)

// stepKeys say which mode a broker runs in, and how it reaches the controllers.
var stepKeys = []string{
	"process.roles", "node.id", "broker.id", "sasl.mechanism.controller.protocol", config.QuorumVoters, config.QuorumServers, config.ControllerListeners,
}

// planned reports whether a step of the migration makes this change, or plan has listed it. What is planned on the
// way forward is so on the way back.
func (r restart) planned(key string) bool {
	was, had := r.before.Broker[key]
	is, has := r.after.Broker[key]
	_, removed := release.Latest.Removed(key)
	switch {
	case removed && (r.before.Release != r.after.Release || was.Hidden || is.Hidden), key == config.MessageFormat:
		return true
	case config.ZooKeeperOnly(key), slices.Contains(stepKeys, key), strings.HasPrefix(key, "config.providers"), r.ofControllerListener(key):
		return true
	case had != has && (was.Hidden || is.Hidden) && release.KeepsDefault(key):
		return true // the old binaries run on the next release's file, and ignore it
	case had != has || is.Hidden:
		return succeeds(key, r.before) || succeeds(key, r.after)
	case key == config.TimestampAfter && was.Source == Default && is.Value == config.Unbounded:
		return true // a broker that ran on Kafka 4's default gets its old behaviour back
	case key == "listeners" || key == "advertised.listeners": // spelled out from Kafka 2's host and port keys
		return was.Value == "" && r.before.Release != 0 && r.before.Release < release.Kafka30
	}
	return config.Planned(key, was.Value, is.Value)
}

func (r restart) ofControllerListener(key string) bool {
	names := items(r.before.Broker[config.ControllerListeners].Value + "," + r.after.Broker[config.ControllerListeners].Value)
	return slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(key, config.ListenerPrefix(name)) })
}

// succeeds reports whether the key is the new name of one that is set.
func succeeds(key string, s *Settings) bool {
	for old, setting := range s.Broker {
		if removal, _ := release.Latest.Removed(old); setting.Source != Default && slices.Contains(removal.Successors, key) {
			return true
		}
	}
	return false
}
