package propagator

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/kafka/wire"
	"kraftbridge/metadata"
)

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
