package dualwrite

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/zk/znode"
	"kraftbridge/metadata"
	"kraftbridge/zktree"
)

const keyPassword = "listener.name.sasl_plaintext.ssl.key.password"

var (
	appClient = metadata.QuotaEntity{User: metadata.Named("CN=a b*~"), ClientID: metadata.DefaultEntity}
	localhost = metadata.QuotaEntity{IP: metadata.Named("::1")}
)

// Each step is a trigger of a defect in Apache's write-back. apply requires that ZooKeeper reads back as the log.
func TestApacheDefectsInTheWriteBack(t *testing.T) {
	for name, run := range map[string]func(*testing.T, *cluster){
		"KAFKA-14970 credential of a user without quotas": func(t *testing.T, c *cluster) {
			c.apply(setCredential("eve", 4096))
			require.JSONEq(t, `{"version":2,"entity_path":"users/eve"}`, c.lastNotification(znode.ConfigChangesPath))
		},
		"KAFKA-15003, 15149 assignment and added partitions": func(_ *testing.T, c *cluster) {
			c.apply(newPartition(c.log.View().Topic("legacy").ID, 2), c.change("legacy", 0, func(r *metadata.PartitionChangeRecord) {
				r.Replicas, r.AddingReplicas, r.RemovingReplicas = []int32{3, 2, 1}, []int32{3}, []int32{1}
			}))
		},
		"KAFKA-15004 password": func(t *testing.T, c *cluster) {
			c.apply(setConfig(metadata.ConfigBroker, "2", keyPassword, new("hunter2")))
			require.NotContains(t, string(c.node("/config/brokers/2").Data), "hunter2")
		},
		"KAFKA-14840, 15003, 15004, 15009, 15010, 15017 writes outstanding at a failover": func(t *testing.T, c *cluster) {
			c.commit(append(newTopic("new", 2), setConfig(metadata.ConfigTopic, "new", "a", new("b")), allow(topicPattern("new"), "User:a"),
				setQuota(appClient, "producer_byte_rate", 5), setCredential("eve", 4096), newToken("k", 1), c.elect("orders", 1, 3))...)
			c.tree.(*zktree.Memory).Set(znode.TopicPath("new"), znode.TopicOf(c.log.View(), c.log.View().Topic("new")).Encode())
			require.Empty(t, c.repair())
			c.requireInStep()
		},
		"KAFKA-15799, 16180 name reused before a full sync": func(t *testing.T, c *cluster) {
			c.commit(append([]metadata.Record{c.removeTopic("orders")}, newTopic("orders", 1)...)...)
			require.Empty(t, c.repair())
			c.requireInStep()
		},
		"KAFKA-16003, 16206 topic without configs": func(t *testing.T, c *cluster) {
			c.apply(newTopic("new", 1)...)
			require.JSONEq(t, `{"version":1,"config":{}}`, string(c.node("/config/topics/new").Data))
			c.apply(c.removeTopic("new"))
			require.True(t, absent(c.node("/config/topics/new")))
		},
		"PR 14237 default broker": func(t *testing.T, c *cluster) {
			c.apply(setConfig(metadata.ConfigBroker, "", "log.retention.ms", new("5")))
			require.Equal(t, `{"version":2,"entity_path":"brokers/<default>"}`, c.lastNotification(znode.ConfigChangesPath))
		},
		"PR 15327 one ACL of several": func(t *testing.T, c *cluster) {
			acls := slices.Collect(c.log.View().ACLsOf(topicPattern("orders")))
			c.apply(&metadata.RemoveAccessControlEntryRecord{ID: acls[0].ID})
			require.Len(t, znode.ACLsOf(c.view().Image, topicPattern("orders")), len(acls)-1)
			for _, acl := range acls[1:] {
				c.apply(&metadata.RemoveAccessControlEntryRecord{ID: acl.ID})
			}
			require.True(t, absent(c.node("/kafka-acl/Topic/orders")))
		},
		"KAFKA-16411 names that need escapes, and the last quota": func(t *testing.T, c *cluster) {
			c.apply(setQuota(appClient, "producer_byte_rate", 1e7))
			require.JSONEq(t, `{"version":1,"config":{"producer_byte_rate":"10000000"}}`, string(c.node("/config/users/CN%3Da%20b%2A%7E/clients/<default>").Data))
			c.apply(setQuota(appClient, "producer_byte_rate", 0))
		},
		"KAFKA-16428 last config": func(t *testing.T, c *cluster) {
			c.apply(setConfig(metadata.ConfigTopic, "orders", "min.insync.replicas", nil))
			require.JSONEq(t, `{"version":2,"entity_path":"topics/orders"}`, c.lastNotification(znode.ConfigChangesPath))
		},
		"KAFKA-16539 brokers refuse config writes under a KRaft epoch above 0": func(t *testing.T, c *cluster) {
			require.Contains(t, string(c.node(znode.ControllerPath).Data), `"kraftControllerEpoch":50`)
		},
		"KAFKA-20488 controller epoch": func(t *testing.T, c *cluster) {
			left := c.node(znode.StatePath("orders", 1))
			left.Data = []byte(strings.Replace(string(left.Data), `"controller_epoch":2`, `"controller_epoch":50`, 1))
			c.tree.(*zktree.Memory).Put(left)
			c.apply(c.elect("orders", 0, 2))
			require.Empty(t, c.repair())
			c.requireInStep()
			for index := range int32(2) {
				require.Contains(t, string(c.node(znode.StatePath("orders", index)).Data), `"controller_epoch":3,`)
			}
		},
		"token and prefixed ACL notifications": func(t *testing.T, c *cluster) {
			c.apply(newToken("k", 1), allow(metadata.ResourcePattern{Type: metadata.ResourceTransactionalID, Pattern: metadata.PatternPrefixed, Name: "tx-"}, "User:a"))
			require.Equal(t, "k", c.lastNotification(znode.TokenChangesPath))
			require.JSONEq(t, `{"version":1,"resourceType":"TRANSACTIONAL_ID","name":"tx-","patternType":"PREFIXED"}`, c.lastNotification(znode.PrefixedACLChangesPath))
		},
		"client metrics in a full sync": func(t *testing.T, c *cluster) {
			c.commit(setConfig(metadata.ConfigClientMetrics, "m", "interval.ms", new("1")))
			require.Empty(t, c.repair())
			c.requireInStep()
		},
		"IPv6 quota in an escaped znode": func(t *testing.T, c *cluster) {
			c.tree.(*zktree.Memory).Set("/config/ips/%3A%3A1", []byte(`{"version":1,"config":{"connection_creation_rate":"5"}}`))
			c.log = c.view().Image.Edit()
			c.apply(setQuota(localhost, "connection_creation_rate", 6))
			require.Contains(t, string(c.node("/config/ips/::1").Data), `"6"`)
			c.apply(setQuota(localhost, "connection_creation_rate", 0))
		},
	} {
		t.Run(name, func(t *testing.T) {
			c, _ := takeOverSample(t)
			run(t, c)
		})
	}
}

