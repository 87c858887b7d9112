package propagator

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"kraftbridge/internal/base/wait"
	"kraftbridge/internal/kafka/wire"
	"kraftbridge/metadata"
)

const (
	testControllerEpoch = 7
	testPatience        = time.Minute
)

// cluster is a metadata log, a Link and the simulated brokers behind it.
type cluster struct {
	t       require.TestingT
	image   *metadata.Image
	offset  int64
	topics  byte
	brokers map[int32]*simulatedBroker
	link    *Link
	// lagging keeps Written where it is.
	lagging     bool
	inZooKeeper *metadata.Image

	mu       sync.Mutex
	progress map[int32]Progress
	changed  chan struct{}
}

func newCluster(t require.TestingT, brokers int32) *cluster {
	c := &cluster{
		t: t, image: metadata.Empty(), brokers: map[int32]*simulatedBroker{},
		progress: map[int32]Progress{}, changed: make(chan struct{}, 1),
	}
	c.apply(&metadata.FeatureLevelRecord{Name: metadata.FeatureMetadataVersion, Level: int16(metadata.LevelLastWithZK)})
	for id := int32(1); id <= brokers; id++ {
		c.brokers[id] = newSimulatedBroker(id)
		c.register(id, true)
	}
	return c
}

func (c *cluster) config() Config {
	return Config{
		ControllerID: 3000, ControllerEpoch: testControllerEpoch, Listener: "internal", Log: zerolog.Nop(),
		Dial: func(_ context.Context, address string) (*wire.Client, error) {
			_, port, _ := net.SplitHostPort(address)
			id, err := strconv.Atoi(port)
			return c.brokers[int32(id)].dial(), err
		},
		Notify: func(p Progress) {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.progress[p.Broker] = p
			wait.Wake(c.changed)
		},
	}
}

func (c *cluster) start(ctx context.Context, deleting ...*metadata.Partition) {
	c.link = Start(ctx, c.config())
	c.first(deleting...)
}

func (c *cluster) first(deleting ...*metadata.Partition) {
	c.tell(&metadata.Delta{After: c.image}, deleting...)
}

func (c *cluster) tell(delta *metadata.Delta, deleting ...*metadata.Partition) {
	if !c.lagging {
		c.inZooKeeper = c.image
	}
	c.link.Update(Update{Delta: delta, Offset: c.offset, Written: c.inZooKeeper, Deleting: deleting})
}

func (c *cluster) apply(records ...metadata.Record) {
	b := c.image.Edit()
	require.NoError(c.t, b.Replay(records...))
	delta := b.Delta()
	c.image, c.offset = delta.After, c.offset+1
	if c.link != nil {
		c.tell(delta)
	}
}

// catchUp ends the lag of Written.
func (c *cluster) catchUp() {
	c.lagging, c.offset = false, c.offset+1
	c.tell(&metadata.Delta{After: c.image})
}

// register restarts a broker, unfenced. Its port is its id.
func (c *cluster) register(id int32, zooKeeperMode bool) {
	c.brokers[id].restart(c.offset)
	c.apply(&metadata.RegisterBrokerRecord{
		BrokerID: id, IsMigratingZkBroker: zooKeeperMode, BrokerEpoch: c.offset,
		Endpoints: []metadata.Endpoint{{Name: "EXTERNAL", Host: "localhost"}, {Name: "INTERNAL", Host: "localhost", Port: uint16(id)}},
	})
}

func (c *cluster) fence(id int32, fenced bool) {
	record := &metadata.BrokerRegistrationChangeRecord{BrokerID: id, BrokerEpoch: c.image.Broker(id).BrokerEpoch, Fenced: metadata.Unfence}
	if fenced {
		record.Fenced = metadata.Fence
	}
	c.apply(record)
}

func (c *cluster) topicRecords(name string, assignments ...[]int32) []metadata.Record {
	c.topics++
	id := metadata.UUID{0: 1, 15: c.topics}
	records := []metadata.Record{&metadata.TopicRecord{Name: name, TopicID: id}}
	for i, replicas := range assignments {
		records = append(records, &metadata.PartitionRecord{TopicID: id, PartitionID: int32(i), Replicas: replicas, ISR: replicas, Leader: replicas[0]})
	}
	return records
}

