package rehearsal

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"kraftbridge/internal/test/metadatatest"
	"kraftbridge/internal/zk/znode"
	"kraftbridge/metadata"
	"kraftbridge/verify"
	"kraftbridge/zkreader"
	"kraftbridge/zktree"
)

func sampleModel(t *testing.T, release string) *Model {
	t.Helper()
	model, err := LoadModel(t.Context(), "../../testdata/znodes-"+release+".jsonl")
	require.NoError(t, err)
	return model
}

func scaled(t *testing.T, redacted bool, records ...metadata.Record) *Model {
	t.Helper()
	model, err := scaleDown(metadatatest.Apply(metadata.Empty(), records...).After, redacted)
	require.NoError(t, err)
	return model
}

func TestModelOfTheSamples(t *testing.T) {
	model := sampleModel(t, "3.9.2")
	require.Equal(t, "topics 4, partitions 21, ACLs 9, quota entities 5, SCRAM credentials 2", model.String())
	require.Equal(t, []string{
		"Left out, since the rehearsal makes its own: topic __consumer_offsets; topic __transaction_state",
		"Left out, since they describe your hosts: config of broker <default>; config of broker 1",
		"Left out, since they need your secret key: delegation tokens (1)",
		"Left out in whole or part, as migrator plan explains: /config/brokers/1",
	}, model.Scaled)
	require.Equal(t, "2.5", model.image.Config(topicResource("legacy"))["message.format.version"])
	require.Equal(t, 21, sampleModel(t, "2.5.1").image.PartitionCount())
}

func TestALargeClusterIsCutToTheBounds(t *testing.T) {
	var records []metadata.Record
	replicas := []int32{1001, 1002, 1003, 1004, 1005}
	for i := range 150 {
		id := metadata.UUID{1, byte(i)}
		records = append(records, &metadata.TopicRecord{Name: fmt.Sprintf("t%03d", i), TopicID: id})
		for p := range int32(20) {
			records = append(records, &metadata.PartitionRecord{TopicID: id, PartitionID: p, Replicas: replicas, ISR: replicas, Leader: 1001})
		}
	}
	for key, value := range map[string]string{"cleanup.policy": "compact", "remote.storage.enable": "true", "vendor.key\x1b": "1"} {
		records = append(records, &metadata.ConfigRecord{ResourceType: metadata.ConfigTopic, ResourceName: "t149", Name: key, Value: &value})
	}
	for i := range maxEntries + 1 {
		records = append(records, &metadata.ClientQuotaRecord{Entity: znode.UserEntity(fmt.Sprintf("u%04d", i)).Parts(), Key: quotaKey, Value: 1})
	}
	model := scaled(t, false, records...)
	require.Equal(t, "topics 100, partitions 300, ACLs 0, quota entities 5000, SCRAM credentials 0", model.String())
	require.Equal(t, []int32{1, 2, 3}, model.image.ReplicaHolders())
	require.Equal(t, map[string]string{"cleanup.policy": "compact"}, model.image.Config(topicResource("t149")), "the only one of its kind is kept")
	require.Equal(t, []string{
		"Left out, past 100 topics: t099; t100; t101; and 47 more",
		"Partitions cut to 3: t000 (20); t149 (20); t001 (20); and 97 more",
		"Replication factor cut to 3: t000 (5); t149 (5); t001 (5); and 97 more",
		"Left out, since the rehearsal has no tiered storage: remote.storage.enable of t149",
		`Left out, since Kafka 3.9 does not take them: vendor.key\x1b of t149`,
		"Left out, past 5000 quota entities: quotas of user u5000",
	}, model.Scaled)
}

func TestNothingOfTheDumpHindersTheLabsOwnClients(t *testing.T) {
	acl := func(id byte, permission metadata.Permission, user string) metadata.Record {
		return &metadata.AccessControlEntryRecord{
			ID: metadata.UUID{id}, ResourceType: metadata.ResourceTopic, PatternType: metadata.PatternLiteral, ResourceName: "*",
			Principal: "User:" + user, Host: "*", Operation: metadata.OpAll, Permission: permission,
		}
	}
	anyClient := metadata.QuotaEntity{ClientID: metadata.DefaultEntity}
	records := []metadata.Record{
		acl(1, metadata.Deny, "*"), acl(2, metadata.Deny, "carol"), acl(3, metadata.Allow, "*"),
		&metadata.ClientQuotaRecord{Entity: anyClient.Parts(), Key: quotaKey, Value: 10},
		&metadata.ClientQuotaRecord{Entity: znode.UserEntity(seedUser).Parts(), Key: quotaKey, Value: 10},
		&metadata.UserScramCredentialRecord{Name: seedUser, Mechanism: metadata.ScramSHA256},
		&metadata.UserScramCredentialRecord{Name: "carol", Mechanism: metadata.ScramSHA256},
	}
	model := scaled(t, false, records...)
	require.Equal(t, "topics 0, partitions 0, ACLs 2, quota entities 1, SCRAM credentials 1", model.String())
	require.Equal(t, []string{
		ownClients + ": ACL Deny User:* All on Topic *; quotas of user alice; SCRAM-SHA-256 credential of alice",
		"Raised, since they would throttle the rehearsal's own clients: producer_byte_rate in quotas of client-id <default>, to 1048576",
	}, model.Scaled)
	require.InDelta(t, 1<<20, model.image.Quotas(anyClient)[quotaKey], 0)

	redacted := scaled(t, true, records...)
	require.Empty(t, slices.Collect(redacted.image.Credentials()))
	require.Contains(t, strings.Join(redacted.Scaled, "\n"), "the dump is redacted")
}

func TestAnyModelReadsBackFromItsZnodes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		model, err := scaleDown(metadatatest.Images(metadatatest.Options{ZooKeeper: true}).Draw(t, "image"), false)
		require.NoError(t, err)
		tree := zktree.NewMemory()
		tree.Set(znode.ClusterIDPath, []byte(`{"version":"1","id":"HYM-lfgvTN68zf3vcBYsdA"}`))
		tree.Set("/config/users", nil)
		require.NoError(t, model.plant(t.Context(), tree, false))
		view, err := zkreader.Read(t.Context(), tree, zkreader.Options{})
		require.NoError(t, err)
		require.NoError(t, model.heldBy(verify.Side{Store: verify.ZooKeeper, Image: view.Image}))
	})
}

func TestTheModelsCheckNoticesEachLoss(t *testing.T) {
	model := sampleModel(t, "3.9.2")
	credential := *model.image.Credential("app", metadata.ScramSHA256)
	credential.Salt = []byte("other")
	for want, loss := range map[string]metadata.Record{
		"topic payments":      &metadata.RemoveTopicRecord{TopicID: model.image.Topic("payments").ID},
		"min.insync.replicas": &metadata.ConfigRecord{ResourceType: metadata.ConfigTopic, ResourceName: "orders", Name: "min.insync.replicas"},
		"ACLs of":             &metadata.RemoveAccessControlEntryRecord{ID: slices.Collect(model.image.ACLs())[0].ID},
		"quotas of user app":  &metadata.ClientQuotaRecord{Entity: znode.UserEntity("app").Parts(), Key: quotaKey, Value: 7},
		"credentials of app":  &credential,
	} {
		require.ErrorContains(t, model.heldBy(verify.Side{Image: metadatatest.Apply(model.image, loss).After}), want)
	}
	require.ErrorContains(t, model.heldBy(verify.Side{Image: model.image, Lacks: verify.ACLs}), "ACLs cannot be read")
}
