package bench

import (
	"bufio"
	"context"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/kafka/wire"
	"kraftbridge/metadata"
)

const (
	// These are Kafka's defaults: socket.request.max.bytes and broker.heartbeat.interval.ms.
	maxRequestBytes   = 100 << 20
	heartbeatInterval = 2 * time.Second

	retryPause = 50 * time.Millisecond
	// leavingBroker is the one that shuts down.
	leavingBroker = 0
)

// broker is NOT Kafka. It registers, sends heartbeats, and checks and keeps what controllers tell it.
type broker struct {
	id       int32
	listener net.Listener
	// fail ends the run.
	fail context.CancelCauseFunc
	// leave asks for a controlled shutdown.
	leave chan struct{}
	// deaf is set once it has left ZooKeeper mode, and takes no more requests.
	deaf atomic.Bool

	mu sync.Mutex
	view
	standing
}

// standing is how the quorum sees a broker.
type standing struct {
	epoch int64
	// controller last answered a heartbeat, at heardAt.
	controller         string
	heardAt, grantedAt time.Time
	active             bool
	fencings           int
}

func newBroker(ctx context.Context, id int32, shape Shape, fail context.CancelCauseFunc) (*broker, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { listener.Close() })
	b := &broker{id: id, listener: listener, fail: fail, leave: make(chan struct{}), view: newView(id, shape)}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go b.serve(conn)
		}
	}()
	return b, nil
}

func (b *broker) serve(conn net.Conn) {
	defer conn.Close()
	var frame []byte
	for reader := bufio.NewReader(conn); ; {
		var size uint32
		if binary.Read(reader, binary.BigEndian, &size) != nil {
			return
		}
		if size > maxRequestBytes {
			b.fail(fmt.Errorf("broker %d was sent a request of %d bytes, and Kafka takes %d", b.id, size, maxRequestBytes))
			return
		}
		frame = slices.Grow(frame[:0], int(size))[:size]
		if _, err := io.ReadFull(reader, frame); err != nil || b.deaf.Load() {
			return
		}
		response, err := b.answer(frame)
		if err != nil {
			b.fail(fmt.Errorf("broker %d: %w", b.id, err))
			return
		}
		if wire.WriteFrame(conn, response) != nil {
			return
		}
	}
}

func (b *broker) answer(frame []byte) ([]byte, error) {
	header, body, err := wire.ParseRequest(frame)
	if err != nil {
		return nil, err
	}
	switch kmsg.Key(header.Key) {
	case kmsg.AlterPartition: // it is never the controller
		return wire.AppendResponse(nil, header.CorrelationID, &kmsg.AlterPartitionResponse{Version: header.Version, ErrorCode: kerr.NotController.Code}), nil
	case kmsg.InitProducerID, kmsg.ListOffsets:
		response := kmsg.ResponseForKey(header.Key)
		response.SetVersion(header.Version)
		return wire.AppendResponse(nil, header.CorrelationID, response), nil
	default:
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	response, err := b.take(kmsg.Key(header.Key), header.Version, body)
	return slices.Concat(kbin.AppendInt32(nil, header.CorrelationID), []byte{0}, response), err
}

// inspect calls look while nothing changes.
func inspect[T any](b *broker, look func(*broker) T) T {
	b.mu.Lock()
	defer b.mu.Unlock()
	return look(b)
}

func (b *broker) stands() standing { return inspect(b, func(b *broker) standing { return b.standing }) }

// live is one incarnation. It tries each controller in turn, until ctx ends or its shutdown is granted.
func (b *broker) live(ctx context.Context, controllers []string, zooKeeperMode bool) {
	registration := &kmsg.BrokerRegistrationRequest{
		Version: 2, BrokerID: b.id, ClusterID: clusterID, IncarnationID: metadata.NewUUID(rand.Reader), IsMigratingZkBroker: zooKeeperMode,
		Listeners: []kmsg.BrokerRegistrationRequestListener{{Name: "PLAINTEXT", Host: "127.0.0.1", Port: uint16(b.listener.Addr().(*net.TCPAddr).Port)}},
		Features: []kmsg.BrokerRegistrationRequestFeature{{
			Name: metadata.FeatureMetadataVersion, MinSupportedVersion: int16(metadata.LevelLastWithZK), MaxSupportedVersion: int16(metadata.LevelLastWithZK),
		}},
		LogDirs: [][16]byte{{0: 1, 15: byte(b.id)}},
	}
	const caughtUp = 1 << 60
	heartbeat := &kmsg.BrokerHeartbeatRequest{BrokerID: b.id, BrokerEpoch: -1, CurrentMetadataOffset: caughtUp}
	leave := b.leave
	if !zooKeeperMode {
		leave = nil
	}
	for turn := 0; ctx.Err() == nil; turn++ {
		address := controllers[turn%len(controllers)]
		if client, err := dial(address); err == nil {
			left := register(ctx, client, registration, heartbeat) && b.beat(ctx, client, address, heartbeat, leave)
			if client.Close(); left {
				return
			}
		}
		time.Sleep(retryPause)
	}
}

func dial(address string) (*wire.Client, error) {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return nil, err
	}
	return wire.NewClient(conn, "bench"), nil
}

func register(ctx context.Context, client *wire.Client, registration *kmsg.BrokerRegistrationRequest, heartbeat *kmsg.BrokerHeartbeatRequest) bool {
	if heartbeat.BrokerEpoch < 0 {
		if reply, err := client.Do(ctx, registration); err == nil && reply.(*kmsg.BrokerRegistrationResponse).ErrorCode == 0 {
			heartbeat.BrokerEpoch = reply.(*kmsg.BrokerRegistrationResponse).BrokerEpoch
		}
	}
	return heartbeat.BrokerEpoch >= 0
}

// beat sends heartbeats until one fails, or reports that the broker may shut down.
func (b *broker) beat(ctx context.Context, client *wire.Client, address string, heartbeat *kmsg.BrokerHeartbeatRequest, leave chan struct{}) bool {
	for {
		reply, err := client.Do(ctx, heartbeat)
		if err != nil || reply.(*kmsg.BrokerHeartbeatResponse).ErrorCode != 0 {
			return false
		}
		response := reply.(*kmsg.BrokerHeartbeatResponse)
		b.note(address, heartbeat.BrokerEpoch, response)
		switch {
		case response.ShouldShutdown:
			return true
		case response.IsFenced || heartbeat.WantShutdown:
			time.Sleep(retryPause)
			continue
		}
		select {
		case <-ctx.Done():
			return false
		case <-time.After(heartbeatInterval):
		case <-leave:
			heartbeat.WantShutdown = true
		}
	}
}

func (b *broker) note(address string, epoch int64, response *kmsg.BrokerHeartbeatResponse) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case response.ShouldShutdown:
		b.grantedAt = time.Now()
	case response.IsFenced && b.active && epoch == b.epoch:
		b.fencings++
	}
	b.epoch, b.controller, b.heardAt, b.active = epoch, address, time.Now(), !response.IsFenced
}
