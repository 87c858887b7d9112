package controller

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/kafka/authz"
	"kraftbridge/internal/kafka/topicconfig"
)

const timeoutMillis = 60_000

var (
	oddValues = []string{
		"-131073", "-131072", "-3", "-2", "-1", "0", "1", "3", "4", "9", "10", "13", "14", "17", "18", "22", "23", "+7", " 42 ", "2147483647", "2147483648",
		"9223372036854775807", "9223372036854775808", "0.5", "1.0", "1.5", "1e-1", ".5f", "", " ", "true", "FALSE", "yes", "*", "0:1,1:2", "0:1,,", "1:", "*,*",
		"compact", "delete", "compact, delete", "compact,", "Compact", "zstd", "producer", "none", "CreateTime", "LogAppendTime",
		"2.8", "3.0-IV1", "0.10.2", "0.10", "2.8.1", "3.0-IV7", "0.9.0-IV0", "5.0",
	}
	// likelyValues are valid alone, so that the rules across configs get their turn.
	likelyValues = map[string][]string{
		"cleanup.policy": {"compact", "delete", "compact,delete"}, "unclean.leader.election.enable": {"true", "false"},
		"remote.storage.enable": {"true", "true", "false"}, "leader.replication.throttled.replicas": {"0:1", "1:2,0:1", "*"},
		"retention.ms": {"-1", "1000", "5000"}, "local.retention.ms": {"-2", "-1", "3000", "999999999999"},
		"retention.bytes": {"-5", "-1", "1000", "5000"}, "local.retention.bytes": {"-2", "-1", "3000"},
		"min.compaction.lag.ms": {"10", "1000"}, "max.compaction.lag.ms": {"100", "10000"},
	}
)

func (g generator) topicConfig() (name, value string) {
	settings := topicconfig.Layers{}.Effective()
	for anyValue := g.oneIn(2); ; {
		name = mostly(g, pick(g, settings...).Name, "no.such.config")
		if values := likelyValues[name]; values != nil && !anyValue {
			return name, pick(g, values...)
		}
		if anyValue && name != topicconfig.RemoteCopyDisable && name != topicconfig.RemoteDeleteOnDisable {
			return name, pick(g, oddValues...)
		}
	}
}

func (g generator) createTopics() kmsg.Request {
	topics := some(g, func() kmsg.CreateTopicsRequestTopic {
		topic := kmsg.CreateTopicsRequestTopic{Topic: g.topicName(), NumPartitions: mostly[int32](g, 2, -2, -1, 0), ReplicationFactor: mostly[int16](g, 3, -2, -1, 0, 5, 6)}
		if g.oneIn(2) {
			topic.NumPartitions, topic.ReplicationFactor = mostly[int32](g, -1, 2), mostly[int16](g, -1, 3)
			for i := range int32(2) {
				topic.ReplicaAssignment = append(topic.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: mostly(g, i, i, 0, 5), Replicas: g.replicas(3)})
			}
		}
		for range pick(g, 0, 0, 1, 2) {
			name, value := g.topicConfig()
			topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: mostly(g, &value, nil)})
		}
		return topic
	})
	if slices.ContainsFunc(topics, func(t kmsg.CreateTopicsRequestTopic) bool { return t.Topic == "pay.in" }) {
		topics = filter(topics, func(t kmsg.CreateTopicsRequestTopic) bool { return t.Topic != "pay_in" })
	}
	return &kmsg.CreateTopicsRequest{Topics: topics, TimeoutMillis: timeoutMillis, ValidateOnly: g.oneIn(8)}
}

func (g generator) deleteTopics() kmsg.Request {
	if g.oneIn(2) {
		return &kmsg.DeleteTopicsRequest{Version: 1 + int16(g.IntN(5)), TimeoutMillis: timeoutMillis, TopicNames: some(g, g.topicName)}
	}
	return &kmsg.DeleteTopicsRequest{Version: 6, TimeoutMillis: timeoutMillis, Topics: some(g, func() kmsg.DeleteTopicsRequestTopic {
		name, id := g.topicName(), [16]byte{0: 9}
		if topic := g.image.Topic(name); topic != nil {
			id = topic.ID
		}
		type ref = kmsg.DeleteTopicsRequestTopic
		return mostly(g, pick(g, ref{Topic: &name}, ref{TopicID: id}), ref{}, ref{Topic: &name, TopicID: id})
	})}
}