func TestOrderWithinAReusedName(t *testing.T) {
	c, tree := takeOverSample(t)
	c.apply()
	multis := record(tree)
	c.apply(slices.Concat([]metadata.Record{c.removeTopic("legacy")}, newTopic("legacy", 1), []metadata.Record{setConfig(metadata.ConfigTopic, "legacy", "a", new("b"))})...)
	const topic, parts = "/brokers/topics/legacy", "/brokers/topics/legacy/partitions"
	require.Equal(t, []string{
		parts + "/0/state", parts + "/0", parts + "/1/state", parts + "/1", parts, topic,
		"/config/topics/legacy", znode.ConfigChangesPath, topic, parts, parts + "/0", parts + "/0/state", znode.MigrationPath,
	}, written(slices.Concat(*multis...)))
}

func TestRepairOfAgreeingStoresWritesOnlyTheOffset(t *testing.T) {
	c, tree := takeOverSample(t)
	c.apply()
	multis := record(tree)
	require.Empty(t, c.repair())
	require.Equal(t, []string{znode.MigrationPath}, written(slices.Concat(*multis...)))
}

// unread fails every read.
type unread struct{ zktree.Session }

func (unread) Get(context.Context, ...string) ([]zktree.Node, error) {
	return nil, zktree.ErrConnectionLost
}

func TestLargeChangesShareFencedMultis(t *testing.T) {
	c, tree := takeOverSample(t)
	records := newTopic("big", 5000)
	for i := range 3000 { // KAFKA-16007
		records = append(records, setCredential(fmt.Sprint("user", i), 4096))
	}
	multis := record(tree)
	c.apply(records...)

	records = nil
	for index := range int32(5000) {
		records = append(records, c.elect("big", index, 2), c.elect("big", index, 3))
	}
	c.writer.session = unread{tree}
	c.apply(records...)

	require.Less(t, len(*multis), 20)
	for _, ops := range *multis {
		require.Equal(t, c.writer.fenceOps(), ops[:2])
		paths := written(ops)
		for i, path := range paths {
			if strings.HasPrefix(path, "/config/users/") {
				require.Equal(t, znode.ConfigChangesPath, paths[i+1])
			}
		}
	}
}

