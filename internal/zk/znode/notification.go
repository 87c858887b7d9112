package znode

import (
	"fmt"
	"strings"

	"kraftbridge/metadata"
)

// Notification tells ZooKeeper-mode brokers to reread a znode. It is created
// as a sequential znode whose path starts with Prefix.
type Notification struct {
	Prefix string
	Data   []byte
}

// ConfigChanged announces the config, quota or user znode at path.
func ConfigChanged(path string) Notification {
	entity := marshal(strings.TrimPrefix(path, configsPath+"/"))
	return Notification{ConfigChangesPath + "/config_change_", fmt.Appendf(nil, `{"version":2,"entity_path":%s}`, entity)}
}

var resourceConstants = map[metadata.ResourceType]string{
	metadata.ResourceTopic: "TOPIC", metadata.ResourceGroup: "GROUP", metadata.ResourceCluster: "CLUSTER",
	metadata.ResourceTransactionalID: "TRANSACTIONAL_ID", metadata.ResourceDelegationToken: "DELEGATION_TOKEN", metadata.ResourceUser: "USER",
}

// ACLsChanged announces the ACLs of a resource pattern.
func ACLsChanged(resource metadata.ResourcePattern) Notification {
	constant := resourceConstants[resource.Type]
	if resource.Pattern == metadata.PatternLiteral {
		return Notification{LiteralACLChangesPath + "/acl_changes_", []byte(constant + ":" + resource.Name)}
	}
	data := fmt.Appendf(nil, `{"version":1,"resourceType":"%s","name":%s,"patternType":"PREFIXED"}`, constant, marshal(resource.Name))
	return Notification{PrefixedACLChangesPath + "/acl_changes_", data}
}

// TokenChanged announces a delegation token.
func TokenChanged(id string) Notification {
	return Notification{TokenChangesPath + "/token_change_", []byte(id)}
}
