//go:build kafka

package dualwrite

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"kraftbridge/internal/test/realtest"
	zkclient "kraftbridge/internal/zk/client"
	"kraftbridge/internal/zk/znode"
	"kraftbridge/metadata"
	"kraftbridge/verify"
	"kraftbridge/zkreader"
	"kraftbridge/zktree"
)

// realTree copies the sample into a real ZooKeeper, under a chroot, and returns a way to open sessions there.
func realTree(t testing.TB) (connect func() *zkclient.Conn) {
	address := realtest.ZooKeeper(t).Connect()
	open := func(chroot string) *zkclient.Conn {
		conn, err := zkclient.Connect(t.Context(), address+chroot, nil, zerolog.Nop())
		require.NoError(t, err)
		t.Cleanup(func() { conn.Close() })
		return conn
	}
	ops := []zktree.Op{create("/kafka", nil)}
	require.NoError(t, zktree.Walk(t.Context(), sample(t, "3.9.2"), znode.KafkaRoots, func(node zktree.Node) error {
		ops = append(ops, create("/kafka"+node.Path, node.Data))
		return nil
	}))
	root := open("")
	require.NoError(t, root.Multi(t.Context(), ops...))
	_, err := zkreader.Read(t.Context(), root, zkreader.Options{})
	require.ErrorContains(t, err, "a cluster is under /kafka")
	return func() *zkclient.Conn { return open("/kafka") }
}

func TestOnRealZooKeeper(t *testing.T) {
	connect := realTree(t)
	tail, err := zkreader.Follow(t.Context(), connect(), zkreader.Options{Secrets: labSecrets})
	require.NoError(t, err)
	c := takeOver(t, connect(), Options{})
	apply := func(records ...metadata.Record) {
		t.Helper()
		c.apply(records...)
		update, err := tail.Drain(t.Context())
		require.NoError(t, err)
		require.Empty(t, verify.AgainstZooKeeper(update.View.Image, c.log.Freeze(), nil))
		require.Empty(t, update.View.Findings)
	}

	apply(append(newTopic("big", 6000), setConfig(metadata.ConfigBroker, "2", keyPassword, new("hunter2")), setCredential("a/b", 4096),
		setQuota(appClient, "producer_byte_rate", 5), setQuota(localhost, "connection_creation_rate", 5), allow(topicPattern("é *"), "User:a"), newToken("k", 1))...)
	for _, epoch := range []int32{9000, 4000} {
		record := c.log.View().PartitionByKey(metadata.PartitionKey{Topic: "orders"}).Record()
		record.PartitionEpoch = epoch
		apply(record, c.elect("big", 7, 2))
	}
	apply(append([]metadata.Record{c.removeTopic("big"), c.removeTopic("legacy")}, newTopic("big", 2)...)...)
	apply(largestConfig(t, c)...)

	former := c.writer
	c.writer, err = Resume(t.Context(), connect(), laterLeader(), 9, c.options)
	require.NoError(t, err)
	_, err = former.Write(t.Context(), c.commit())
	require.ErrorIs(t, err, ErrNotOwner)
	require.Empty(t, c.repair())
	apply()

	require.NoError(t, errors.Join(c.writer.Tidy(t.Context(), c.log.Freeze()), c.writer.PurgeNotifications(t.Context()), c.writer.Release(t.Context())))
	require.EqualValues(t, -1, c.view().Controller)
	_, err = c.writer.Write(t.Context(), c.commit())
	require.ErrorIs(t, err, ErrNotOwner)
}

// largestConfig fills a znode to within 100 bytes of what CanHold allows.
func largestConfig(t *testing.T, c *cluster) (records []metadata.Record) {
	resource, log := metadata.ConfigResource{Type: metadata.ConfigTopic, Name: "orders"}, c.log.Freeze().Edit()
	for _, size := range []int{30000, 2000, 80} {
		for {
			trial, record := log.Freeze().Edit(), setConfig(resource.Type, resource.Name, fmt.Sprint(len(records)), new(strings.Repeat("x", size)))
			require.NoError(t, trial.Replay(record))
			if CanHold(trial.View(), resource, c.options) != nil {
				break
			}
			log, records = trial, append(records, record)
		}
	}
	return records
}

// BenchmarkRealZooKeeper compares 50,000 state writes with the same sets sent bare, and reads 200,000 partitions.
func BenchmarkRealZooKeeper(b *testing.B) {
	c := takeOver(b, realTree(b)(), Options{})
	var records []metadata.Record
	for i := range 2000 {
		records = append(records, newTopic(fmt.Sprint("t", i), 100)...)
	}
	c.write(c.commit(records...))
	eachOf50000 := func(visit func(topic string, index int32)) {
		for i := range 50_000 {
			visit(fmt.Sprint("t", i/25), int32(i%25))
		}
	}
	b.Run("write", func(b *testing.B) {
		for b.Loop() {
			b.StopTimer()
			records = nil
			eachOf50000(func(topic string, index int32) { records = append(records, c.elect(topic, index, 2)) })
			change := c.commit(records...)
			b.StartTimer()
			c.write(change)
		}
	})
	b.Run("bare", func(b *testing.B) {
		var ops []zktree.Op
		data := c.node(znode.StatePath("t0", 0)).Data
		eachOf50000(func(topic string, index int32) {
			ops = append(ops, put(zktree.Node{Path: znode.StatePath(topic, index), Version: zktree.AnyVersion}, data))
		})
		for b.Loop() {
			for multi := range slices.Chunk(ops, 1000) {
				require.NoError(b, c.tree.Multi(context.Background(), multi...))
			}
		}
	})
	b.Run("read", func(b *testing.B) {
		for b.Loop() {
			require.Equal(b, 200_027, c.view().Image.PartitionCount())
		}
	})
}
