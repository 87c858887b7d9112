package znode

import (
	"strings"

	"kraftbridge/metadata"
)

// Kind is the role of a znode. A reader that takes the kinds in this order
// meets each resource after those that it depends on.
type Kind int8

// The kinds of znode.
const (
	KindSingle   Kind = iota // one of the fixed paths with data
	KindParent               // only holds other znodes
	KindDeletion             // Key is a TopicKey
	KindTopic                // Key is a TopicKey
	KindState                // Key is a PartitionKey
	KindConfig               // Key is a ConfigResource
	KindEntity               // Key is a QuotaEntity
	KindACL                  // Key is a ResourcePattern
	KindToken                // Key is a TokenKey
	KindBroker               // Key is a BrokerKey
	KindMisnamed             // a user or client under a name that Kafka would not write
	KindStray                // among Kafka's metadata, but unknown
	KindIgnored              // holds no metadata: notifications, and other programs' znodes
)

// Place is what a path means. Path is the znode to read for it, which may lie
// above the path that was classified.
type Place struct {
	Kind Kind
	Path string
	Key  metadata.Key
}

// Singles lists the znodes of KindSingle.
var Singles = []string{ClusterIDPath, ControllerPath, ControllerEpochPath, MigrationPath, ProducerIDsPath, ReassignPath, ElectionPath, MarkerPath}

// MetadataRoots lists the top-level znodes of KindParent.
var MetadataRoots = []string{"/admin", "/brokers", "/cluster", configsPath, "/delegation_token", literalACLsPath, "/kafka-acl-extended"}

var fixedKinds = func() map[string]Kind {
	kinds := map[string]Kind{"/brokers/seqid": KindIgnored, ConfigChangesPath: KindIgnored, TokenChangesPath: KindIgnored}
	for _, path := range Singles {
		kinds[path] = KindSingle
	}
	parents := []string{
		BrokersPath, TopicsPath, DeletionsPath, TokensPath, topicConfigsPath, brokerConfigsPath,
		usersPath, clientsPath, ipsPath, prefixedACLsPath, "/config/client-metrics",
	}
	for _, path := range append(parents, MetadataRoots...) {
		kinds[path] = KindParent
	}
	return kinds
}()

// Classify says what the znode at path is.
func Classify(path string) Place {
	if rest, ok := strings.CutPrefix(path, TopicsPath+"/"); ok {
		return classifyInTopic(path, rest)
	}
	if kind, ok := fixedKinds[path]; ok {
		return Place{Kind: kind, Path: path}
	}
	cut := strings.LastIndexByte(path, '/')
	if cut <= 0 {
		return Place{Kind: KindIgnored, Path: path}
	}
	parent := Classify(path[:cut])
	switch parent.Kind {
	case KindIgnored, KindStray, KindMisnamed:
		return parent
	case KindSingle:
		return Place{Kind: KindIgnored, Path: path}
	}
	return classifyChild(parent, path, path[cut+1:])
}

// classifyInTopic gives a partition's own znode to its state, and all else to the topic.
func classifyInTopic(path, rest string) Place {
	topic, rest, _ := strings.Cut(rest, "/")
	if rest, ok := strings.CutPrefix(rest, "partitions/"); ok {
		name, rest, _ := strings.Cut(rest, "/")
		if index, ok := ParseID(name); ok {
			if rest != "state" {
				path = StatePath(topic, index)
			}
			return Place{KindState, path, metadata.PartitionKey{Topic: topic, Index: index}}
		}
	}
	return Place{KindTopic, path[:len(TopicsPath)+1+len(topic)], metadata.TopicKey(topic)}
}

func classifyChild(parent Place, path, name string) Place {
	id, numbered := ParseID(name)
	switch dir := parent.Path; {
	case dir == BrokersPath && numbered:
		return Place{KindBroker, path, metadata.BrokerKey(id)}
	case dir == DeletionsPath:
		return Place{KindDeletion, path, metadata.TopicKey(name)}
	case dir == TokensPath:
		return Place{KindToken, path, metadata.TokenKey(name)}
	case dir == topicConfigsPath:
		return Place{KindConfig, path, metadata.ConfigResource{Type: metadata.ConfigTopic, Name: name}}
	case dir == brokerConfigsPath && numbered:
		return Place{KindConfig, path, metadata.ConfigResource{Type: metadata.ConfigBroker, Name: name}}
	case dir == brokerConfigsPath && name == defaultName:
		return Place{KindConfig, path, metadata.ConfigResource{Type: metadata.ConfigBroker}}
	case within(dir, usersPath) || dir == clientsPath || dir == ipsPath:
		return classifyEntity(parent, path, name)
	case within(dir, literalACLsPath) || within(dir, prefixedACLsPath):
		return classifyACL(parent, path, name)
	}
	return Place{Kind: KindStray, Path: path}
}

// classifyEntity passes a user down to its clients as the Key of their parent.
func classifyEntity(parent Place, path, name string) Place {
	entity, _ := parent.Key.(metadata.QuotaEntity)
	if parent.Kind == KindEntity {
		if name == "clients" && !entity.ClientID.Present {
			return Place{KindParent, path, entity}
		}
		return Place{Kind: KindStray, Path: path}
	}
	plain, ok := desanitize(name)
	canonical := ok && sanitize(plain) == name
	part := metadata.Named(plain)
	if name == defaultName {
		part, canonical = metadata.DefaultEntity, true
	}
	switch {
	case parent.Path == ipsPath:
		if entity.IP = part; !canonical || !part.Default && (plain == defaultName || CheckName(plain) != nil) {
			entity.IP = metadata.Named(name)
		}
	case !canonical:
		return Place{Kind: KindMisnamed, Path: path}
	case parent.Path == usersPath:
		entity.User = part
	default:
		entity.ClientID = part
	}
	return Place{KindEntity, EntityPath(entity), entity}
}

// classifyACL passes the types down to the resources as the Key of their parent.
func classifyACL(parent Place, path, name string) Place {
	resource, typed := parent.Key.(metadata.ResourcePattern)
	if typed && parent.Kind == KindParent {
		resource.Name = name
		return Place{KindACL, path, resource}
	}
	resource.Pattern = metadata.PatternLiteral
	if parent.Path == prefixedACLsPath {
		resource.Pattern = metadata.PatternPrefixed
	}
	for resource.Type = metadata.ResourceTopic; !typed && resource.Type <= metadata.ResourceUser; resource.Type++ {
		if resource.Type.String() == name {
			return Place{KindParent, path, resource}
		}
	}
	return Place{Kind: KindStray, Path: path}
}