func TestVersionsFollowLargeEpochs(t *testing.T) {
	c, _ := takeOverSample(t)
	for _, epoch := range []int32{20_000, 9_000, 9_000} {
		record := c.log.View().PartitionByKey(metadata.PartitionKey{Topic: "orders"}).Record()
		record.PartitionEpoch, record.LeaderEpoch = epoch, record.LeaderEpoch+1
		c.apply(record)
	}
}

func TestOtherWritersAreReported(t *testing.T) {
	c, tree := takeOverSample(t)
	c.apply()
	state := znode.StatePath("orders", 0)
	tree.Set(state, c.node(state).Data)
	tree.Set(state, c.node(state).Data)
	tree.Remove(znode.StatePath("orders", 1))
	tree.Set("/config/topics/payments", []byte(`{"version":1,"config":{"theirs":"1"}}`))
	tree.Set("/kafka-acl/Topic/orders", []byte(`not JSON`))
	tree.Set(znode.TopicPath("legacy"), []byte(`{"partitions":{"0":[1,2],"1":[2,3],"2":[1]}}`))
	tree.Set(znode.StatePath("legacy", 2), nil)
	tree.Set(znode.DeletionPath("legacy"), nil)
	tree.Set(znode.ProducerIDsPath, znode.EncodeProducerIDs(1000))
	overwritten := c.write(c.commit(c.elect("orders", 0, 2), c.elect("orders", 1, 2), c.elect("orders", 2, 3), c.elect("legacy", 0, 2),
		setConfig(metadata.ConfigTopic, "payments", "ours", new("1")), allow(topicPattern("orders"), "User:a"), &metadata.ProducerIDsRecord{NextProducerID: 3000}))
	require.Equal(t, []string{
		znode.DeletionPath("legacy"), znode.TopicPath("legacy"), state, znode.StatePath("orders", 1),
		"/config/topics/payments", "/kafka-acl/Topic/orders", znode.ProducerIDsPath,
	}, overwritten)
	c.requireInStep()
}

func TestKeepsWhatItDoesNotUnderstand(t *testing.T) {
	tree := sample(t, "3.9.2")
	tree.Set("/config/users/eve", []byte(`{"version":1,"note":[1],"config":{"plugin.tier":"gold"}}`))
	tree.Set(znode.TopicPath("legacy"), []byte(`{"topic_id":"YVUiZDLTR-Wxxja5wKguAw","partitions":{"0":[1,2],"1":[2,3]},"observers":{"0":[9]}}`))
	c := takeOver(t, tree, Options{})
	before, _ := znode.DecodeConfig(c.node("/config/brokers/1").Data)
	require.Empty(t, c.write(c.commit(setQuota(znode.UserEntity("eve"), "request_percentage", 1.5), newPartition(c.log.View().Topic("legacy").ID, 2),
		setConfig(metadata.ConfigBroker, "1", "a", new("b")))))
	require.JSONEq(t, `{"version":1,"note":[1],"config":{"plugin.tier":"gold","request_percentage":"1.5"}}`, string(c.node("/config/users/eve").Data))
	require.Contains(t, string(c.node(znode.TopicPath("legacy")).Data), `"observers":{"0":[9]}`)
	require.Contains(t, string(c.node("/config/brokers/1").Data), before.Values[keyPassword])
}

