package simulation

import (
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/bridge/core"
	"kraftbridge/internal/zk/znode"
	"kraftbridge/metadata"
	"kraftbridge/zktree"
)

type mode int

const (
	unflagged mode = iota
	flagged
	kraft
)

const (
	// brokerTimeout ends a broker's wait for a reply, and shutdownTimeout its wait for leave to stop.
	brokerTimeout   = 2 * time.Second
	shutdownTimeout = 5 * time.Second
	brokerSession   = 2 * time.Second
	// heartbeatTimeout is several sessions, as in Kafka.
	heartbeatTimeout = 7 * time.Second
	// zooKeeperSession is how long a dead broker's znodes stay.
	zooKeeperSession = time.Second
)

// broker is a simulated Kafka broker: its disks, and while it runs, its life.
type broker struct {
	w  *world
	id int32
	// wanted is the mode in its properties.
	wanted   mode
	replicas map[metadata.PartitionKey]*replica
	copy     logCopy
	cutUntil time.Duration
	queueEnd time.Duration
	*life
}

// life is one run of a broker.
type life struct {
	mode        mode
	incarnation metadata.UUID
	// epoch is -1 until the quorum has registered it.
	epoch    int64
	unfenced bool
	// stopAt is set during a controlled shutdown.
	stopAt time.Duration
	// busyUntil has the end of the wait on each of its connections.
	busyUntil map[kmsg.Key]time.Duration
	beats     int
	// interrupted means that it was fenced as the controller before it had resigned.
	interrupted bool

	// controllerEpoch is the highest that a ZooKeeper-mode broker has heard.
	controllerEpoch int32
	// forwards is set by a KRaft controller's UpdateMetadata, and writes by a ZooKeeper controller's.
	forwards, writes bool
	highWatermark    int64
	fetchedAt        time.Duration
}

func newBroker(w *world, id int32, flag bool) *broker {
	b := &broker{w: w, id: id, replicas: map[metadata.PartitionKey]*replica{}, copy: logCopy{leader: -1}}
	if flag {
		b.wanted = flagged
	}
	b.start()
	w.after(w.upTo(tick), b.tick)
	return b
}

func (b *broker) start() {
	w := b.w
	switch {
	case b.life != nil:
		return
	case w.zk.has(znode.BrokerPath(b.id)), b.wanted != kraft && !w.zk.up():
		w.after(tick, b.start)
		return
	}
	w.logf("broker %d starts in mode %d", b.id, b.wanted)
	b.life = &life{mode: b.wanted, incarnation: metadata.NewUUID(w.source), epoch: -1, busyUntil: map[kmsg.Key]time.Duration{}, forwards: b.wanted == kraft}
	if b.mode != kraft {
		b.copy = logCopy{leader: -1}
		b.joinZooKeeper()
	}
}

func (b *broker) joinZooKeeper() {
	b.w.zk.Put(zktree.Node{Path: znode.BrokerPath(b.id), Ephemeral: true, Data: fmt.Appendf(nil, `{"endpoints":["%s://broker:%d"]}`, listener, b.id)})
}

// stop ends the broker, which starts again after down. Its znodes go after linger.
func (b *broker) stop(linger, down time.Duration) {
	w, ended := b.w, b.life
	if ended == nil {
		return
	}
	w.logf("broker %d stops", b.id)
	b.life = nil
	for _, r := range b.replicas {
		r.state = nil
	}
	var expire func()
	expire = func() {
		if !w.zk.up() {
			w.after(tick, expire)
			return
		}
		if w.zk.Remove(znode.BrokerPath(b.id)); w.ruler.life == ended && w.ruler.resignsAt == 0 && w.ruler.holds(w) {
			w.zk.Remove(znode.ControllerPath)
		}
		w.after(down, b.start)
	}
	w.after(linger, expire)
}

// restart shuts the broker down in order, and starts it in the mode that is wanted.
func (b *broker) restart() {
	switch {
	case b.life == nil || b.stopAt > 0:
	case b.forwards && b.unfenced:
		b.stopAt = b.w.now + shutdownTimeout
	default:
		b.stop(0, b.w.upTo(tick))
	}
}

func (b *broker) reaches(m *machine) bool { return b.w.now >= max(b.cutUntil, m.brokersCutUntil) }