func (g generator) createPartitions() kmsg.Request {
	return &kmsg.CreatePartitionsRequest{TimeoutMillis: timeoutMillis, ValidateOnly: g.oneIn(8), Topics: some(g, func() kmsg.CreatePartitionsRequestTopic {
		topic, factor := kmsg.CreatePartitionsRequestTopic{Topic: g.topicName()}, 3
		if p := g.partition(); p != nil && !g.oneIn(4) { // few of the names are in use at a time
			topic.Topic, factor = p.Topic.Name, mostly(g, len(p.Replicas), 3)
		}
		if topic.Count = int32(g.image.PartitionCountOf(topic.Topic)); g.evenlyReplicated(topic.Topic) {
			topic.Count += mostly[int32](g, 1, -1, 0, 2)
		}
		if !g.oneIn(4) { // a topic that grows without an assignment is then deleted
			topic.Assignment = []kmsg.CreatePartitionsRequestTopicAssignment{{Replicas: g.replicas(factor)}}
		}
		return topic
	})}
}

func (g generator) evenlyReplicated(name string) bool {
	factors := map[int]bool{}
	if topic := g.image.Topic(name); topic != nil {
		for p := range g.image.PartitionsOf(topic.ID) {
			factors[len(p.Replicas)] = true
		}
	}
	return len(factors) <= 1
}

func (g generator) configChanges() kmsg.IncrementalAlterConfigsRequestResource {
	resource := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: mostly[kmsg.ConfigResourceType](g, 2, 4, 4, 4, 32, 77), ResourceName: g.topicName()}
	if resource.ResourceType == kmsg.ConfigResourceTypeBroker {
		resource.ResourceName = pick(g, "", "", "1", "2", "9", "-1", "one")
	}
	resource.Configs = some(g, func() kmsg.IncrementalAlterConfigsRequestResourceConfig {
		name, value := g.topicConfig()
		if resource.ResourceType == kmsg.ConfigResourceTypeBroker {
			name, value, _ = strings.Cut(pick(g, "unclean.leader.election.enable=true", "unclean.leader.election.enable=false",
				"log.retention.ms=7000", "log.cleanup.policy=compact", "leader.replication.throttled.rate=100"), "=")
		}
		op := pick[kmsg.IncrementalAlterConfigOp](g, 0, 0, 0, 0, 1)
		if _, isList := topicconfig.ListDefault(name); isList || name == "log.cleanup.policy" || g.oneIn(20) {
			op = pick[kmsg.IncrementalAlterConfigOp](g, 0, 1, 2, 3)
		}
		return kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: name, Op: op, Value: &value}
	})
	// Brokers refuse a repeated key before they forward.
	resource.Configs, _ = distinct(resource.Configs, func(c kmsg.IncrementalAlterConfigsRequestResourceConfig) string { return c.Name })
	return resource
}

func (g generator) configResources() []kmsg.IncrementalAlterConfigsRequestResource {
	resources := some(g, g.configChanges)
	if slices.ContainsFunc(resources, func(r kmsg.IncrementalAlterConfigsRequestResource) bool {
		return r.ResourceType != kmsg.ConfigResourceTypeTopic
	}) {
		return resources[:1] // what a default and a topic's own key elect together depends on their order
	}
	return resources
}

func (g generator) incrementalAlterConfigs() kmsg.Request {
	return &kmsg.IncrementalAlterConfigsRequest{ValidateOnly: g.oneIn(8), Resources: g.configResources()}
}

func (g generator) alterConfigs() kmsg.Request {
	request := &kmsg.AlterConfigsRequest{ValidateOnly: g.oneIn(8)}
	for _, changes := range g.configResources() {
		resource := kmsg.AlterConfigsRequestResource{ResourceType: changes.ResourceType, ResourceName: changes.ResourceName}
		for _, config := range changes.Configs {
			resource.Configs = append(resource.Configs, kmsg.AlterConfigsRequestResourceConfig{Name: config.Name, Value: config.Value})
		}
		request.Resources = append(request.Resources, resource)
	}
	return request
}

func (g generator) acl() kmsg.CreateACLsRequestCreation {
	acl := kmsg.CreateACLsRequestCreation{
		ResourceType: pick[kmsg.ACLResourceType](g, 2, 2, 2, 2, 4, 4, 7, 3), ResourcePatternType: pick[kmsg.ACLResourcePatternType](g, 3, 3, 4),
		ResourceName: pick(g, pick(g, testTopics...), pick(g, "*", "*", "o", "orders-", "pay", "")),
		Principal:    pick(g, pick(g, testPrincipals...), "User:*"), Host: pick(g, "*", "*", "*", "127.0.0.2", "0:0:0:0:0:0:0:1", "::1"),
		Operation: pick(g, kmsg.ACLOperationAll, kmsg.ACLOperation(2+g.IntN(13)), kmsg.ACLOperation(2+g.IntN(13))), PermissionType: pick[kmsg.ACLPermissionType](g, 3, 3, 3, 3, 2),
	}
	switch acl.ResourceType {
	case kmsg.ACLResourceTypeCluster:
		acl.ResourceName = mostly(g, authz.ClusterName, "kafka")
	case kmsg.ACLResourceTypeUser:
		acl.ResourceName = pick(g, "User:bob", "User:", "*")
	}
	return acl
}

