package zkreader

import (
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/zk/znode"
	"kraftbridge/kraftwriter"
	"kraftbridge/metadata"
	"kraftbridge/zktree"
)

var labOptions = Options{Secrets: []string{"a-newer-secret", "lab-encoder-secret"}}

// sample loads the znodes of a real three-broker cluster.
func sample(t require.TestingT, release string) *zktree.Memory {
	file, err := os.Open("../testdata/znodes-" + release + ".jsonl")
	require.NoError(t, err)
	defer file.Close()
	tree, _, err := zktree.ReadDump(file)
	require.NoError(t, err)
	return tree
}

func read(t *testing.T, tree zktree.Reader) *View {
	t.Helper()
	view, err := Read(t.Context(), tree, labOptions)
	require.NoError(t, err)
	return view
}

// summary gives "code path" for each finding.
func summary(view *View) (lines []string) {
	for _, f := range view.Findings {
		lines = append(lines, f.Code+" "+f.Path)
	}
	return lines
}

// held lists the records of what ZooKeeper holds, without the ids of ACLs.
func held(image *metadata.Image) (records []metadata.Record) {
	for record := range image.Records() {
		switch r := record.(type) {
		case *metadata.FeatureLevelRecord, *metadata.ZkMigrationStateRecord, *metadata.RegisterBrokerRecord, *metadata.RegisterControllerRecord:
		case *metadata.AccessControlEntryRecord:
			anonymous := *r
			anonymous.ID = metadata.UUID{}
			records = append(records, &anonymous)
		default:
			records = append(records, record)
		}
	}
	return records
}

func TestConvertsAsApacheDoes(t *testing.T) {
	apache, err := kraftwriter.ReadDirectory("../testdata/controller-3.9.2")
	require.NoError(t, err)
	view := read(t, sample(t, "3.9.2"))
	require.Equal(t, apache.ClusterID, view.ClusterID)
	require.Equal(t, 27, view.Image.PartitionCount())
	require.Equal(t, held(apache.Image), held(view.Image))
}

func TestSamplesReadClean(t *testing.T) {
	for _, release := range []string{"2.5.1", "2.8.2", "3.9.2", "3.9.2-dual-write"} {
		t.Run(release, func(t *testing.T) {
			view := read(t, sample(t, release))
			var want []string
			if release == "2.5.1" {
				for topic := range view.Image.Topics() {
					want = append(want, CodeMissingTopicID+" "+znode.TopicPath(topic.Name))
				}
			}
			require.Equal(t, want, summary(view))
			require.Equal(t, 6, view.Image.TopicCount())
			require.Len(t, view.Brokers, 3)
			require.Equal(t, "rack-2", view.Brokers[2].Rack)
			require.Equal(t, metadata.Endpoint{Name: "SASL_PLAINTEXT", Host: "127.0.0.1", Port: 19202, SecurityProtocol: 2}, view.Brokers[2].Endpoints[1])
			require.Equal(t, "lab-key-password", view.Image.Config(brokerOne)[keyPassword])
			require.Len(t, slices.Collect(view.Image.Tokens()), 1)
			require.Equal(t, "User:app", slices.Collect(view.Image.Tokens())[0].Requester)
		})
	}
}

var brokerOne = metadata.ConfigResource{Type: metadata.ConfigBroker, Name: "1"}

const keyPassword = "listener.name.sasl_plaintext.ssl.key.password"

func TestSeesWhoIsController(t *testing.T) {
	facts := func(v *View) []any {
		return []any{v.Controller, v.ControllerEpoch, v.KRaftControllerEpoch, v.MigrationOffset, v.HasMigration}
	}
	tree := sample(t, "3.9.2")
	tree.Set(znode.MigrationPath, nil) // KAFKA-19480
	require.Equal(t, []any{int32(1), int32(2), int32(-1), int64(-1), false}, facts(read(t, tree)))
	require.Equal(t, []any{int32(91), int32(3), int32(1), int64(89), true}, facts(read(t, sample(t, "3.9.2-dual-write"))))
}

// The defects of Apache's copy that the comparison with its directory does not name.
func TestApacheDefectsInTheCopy(t *testing.T) {
	tree := sample(t, "3.9.2")
	tree.Set("/config/users/a%40b", []byte(`{"version":1,"config":{"producer_byte_rate":"7"}}`))
	tree.Set("/config/users/%3Cdefault%3E", []byte(`{"version":1,"config":{"producer_byte_rate":"8"}}`))
	tree.Set(znode.DeletionPath("legacy"), nil)
	view := read(t, tree)
	image := view.Image

	require.Equal(t, "lab-key-password", image.Config(brokerOne)[keyPassword], "KAFKA-14801")
	require.Len(t, image.Credential("app", metadata.ScramSHA512).StoredKey, 64, "KAFKA-14881")
	require.Equal(t, "604800000", image.Config(metadata.ConfigResource{Type: metadata.ConfigBroker})["log.retention.ms"], "PR 14237")
	require.EqualValues(t, 2000, image.NextProducerID(), "KAFKA-15552")
	require.Nil(t, image.Topic("legacy"), "KAFKA-15605")
	require.Len(t, view.Deleting, 2, "KAFKA-15605")
	require.Equal(t, 7.0, image.Quotas(znode.UserEntity("a@b"))["producer_byte_rate"], "KAFKA-16222")
	require.Equal(t, 150.5, image.Quotas(metadata.QuotaEntity{User: metadata.DefaultEntity})["request_percentage"], "KAFKA-16411")
	require.Equal(t, 8.0, image.Quotas(znode.UserEntity("<default>"))["producer_byte_rate"], "KAFKA-16411")
}

func TestNoCluster(t *testing.T) {
	tree := zktree.NewMemory()
	_, err := Read(t.Context(), tree, Options{})
	require.ErrorIs(t, err, znode.ErrNoCluster)

	tree.Set("/kafka/cluster/id", []byte(`{"version":"1","id":"x"}`))
	_, err = Read(t.Context(), tree, Options{})
	require.ErrorIs(t, err, znode.ErrNoCluster)
	require.ErrorContains(t, err, "a cluster is under /kafka")
}

func TestRedactedTreeKeepsItsShape(t *testing.T) {
	redacted := zktree.NewMemory()
	require.NoError(t, zktree.Walk(t.Context(), sample(t, "3.9.2"), znode.KafkaRoots, func(node zktree.Node) error {
		node = znode.Redact(node)
		require.NotContains(t, string(node.Data), "encryptedPassword")
		redacted.Put(node)
		return nil
	}))
	view := read(t, redacted)
	require.Equal(t, []string{CodeRedacted + " /config/brokers/1"}, summary(view))
	require.Equal(t, make([]byte, 64), view.Image.Credential("app", metadata.ScramSHA512).StoredKey)
}
