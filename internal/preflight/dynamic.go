package preflight

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"kraftbridge/internal/props"
	"kraftbridge/internal/serverconfig"
	"kraftbridge/internal/topicconfig"
	"kraftbridge/internal/znode"
	"kraftbridge/metadata"
)

var (
	settingRemoved = warning("setting-removed",
		"Delete it with kafka-configs before the migration, and set its successor if it has one.")
	settingRefused = blocker("setting-refused", "Change or delete it with kafka-configs before the migration.")
	settingUnknown = warning("setting-unknown",
		"Delete it from the znode: a KRaft controller may refuse every later change to this topic's settings.")
	settingIgnored   = info("setting-ignored", "Delete it with kafka-configs, and put it where it applies if you need it.")
	dynamicListeners = blocker("dynamic-listeners",
		"Put the value in the broker's file, and delete the dynamic one with kafka-configs.")
	perBrokerMinISR     = warning("per-broker-min-isr", "Set it as a cluster default or on topics.")
	configWithoutBroker = info("config-without-broker", "Delete the settings if the broker is gone for good.")
	quotaRefused        = warning("quota-refused", "Delete the quota, or set a small positive one. It is carried over, but cannot be set again.")
)

func (a *assessment) checkTopicSettings() {
	image := a.View.Image
	for resource := range image.ConfigResources() {
		if resource.Type != metadata.ConfigTopic {
			continue
		}
		path, values := znode.ConfigPath(resource), image.Config(resource)
		for _, key := range slices.Sorted(maps.Keys(values)) {
			advice, removed := topicconfig.DroppedByKafka4(key)
			tooLow := topicconfig.RefusedByKafka4(key, values[key])
			switch err := topicconfig.Check(key, values[key]); {
			case !topicconfig.Known(key):
				a.add(settingUnknown, path, "Kafka has no topic setting %.100q.", key)
			case removed && a.toKafka4():
				a.add(settingRemoved, path, "Kafka %s no longer has %s: %s.", a.To, key, advice)
			case err != nil:
				a.add(settingRefused, path, "Kafka refuses this: %v.", err)
			case tooLow != nil && a.toKafka4():
				a.add(settingRefused, path, "%v. A broker could not open the topic's logs.", tooLow)
			}
		}
	}
}

func below(text string, least int64) bool {
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	return err == nil && n < least
}

// checkDynamicSettings looks at the brokers' settings in ZooKeeper.
func (a *assessment) checkDynamicSettings() {
	image := a.View.Image
	holders := image.ReplicaHolders()
	for resource := range image.ConfigResources() {
		if resource.Type != metadata.ConfigBroker {
			continue
		}
		path, values := znode.ConfigPath(resource), image.Config(resource)
		if id, own := znode.ParseID(resource.Name); own {
			if _, live := a.View.Brokers[id]; !live && !slices.Contains(holders, id) {
				a.add(configWithoutBroker, path, "Broker %d is not running and holds no replica. Its settings are carried over.", id)
			}
		}
		p := props.FromMap(path, values)
		for _, key := range p.Keys() {
			a.checkDynamicSetting(p, key, resource.Name != "")
		}
	}
}

func (a *assessment) checkDynamicSetting(p *props.Props, key string, perBroker bool) {
	path := p.Source()
	removal, removed := serverconfig.Removed(key, a.To)
	least, bounded := serverconfig.Minimum(key, a.To)
	switch {
	case removed:
		a.add(settingRemoved, path, "Kafka %s no longer has %s.%s", a.To, key, successorsOf(removal))
	case bounded && below(p.String(key, ""), least):
		a.add(settingRefused, path, "%s is %s, and Kafka %s accepts no less than %d.", key, p.Quote(key), a.To, least)
	case strings.HasPrefix(key, "ssl."):
		a.add(settingIgnored, path, "Brokers ignore %.100q here, since it has no listener.name prefix.", key)
	case serverconfig.ZooKeeperOnly(key) || slices.Contains(staticOnly, key):
		a.add(settingIgnored, path, "Brokers read %.100q only from their file.", key)
	case !perBroker && slices.Contains(perBrokerOnly, key):
		a.add(settingIgnored, path, "Brokers ignore %s as a cluster default.", key)
	case key == "advertised.listeners":
		a.add(dynamicListeners, path, "In KRaft mode a broker registers the advertised.listeners of its file, so clients would be sent elsewhere.")
	case key == serverconfig.ProtocolMap:
		a.add(dynamicListeners, path, "This %s overrides the one in the broker's file, to which the controller listener must be added.", key)
	case key == "min.insync.replicas" && perBroker && a.toKafka4():
		a.add(perBrokerMinISR, path, "Kafka 4 drops one broker's own min.insync.replicas when eligible leader replicas are switched on.")
	}
}

var (
	perBrokerOnly = []string{"listeners", "advertised.listeners", serverconfig.ProtocolMap, "principal.builder.class", "sasl.enabled.mechanisms"}
	// staticOnly holds the keys that are most often taken to be dynamic.
	staticOnly = []string{
		"num.partitions", "default.replication.factor", "delete.topic.enable", "auto.create.topics.enable",
		"auto.leader.rebalance.enable", "log.retention.hours", "log.retention.minutes", "log.roll.hours", "log.dirs", "broker.rack",
	}
)

func successorsOf(removal serverconfig.Removal) string {
	if len(removal.Successors) == 0 {
		return ""
	}
	return " It gives way to " + strings.Join(removal.Successors, " and ") + "."
}

func (a *assessment) checkQuotas() {
	for entity := range a.View.Image.QuotaEntities() {
		quotas := a.View.Image.Quotas(entity)
		for _, key := range slices.Sorted(maps.Keys(quotas)) {
			if quotas[key] <= 0 {
				a.add(quotaRefused, znode.EntityPath(entity), "%s is %v, and a KRaft controller takes only quotas above 0.", key, quotas[key])
			}
		}
	}
}
