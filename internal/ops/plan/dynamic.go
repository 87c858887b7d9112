package plan

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/internal/kafka/topicconfig"
	"kraftbridge/internal/zk/znode"
	"kraftbridge/metadata"
)

var (
	settingRemoved = warning("setting-removed", "The target release no longer has this topic or broker setting.",
		"Delete it with kafka-configs before the migration, and set its successor if it has one.")
	settingRefused = blocker("setting-refused",
		"A value in ZooKeeper is invalid, or below the target's minimum. Kafka 4 wants segments of at least 1 MiB.",
		"Change or delete it with kafka-configs before the migration.")
	settingUnknown = warning("setting-unknown", "Kafka has no such topic setting. A KRaft controller may refuse later changes to the topic.",
		"Delete it from the znode: a KRaft controller may refuse every later change to this topic's settings.")
	settingIgnored = info("setting-ignored", "Brokers do not apply a dynamic setting where it is stored.",
		"Delete it with kafka-configs, and put it where it applies if you need it.")
	dynamicListeners = blocker("dynamic-listeners",
		"`advertised.listeners` or `listener.security.protocol.map` is set dynamically. The migration needs both in the file.",
		"Put the value in the broker's file, and delete the dynamic one with kafka-configs.")
	boundDropped = blocker("timestamp-bound-dropped", "A topic relies on `message.timestamp.difference.max.ms`, which Kafka 4 ignores.",
		"Set message.timestamp.before.max.ms and message.timestamp.after.max.ms on the topic with kafka-configs, and delete the old setting. "+
			"Kafka has them from 3.6 on: with older brokers, waive this for the roll onto 3.9 only.")
	perBrokerMinISR = blocker("per-broker-min-isr",
		"Brokers differ in `min.insync.replicas`, dynamically or in their files, and the feature upgrade to 4.1 or later gives them one value.",
		"With kafka-configs, set it as the cluster's default or on topics, and delete each broker's own.")
	dynamicReporters = warning("dynamic-reporters", "A dynamic `metric.reporters` lacks the JMX reporter, which Kafka 4 no longer adds.",
		"Add "+config.JMXReporter+" to the value with kafka-configs.")
	configWithoutBroker = info("config-without-broker", "Settings of a broker that is not running and holds no replica.",
		"Delete the settings if the broker is gone for good.")
	quotaRefused = warning("quota-refused", "A quota is 0 or less. KRaft's API refuses to set that.",
		"Delete the quota, or set a small positive one. It is carried over, but cannot be set again.")
)

func (a *assessment) checkTopicSettings() {
	image := a.View.Image
	for resource := range image.ConfigResources() {
		if resource.Type != metadata.ConfigTopic {
			continue
		}
		path, values := znode.ConfigPath(resource), image.Config(resource)
		for _, key := range slices.Sorted(maps.Keys(values)) {
			advice, removed := a.To.RemovedFromTopics(key)
			refused := topicconfig.Refuses(key, values[key], a.To)
			switch err := topicconfig.Check(key, values[key]); {
			case !topicconfig.Known(key):
				a.add(settingUnknown, path, "Kafka has no topic setting %.100q.", key)
			case removed && a.losesBound(key, values):
				a.add(boundDropped, path, "Kafka %s ignores %s, so the topic would take or refuse other records than it does now.", a.To, key)
			case removed:
				a.add(settingRemoved, path, "Kafka %s no longer has %s: %s.", a.To, key, advice)
			case err != nil:
				a.add(settingRefused, path, "Kafka refuses this: %v.", err)
			case refused != nil:
				a.add(settingRefused, path, "%v. A broker could not open the topic's logs.", refused)
			}
		}
	}
}

// losesBound reports whether key is a topic's bound on timestamps that nothing would replace. A cutover converts it.
func (a *assessment) losesBound(key string, values map[string]string) bool {
	if a.Cutover || "log."+key != config.TimestampDifference {
		return false
	}
	if strings.TrimSpace(values[key]) == config.Unbounded {
		// Before 3.6 this lifts the brokers' bound, and from then on it does not.
		return a.origin() < release.Kafka36 &&
			slices.ContainsFunc(a.settingsEverywhere(), func(p *props.Props) bool { return p.Has(config.TimestampDifference) })
	}
	folded := config.FoldTimestamps(values)
	folded[key] = values[key]
	return !maps.Equal(folded, values)
}

