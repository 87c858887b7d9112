package compare_test

import (
	"bytes"
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"kraftbridge/internal/test/metadatatest"
	"kraftbridge/metadata"
	"kraftbridge/verify"
	"kraftbridge/zktree"
)

// The subjects of the plants, which are added to a random cluster under names that it does not use.
var (
	subjectID    = metadata.UUID{9}
	subjectUser  = metadata.QuotaEntity{User: metadata.Named("subject")}
	subjectState = metadata.PartitionRecord{
		TopicID: subjectID, Replicas: []int32{1, 2, 3}, ISR: []int32{1, 2}, Leader: 1, LeaderEpoch: 4, PartitionEpoch: 6,
	}
	subjectACL = metadata.AccessControlEntryRecord{
		ID: metadata.UUID{9}, ResourceType: metadata.ResourceTopic, PatternType: metadata.PatternLiteral, ResourceName: "subject",
		Principal: "User:subject", Host: "*", Operation: metadata.OpRead, Permission: metadata.Allow,
	}
	subjectCredential = metadata.UserScramCredentialRecord{
		Name: "subject", Mechanism: metadata.ScramSHA256, Iterations: 4096,
		Salt: []byte("salt"), StoredKey: bytes.Repeat([]byte{1}, 32), ServerKey: bytes.Repeat([]byte{2}, 32),
	}
	subjectToken = metadata.DelegationTokenRecord{
		TokenID: "subject", Owner: "User:a", Requester: "User:a", IssueTimestamp: 1, ExpirationTimestamp: 2, MaxTimestamp: 3,
	}
	subjects = []metadata.Record{
		&metadata.TopicRecord{Name: "subject", TopicID: subjectID}, &subjectState, &subjectACL, &subjectCredential, &subjectToken,
		setConfig(metadata.ConfigTopic, "subject", "retention.ms", new("1")),
		setConfig(metadata.ConfigBroker, "7", "num.io.threads", new("1")),
		setConfig(metadata.ConfigBroker, "7", keyPassword, new("hunter2")),
		&metadata.ClientQuotaRecord{Entity: subjectUser.Parts(), Key: "producer_byte_rate", Value: 1},
		&metadata.ProducerIDsRecord{NextProducerID: 1_000_000},
	}
)

const keyPassword = "listener.name.ssl.ssl.key.password"

func setConfig(kind metadata.ConfigType, resource, name string, value *string) metadata.Record {
	return &metadata.ConfigRecord{ResourceType: kind, ResourceName: resource, Name: name, Value: value}
}

func edited[T any](record T, edit func(*T)) *T {
	edit(&record)
	return &record
}

// plant is one change, and the difference that it makes if the changed store is on the right.
type plant struct {
	kind            verify.Kind
	resource, field string
	records         []metadata.Record
}

func planting(kind verify.Kind, resource, field string, records ...metadata.Record) plant {
	return plant{kind, resource, field, records}
}

func partitionPlant(field string, edit func(*metadata.PartitionRecord)) plant {
	return planting(verify.Different, "partition subject-0", field, edited(subjectState, edit))
}

type (
	state      = metadata.PartitionRecord
	credential = metadata.UserScramCredentialRecord
	token      = metadata.DelegationTokenRecord
	acl        = metadata.AccessControlEntryRecord
)