func (c *cluster) create(name string, assignments ...[]int32) {
	c.apply(c.topicRecords(name, assignments...)...)
}

func (c *cluster) remove(name string) {
	c.apply(&metadata.RemoveTopicRecord{TopicID: c.image.Topic(name).ID})
}

// move gives partition 0 new replicas, and the first of them for its leader.
func (c *cluster) move(name string, replicas ...int32) {
	c.apply(&metadata.PartitionChangeRecord{
		TopicID: c.image.Topic(name).ID, Replicas: replicas, ISR: replicas, Leader: replicas[0], LeaderRecoveryState: metadata.NoRecoveryChange,
	})
}

func first(topic string) metadata.PartitionKey { return metadata.PartitionKey{Topic: topic} }

// preload gives the brokers the logs that they had under an earlier controller.
func (c *cluster) preload() {
	for p := range c.image.Partitions() {
		for _, id := range p.Replicas {
			c.brokers[id].logs[p.Key()] = &simulatedLog{id: p.Topic.ID}
		}
	}
}

func (c *cluster) await(id int32, reached func(Progress) bool) Progress {
	for deadline := time.After(testPatience); ; {
		c.mu.Lock()
		p := c.progress[id]
		c.mu.Unlock()
		if reached(p) {
			return p
		}
		select {
		case <-c.changed:
		case <-deadline:
			require.FailNow(c.t, fmt.Sprintf("broker %d is stuck at %+v, with the log at %d", id, p, c.offset))
		}
	}
}

// settle waits for the given brokers, or all that are sent to. The second
// offset is answered only after whatever trailed the first.
func (c *cluster) settle(ids ...int32) {
	if len(ids) == 0 {
		ids = c.commanded()
	}
	for range 2 {
		c.apply()
		for _, id := range ids {
			c.await(id, func(p Progress) bool { return p.Offset == c.offset })
		}
	}
}

func (c *cluster) commanded() (ids []int32) {
	for broker := range c.image.Brokers() {
		if broker.IsMigratingZkBroker && !broker.Fenced {
			ids = append(ids, broker.BrokerID)
		}
	}
	return ids
}

// converge settles, and checks that every broker that is sent to agrees with the log.
func (c *cluster) converge() {
	c.settle()
	live := map[int32]bool{}
	for broker := range c.image.Brokers() {
		if !broker.Fenced {
			live[broker.BrokerID] = true
		}
	}
	for p := range c.image.Partitions() {
		live[p.Leader] = true
	}
	for _, id := range c.commanded() {
		require.Equal(c.t, Progress{Broker: id, Offset: c.offset}, c.await(id, func(Progress) bool { return true }))
		c.check(c.brokers[id], live)
	}
}

func (c *cluster) check(b *simulatedBroker, live map[int32]bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	require.Equal(c.t, live, b.live)
	require.Len(c.t, b.cache, c.image.PartitionCount())
	require.Len(c.t, b.logs, len(slices.Collect(c.image.PartitionsOn(b.id))))
	for p := range c.image.Partitions() {
		want, cached := fmt.Sprint(p.Topic.ID, p.Leader, p.LeaderEpoch, p.PartitionEpoch, p.ISR, p.Replicas), b.cache[p.Key()]
		require.Equal(c.t, want, fmt.Sprint(b.topicIDs[p.Topic.Name], cached.Leader, cached.LeaderEpoch, cached.ZKVersion, cached.ISR, cached.Replicas))
		offline := slices.DeleteFunc(slices.Clone(p.Replicas), func(id int32) bool { return live[id] })
		require.ElementsMatch(c.t, offline, cached.OfflineReplicas)
		if slices.Contains(p.Replicas, b.id) {
			log := b.logs[p.Key()]
			require.True(c.t, log != nil && log.state != nil, "broker %d has no role in %s", b.id, p.Key())
			require.Equal(c.t, want, fmt.Sprint(log.id, log.state.Leader, log.state.LeaderEpoch, log.state.ZKVersion, log.state.ISR, log.state.Replicas))
		}
	}
}
