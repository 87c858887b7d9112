package dualwrite

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/zk/znode"
	"kraftbridge/metadata"
	"kraftbridge/zktree"
)

func laterLeader() Owner {
	owner := labOwner
	owner.NodeID, owner.Epoch = 3001, labOwner.Epoch+1
	return owner
}

func electBroker(tree *zktree.Memory, epoch string) {
	tree.Set(znode.ControllerEpochPath, []byte(epoch))
	tree.Put(zktree.Node{Path: znode.ControllerPath, Data: []byte(`{"version":2,"brokerid":2,"kraftControllerEpoch":-1}`), Ephemeral: true})
}

func TestTakeoverIsRepeatable(t *testing.T) {
	tree := sample(t, "3.9.2")
	loseReply(tree)
	_, err := Takeover(t.Context(), tree, labOwner, Options{})
	require.ErrorIs(t, err, zktree.ErrConnectionLost)
	require.NotErrorIs(t, err, ErrNotOwner)

	c := takeOver(t, tree, Options{})
	view := c.view()
	require.Equal(t, []int32{3000, 50, 3, 3}, []int32{view.Controller, view.KRaftControllerEpoch, view.ControllerEpoch, c.writer.ControllerEpoch()})
	require.Equal(t, labOwner.LogID, view.Owner)
	require.False(t, c.node(znode.ControllerPath).Ephemeral)
	require.EqualValues(t, -1, c.writer.Offset())
	c.apply()

	later, err := Takeover(t.Context(), tree, laterLeader(), Options{})
	require.NoError(t, err)
	require.EqualValues(t, 4, later.ControllerEpoch())
	require.Equal(t, c.offset, later.Offset())
}

func TestTakeoverRetriesAfterAnElection(t *testing.T) {
	tree := sample(t, "3.9.2")
	tree.OnMulti(func(_ []zktree.Op, apply func() error) error {
		tree.OnMulti(nil)
		electBroker(tree, "3")
		return apply()
	})
	c := takeOver(t, tree, Options{})
	require.EqualValues(t, 4, c.writer.ControllerEpoch())
	c.apply()
}

func TestRefusedClaimsWriteNothing(t *testing.T) {
	otherLog, otherCluster, earlier := laterLeader(), laterLeader(), labOwner
	otherLog.LogID, otherCluster.ClusterID, earlier.Epoch = metadata.UUID{2}, "other", 49
	for _, test := range []struct {
		reason  string
		owner   Owner
		resume  int32 // 0 is a Takeover
		prepare func(*cluster, *zktree.Memory)
	}{
		{reason: "names log", owner: otherLog},
		{reason: "names log", owner: otherLog, resume: 4},
		{reason: "the log is of cluster other", owner: otherCluster},
		{reason: "has claimed it in epoch 50", owner: earlier},
		{reason: "has claimed it in epoch 50", owner: earlier, resume: 4},
		{reason: "its controller epoch is 3", owner: laterLeader(), resume: 2},
		{"not a bridge", laterLeader(), 0, func(_ *cluster, tree *zktree.Memory) { tree.Remove(znode.MarkerPath) }},
		{"released", laterLeader(), 4, func(c *cluster, _ *zktree.Memory) { require.NoError(t, c.writer.Release(t.Context())) }},
		{"handed-over", laterLeader(), 0, func(c *cluster, _ *zktree.Memory) { require.NoError(t, c.writer.MarkHandover(t.Context())) }},
		{"broker 2 is the controller", laterLeader(), 9, func(_ *cluster, tree *zktree.Memory) { electBroker(tree, "4") }},
		{"a broker has been the controller", laterLeader(), 9, func(_ *cluster, tree *zktree.Memory) {
			electBroker(tree, "4")
			tree.Remove(znode.ControllerPath)
		}},
	} {
		t.Run(test.reason, func(t *testing.T) {
			c, tree := takeOverSample(t)
			if test.prepare != nil {
				test.prepare(c, tree)
			}
			multis := record(tree)
			var err error
			if test.resume == 0 {
				_, err = Takeover(t.Context(), tree, test.owner, Options{})
			} else {
				_, err = Resume(t.Context(), tree, test.owner, test.resume, Options{})
			}
			require.ErrorIs(t, err, ErrNotOwner)
			require.ErrorContains(t, err, test.reason)
			require.Empty(t, *multis)
		})
	}
}

// KAFKA-16171 and KAFKA-16667: a deposed leader must not reach /migration, or anything else.
func TestResumeFencesTheFormerLeader(t *testing.T) {
	c, tree := takeOverSample(t)
	c.apply()
	former, limit := c.writer, c.writer.ProducerIDLimit()
	tree.Remove(znode.ControllerPath) // an operator's habit, and no broker stood for election
	tree.Set(znode.ReassignPath, []byte("{}"))
	for range 2 {
		var err error
		c.writer, err = Resume(t.Context(), tree, laterLeader(), 7, c.options)
		require.NoError(t, err)
	}
	require.Equal(t, "7", string(c.node(znode.ControllerEpochPath).Data))
	require.Equal(t, []int64{c.offset, limit}, []int64{c.writer.Offset(), c.writer.ProducerIDLimit()})

	change, before := c.commit(c.elect("orders", 0, 2)), c.view()
	_, err := former.Write(t.Context(), change)
	for _, err := range []error{err, former.Tidy(t.Context(), change.Delta.After), former.MarkHandover(t.Context()), former.Release(t.Context())} {
		require.ErrorIs(t, err, ErrNotOwner)
	}
	after := c.view()
	require.Equal(t, before.Image.PartitionByKey(metadata.PartitionKey{Topic: "orders"}), after.Image.PartitionByKey(metadata.PartitionKey{Topic: "orders"}))
	before.Image, after.Image = nil, nil
	require.Equal(t, before, after)

	require.NoError(t, c.writer.Tidy(t.Context(), change.Delta.After))
	c.write(change)
	c.requireInStep()
}

