package controller

import (
	"maps"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"kraftbridge/internal/topicconfig"
	"kraftbridge/metadata"
)

// maxStringBytes is the longest string that Kafka reads from a record.
const maxStringBytes = math.MaxInt16

// replacing adds to changes the removal of each key of current that it does not name.
func replacing(current map[string]string, changes map[string]*string) map[string]*string {
	for name := range current {
		if _, ok := changes[name]; !ok {
			changes[name] = nil
		}
	}
	return changes
}

// configRecords checks changes, in which nil removes a key, and returns their records.
func (c *call) configRecords(resource metadata.ConfigResource, changes map[string]*string) ([]metadata.Record, *fault) {
	before, after := c.image().Config(resource), map[string]string{}
	maps.Copy(after, before)
	var records []metadata.Record
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		value := changes[name]
		old, had := before[name]
		if len(name) > maxStringBytes || value != nil && len(*value) > maxStringBytes {
			return nil, fail(kerr.InvalidConfig, "Config %.100s is longer than the %d bytes that a metadata record holds.", name, maxStringBytes)
		}
		if delete(after, name); value != nil {
			after[name] = *value
		}
		// Setting a broker's key to the value that it has makes the broker reread its key stores.
		if resource.Type == metadata.ConfigBroker || had != (value != nil) || old != after[name] {
			records = append(records, &metadata.ConfigRecord{ResourceType: resource.Type, ResourceName: resource.Name, Name: name, Value: value})
		}
	}
	if resource.Type == metadata.ConfigTopic {
		if f := c.checkTopicConfig(before, after); f != nil {
			return nil, f
		}
	}
	return records, nil
}

func (c *call) checkTopicConfig(before, after map[string]string) *fault {
	if err := c.config.topics.Validate(before, after); err != nil {
		return fail(kerr.InvalidConfig, "%v", err)
	}
	for _, name := range []string{topicconfig.RemoteCopyDisable, topicconfig.RemoteDeleteOnDisable} {
		if (topicconfig.Layers{Topic: after}).Enabled(name) {
			return fail(kerr.InvalidConfig, "ZooKeeper-mode brokers do not support %s; set it after the handover.", name)
		}
	}
	return nil
}