var plants = []plant{
	planting(verify.Missing, "topic subject", "", &metadata.RemoveTopicRecord{TopicID: subjectID}),
	planting(verify.Extra, "topic new", "", &metadata.TopicRecord{Name: "new", TopicID: metadata.UUID{8}},
		edited(subjectState, func(p *state) { p.TopicID = metadata.UUID{8} }), setConfig(metadata.ConfigTopic, "new", "retention.ms", new("1"))),
	planting(verify.Different, "topic subject", "topic_id", &metadata.RemoveTopicRecord{TopicID: subjectID},
		&metadata.TopicRecord{Name: "subject", TopicID: metadata.UUID{8}}, edited(subjectState, func(p *state) { p.TopicID = metadata.UUID{8} }),
		setConfig(metadata.ConfigTopic, "subject", "retention.ms", new("1"))),
	planting(verify.Extra, "partition subject-1", "", edited(subjectState, func(p *state) { p.PartitionID = 1 })),

	partitionPlant("replicas", func(p *state) { p.Replicas = []int32{2, 1, 3} }),
	partitionPlant("adding_replicas", func(p *state) { p.AddingReplicas = []int32{3} }),
	partitionPlant("removing_replicas", func(p *state) { p.RemovingReplicas = []int32{3} }),
	partitionPlant("leader", func(p *state) { p.Leader = 2 }),
	partitionPlant("isr", func(p *state) { p.ISR = []int32{1, 3} }),
	partitionPlant("leader_epoch", func(p *state) { p.LeaderEpoch++ }),
	partitionPlant("partition_epoch", func(p *state) { p.PartitionEpoch++ }),
	partitionPlant("leader_recovery_state", func(p *state) { p.LeaderRecoveryState = metadata.Recovering }),

	planting(verify.Missing, "config of topic subject", "retention.ms", setConfig(metadata.ConfigTopic, "subject", "retention.ms", nil)),
	planting(verify.Extra, "config of topic subject", "flush.ms", setConfig(metadata.ConfigTopic, "subject", "flush.ms", new("1"))),
	planting(verify.Different, "config of topic subject", "retention.ms", setConfig(metadata.ConfigTopic, "subject", "retention.ms", new("2"))),
	planting(verify.Different, "config of broker 7", "num.io.threads", setConfig(metadata.ConfigBroker, "7", "num.io.threads", new("2"))),
	planting(verify.Extra, "config of broker <default>", "num.io.threads", setConfig(metadata.ConfigBroker, "", "num.io.threads", new("2"))),
	planting(verify.Different, "config of broker 7", keyPassword, setConfig(metadata.ConfigBroker, "7", keyPassword, new("hunter3"))),
	planting(verify.Missing, "config of broker 7", keyPassword, setConfig(metadata.ConfigBroker, "7", keyPassword, nil)),

	planting(verify.Different, "quotas of user subject", "producer_byte_rate", &metadata.ClientQuotaRecord{Entity: subjectUser.Parts(), Key: "producer_byte_rate", Value: 2}),
	planting(verify.Missing, "quotas of user subject", "producer_byte_rate", &metadata.ClientQuotaRecord{Entity: subjectUser.Parts(), Key: "producer_byte_rate", Remove: true}),
	planting(verify.Extra, "quotas of ip 192.0.2.9", "connection_creation_rate",
		&metadata.ClientQuotaRecord{Entity: metadata.QuotaEntity{IP: metadata.Named("192.0.2.9")}.Parts(), Key: "connection_creation_rate", Value: 2}),

	planting(verify.Missing, "credentials of subject", "SCRAM-SHA-256", &metadata.RemoveUserScramCredentialRecord{Name: "subject", Mechanism: metadata.ScramSHA256}),
	planting(verify.Extra, "credentials of new", "SCRAM-SHA-256", edited(subjectCredential, func(c *credential) { c.Name = "new" })),
	planting(verify.Different, "credentials of subject", "SCRAM-SHA-256 iterations", edited(subjectCredential, func(c *credential) { c.Iterations++ })),
	planting(verify.Different, "credentials of subject", "SCRAM-SHA-256 salt and keys", edited(subjectCredential, func(c *credential) { c.Salt = []byte("hunter") })),
	planting(verify.Different, "credentials of subject", "SCRAM-SHA-256 salt and keys", edited(subjectCredential, func(c *credential) { c.StoredKey = c.ServerKey })),
	planting(verify.Different, "credentials of subject", "SCRAM-SHA-256 salt and keys", edited(subjectCredential, func(c *credential) { c.ServerKey = c.StoredKey })),

	planting(verify.Missing, "ACLs of literal Topic subject", `Allow Read to "User:subject" from "*"`, &metadata.RemoveAccessControlEntryRecord{ID: subjectACL.ID}),
	planting(verify.Extra, "ACLs of literal Topic subject", `Deny Read to "User:subject" from "*"`,
		edited(subjectACL, func(a *acl) { a.ID, a.Permission = metadata.UUID{8}, metadata.Deny })),
	planting(verify.Extra, "ACLs of prefixed Topic subject", `Allow Read to "User:subject" from "*"`,
		edited(subjectACL, func(a *acl) { a.ID, a.PatternType = metadata.UUID{8}, metadata.PatternPrefixed })),

	planting(verify.Missing, "token subject", "", &metadata.RemoveDelegationTokenRecord{TokenID: "subject"}),
	planting(verify.Extra, "token new", "", edited(subjectToken, func(t *token) { t.TokenID = "new" })),
	planting(verify.Different, "token subject", "expiry_timestamp", edited(subjectToken, func(t *token) { t.ExpirationTimestamp++ })),
	planting(verify.Different, "token subject", "owner", edited(subjectToken, func(t *token) { t.Owner = "User:b" })),
	planting(verify.Different, "token subject", "renewers", edited(subjectToken, func(t *token) { t.Renewers = []string{"User:b"} })),
}