func TestAdoptingLeavesLateWrites(t *testing.T) {
	c, tree := takeOverSample(t)
	late := map[string]string{
		"/config/topics/orders":    `{"version":1,"config":{"late":"1"}}`,
		"/config/users/eve":        `{"version":1,"config":{"producer_byte_rate":"2"}}`,
		znode.TopicPath("unknown"): `{"partitions":{"0":[1]}}`,
	}
	for path, data := range late {
		tree.Set(path, []byte(data))
	}
	tree.Set(znode.TopicPath("legacy"), []byte(`{"topic_id":"YVUiZDLTR-Wxxja5wKguAw","partitions":{"0":[1,2],"1":[2,3],"2":[3]}}`))
	tree.Set(znode.DeletionPath("payments"), nil)
	change := c.commit(append(newTopic("new", 1),
		setConfig(metadata.ConfigTopic, "orders", "older", new("1")), setQuota(znode.UserEntity("eve"), "producer_byte_rate", 1),
		c.removeTopic("payments"), c.removeTopic("audit.log_v1"), c.elect("orders", 0, 3),
		c.change("legacy", 0, func(r *metadata.PartitionChangeRecord) { r.Replicas = []int32{2, 1} }))...)
	tree.Set(znode.TopicPath("new"), znode.TopicOf(change.Delta.After, change.Delta.After.Topic("new")).Encode())
	change.Adopting = true
	change.Delta.Keys.Add(metadata.TopicKey("unknown"))
	require.Empty(t, c.write(change))

	for path, data := range late {
		require.Equal(t, data, string(c.node(path).Data))
	}
	zk := c.view().Image
	for _, topic := range []string{"new", "orders", "legacy"} {
		key := metadata.PartitionKey{Topic: topic}
		require.True(t, zk.PartitionByKey(key).SameState(change.Delta.After.PartitionByKey(key)), topic)
	}
	require.Equal(t, 3, zk.PartitionCountOf("legacy"))
	require.True(t, absent(c.node(znode.TopicPath("payments"))))
	require.NotNil(t, zk.Topic("audit.log_v1"), "it is not marked")
}

func TestProducerIDsAreReservedAhead(t *testing.T) {
	c, _ := takeOverSample(t)
	require.EqualValues(t, 2000, c.writer.ProducerIDLimit())
	for _, step := range []struct{ next, limit int64 }{{2001, 10_002_001}, {3000, 10_002_001}, {6_000_000, 16_000_000}} {
		c.apply(&metadata.ProducerIDsRecord{NextProducerID: step.next})
		require.Equal(t, []int64{step.limit, step.limit}, []int64{c.writer.ProducerIDLimit(), c.view().Image.NextProducerID()})
	}
}

func TestCanHold(t *testing.T) {
	big := make([]metadata.Record, 40)
	for i := range big {
		big[i] = setConfig(metadata.ConfigBroker, "1", fmt.Sprint(i), new(strings.Repeat("x", 30000)))
	}
	for reason, records := range map[string][]metadata.Record{
		"slash":                      {allow(topicPattern("a/b"), "User:a")},
		"cannot contain":             {allow(topicPattern("😀"), "User:a")},
		`cannot be named ".."`:       {setCredential("..", 4096)},
		"Type:name":                  {allow(topicPattern("a"), "nobody")},
		"whole number":               {setQuota(appClient, "producer_byte_rate", 1.0000001)},
		"of 32 bits":                 {setQuota(localhost, "connection_creation_rate", 1e10)},
		"have no quota":              {setQuota(localhost, "producer_byte_rate", 1)},
		"no password.encoder.secret": {setConfig(metadata.ConfigBroker, "1", keyPassword, new("hunter2"))},
		"no znode for that type":     {setConfig(metadata.ConfigClientMetrics, "m", "a", new("b"))},
		"would not read back":        {setConfig(metadata.ConfigBroker, "1", "a", new("\xff"))},
		"would take 1200":            big,
		"would take 1109":            newTopic("huge", 70_000),
		"":                           append(newTopic("a", 3), allow(topicPattern("*"), "User:*"), setQuota(localhost, "connection_creation_rate", 1), setCredential("a/b", 1), newToken("k", 1)),
	} {
		log := metadata.Empty().Edit()
		require.NoError(t, log.Replay(records...))
		delta := log.Delta()
		for key := range delta.Keys {
			require.NoError(t, CanHold(delta.Before, key, Options{}), "a removal is always possible")
			if err := CanHold(delta.After, key, Options{}); reason == "" {
				require.NoError(t, err)
			} else {
				require.ErrorContains(t, err, reason)
				require.NotContains(t, err.Error(), "hunter2")
			}
		}
	}
}

func TestOneUnwritableResourceHoldsBackOnlyTheOffset(t *testing.T) {
	c, _ := takeOverSample(t)
	bad := allow(topicPattern("a/b"), "User:a")
	change := c.commit(bad, allow(topicPattern("z"), "User:a"))
	_, err := c.writer.Write(t.Context(), change)
	require.ErrorContains(t, err, "a/b")
	require.False(t, absent(c.node("/kafka-acl/Topic/z")))
	require.EqualValues(t, -1, c.view().MigrationOffset)

	mended := c.commit(&metadata.RemoveAccessControlEntryRecord{ID: bad.ID})
	change.Delta.Extend(mended.Delta)
	mended.Delta = change.Delta
	require.Empty(t, c.write(mended))
	c.requireInStep()
}
