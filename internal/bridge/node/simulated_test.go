//go:build kafka

package node_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/kafka/transport"
	"kraftbridge/internal/kafka/wire"
	"kraftbridge/internal/test/wiretest"
	"kraftbridge/metadata"
)

// simulatedBroker is NOT Kafka. It registers in ZooKeeper mode, sends
// heartbeats, and answers a controller's requests without reading them.
type simulatedBroker struct {
	id       int32
	listener net.Listener
	// leave asks for a controlled shutdown.
	leave chan struct{}
}

func (c *cluster) startSimulatedBroker(id int32) *simulatedBroker {
	b := &simulatedBroker{id: id, leave: make(chan struct{})}
	b.listener = wiretest.Listen(c.t, b.answer)
	c.create(fmt.Sprint("/brokers/ids/", id), fmt.Sprintf(`{"version":4,"endpoints":["PLAINTEXT://%s"]}`, b.listener.Addr()))
	go b.live(c.t.Context(), c.nodes)
	return b
}

func (b *simulatedBroker) answer(conn net.Conn) {
	wiretest.Converse(conn, func(header wire.Header, _ []byte) kmsg.Response {
		response := kmsg.ResponseForKey(header.Key)
		if resigned, is := response.(*kmsg.AlterPartitionResponse); is {
			resigned.ErrorCode = kerr.NotController.Code
		}
		response.SetVersion(header.Version)
		return response
	})
}

// live tries each node in turn for as long as the test runs.
func (b *simulatedBroker) live(ctx context.Context, nodes []*bridgeNode) {
	dialer, _ := transport.CommandDialer(nil)
	registration := &kmsg.BrokerRegistrationRequest{
		Version: 2, BrokerID: b.id, ClusterID: clusterID, IncarnationID: metadata.NewUUID(rand.Reader), IsMigratingZkBroker: true,
		Listeners: []kmsg.BrokerRegistrationRequestListener{{Name: "PLAINTEXT", Host: "127.0.0.1", Port: uint16(b.listener.Addr().(*net.TCPAddr).Port)}},
		Features:  []kmsg.BrokerRegistrationRequestFeature{{Name: metadata.FeatureMetadataVersion, MinSupportedVersion: 21, MaxSupportedVersion: 21}},
		LogDirs:   [][16]byte{metadata.NewUUID(rand.Reader)},
	}
	heartbeat := &kmsg.BrokerHeartbeatRequest{BrokerID: b.id, BrokerEpoch: -1, CurrentMetadataOffset: 1 << 60}
	for turn := 0; ctx.Err() == nil; turn++ {
		if client, err := dialer.Dial(ctx, nodes[turn%len(nodes)].address); err == nil {
			done := b.converse(ctx, client, registration, heartbeat)
			if client.Close(); done {
				return
			}
		}
		time.Sleep(50 * time.Millisecond)
	}
}

func (b *simulatedBroker) converse(ctx context.Context, client *wire.Client, registration *kmsg.BrokerRegistrationRequest, heartbeat *kmsg.BrokerHeartbeatRequest) bool {
	if heartbeat.BrokerEpoch < 0 {
		response, err := client.Do(ctx, registration)
		if err != nil || response.(*kmsg.BrokerRegistrationResponse).ErrorCode != 0 {
			return false
		}
		heartbeat.BrokerEpoch = response.(*kmsg.BrokerRegistrationResponse).BrokerEpoch
	}
	for {
		reply, err := client.Do(ctx, heartbeat)
		if err != nil {
			return false
		}
		if response := reply.(*kmsg.BrokerHeartbeatResponse); response.ErrorCode != 0 || response.ShouldShutdown {
			return response.ShouldShutdown
		}
		select {
		case <-time.After(time.Second):
		case <-b.leave:
			heartbeat.WantShutdown = true
		}
	}
}
