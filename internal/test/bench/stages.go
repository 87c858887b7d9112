package bench

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/kafka/wire"
	"kraftbridge/testenv"
)

const (
	smallChanges = 200
	changePoll   = 200 * time.Microsecond
)

// startBrokers gives every broker a new incarnation.
func (r *run) startBrokers(ctx context.Context, zooKeeperMode bool) {
	ctx, r.stopBrokers = context.WithCancel(ctx)
	for _, b := range r.brokers {
		go b.live(ctx, r.addresses(), zooKeeperMode)
	}
}

// startChurn changes metadata until the claim. The function that it returns waits for that.
func (r *run) startChurn(ctx context.Context) func() map[int]int32 {
	done := make(chan map[int]int32, 1)
	go func() {
		epochs, err := r.zooKeeper.churn(ctx)
		if err != nil {
			r.fail(err)
		}
		done <- epochs
	}()
	return func() map[int]int32 { return <-done }
}

// awaitFullState returns when the last broker had its full state from a controller epoch above the given one.
func (r *run) awaitFullState(ctx context.Context, above int32) (last time.Time, err error) {
	err = r.awaitBrokers(ctx, "the brokers' full state", r.brokers, func(b *broker) bool {
		last = later(last, b.completeAt)
		return b.controllerEpoch > above && !b.completeAt.IsZero()
	})
	return last, err
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// awaitAgreement waits until brokers hold exactly what ZooKeeper does.
func (r *run) awaitAgreement(ctx context.Context, brokers []*broker) (states []partitionState, zxid int64, err error) {
	err = r.await(ctx, "the brokers to agree with ZooKeeper", func() (err error) {
		if err := r.awaitQuiet(ctx); err != nil {
			return err
		}
		if states, zxid, err = r.zooKeeper.states(ctx); err != nil {
			return testenv.Permanent(err)
		}
		for _, b := range brokers {
			if err := b.inspect(func() error { return b.agrees(states) }); err != nil {
				return err
			}
		}
		return nil
	})
	return states, zxid, err
}

// measureTakeover times a takeover that has been set off, and checks that it lost none of the old controller's changes.
func (r *run) measureTakeover(ctx context.Context, churned func() map[int]int32) error {
	done, err := r.awaitFullState(ctx, oldEpoch)
	if err != nil {
		return err
	}
	claimed, err := r.zooKeeper.claimedAt(ctx)
	if err != nil {
		return err
	}
	r.record(takeoverGap, done.Sub(claimed).Seconds())
	states, _, err := r.awaitAgreement(ctx, r.brokers)
	if err != nil {
		return err
	}
	for p, epoch := range churned() {
		if states[p].leaderEpoch < epoch {
			return fmt.Errorf("the takeover lost a write: %s had leader epoch %d, and has %d", r.Shape.statePath(p), epoch, states[p].leaderEpoch)
		}
	}
	return nil
}

// leader is the node that answers the next heartbeat.
func (r *run) leader(ctx context.Context) (*testenv.Server, error) {
	var address string
	asked := time.Now()
	err := r.await(ctx, "a heartbeat", func() error {
		for _, b := range r.brokers {
			if s := b.stands(); s.heardAt.After(asked) {
				address = s.controller
				return nil
			}
		}
		return errors.New("no node answers")
	})
	if err != nil {
		return nil, err
	}
	return r.nodes[slices.Index(r.addresses(), address)], nil
}

func (r *run) dialLeader(ctx context.Context) (*wire.Client, error) {
	leader, err := r.leader(ctx)
	if err != nil {
		return nil, err
	}
	return dial(leader.Addr)
}

// isrChange is a leader's request to drop one follower from the ISR, or to take it back.
type isrChange struct {
	partition int
	told
}

func (r *run) currentState(partition int) isrChange {
	b := r.brokers[replicasOf(partition)[0]]
	b.mu.Lock()
	defer b.mu.Unlock()
	return isrChange{partition, b.replicas.rows[partition]}
}

// toggle sends changes, all of one leader, and brings them up to date.
func (r *run) toggle(ctx context.Context, client *wire.Client, changes []isrChange) error {
	leader := r.brokers[changes[0].leader]
	request := &kmsg.AlterPartitionRequest{Version: 2, BrokerID: leader.id, BrokerEpoch: leader.stands().epoch}
	for i := range changes {
		c := &changes[i]
		replicas := replicasOf(c.partition)
		c.isr ^= setOf(replicas[slices.IndexFunc(replicas[:], func(id int32) bool { return id != leader.id })])
		if id := topicID(c.partition / r.Shape.PerTopic); i == 0 || request.Topics[len(request.Topics)-1].TopicID != id {
			request.Topics = append(request.Topics, kmsg.AlterPartitionRequestTopic{TopicID: id})
		}
		topic := &request.Topics[len(request.Topics)-1]
		topic.Partitions = append(topic.Partitions, kmsg.AlterPartitionRequestTopicPartition{
			Partition: int32(c.partition % r.Shape.PerTopic), LeaderEpoch: c.leaderEpoch, PartitionEpoch: c.partitionEpoch,
			NewISR: slices.DeleteFunc(replicas[:], func(id int32) bool { return !c.isr.has(id) }),
		})
	}
	reply, err := client.Do(ctx, request)
	if err != nil {
		return err
	}
	response := reply.(*kmsg.AlterPartitionResponse)
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
				return err
			}
			changes[0].leaderEpoch, changes[0].partitionEpoch = p.LeaderEpoch, p.PartitionEpoch
			changes = changes[1:]
		}
	}
	return kerr.ErrorForCode(response.ErrorCode)
}

