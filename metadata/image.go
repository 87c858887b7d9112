package metadata

import (
	"cmp"
	"iter"
	"maps"
	"math"
	"slices"
	"strings"
)

// Image is a cluster's metadata at one point. It never changes, so any number
// of goroutines may read it. Look-ups return nil for what does not exist, and
// iterators yield in a fixed order.
type Image struct {
	features       map[string]int16
	migration      MigrationState
	nextProducerID int64
	partitionCount int
	// shares is sorted by broker, and has none without a replica.
	shares []share

	brokers     tree[*RegisterBrokerRecord]
	controllers tree[*RegisterControllerRecord]
	topicNames  tree[topicEntry]
	pages       tree[pageEntry]
	configs     tree[configEntry]
	quotas      tree[quotaEntry]
	credentials tree[*UserScramCredentialRecord]
	acls        tree[*AccessControlEntryRecord]
	aclIDs      tree[aclEntry]
	tokens      tree[*DelegationTokenRecord]
}

type (
	topicEntry struct {
		name  string
		topic *Topic
	}
	aclEntry struct {
		id  UUID
		acl *AccessControlEntryRecord
	}
	// share counts a broker's replicas.
	share       struct{ broker, replicas int32 }
	configEntry struct {
		resource ConfigResource
		values   map[string]string
	}
	quotaEntry struct {
		entity QuotaEntity
		values map[string]float64
	}
)

// compareACLs ignores the id, so equal ACLs collide.
func compareACLs(a, b *AccessControlEntryRecord) int {
	return cmp.Or(a.Resource().compare(b.Resource()), strings.Compare(a.Principal, b.Principal),
		strings.Compare(a.Host, b.Host), cmp.Compare(a.Operation, b.Operation), cmp.Compare(a.Permission, b.Permission))
}

// Resource returns the pattern that the ACL belongs to.
func (r *AccessControlEntryRecord) Resource() ResourcePattern {
	return ResourcePattern{Type: r.ResourceType, Pattern: r.PatternType, Name: r.ResourceName}
}

var empty = &Image{
	brokers:     newTree(func(a, b *RegisterBrokerRecord) int { return cmp.Compare(a.BrokerID, b.BrokerID) }),
	controllers: newTree(func(a, b *RegisterControllerRecord) int { return cmp.Compare(a.ControllerID, b.ControllerID) }),
	topicNames:  newTreeOf(func(a, b topicEntry) bool { return a.name < b.name }),
	pages:       newTreeOf(pageLess),
	configs:     newTree(func(a, b configEntry) int { return a.resource.compare(b.resource) }),
	quotas:      newTree(func(a, b quotaEntry) int { return a.entity.compare(b.entity) }),
	credentials: newTree(func(a, b *UserScramCredentialRecord) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), cmp.Compare(a.Mechanism, b.Mechanism))
	}),
	acls:   newTree(compareACLs),
	aclIDs: newTreeOf(func(a, b aclEntry) bool { return a.id.less(b.id) }),
	tokens: newTree(func(a, b *DelegationTokenRecord) int { return strings.Compare(a.TokenID, b.TokenID) }),
}

// Empty returns the Image of an empty log.
func Empty() *Image { return empty }

// fork returns an Image that shares everything with im until it is written to.
func (im *Image) fork() *Image {
	f := *im
	for _, t := range []interface{ disown() }{
		&f.brokers, &f.controllers, &f.topicNames, &f.pages,
		&f.configs, &f.quotas, &f.credentials, &f.acls, &f.aclIDs, &f.tokens,
	} {
		t.disown()
	}
	return &f
}

// Level returns metadata.version, or 0 if the log has not set it.
func (im *Image) Level() Level { return Level(im.features[FeatureMetadataVersion]) }

// Features returns the level of every feature that is switched on.
func (im *Image) Features() map[string]int16 { return im.features }

// MigrationState returns the last migration state in the log.
func (im *Image) MigrationState() MigrationState { return im.migration }

// NextProducerID returns the lowest producer id that has not been handed out.
func (im *Image) NextProducerID() int64 { return im.nextProducerID }

// Broker returns a broker's registration with all later changes folded in.
func (im *Image) Broker(id int32) *RegisterBrokerRecord {
	broker, _ := im.brokers.get(&RegisterBrokerRecord{BrokerID: id})
	return broker
}

// Brokers yields the registrations by id.
func (im *Image) Brokers() iter.Seq[*RegisterBrokerRecord] { return im.brokers.all() }

// Controllers yields the controllers' registrations by id.
func (im *Image) Controllers() iter.Seq[*RegisterControllerRecord] { return im.controllers.all() }

// Topic looks a topic up by name.
func (im *Image) Topic(name string) *Topic {
	entry, _ := im.topicNames.get(topicEntry{name: name})
	return entry.topic
}

// TopicByID looks a topic up by id.
func (im *Image) TopicByID(id UUID) *Topic {
	if first := im.page(pageOf(id, 0)); first != nil {
		return first.topic
	}
	return nil
}

// Topics yields the topics by name.
func (im *Image) Topics() iter.Seq[*Topic] { return im.TopicsWithPrefix("") }

// TopicsWithPrefix yields by name the topics whose names start with prefix.
func (im *Image) TopicsWithPrefix(prefix string) iter.Seq[*Topic] {
	entries := im.topicNames.span(topicEntry{name: prefix}, func(e topicEntry) bool { return strings.HasPrefix(e.name, prefix) })
	return project(entries, func(e topicEntry) *Topic { return e.topic })
}

