package controller

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/kafka/authz"
	"kraftbridge/internal/kafka/topicconfig"
	"kraftbridge/internal/zk/znode"
	"kraftbridge/metadata"
)

// configEdit is what a request asks of one resource.
type configEdit struct {
	resource metadata.ConfigResource
	// changes derives the new values from the current ones; nil removes a key.
	changes func(current map[string]string) (map[string]*string, *fault)
}

// editConfigs applies edits, and reports once on each resource.
func (c *call) editConfigs(edits []configEdit, validateOnly bool) *kmsg.AlterConfigsResponse {
	defer c.undoIf(validateOnly)()
	edits, twice := distinct(edits, func(edit configEdit) metadata.ConfigResource { return edit.resource })
	response := &kmsg.AlterConfigsResponse{}
	for _, edit := range edits {
		f := fail(kerr.InvalidRequest, "Duplicate resource.")
		if !twice[edit.resource] {
			f = c.editConfig(edit)
		}
		response.Resources = append(response.Resources, configResult(edit.resource, f))
	}
	return response
}

func (c *call) editConfig(edit configEdit) *fault {
	if f := c.admitConfigResource(edit.resource); f != nil {
		return f
	}
	changes, f := edit.changes(c.image().Config(edit.resource))
	if f != nil {
		return f
	}
	if f := checkResourceName(edit.resource); f != nil {
		return f
	}
	records, f := c.configRecords(edit.resource, changes)
	if f != nil {
		return f
	}
	if f := c.checkResourceExists(edit.resource); f != nil {
		return f
	}
	if f := c.store(records, kerr.InvalidConfig, edit.resource); f != nil {
		return f
	}
	if _, ok := changes[topicconfig.UncleanElection]; ok {
		var scope metadata.Keys // a broker's key may reach every topic
		if edit.resource.Type == metadata.ConfigTopic {
			scope = metadata.Keys{metadata.TopicKey(edit.resource.Name): {}}
		}
		c.tx.must(c.elector().electLeaderless(partitionsOf(c.image(), scope))...)
	}
	return nil
}

// admitConfigResource checks the type, and the caller's right.
func (c *call) admitConfigResource(resource metadata.ConfigResource) *fault {
	const laterOnly = "ZooKeeper cannot hold %s configs; set them after the handover."
	switch resource.Type {
	case metadata.ConfigTopic:
		return c.require(metadata.OpAlterConfigs, metadata.ResourceTopic, resource.Name)
	case metadata.ConfigBroker:
		return c.require(metadata.OpAlterConfigs, metadata.ResourceCluster, authz.ClusterName)
	case metadata.ConfigClientMetrics:
		return cmp.Or(c.require(metadata.OpAlterConfigs, metadata.ResourceCluster, authz.ClusterName), fail(kerr.InvalidRequest, laterOnly, resource.Type))
	case metadata.ConfigGroup:
		return fail(kerr.UnsupportedVersion, laterOnly, resource.Type)
	case metadata.ConfigType(kmsg.ConfigResourceTypeBrokerLogger):
		return fail(kerr.InvalidRequest, "The bridge has no Java loggers.")
	}
	return fail(kerr.UnsupportedVersion, "Unknown resource type %d.", int8(resource.Type))
}

func checkResourceName(resource metadata.ConfigResource) *fault {
	switch _, numbered := znode.ParseID(resource.Name); {
	case resource.Type == metadata.ConfigTopic && resource.Name == "":
		return fail(kerr.InvalidRequest, "Topics have no default resource; set the brokers' default instead.")
	case resource.Type == metadata.ConfigTopic:
		return checkTopicName(resource.Name)
	case resource.Name != "" && !numbered: // a broker finds its znode under one spelling only
		return fail(kerr.InvalidRequest, "%.100q is not a broker id.", resource.Name)
	}
	return nil
}

func (c *call) checkResourceExists(resource metadata.ConfigResource) *fault {
	switch id, numbered := znode.ParseID(resource.Name); {
	case resource.Type == metadata.ConfigTopic && c.image().Topic(resource.Name) == nil:
		return unknownTopic(resource.Name)
	case resource.Type == metadata.ConfigBroker && numbered && c.image().Broker(id) == nil && !slices.Contains(c.config.Voters, id):
		return fail(kerr.BrokerIDNotRegistered, "Broker %d is not registered.", id)
	}
	return nil
}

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
		if delete(after, name); value != nil {
			after[name] = *value
		}
		if f := checkLengths(kerr.InvalidConfig, fmt.Sprintf("Config %.100s", name), name, after[name]); f != nil {
			return nil, f
		}
		// A value that is already there must not stand in the way of mending the others.
		if value != nil && (!had || old != *value) {
			if err := c.config.Unfit(resource.Type, name, *value); err != nil {
				return nil, fail(kerr.InvalidConfig, "The cluster is moving to Kafka %s, whose brokers would not accept this: %v.", c.config.Target, err)
			}
		}
		// Setting a broker's key to the value that it has makes the broker reread its key stores.
		if resource.Type == metadata.ConfigBroker || had != (value != nil) || old != after[name] {
			records = append(records, &metadata.ConfigRecord{ResourceType: resource.Type, ResourceName: resource.Name, Name: name, Value: value})
		}
	}
	if resource.Type == metadata.ConfigTopic {
		return records, c.checkTopicConfig(before, after)
	}
	return records, c.checkThreadCounts(resource, after)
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