func (g generator) createACLs() kmsg.Request {
	return &kmsg.CreateACLsRequest{Creations: slices.Concat(some(g, g.acl), some(g, g.acl))}
}

func (g generator) deleteACLs() kmsg.Request {
	return &kmsg.DeleteACLsRequest{Filters: some(g, func() kmsg.DeleteACLsRequestFilter {
		like := g.acl()
		return kmsg.DeleteACLsRequestFilter{
			ResourceType: pick(g, like.ResourceType, kmsg.ACLResourceTypeAny), ResourceName: mostly(g, &like.ResourceName, nil),
			ResourcePatternType: kmsg.ACLResourcePatternType(1 + g.IntN(4)), Principal: pick(g, nil, &like.Principal), Host: pick(g, nil, nil, &like.Host),
			Operation: pick(g, 1, 1, like.Operation), PermissionType: pick(g, 1, like.PermissionType),
		}
	})}
}

func (g generator) alterQuotas() kmsg.Request {
	type part = kmsg.AlterClientQuotasRequestEntryEntity
	entries := some(g, func() kmsg.AlterClientQuotasRequestEntry {
		user, client := part{Type: "user", Name: pick(g, nil, new("alice"), new("a/b c"))}, part{Type: "client-id", Name: pick(g, nil, new("app"))}
		ip := part{Type: "ip", Name: pick(g, nil, new("127.0.0.2"), new("::1"))}
		return kmsg.AlterClientQuotasRequestEntry{
			Entity: mostly(g, pick(g, []part{user}, []part{client}, []part{client, user}, []part{ip}), nil, []part{ip, user}, []part{{Type: "group"}}, []part{{Type: "user", Name: new("")}}),
			Ops: some(g, func() kmsg.AlterClientQuotasRequestEntryOp {
				return kmsg.AlterClientQuotasRequestEntryOp{
					Key:   pick(g, "producer_byte_rate", "consumer_byte_rate", "request_percentage", "controller_mutation_rate", "connection_creation_rate", "other"),
					Value: mostly(g, pick[float64](g, 1e6, 2e6), -1, 0, 1e6+0.5, 3e9, 1e19), Remove: g.oneIn(4),
				}
			}),
		}
	})
	entries, _ = distinct(entries, entityText)
	return &kmsg.AlterClientQuotasRequest{ValidateOnly: g.oneIn(8), Entries: entries}
}

func (g generator) alterCredentials() kmsg.Request {
	request := &kmsg.AlterUserSCRAMCredentialsRequest{}
	for range pick(g, 1, 1, 2, 3) {
		name, mechanism := mostly(g, pick(g, "alice", "bob", "a/b c"), ""), mostly(g, pick[int8](g, 1, 2), 0, 3)
		if g.oneIn(3) {
			request.Deletions = append(request.Deletions, kmsg.AlterUserSCRAMCredentialsRequestDeletion{Name: name, Mechanism: mechanism})
			continue
		}
		request.Upsertions = append(request.Upsertions, kmsg.AlterUserSCRAMCredentialsRequestUpsertion{
			Name: name, Mechanism: mechanism, Iterations: mostly[int32](g, 4096, 4095, 16384, 16385),
			Salt: []byte{byte(g.Int())}, SaltedPassword: []byte{1, byte(g.Int())},
		})
	}
	return request
}

func (g generator) createToken() kmsg.Request {
	request := &kmsg.CreateDelegationTokenRequest{MaxLifetimeMillis: pick[int64](g, -1, 0, 3_600_000, 1<<50)}
	if g.oneIn(2) {
		request.OwnerPrincipalType, request.OwnerPrincipalName = new("User"), pick(g, new("bob"), new("alice"), new(""))
	}
	if g.oneIn(2) {
		request.Renewers = []kmsg.CreateDelegationTokenRequestRenewer{{PrincipalType: mostly(g, "User", "Group"), PrincipalName: pick(g, "admin", "bob")}}
	}
	return request
}

func (g generator) changeToken() kmsg.Request {
	password := []byte("unknown")
	if len(g.tokens) > 0 && !g.oneIn(10) {
		password = pick(g, g.tokens[max(0, len(g.tokens)-4):]...)
	}
	if g.oneIn(2) {
		return &kmsg.RenewDelegationTokenRequest{HMAC: password, RenewTimeMillis: pick[int64](g, -1, 7_200_000)}
	}
	return &kmsg.ExpireDelegationTokenRequest{HMAC: password, ExpiryPeriodMillis: pick[int64](g, -1, 0, 7_200_000)}
}
