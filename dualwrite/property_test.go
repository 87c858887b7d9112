package dualwrite

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"kraftbridge/internal/zk/znode"
	"kraftbridge/metadata"
	"kraftbridge/zktree"
)

// randomRecords draws one change that the log accepts, over few names so that changes collide.
func randomRecords(t *rapid.T, c *cluster) []metadata.Record {
	pick := func(options ...string) string { return rapid.SampledFrom(options).Draw(t, "pick") }
	n := func(most int) int32 { return int32(rapid.IntRange(0, most).Draw(t, "n")) }
	log, name := c.log.View(), pick("a", "b", "c")
	topic, value := log.Topic(name), []*string{nil, new("1"), new(`"é<`)}[n(2)]
	var record metadata.Record
	switch kind := n(12); {
	case kind < 7 && topic == nil:
		return newTopic(name, 1+n(2))
	case kind < 2:
		record = c.elect(name, n(log.PartitionCountOf(name)-1), n(3)-1)
	case kind == 2:
		record = c.change(name, 0, func(r *metadata.PartitionChangeRecord) { r.ISR, r.LeaderRecoveryState = []int32{n(2)}, int8(n(1)) })
	case kind == 3:
		record = c.change(name, 0, func(r *metadata.PartitionChangeRecord) {
			r.Replicas, r.AddingReplicas, r.RemovingReplicas = []int32{4 + n(1), 1}, []int32{4}[:n(1)], []int32{1}[:n(1)]
		})
	case kind == 4:
		replaced := newPartition(topic.ID, n(log.PartitionCountOf(name)))
		replaced.PartitionEpoch, record = n(3), replaced
	case kind == 5:
		record = setConfig(metadata.ConfigTopic, name, pick("x", "y"), value)
	case kind == 6:
		record = c.removeTopic(name)
	case kind == 7:
		record = setConfig(metadata.ConfigBroker, pick("", "1"), pick("x", "y"), value)
	case kind == 8:
		user := metadata.Named(name + "@")
		entity := []metadata.QuotaEntity{{User: user}, {User: user, ClientID: user}, {User: user, ClientID: metadata.DefaultEntity}, {ClientID: user}}[n(3)]
		record = setQuota(entity, pick("producer_byte_rate", "request_percentage"), float64(n(2)))
	case kind == 9:
		if record = setCredential(name+"@", 1+n(1)); log.Credential(name+"@", metadata.ScramSHA256) != nil && value == nil {
			record = &metadata.RemoveUserScramCredentialRecord{Name: name + "@", Mechanism: metadata.ScramSHA256}
		}
	case kind == 10:
		acl := allow(metadata.ResourcePattern{Type: metadata.ResourceGroup, Pattern: metadata.PatternLiteral + metadata.PatternType(n(1)), Name: name}, pick("User:a", "User:b"))
		if record = acl; log.FindACL(acl) != nil {
			record = &metadata.RemoveAccessControlEntryRecord{ID: log.FindACL(acl).ID}
		}
	case kind == 11:
		if record = newToken(name, int64(n(1))); value == nil {
			record = &metadata.RemoveDelegationTokenRecord{TokenID: name}
		}
	default:
		record = &metadata.ProducerIDsRecord{NextProducerID: log.NextProducerID() + 3_000_000}
	}
	return []metadata.Record{record}
}

// The tree starts without any parent znode. After a loss the same leader retries
// with a longer Delta, or a new one repairs from a read.
func TestRandomRecordsSurviveConnectionLosses(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tree := zktree.NewMemory()
		tree.Set(znode.ClusterIDPath, []byte(`{"id":"`+labOwner.ClusterID+`"}`))
		c, owner, backlog := takeOver(t, tree, Options{}), labOwner, &metadata.Delta{}
		for range 25 {
			for range rapid.IntRange(1, 6).Draw(t, "changes") {
				require.NoError(t, c.log.Replay(randomRecords(t, c)...))
			}
			change := c.commit()
			backlog.Extend(change.Delta)
			change.Delta = backlog

			c.writer.multiBytes = rapid.SampledFrom([]int{1, 400, multiBytes}).Draw(t, "multiBytes")
			until, applied := rapid.IntRange(1, 12).Draw(t, "until"), rapid.Bool().Draw(t, "applied")
			tree.OnMulti(func(_ []zktree.Op, apply func() error) error {
				if until--; until != 0 {
					return apply()
				}
				if applied {
					_ = apply() // the answer is lost, whatever it was
				}
				return zktree.ErrConnectionLost
			})
			overwritten, err := c.writer.Write(t.Context(), change)
			tree.OnMulti(nil)
			require.LessOrEqual(t, c.writer.ProducerIDLimit(), c.view().Image.NextProducerID())
			switch {
			case err == nil:
				require.Empty(t, overwritten)
			case rapid.IntRange(0, 3).Draw(t, "failover") < 3:
				require.ErrorIs(t, err, zktree.ErrConnectionLost)
				continue
			default:
				owner.Epoch++
				c.writer, err = Resume(t.Context(), tree, owner, c.writer.ControllerEpoch()+1, c.options)
				require.NoError(t, err)
				c.repair()
			}
			c.requireInStep()
			backlog = &metadata.Delta{}
		}
	})
}
