package metadatatest

import "kraftbridge/metadata"

// userNames includes those that need escaping in a znode's name.
var userNames = []string{"alice", "CN=a b,O=c*", "a@b", "<default>", "zoë+1"}

// zooKeeperSteps lists a step twice to make it more likely.
func (g *generator) zooKeeperSteps() []func() {
	steps := []func(){
		g.createOrRemoveTopic, g.changePartition, g.topicConfig, g.brokerConfig, g.quota, g.acl,
		g.createOrRemoveTopic, g.changePartition, g.addPartition, g.producerIDs,
	}
	if g.Level >= metadata.LevelSCRAM {
		steps = append(steps, g.credential)
	}
	if g.Level >= metadata.LevelTokens {
		steps = append(steps, g.token)
	}
	return steps
}

func (g *generator) config(kind metadata.ConfigType, resource, name string, values ...string) {
	record := &metadata.ConfigRecord{ResourceType: kind, ResourceName: resource, Name: name}
	if between(g, 0, 3) < 3 {
		record.Value = new(pick(g, values...))
	}
	g.emit(record)
}

func (g *generator) topicConfig() {
	switch topic := existing(g, g.image().Topics()); {
	case topic == nil:
	case g.coin():
		g.config(metadata.ConfigTopic, topic.Name, "cleanup.policy", "compact", "compact,delete")
	default:
		g.config(metadata.ConfigTopic, topic.Name, pick(g, "retention.ms", "retention.bytes"), "-1", "60000")
	}
}

func (g *generator) brokerConfig() {
	if g.coin() {
		g.config(metadata.ConfigBroker, pick(g, "", "1", "1001"), "log.cleaner.threads", "2", "3")
	} else {
		g.config(metadata.ConfigBroker, pick(g, "1", "2"), "listener.name.ssl.ssl.key.password", "hunter2", `hunter3 "é":,`)
	}
}

func (g *generator) quota() {
	name := func() metadata.EntityName {
		if between(g, 0, 3) == 3 {
			return metadata.DefaultEntity
		}
		return metadata.Named(pick(g, userNames...))
	}
	var entity metadata.QuotaEntity
	key, value := pick(g, "producer_byte_rate", "consumer_byte_rate", "request_percentage"), pick(g, 1.0, 1048576)
	switch between(g, 0, 3) {
	case 0:
		entity.User = name()
	case 1:
		entity.ClientID = name()
	case 2:
		entity.User, entity.ClientID = name(), name()
	default:
		entity.IP, key = pick(g, metadata.DefaultEntity, metadata.Named("192.0.2.1")), "connection_creation_rate"
	}
	if key == "request_percentage" {
		value += 0.5
	}
	_, exists := g.image().Quotas(entity)[key]
	g.emit(&metadata.ClientQuotaRecord{Entity: entity.Parts(), Key: key, Value: value, Remove: exists && g.coin()})
}

func (g *generator) credential() {
	name, mechanism, keyBytes := pick(g, userNames...), metadata.ScramSHA256, 32
	if g.coin() {
		mechanism, keyBytes = metadata.ScramSHA512, 64
	}
	if g.image().Credential(name, mechanism) != nil && g.coin() {
		g.emit(&metadata.RemoveUserScramCredentialRecord{Name: name, Mechanism: mechanism})
		return
	}
	g.emit(&metadata.UserScramCredentialRecord{
		Name: name, Mechanism: mechanism, Iterations: pick[int32](g, 4096, 8192),
		Salt: g.bytes(8), StoredKey: g.bytes(keyBytes), ServerKey: g.bytes(keyBytes),
	})
}

func (g *generator) acl() {
	if old := existing(g, g.image().ACLs()); old != nil && between(g, 0, 2) == 2 {
		g.emit(&metadata.RemoveAccessControlEntryRecord{ID: old.ID})
		return
	}
	acl := &metadata.AccessControlEntryRecord{
		ID: g.id(), ResourceType: pick(g, metadata.ResourceTopic, metadata.ResourceGroup, metadata.ResourceTransactionalID),
		ResourceName: pick(g, "orders", "*", "a b"), PatternType: pick(g, metadata.PatternLiteral, metadata.PatternPrefixed),
		Principal: "User:" + pick(g, userNames...), Host: pick(g, "*", "192.0.2.1"),
		Operation: pick(g, metadata.OpRead, metadata.OpAll, metadata.OpDescribe), Permission: pick(g, metadata.Allow, metadata.Deny),
	}
	if g.image().FindACL(acl) == nil {
		g.emit(acl)
	}
}

func (g *generator) token() {
	id := pick(g, "token-1", "token-2")
	if g.image().Token(id) != nil && g.coin() {
		g.emit(&metadata.RemoveDelegationTokenRecord{TokenID: id})
		return
	}
	token := &metadata.DelegationTokenRecord{
		TokenID: id, Owner: "User:" + pick(g, userNames...), Requester: "User:" + pick(g, userNames...),
		IssueTimestamp: 1000, ExpirationTimestamp: between[int64](g, 2000, 9000), MaxTimestamp: 9000,
	}
	if g.coin() {
		token.Renewers = []string{"User:" + pick(g, userNames...)}
	}
	g.emit(token)
}

func (g *generator) producerIDs() {
	const block = 1000
	g.emit(&metadata.ProducerIDsRecord{BrokerID: 1, BrokerEpoch: -1, NextProducerID: g.image().NextProducerID() + block*between[int64](g, 1, 3)})
}