func TestRelease(t *testing.T) {
	c, tree := takeOverSample(t)
	c.apply()
	loseReply(tree)
	require.ErrorIs(t, c.writer.Release(t.Context()), zktree.ErrConnectionLost)
	require.NoError(t, c.writer.Release(t.Context()))
	for _, path := range []string{znode.ControllerPath, znode.MigrationPath /* KAFKA-17146 */, znode.MarkerPath} {
		require.True(t, absent(c.node(path)), path)
	}
	_, err := c.writer.Write(t.Context(), c.commit())
	require.ErrorIs(t, err, ErrNotOwner, "no broker has been elected yet")

	electBroker(tree, "4")
	require.NoError(t, c.writer.Release(t.Context()))
	require.EqualValues(t, 2, c.view().Controller)
	require.EqualValues(t, 5, takeOver(t, tree, Options{}).writer.ControllerEpoch())
}

func TestTakeoverIgnoresALeftoverMigrationZnode(t *testing.T) {
	for _, data := range [][]byte{nil /* KAFKA-19480 */, []byte(`{"version":0,"kraft_metadata_offset":812}`) /* KAFKA-17146 */} {
		tree := sample(t, "3.9.2")
		tree.Set(znode.MigrationPath, data)
		c := takeOver(t, tree, Options{})
		require.Equal(t, []int64{-1, -1}, []int64{c.writer.Offset(), c.view().MigrationOffset})
	}
}

func TestHandoverClosesTheWayBack(t *testing.T) {
	c, tree := takeOverSample(t)
	for range 2 {
		require.NoError(t, c.writer.MarkHandover(t.Context()))
	}
	var err error
	c.writer, err = Resume(t.Context(), tree, laterLeader(), 4, c.options)
	require.NoError(t, err)
	c.apply(c.elect("orders", 0, 2))
	require.ErrorContains(t, c.writer.Release(t.Context()), "no way back")
	require.Equal(t, znode.PhaseHandedOver, c.view().OwnerPhase)
}

func TestCreatedZnodesNameTheBrokers(t *testing.T) {
	brokers, world := zktree.ACL{Scheme: "sasl", ID: "kafka", Perms: permAll}, zktree.ACL{Scheme: "world", ID: "anyone", Perms: permRead}
	tree := sample(t, "3.9.2")
	_, err := Takeover(t.Context(), tree, labOwner, Options{SetACL: true})
	require.ErrorContains(t, err, "do not name the brokers' identity")

	tree.Put(zktree.Node{Path: znode.ControllerEpochPath, Data: []byte("2")}, brokers, world)
	c := takeOver(t, tree, Options{SetACL: true})
	c.apply(append(newTopic("new", 1), setCredential("eve", 4096), newToken("k", 1), setConfig(metadata.ConfigBroker, "2", "a", new("b")))...)
	for path, want := range map[string][]zktree.ACL{
		znode.ControllerPath: {brokers, world}, znode.StatePath("new", 0): {brokers, world},
		"/config/changes/config_change_0000000009": {brokers, world},
		"/config/users/eve":                        {brokers}, "/config/brokers/2": {brokers}, znode.TokenPath("k"): {brokers},
	} {
		acls, err := tree.ACLs(t.Context(), path)
		require.NoError(t, err)
		require.Equal(t, want, acls[0], path)
	}

	owners, err := accessFrom(zktree.Op{}.AccessList(), []zktree.ACL{brokers})
	require.NoError(t, err)
	require.Equal(t, access{brokers, {Scheme: "auth", Perms: permAll}}, owners, "an open fence does not show that we are the brokers")
}

// KAFKA-15605: a deletion that the old controller left unfinished is completed, and its other requests are dropped.
func TestTidy(t *testing.T) {
	tree := sample(t, "3.9.2")
	gone := []string{
		znode.DeletionPath("legacy"), znode.DeletionPath("unknown"), znode.ReassignPath, znode.ElectionPath,
		znode.ISRChangesPath + "/isr_change_0000000000", znode.LogDirEventsPath + "/log_dir_event_0000000000",
	}
	for _, path := range gone {
		tree.Set(path, []byte("{}"))
	}
	c := takeOver(t, tree, Options{})
	tree.Set(znode.DeletionPath("orders"), nil) // too late: the log keeps the topic
	for range 2 {
		require.NoError(t, c.writer.Tidy(t.Context(), c.log.Freeze()))
	}
	for _, path := range append(gone, znode.TopicPath("legacy"), "/config/topics/legacy") {
		require.True(t, absent(c.node(path)), path)
	}
	c.apply()
}

func TestPurgeKeepsRecentNotifications(t *testing.T) {
	c, _ := takeOverSample(t)
	purgeAfter := func(d time.Duration) []string {
		c.now = c.now.Add(d)
		require.NoError(t, c.writer.PurgeNotifications(t.Context()))
		return c.children(znode.ConfigChangesPath)
	}
	require.Len(t, purgeAfter(0), 9)
	c.apply(setCredential("eve", 4096))
	require.Len(t, purgeAfter(14*time.Minute), 10)
	require.Equal(t, []string{"config_change_0000000009"}, purgeAfter(time.Minute))
	require.Empty(t, c.children(znode.LiteralACLChangesPath))
	require.Empty(t, purgeAfter(14*time.Minute))
}