// TopicCount returns the number of topics.
func (im *Image) TopicCount() int { return im.topicNames.len() }

// PartitionCount returns the number of partitions of all topics.
func (im *Image) PartitionCount() int { return im.partitionCount }

// PartitionCountOf returns the number of partitions of one topic.
func (im *Image) PartitionCountOf(topic string) (count int) {
	if found := im.Topic(topic); found != nil {
		for entry := range im.pagesOf(found.ID) {
			count += len(entry.page.partitions)
		}
	}
	return count
}

// Partition looks a partition up by topic id.
func (im *Image) Partition(topic UUID, index int32) *Partition {
	return im.page(pageOf(topic, index)).get(index)
}

// PartitionByKey looks a partition up by topic name.
func (im *Image) PartitionByKey(key PartitionKey) *Partition {
	if topic := im.Topic(key.Topic); topic != nil {
		return im.Partition(topic.ID, key.Index)
	}
	return nil
}

// Partitions yields all partitions by topic id and index.
func (im *Image) Partitions() iter.Seq[*Partition] { return partitionsIn(im.pages.all()) }

// PartitionsOf yields a topic's partitions by index.
func (im *Image) PartitionsOf(topic UUID) iter.Seq[*Partition] {
	return partitionsIn(im.pagesOf(topic))
}

// PartitionsOn yields the partitions with a replica on broker, by topic id and
// index. Unless it has none, that costs a glance at every topic.
func (im *Image) PartitionsOn(broker int32) iter.Seq[*Partition] {
	pages, mask := im.pages.all(), maskOf(broker)
	_, holds := im.shareOf(broker)
	return func(yield func(*Partition) bool) {
		if !holds {
			return
		}
		for entry := range pages {
			if entry.brokers&mask == 0 {
				continue
			}
			for _, partition := range entry.page.partitions {
				if slices.Contains(partition.Replicas, broker) && !yield(partition) {
					return
				}
			}
		}
	}
}

func (im *Image) shareOf(broker int32) (at int, found bool) {
	return slices.BinarySearchFunc(im.shares, broker, func(s share, id int32) int { return cmp.Compare(s.broker, id) })
}

// ReplicaHolders lists the brokers that any assignment names, registered or not.
func (im *Image) ReplicaHolders() (ids []int32) {
	for _, s := range im.shares {
		ids = append(ids, s.broker)
	}
	return ids
}

// Leads reports whether the broker is the leader of any partition.
func (im *Image) Leads(broker int32) bool {
	for p := range im.PartitionsOn(broker) {
		if p.Leader == broker {
			return true
		}
	}
	return false
}

// Config returns the configs that are set on a resource.
func (im *Image) Config(resource ConfigResource) map[string]string {
	entry, _ := im.configs.get(configEntry{resource: resource})
	return entry.values
}

// ConfigResources yields the resources that have a config.
func (im *Image) ConfigResources() iter.Seq[ConfigResource] {
	return project(im.configs.all(), func(e configEntry) ConfigResource { return e.resource })
}

// Quotas returns the quotas of an entity.
func (im *Image) Quotas(entity QuotaEntity) map[string]float64 {
	entry, _ := im.quotas.get(quotaEntry{entity: entity})
	return entry.values
}

// QuotaEntities yields the entities that have a quota.
func (im *Image) QuotaEntities() iter.Seq[QuotaEntity] {
	return project(im.quotas.all(), func(e quotaEntry) QuotaEntity { return e.entity })
}

// Credential returns a user's credential for one mechanism.
func (im *Image) Credential(user string, mechanism Mechanism) *UserScramCredentialRecord {
	credential, _ := im.credentials.get(&UserScramCredentialRecord{Name: user, Mechanism: mechanism})
	return credential
}

// Credentials yields all SCRAM credentials by user and mechanism.
func (im *Image) Credentials() iter.Seq[*UserScramCredentialRecord] { return im.credentials.all() }

// ACLs yields all ACLs, grouped by resource pattern.
func (im *Image) ACLs() iter.Seq[*AccessControlEntryRecord] { return im.acls.all() }

// ACLCount returns the number of ACLs.
func (im *Image) ACLCount() int { return im.acls.len() }

// ACLsOf yields the ACLs of exactly one resource pattern.
func (im *Image) ACLsOf(resource ResourcePattern) iter.Seq[*AccessControlEntryRecord] {
	first := &AccessControlEntryRecord{
		ResourceType: resource.Type, PatternType: resource.Pattern, ResourceName: resource.Name,
		Operation: math.MinInt8, Permission: math.MinInt8,
	}
	return im.acls.span(first, func(acl *AccessControlEntryRecord) bool { return acl.Resource() == resource })
}

// FindACL returns the ACL that equals like in everything but its id.
func (im *Image) FindACL(like *AccessControlEntryRecord) *AccessControlEntryRecord {
	acl, _ := im.acls.get(like)
	return acl
}

// Token looks a delegation token up by id.
func (im *Image) Token(id string) *DelegationTokenRecord {
	token, _ := im.tokens.get(&DelegationTokenRecord{TokenID: id})
	return token
}

// Tokens yields the delegation tokens by id.
func (im *Image) Tokens() iter.Seq[*DelegationTokenRecord] { return im.tokens.all() }

func sortedNames[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
