package brokerlink

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/wire"
	"kraftbridge/metadata"
)

// A round trip through kmsg would not show its defects, so the bytes are spelled out from Kafka's field order.
func TestFixedBytes(t *testing.T) {
	topic := &metadata.Topic{Name: "t", ID: metadata.UUID{0: 0xaa, 15: 0xbb}}
	p := []*metadata.Partition{{
		Topic: topic, Index: 4, Leader: 1, LeaderEpoch: 5, PartitionEpoch: 6, LeaderRecoveryState: 1,
		Replicas: []int32{1, 2}, ISR: []int32{1}, Adding: []int32{2}, Removing: []int32{1},
	}}
	moved, err := metadata.Replay(&metadata.TopicRecord{Name: "t", TopicID: topic.ID},
		&metadata.PartitionRecord{TopicID: topic.ID, PartitionID: 4, Replicas: []int32{2}, ISR: []int32{2}, Leader: 2, LeaderEpoch: 8})
	require.NoError(t, err)
	live := roster{1: {Rack: new("r"), Endpoints: []metadata.Endpoint{{Name: "L", Host: "h", Port: 65535, SecurityProtocol: 3}}}}
	f, e := format{epoch: 7, limit: maxTopicBytes}, envelope{controllerID: 3000, controllerEpoch: 7, brokerEpoch: 9, live: live}
	const (
		head    = "00000bb8 01 00000007 0000000000000009" // controller, KRaft flag, controller epoch, broker epoch
		named   = "02 0274"                               // one topic, "t"
		id      = "aa0000000000000000000000000000bb"
		state   = "02 00000004 00000007 00000001 00000005 0200000001 00000006 030000000100000002"
		deleted = "02 00000004 00000007 fffffffe fffffffe 0200000001 00000006 030000000100000002"
		brokers = "02 00000001 02 0000ffff 0268 024c 0003 00 0272 00"
	)
	for want, r := range map[string]*request{
		"0005 0004" + head + named + "02 00000004 fffffffe 01 00 00 00": e.stopReplica(f.stops(p, metadata.Empty())[0]),
		"0005 0004" + head + named + "02 00000004 00000008 01 00 00 00": e.stopReplica(f.stops(p, moved)[0]),
		"0004 0007" + head + "02" + named + id + state + "0200000002 0200000001 01 01 00 00 01 00": e.leaderAndISR(
			f.replicas(p, map[*metadata.Partition]bool{p[0]: true})[0], full),
		"0006 0008" + head + named + id + state + "0200000002 00 00" + brokers + "01 000102": e.updateMetadata(f.metadata(p, live)[0], full),
		"0006 0008" + head + named + strings.Repeat("00", 16) + deleted + "01 00 00" + brokers + "01 000101": e.updateMetadata(
			f.deletions(p, metadata.Empty())[0], incremental),
	} {
		require.Equal(t, strings.ReplaceAll(want, " ", ""), fmt.Sprintf("%04x%04x", r.kind.Key(), r.kind.GetVersion())+hex.EncodeToString(slices.Concat(r.head, r.topics, r.tail)))
	}
}

// sink answers every request with success, without reading it.
func sink(conn net.Conn) {
	defer conn.Close()
	for {
		var start struct {
			Size          int32
			Key, Version  int16
			CorrelationID int32
		}
		if binary.Read(conn, binary.BigEndian, &start) != nil {
			return
		}
		response := kmsg.ResponseForKey(start.Key)
		response.SetVersion(start.Version)
		if _, err := io.CopyN(io.Discard, conn, int64(start.Size)-8); err != nil ||
			wire.WriteFrame(conn, wire.AppendResponse(nil, start.CorrelationID, response)) != nil {
			return
		}
	}
}

func largeCluster(b *testing.B, topics, partitions int) (*cluster, Config) {
	c := newCluster(b, 12)
	var records []metadata.Record
	for t := range topics {
		id := metadata.UUID{1, byte(t), byte(t >> 8), byte(t >> 16)}
		records = append(records, &metadata.TopicRecord{Name: fmt.Sprint("topic-", t), TopicID: id})
		for p := range partitions {
			n := int32(t + p)
			replicas := []int32{n%12 + 1, (n+1)%12 + 1, (n+2)%12 + 1}
			records = append(records, &metadata.PartitionRecord{TopicID: id, PartitionID: int32(p), Replicas: replicas, ISR: replicas, Leader: replicas[0]})
		}
	}
	c.apply(records...)
	config := c.config()
	config.Dial = func(context.Context, string) (*wire.Client, error) {
		client, server := net.Pipe()
		go sink(server)
		return wire.NewClient(client, "test"), nil
	}
	return c, config
}

// BenchmarkFullState is the bridge's share of the takeover gap: 200,000 partitions to 12 brokers that only drain them.
func BenchmarkFullState(b *testing.B) {
	for _, topics := range []int{2000, 200_000} {
		b.Run(fmt.Sprint("topics=", topics), func(b *testing.B) {
			c, config := largeCluster(b, topics, 200_000/topics)
			written := c.image
			c.move("topic-0", 2, 1, 3)
			b.ReportAllocs()
			for b.Loop() {
				ctx, cancel := context.WithCancel(b.Context())
				c.offset++
				Start(ctx, config).Update(Update{Delta: &metadata.Delta{After: c.image}, Offset: c.offset, Written: written})
				for _, id := range c.commanded() {
					c.await(id, func(p Progress) bool { return p.Offset == c.offset })
				}
				cancel()
			}
		})
	}
}

func BenchmarkOneChange(b *testing.B) {
	c, config := largeCluster(b, 2000, 100)
	c.link = Start(b.Context(), config)
	c.first()
	c.settle()
	for b.Loop() {
		c.move("topic-0", 2, 1, 3)
		c.settle()
	}
}