// bench is where a test writes its two stores.
type bench struct {
	ctx         context.Context
	dir, secret string
}

func newBench(t *testing.T) bench {
	dir := t.TempDir()
	return bench{t.Context(), dir, "--password-secret-file=" + writeFile(t, dir, "secret", encoderSecret)}
}

func (b bench) views(t require.TestingT, zk, log *metadata.Image) (zkView, logView string) {
	return dumpView(t, b.dir, znodesOf(t, zk), zktree.DumpOptions{}), dirView(t, b.dir, log)
}

// check makes the change in one store, and wants exactly that reported.
func (b bench) check(t require.TestingT, p plant, image *metadata.Image, inZooKeeper bool) {
	changed := metadatatest.Apply(image, p.records...).After
	var left, right string
	if inZooKeeper {
		right, left = b.views(t, changed, image)
	} else {
		left, right = b.views(t, image, changed)
	}
	r := report(b.ctx, t, 3, left, right, b.secret)
	require.Empty(t, r.Blockers)
	require.Len(t, r.Differences, 1)
	d := r.Differences[0]
	require.Equal(t, []string{string(p.kind), p.resource, p.field}, []string{string(d.Kind), d.Resource, d.Field})
	require.NotContains(t, d.String(), "hunter")
}

var clusters = rapid.Map(metadatatest.Images(metadatatest.Options{ZooKeeper: true}), func(image *metadata.Image) *metadata.Image {
	return metadatatest.Apply(image, subjects...).After
})

func TestAPlantedChangeIsReportedExactly(t *testing.T) {
	b := newBench(t)
	rapid.Check(t, func(t *rapid.T) {
		b.check(t, rapid.SampledFrom(plants).Draw(t, "plant"), clusters.Draw(t, "cluster"), rapid.Bool().Draw(t, "in ZooKeeper"))
	})
}

// The property samples the plants, so this leaves none to chance.
func TestEveryPlantInEitherStore(t *testing.T) {
	b := newBench(t)
	for seed, p := range plants {
		b.check(t, p, clusters.Example(seed), true)
		b.check(t, p, clusters.Example(seed), false)
	}
}

// Only ZooKeeper falling behind the log can hand a producer id out twice.
func TestPlantedProducerIDs(t *testing.T) {
	b, image := newBench(t), clusters.Example(1)
	p := planting(verify.Different, "producer ids", "next_producer_id", &metadata.ProducerIDsRecord{NextProducerID: 2_000_000})
	b.check(t, p, image, false)
	zk, log := b.views(t, metadatatest.Apply(image, p.records...).After, image)
	require.Empty(t, report(b.ctx, t, 0, zk, log, b.secret).Differences)
}