// checkDynamicSettings looks at the brokers' settings in ZooKeeper.
func (a *assessment) checkDynamicSettings() {
	image := a.View.Image
	holders := image.ReplicaHolders()
	for resource := range image.ConfigResources() {
		if resource.Type != metadata.ConfigBroker {
			continue
		}
		p := a.dynamic(resource.Name)
		if id, own := znode.ParseID(resource.Name); own {
			if _, live := a.View.Brokers[id]; !live && !slices.Contains(holders, id) {
				a.add(configWithoutBroker, p.Source(), "Broker %d is not running and holds no replica. Its settings are carried over.", id)
			}
		}
		for _, key := range p.Keys() {
			a.checkDynamicSetting(p, key, resource.Name != "")
		}
	}
	a.checkMinISR()
}

// checkMinISR finds the brokers' values that the feature upgrade replaces.
func (a *assessment) checkMinISR() {
	const key = "min.insync.replicas"
	if !a.To.Has(release.EligibleLeaders) {
		return
	}
	image := a.View.Image
	shared, hasShared := image.Config(metadata.ConfigResource{Type: metadata.ConfigBroker})[key]
	for resource := range image.ConfigResources() {
		if own, set := image.Config(resource)[key]; set && resource.Type == metadata.ConfigBroker && strings.TrimSpace(own) != strings.TrimSpace(shared) {
			a.add(perBrokerMinISR, znode.ConfigPath(resource), "The feature upgrade to %s deletes this broker's own %s.", a.To, key)
		}
	}
	values := map[string]bool{}
	for _, b := range a.static() {
		values[b.String(key, "1")] = true
	}
	if len(values) > 1 && !hasShared {
		a.add(perBrokerMinISR, key, "The brokers' files differ in it (%s), and the feature upgrade to %s gives them all the controller's value.",
			some(slices.Sorted(maps.Keys(values))), a.To)
	}
}

func (a *assessment) checkDynamicSetting(p *props.Props, key string, perBroker bool) {
	path := p.Source()
	removal, removed := a.To.Removed(key)
	switch refused := config.Refuses(key, p.String(key, ""), a.To); {
	case removed:
		a.add(settingRemoved, path, "Kafka %s no longer has %s.%s", a.To, key, successorsOf(removal))
	case !config.Dynamic(key, perBroker):
		a.add(settingIgnored, path, "Brokers ignore %.100q here: %s.", key, whereItApplies(key))
	case refused != nil && !props.HasReference(p.String(key, "")):
		a.add(settingRefused, path, "%v.", refused)
	case perBroker && a.outOfReach(p, key):
		a.add(settingRefused, path, "%s is one more than twice the cluster's default. A starting KRaft broker may step down to that default, "+
			"refuse the step back up, and so drop all its own dynamic settings. Make it one more or one less.", key)
	case key == "advertised.listeners":
		a.add(dynamicListeners, path, "In KRaft mode a broker registers the advertised.listeners of its file, so clients would be sent elsewhere.")
	case key == config.ProtocolMap:
		a.add(dynamicListeners, path, "This %s overrides the one in the broker's file, to which the controller listener must be added.", key)
	case key == "metric.reporters" && a.toKafka4() && !slices.Contains(p.List(key), config.JMXReporter):
		a.add(dynamicReporters, path, "Kafka %s no longer adds its JMX reporter to %s, so many metrics would leave JMX.", a.To, key)
	}
}

// outOfReach finds the one thread count that no file can make safe. A broker applies the cluster's defaults and its own
// settings in either order, and halves by rounding down: from 5 it goes to 2, but from 2 not to 5.
func (a *assessment) outOfReach(own *props.Props, key string) bool {
	shared, err := strconv.Atoi(strings.TrimSpace(a.View.Image.Config(metadata.ConfigResource{Type: metadata.ConfigBroker})[key]))
	return err == nil && config.ThreadCount(key) && own.String(key, "") == strconv.Itoa(2*shared+1)
}

func whereItApplies(key string) string {
	switch {
	case config.Dynamic(key, true):
		return "it cannot be a default for the cluster"
	case strings.HasPrefix(key, "ssl."):
		return "it needs a listener.name prefix"
	}
	return "they read it only from their file"
}

func successorsOf(removal release.Removal) string {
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
