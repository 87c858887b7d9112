// Package znode knows where Kafka keeps things in ZooKeeper and in what form,
// in both directions. Its errors never quote a znode's values, which may be
// secret.
package znode

import (
	"strconv"
	"strings"

	"kraftbridge/metadata"
)

// Single znodes.
const (
	ClusterIDPath       = "/cluster/id"
	ControllerPath      = "/controller"
	ControllerEpochPath = "/controller_epoch"
	MigrationPath       = "/migration"
	ProducerIDsPath     = "/latest_producer_id_block"
	ReassignPath        = "/admin/reassign_partitions"
	ElectionPath        = "/admin/preferred_replica_election"
	// MarkerPath is the bridge's own znode, and not one of KafkaRoots.
	MarkerPath = "/kraftbridge"
	// LeasePath exists while a command restarts servers around Apache's controller.
	LeasePath = "/kraftbridge-lease"
)

// Parents of one znode per resource.
const (
	BrokersPath   = "/brokers/ids"
	TopicsPath    = "/brokers/topics"
	DeletionsPath = "/admin/delete_topics"
	TokensPath    = "/delegation_token/tokens"

	configsPath       = "/config"
	topicConfigsPath  = "/config/topics"
	brokerConfigsPath = "/config/brokers"
	usersPath         = "/config/users"
	clientsPath       = "/config/clients"
	ipsPath           = "/config/ips"
	literalACLsPath   = "/kafka-acl"
	prefixedACLsPath  = "/kafka-acl-extended/prefixed"
)

// Parents of notifications.
const (
	ConfigChangesPath      = "/config/changes"
	LiteralACLChangesPath  = "/kafka-acl-changes"
	PrefixedACLChangesPath = "/kafka-acl-extended-changes"
	TokenChangesPath       = "/delegation_token/token_changes"
	ISRChangesPath         = "/isr_change_notification"
	LogDirEventsPath       = "/log_dir_event_notification"
)

// KafkaRoots lists every top-level znode that Kafka creates.
var KafkaRoots = []string{
	"/admin", "/brokers", "/cluster", configsPath, "/consumers", ControllerPath, ControllerEpochPath,
	"/delegation_token", "/feature", ISRChangesPath, literalACLsPath, LiteralACLChangesPath,
	"/kafka-acl-extended", PrefixedACLChangesPath, ProducerIDsPath, LogDirEventsPath, MigrationPath,
}

// defaultName stands for the default user, client, address or broker.
const defaultName = "<default>"

// BrokerPath is a broker's registration.
func BrokerPath(id int32) string { return BrokersPath + "/" + strconv.Itoa(int(id)) }

// TopicPath is a topic's assignment.
func TopicPath(topic string) string { return TopicsPath + "/" + topic }

// PartitionsPath is the parent of a topic's partitions.
func PartitionsPath(topic string) string { return TopicsPath + "/" + topic + "/partitions" }

// StatePath is a partition's leader and ISR.
func StatePath(topic string, index int32) string {
	return TopicsPath + "/" + topic + "/partitions/" + strconv.Itoa(int(index)) + "/state"
}

// DeletionPath marks a topic for deletion.
func DeletionPath(topic string) string { return DeletionsPath + "/" + topic }

// TokenPath is a delegation token.
func TokenPath(id string) string { return TokensPath + "/" + id }

// ConfigPath is the config of a topic or broker, and empty for other types.
func ConfigPath(resource metadata.ConfigResource) string {
	switch {
	case resource.Type == metadata.ConfigTopic:
		return topicConfigsPath + "/" + resource.Name
	case resource.Type != metadata.ConfigBroker:
		return ""
	case resource.Name == "":
		return brokerConfigsPath + "/" + defaultName
	}
	return brokerConfigsPath + "/" + resource.Name
}

// UserEntity is the entity whose znode holds a user's SCRAM credentials.
func UserEntity(user string) metadata.QuotaEntity {
	return metadata.QuotaEntity{User: metadata.Named(user)}
}

// EntityPath is the quotas of an entity. An address is not escaped, since
// brokers resolve the name as it is stored.
func EntityPath(entity metadata.QuotaEntity) string {
	switch {
	case entity.IP.Default:
		return ipsPath + "/" + defaultName
	case entity.IP.Present:
		return ipsPath + "/" + entity.IP.Name
	case !entity.User.Present:
		return clientsPath + "/" + entityName(entity.ClientID)
	case entity.ClientID.Present:
		return usersPath + "/" + entityName(entity.User) + "/clients/" + entityName(entity.ClientID)
	}
	return usersPath + "/" + entityName(entity.User)
}

// EscapedIPPath is the second znode that some of Kafka's writers use for an
// IPv6 address, and empty for every other entity.
func EscapedIPPath(entity metadata.QuotaEntity) string {
	if escaped := sanitize(entity.IP.Name); escaped != entity.IP.Name {
		return ipsPath + "/" + escaped
	}
	return ""
}

func entityName(name metadata.EntityName) string {
	if name.Default {
		return defaultName
	}
	return sanitize(name.Name)
}

// ACLPath is the ACLs of a resource pattern.
func ACLPath(resource metadata.ResourcePattern) string {
	root := literalACLsPath
	if resource.Pattern == metadata.PatternPrefixed {
		root = prefixedACLsPath
	}
	return root + "/" + resource.Type.String() + "/" + resource.Name
}

// PathOf is the znode that holds a resource, and empty if none does.
func PathOf(key metadata.Key) string {
	switch key := key.(type) {
	case metadata.TopicKey:
		return TopicPath(string(key))
	case metadata.PartitionKey:
		return StatePath(key.Topic, key.Index)
	case metadata.ConfigResource:
		return ConfigPath(key)
	case metadata.QuotaEntity:
		return EntityPath(key)
	case metadata.UserKey:
		return EntityPath(UserEntity(string(key)))
	case metadata.ResourcePattern:
		return ACLPath(key)
	case metadata.TokenKey:
		return TokenPath(string(key))
	case metadata.ProducerIDsKey:
		return ProducerIDsPath
	}
	return ""
}

// Sensitive reports whether Kafka hides the znode from the world on a secured tree.
func Sensitive(path string) bool {
	return within(path, usersPath) || within(path, brokerConfigsPath) || within(path, TokensPath)
}

func within(path, root string) bool {
	rest, ok := strings.CutPrefix(path, root)
	return ok && (rest == "" || rest[0] == '/')
}