func (b *broker) tick() {
	w := b.w
	w.after(tick, b.tick)
	switch {
	case b.life == nil:
		return
	case b.stopAt > 0 && w.now > b.stopAt:
		b.stop(0, w.upTo(tick))
		return
	case b.mode == unflagged:
	case b.epoch < 0:
		b.fetch()
		b.register()
	default:
		b.fetch()
		if b.beats++; !b.unfenced || b.stopAt > 0 || b.beats%3 == 0 {
			b.heartbeat()
		}
	}
	if b.forwards {
		b.alterPartitions()
	}
	if !w.clients.quiet && w.oneIn(40) {
		b.takeProducerIDs()
	}
}

// callLeader sends a request to the leader that the broker knows, unless its connection is busy.
func callLeader[R kmsg.Response](b *broker, request kmsg.Request, then func(R)) {
	w, l, key := b.w, b.life, kmsg.Key(request.Key())
	if b.copy.leader < 0 || w.now < l.busyUntil[key] || !b.reaches(w.machine(b.copy.leader)) {
		return
	}
	m, deadline := w.machine(b.copy.leader), w.now+brokerTimeout
	if key == kmsg.BrokerHeartbeat {
		deadline = w.now + heartbeatTimeout
	}
	l.busyUntil[key] = deadline
	m.ask(requestEvent(core.Broker, request), func(effect core.Effect) {
		reply, answered := effect.(core.Reply)
		w.auditReply(reply.Response)
		w.after(w.latency(), func() {
			if b.life != l || w.now >= deadline || !b.reaches(m) {
				return
			}
			if l.busyUntil[key] = 0; answered {
				then(reply.Response.(R))
			}
		})
	})
}

func requestEvent(class core.Class, request kmsg.Request) func(uint64) core.Event {
	return func(id uint64) core.Event { return core.Request{ID: id, Class: class, Caller: caller, Body: request} }
}

func (b *broker) register() {
	callLeader(b, &kmsg.BrokerRegistrationRequest{
		Version: 4, BrokerID: b.id, ClusterID: clusterID, IncarnationID: b.incarnation, IsMigratingZkBroker: b.mode == flagged,
		Listeners: []kmsg.BrokerRegistrationRequestListener{{Name: listener, Host: "broker", Port: uint16(b.id)}},
		Features:  []kmsg.BrokerRegistrationRequestFeature{{Name: metadata.FeatureMetadataVersion, MinSupportedVersion: int16(level), MaxSupportedVersion: int16(level)}},
		LogDirs:   [][16]byte{{byte(b.id)}},
	}, func(r *kmsg.BrokerRegistrationResponse) {
		if r.ErrorCode == 0 {
			b.epoch = r.BrokerEpoch
			b.fetch()
		}
	})
}

func (b *broker) heartbeat() {
	callLeader(b, &kmsg.BrokerHeartbeatRequest{
		Version: 1, BrokerID: b.id, BrokerEpoch: b.epoch, CurrentMetadataOffset: b.highWatermark - 1, WantShutdown: b.stopAt > 0,
	}, func(r *kmsg.BrokerHeartbeatResponse) {
		switch {
		case r.ErrorCode != 0:
		case r.ShouldShutdown:
			b.stop(0, b.w.upTo(tick))
		default:
			b.unfenced = !r.IsFenced
		}
	})
}

func (b *broker) takeProducerIDs() {
	if b.forwards {
		callLeader(b, &kmsg.AllocateProducerIDsRequest{BrokerID: b.id, BrokerEpoch: b.epoch}, func(*kmsg.AllocateProducerIDsResponse) {})
	} else {
		b.w.ruler.allocate(b.w)
	}
}

// running reports whether the broker serves in the mode that is wanted.
func (b *broker) running() bool {
	if b.life == nil || b.mode != b.wanted || b.stopAt > 0 {
		return false
	}
	registration := b.w.history.image.Broker(b.id)
	return b.mode == unflagged || b.unfenced && registration != nil && registration.IncarnationID == b.incarnation && !registration.Fenced
}

// serves reports whether the broker would answer a client in the mode of a registration, which may be an earlier life's.
func (b *broker) serves(r *metadata.RegisterBrokerRecord) bool {
	return b.life != nil && (r.IsMigratingZkBroker && b.mode == flagged || !r.IsMigratingZkBroker && b.mode == kraft && b.unfenced)
}

// admit is a ZooKeeper-mode broker's check of a KRaft controller's request.
func (b *broker) admit(controllerEpoch int32, brokerEpoch int64) int16 {
	switch {
	case b.epoch < 0 || brokerEpoch < b.epoch:
		return kerr.StaleBrokerEpoch.Code
	case controllerEpoch < b.controllerEpoch:
		return kerr.StaleControllerEpoch.Code
	}
	b.controllerEpoch = controllerEpoch
	return 0
}
