package cutover

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/internal/kafka/topicconfig"
	"kraftbridge/internal/zk/znode"
	"kraftbridge/metadata"
)

const remedySetting = "Start the cluster on ZooKeeper, and change or delete the setting with kafka-configs. migrator plan finds these before the stop."

// convertSettings leaves out what Kafka 4 no longer has, and refuses what it would not start with.
func (c *conversion) convertSettings() {
	image := c.view.Image
	// The dynamic default outranks each controller's file, which this step cannot see.
	c.hold(metadata.ConfigResource{Type: metadata.ConfigBroker})
	for resource := range image.ConfigResources() {
		values := image.Config(resource)
		for _, key := range slices.Sorted(maps.Keys(values)) {
			if resource.Type == metadata.ConfigTopic {
				c.convertTopicSetting(resource, key, values[key])
			} else {
				c.convertBrokerSetting(resource, key, values[key])
			}
		}
	}
}

func (c *conversion) convertTopicSetting(resource metadata.ConfigResource, key, value string) {
	on := strings.EqualFold(strings.TrimSpace(value), "true")
	_, dropped := release.Latest.RemovedFromTopics(key)
	switch err := cmp.Or(topicconfig.Check(key, value), topicconfig.Refuses(key, value, c.build.Target)); {
	case key == "remote.storage.enable" && on:
		c.refuse(resource.String(), "Take the live route: see migrator plan.", "it is tiered, and the cutover cannot check records that are not on the brokers' disks")
	case key == "message.timestamp.difference.max.ms":
		c.drop(resource, key, "message.timestamp.before.max.ms", "message.timestamp.after.max.ms")
	case dropped || !topicconfig.Known(key):
		c.drop(resource, key)
	case err != nil:
		c.refuse(resource.String(), remedySetting, "%v", err)
	case key == topicconfig.UncleanElection && on:
		c.hold(resource)
	}
}

func (c *conversion) convertBrokerSetting(resource metadata.ConfigResource, key, value string) {
	removal, removed := c.build.Target.Removed(key)
	switch err := config.Refuses(key, value, c.build.Target); {
	case removed:
		c.drop(resource, key, removal.Successors...)
	case err != nil:
		c.refuse(znode.ConfigPath(resource), remedySetting, "%v", err)
	case resource.Name != "" && (key == "advertised.listeners" || key == config.ProtocolMap):
		c.refuse(znode.ConfigPath(resource), remedySetting, "in KRaft mode %s must come from the broker's file", key)
	}
}

// drop removes a setting, and gives its value to those of its successors that have none.
func (c *conversion) drop(resource metadata.ConfigResource, key string, successors ...string) {
	values, remedy := c.view.Image.Config(resource), "The setting is left out."
	c.set(resource, key, nil)
	for _, successor := range successors {
		if _, has := values[successor]; !has {
			c.set(resource, successor, new(values[key]))
			remedy = "The settings that replace it get its value."
			if resource.Type == metadata.ConfigBroker {
				c.build.Replaced = append(c.build.Replaced, Replaced{resource.Name, key, new(values[key])}, Replaced{resource.Name, successor, nil})
			}
		}
	}
	c.note(znode.ConfigPath(resource), remedy, "Kafka 4 has no setting %.100q", key)
}

// hold switches unclean election off. With it on, the first replica to start would lead, however little it has.
func (c *conversion) hold(resource metadata.ConfigResource) {
	held := Held{Topic: resource.Name}
	if value, set := c.view.Image.Config(resource)[topicconfig.UncleanElection]; set {
		held.Value = &value
	}
	c.build.Held = append(c.build.Held, held)
	c.set(resource, topicconfig.UncleanElection, new("false"))
}

func (c *conversion) set(resource metadata.ConfigResource, key string, value *string) {
	c.records = append(c.records, &metadata.ConfigRecord{ResourceType: resource.Type, ResourceName: resource.Name, Name: key, Value: value})
}
