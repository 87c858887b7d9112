package propagator

import (
	"context"

	"github.com/rs/zerolog"

	"kraftbridge/internal/base/wait"
	"kraftbridge/internal/kafka/wire"
	"kraftbridge/metadata"
)

// Config describes one controller epoch.
type Config struct {
	// ControllerEpoch is the value in /controller_epoch, not the log's epoch.
	ControllerID, ControllerEpoch int32
	// First means that the brokers still take one of themselves for the controller; see [delivery.introduce].
	First bool
	// Listener names the brokers' endpoint to dial.
	Listener string
	Dial     func(ctx context.Context, address string) (*wire.Client, error)
	// Notify may be called from any goroutine, but in order for one broker.
	Notify func(Progress)
	Log    zerolog.Logger
}

// Update is one step of the log, of the write-back, or of both.
type Update struct {
	// Delta starts where the last one ended, and must not change afterwards.
	// Of the first, only After counts.
	Delta *metadata.Delta
	// Offset is the end offset of Delta.After.
	Offset int64
	// Written is the newest Image known to be wholly in ZooKeeper.
	Written *metadata.Image
	// Deleting holds replicas to stop and delete although no Delta had them.
	Deleting []*metadata.Partition
}

// Progress is the state of one unfenced ZooKeeper-mode broker.
type Progress struct {
	Broker int32
	// Offset is how far it has answered, bar replicas held back for Written; 0 at first.
	Offset int64
	// Held counts those replicas.
	Held int
	// Problem is empty when all is well, and once the broker is fenced.
	Problem string
	// Deposed means that the broker has heard from a later controller epoch.
	Deposed bool
}

// Link keeps the ZooKeeper-mode brokers up to date.
type Link struct {
	config Config
	limit  int // bytes of partitions in one request

	queue *wait.Queue[Update] // short: dispatch never waits for a broker

	// Owned by dispatch.
	latest  *snapshot
	senders map[int32]*sender
}

// Start returns a Link that works until ctx ends.
func Start(ctx context.Context, config Config) *Link { return start(ctx, config, maxTopicBytes) }

func start(ctx context.Context, config Config, limit int) *Link {
	l := &Link{config: config, limit: limit, senders: map[int32]*sender{}}
	l.queue = wait.NewQueue(func(update Update) { l.dispatch(ctx, update) })
	go l.queue.Serve(ctx)
	return l
}

// Update never blocks. The first one sends every broker its full state.
func (l *Link) Update(update Update) { l.queue.Put(update) }

// dispatch hands an update to every sender. It sees each registration, so a
// broker that ran in KRaft mode meanwhile is never told of stale deletions.
func (l *Link) dispatch(ctx context.Context, update Update) {
	var next *step
	switch image := update.Delta.After; {
	case l.latest == nil:
		l.latest = newSnapshot(format{epoch: l.config.ControllerEpoch, limit: l.limit}, view{image, firstRoster(image)})
	case image != l.latest.image:
		next = newStep(l.latest.view, update.Delta)
		l.latest = newSnapshot(l.latest.format, next.after)
	}
	image, target := l.latest.image, newTarget(l.latest, update.Offset, update.Written)
	for id, s := range l.senders {
		if broker := image.Broker(id); broker == nil || !broker.IsMigratingZkBroker {
			s.stop()
			delete(l.senders, id)
		}
	}
	for broker := range image.Brokers() {
		if !broker.IsMigratingZkBroker {
			continue
		}
		s := l.senders[broker.BrokerID]
		if s == nil {
			s = startSender(ctx, l.config, newPlanner(broker.BrokerID, l.latest.view))
			l.senders[broker.BrokerID] = s
		}
		s.offer(target, next, update.Deleting)
	}
}