// measureSmallChange times ISR changes, one at a time, from the request until ZooKeeper shows it.
func (r *run) measureSmallChange(ctx context.Context) error {
	client, err := r.dialLeader(ctx)
	if err != nil {
		return err
	}
	defer client.Close()
	var times sample
	count := min(smallChanges/2, r.Shape.partitions())
	for i := range count {
		change := []isrChange{r.currentState(i * r.Shape.partitions() / count)}
		for range 2 { // out of the ISR, and back in
			start := time.Now()
			if err := r.toggle(ctx, client, change); err != nil {
				return fmt.Errorf("change an ISR: %w", err)
			}
			if err := r.awaitISR(ctx, change[0]); err != nil {
				return err
			}
			times = append(times, time.Since(start).Seconds()*1000)
		}
	}
	slices.Sort(times)
	r.record(smallChange, times.median())
	return nil
}

func (r *run) awaitISR(ctx context.Context, change isrChange) error {
	for ; ; time.Sleep(changePoll) {
		node, err := r.zooKeeper.get(ctx, r.Shape.statePath(change.partition))
		if err != nil {
			return err
		}
		if state, err := decodeState(node); err != nil || state.isr == change.isr {
			return err
		}
	}
}

func (r *run) controllerEpoch() int32 {
	b := r.brokers[leavingBroker+1]
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.controllerEpoch
}

func (r *run) measureFailover(ctx context.Context) error {
	leader, err := r.leader(ctx)
	if err := errors.Join(err, r.notePeakMemory(ctx)); err != nil {
		return err
	}
	epoch, killed := r.controllerEpoch(), time.Now()
	leader.Kill()
	done, err := r.awaitFullState(ctx, epoch)
	if err != nil {
		return err
	}
	claimed, err := r.zooKeeper.claimedAt(ctx)
	if err != nil {
		return err
	}
	r.record(failoverGap, done.Sub(killed).Seconds())
	r.record(failoverFromClaim, done.Sub(claimed).Seconds())
	_, _, err = r.awaitAgreement(ctx, r.brokers)
	return err
}

func (r *run) measureShutdown(ctx context.Context) error {
	sampling, stop := context.WithCancel(ctx)
	defer stop()
	sampled := make(chan []zxidSample, 1)
	go func() { sampled <- r.zooKeeper.sampleZxids(sampling) }()

	leaving, others := r.brokers[leavingBroker], r.brokers[leavingBroker+1:]
	asked := time.Now()
	close(leaving.leave)
	told := asked
	err := r.awaitBrokers(ctx, "the shutdown", r.brokers, func(b *broker) bool {
		if b == leaving {
			return !b.grantedAt.IsZero()
		}
		told = later(told, b.relievedAt)
		return b.replicas.ledBy[leavingBroker] == 0
	})
	if err != nil {
		return err
	}
	_, zxid, err := r.awaitAgreement(ctx, others)
	if stop(); err != nil {
		return err
	}
	samples := <-sampled
	written := slices.IndexFunc(samples, func(s zxidSample) bool { return s.zxid >= zxid })
	if written < 0 {
		return fmt.Errorf("ZooKeeper never reported zxid %#x", zxid)
	}
	r.record(shutdownDone, later(told, samples[written].at).Sub(asked).Seconds())
	r.record(shutdownTold, told.Sub(asked).Seconds())
	r.record(shutdownGranted, leaving.stands().grantedAt.Sub(asked).Seconds())
	return nil
}

// countUpsets records what nobody asked for. The takeover and the failover each take one controller epoch.
func (r *run) countUpsets(ctx context.Context) error {
	fenced := 0
	for _, b := range r.brokers {
		fenced += b.stands().fencings
	}
	r.record(fencings, float64(fenced))
	r.record(elections, float64(r.controllerEpoch()-oldEpoch-2))
	return r.notePeakMemory(ctx)
}
