package dualwrite

import (
	"context"
	crand "crypto/rand"
	"os"
	"path"
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/zk/znode"
	"kraftbridge/metadata"
	"kraftbridge/verify"
	"kraftbridge/zkreader"
	"kraftbridge/zktree"
)

var (
	labSecrets = []string{"lab-encoder-secret"}
	labOwner   = Owner{ClusterID: "HYM-lfgvTN68zf3vcBYsdA", LogID: metadata.UUID{1}, NodeID: 3000, Epoch: 50, Controllers: []string{"c:9093"}}
)

// tester is a *testing.T or a *rapid.T.
type tester interface {
	require.TestingT
	Context() context.Context
}

// sample loads the znodes of a real three-broker cluster.
func sample(t tester, release string) *zktree.Memory {
	file, err := os.Open("../testdata/znodes-" + release + ".jsonl")
	require.NoError(t, err)
	defer file.Close()
	tree, _, err := zktree.ReadDump(file)
	require.NoError(t, err)
	return tree
}

// cluster is a log that has taken over a tree.
type cluster struct {
	t       tester
	tree    zktree.Session
	options Options
	writer  *Writer
	log     *metadata.Builder
	offset  int64
	now     time.Time
}

func takeOver(t tester, tree zktree.Session, options Options) *cluster {
	c := &cluster{t: t, tree: tree, options: options, now: time.Unix(1e9, 0)}
	c.options.Secrets, c.options.Now = labSecrets, func() time.Time { return c.now }
	var err error
	c.writer, err = Takeover(t.Context(), tree, labOwner, c.options)
	require.NoError(t, err)
	c.log = c.view().Image.Edit()
	return c
}

func takeOverSample(t tester) (*cluster, *zktree.Memory) {
	tree := sample(t, "3.9.2")
	return takeOver(t, tree, Options{}), tree
}

func (c *cluster) view() *zkreader.View {
	view, err := zkreader.Read(c.t.Context(), c.tree, zkreader.Options{Secrets: labSecrets})
	require.NoError(c.t, err)
	return view
}

func (c *cluster) commit(records ...metadata.Record) Change {
	require.NoError(c.t, c.log.Replay(records...))
	c.offset++
	return Change{Delta: c.log.Delta(), Offset: c.offset, Epoch: labOwner.Epoch}
}

func (c *cluster) write(change Change) (overwritten []string) {
	overwritten, err := c.writer.Write(c.t.Context(), change)
	require.NoError(c.t, err)
	return overwritten
}

// apply commits records, writes them back, and requires that the stores agree.
func (c *cluster) apply(records ...metadata.Record) {
	require.Empty(c.t, c.write(c.commit(records...)))
	c.requireInStep()
}

func (c *cluster) repair() (overwritten []string) {
	change := c.commit()
	change.Delta = metadata.Between(c.view().Image, change.Delta.After)
	return c.write(change)
}

// requireInStep also covers the versions of state znodes, which are read as partition epochs.
func (c *cluster) requireInStep() {
	view := c.view()
	require.Empty(c.t, verify.AgainstZooKeeper(view.Image, c.log.Freeze(), nil))
	require.Empty(c.t, view.Findings)
	require.Equal(c.t, c.offset, view.MigrationOffset)
	require.Equal(c.t, c.offset, c.writer.Offset())
}

func (c *cluster) node(path string) zktree.Node {
	nodes, err := c.tree.Get(c.t.Context(), path)
	require.NoError(c.t, err)
	return nodes[0]
}

func (c *cluster) children(dir string) []string {
	listings, err := c.tree.List(c.t.Context(), dir)
	require.NoError(c.t, err)
	return listings[0].Names
}

func (c *cluster) lastNotification(queue string) string {
	return string(c.node(queue + "/" + slices.Max(c.children(queue))).Data)
}

func (c *cluster) change(topic string, index int32, edit func(*metadata.PartitionChangeRecord)) metadata.Record {
	record := metadata.NewPartitionChange(c.log.View().Topic(topic).ID, index)
	edit(record)
	return record
}

func (c *cluster) elect(topic string, index, leader int32) metadata.Record {
	return c.change(topic, index, func(r *metadata.PartitionChangeRecord) { r.Leader = leader })
}

func (c *cluster) removeTopic(name string) metadata.Record {
	return &metadata.RemoveTopicRecord{TopicID: c.log.View().Topic(name).ID}
}

func newTopic(name string, partitions int32) []metadata.Record {
	id := metadata.NewUUID(crand.Reader)
	records := []metadata.Record{&metadata.TopicRecord{Name: name, TopicID: id}}
	for index := range partitions {
		records = append(records, newPartition(id, index))
	}
	return records
}

func newPartition(topic metadata.UUID, index int32) *metadata.PartitionRecord {
	return &metadata.PartitionRecord{TopicID: topic, PartitionID: index, Replicas: []int32{1, 2, 3}, ISR: []int32{1, 2, 3}, Leader: 1}
}

func setConfig(kind metadata.ConfigType, name, key string, value *string) metadata.Record {
	return &metadata.ConfigRecord{ResourceType: kind, ResourceName: name, Name: key, Value: value}
}

func setQuota(entity metadata.QuotaEntity, key string, value float64) metadata.Record {
	return &metadata.ClientQuotaRecord{Entity: entity.Parts(), Key: key, Value: value, Remove: value == 0}
}

func setCredential(user string, iterations int32) metadata.Record {
	return &metadata.UserScramCredentialRecord{Name: user, Mechanism: metadata.ScramSHA256, Salt: []byte{1}, StoredKey: []byte{2}, ServerKey: []byte{3}, Iterations: iterations}
}

func allow(resource metadata.ResourcePattern, principal string) *metadata.AccessControlEntryRecord {
	record := znode.ACL{Principal: principal, Host: "*", Operation: metadata.OpRead, Permission: metadata.Allow}.Record(resource)
	record.ID = metadata.NewUUID(crand.Reader)
	return record
}

func topicPattern(name string) metadata.ResourcePattern {
	return metadata.ResourcePattern{Type: metadata.ResourceTopic, Pattern: metadata.PatternLiteral, Name: name}
}

func newToken(id string, expiry int64) metadata.Record {
	return &metadata.DelegationTokenRecord{TokenID: id, Owner: "User:a b", Requester: "User:c", Renewers: []string{"User:d"}, ExpirationTimestamp: expiry}
}

// record collects the multis that reach tree.
func record(tree *zktree.Memory) *[][]zktree.Op {
	var multis [][]zktree.Op
	tree.OnMulti(func(ops []zktree.Op, apply func() error) error {
		multis = append(multis, ops)
		return apply()
	})
	return &multis
}

// written lists the paths that operations change, with a notification as its queue.
func written(ops []zktree.Op) (paths []string) {
	for _, op := range ops {
		switch op.Kind {
		case zktree.OpCheck:
		case zktree.OpCreateSequential:
			paths = append(paths, path.Dir(op.Path))
		default:
			paths = append(paths, op.Path)
		}
	}
	return paths
}

// loseReply makes the next multi succeed without its sender knowing.
func loseReply(tree *zktree.Memory) {
	tree.OnMulti(func(_ []zktree.Op, apply func() error) error {
		tree.OnMulti(nil)
		if err := apply(); err != nil {
			return err
		}
		return zktree.ErrConnectionLost
	})
}
