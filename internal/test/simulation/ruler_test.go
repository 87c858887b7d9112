package simulation

import (
	"fmt"
	"slices"
	"time"

	"kraftbridge/internal/zk/znode"
	"kraftbridge/metadata"
	"kraftbridge/zktree"
)

// ruler is the simulated controller of the ZooKeeper era: a broker that wins /controller.
type ruler struct {
	broker *broker
	life   *life
	// fence is the version of /controller_epoch, on which all its writes depend.
	epoch, fence int32
	stirred      bool
	// resignsAt is when it gets to the news that /controller is no longer its own, or 0 before that.
	resignsAt time.Duration
}

// reigns reports whether b takes itself for the controller.
func (r *ruler) reigns(b *broker) bool {
	return r.broker == b && b.life != nil && b.life == r.life && (r.resignsAt == 0 || b.w.now < r.resignsAt)
}

// noteClaim follows a node's write to /controller. Now and then the news waits behind other work for longer than a takeover does.
func (r *ruler) noteClaim(w *world) {
	if r.resignsAt == 0 {
		r.resignsAt = w.now + 1 + w.upTo(pick(&w.clock, 20*ms, 20*ms, 20*ms, time.Second))
		if w.faults.budget > 0 && w.oneIn(30) {
			r.resignsAt += 32 * time.Second
			w.prolong(&w.faults.end, 32*time.Second)
		}
	}
	if r.life == nil || !r.reigns(r.broker) || r.holds(w) {
		return
	}
	if named := w.marker().Deposed; named == nil || *named != r.broker.id {
		w.failf(fitToRun, "broker %d is fenced before it has resigned, and nothing names it", r.broker.id)
	}
	r.resignsAt, r.life.interrupted = w.now, true
}

// stir has it look at the cluster soon.
func (r *ruler) stir(w *world) {
	if !r.stirred {
		r.stirred = true
		w.after(w.upTo(tick), func() {
			r.stirred = false
			r.rule(w)
		})
	}
}

func (r *ruler) holds(w *world) bool {
	return r.life != nil && w.zk.node(znode.ControllerEpochPath).Version == r.fence && w.zk.has(znode.ControllerPath)
}

func (r *ruler) active(w *world) bool { return w.zk.up() && r.holds(w) && r.reigns(r.broker) }

func (w *world) inZooKeeper(id int32) bool { return w.zk.has(znode.BrokerPath(id)) }

func (r *ruler) elect(w *world) {
	b := pick(&w.clock, w.brokers...)
	if b.life == nil || b.mode == kraft {
		r.stir(w)
		return
	}
	epoch := w.controllerEpoch()
	w.zk.Set(znode.ControllerEpochPath, fmt.Append(nil, epoch+1))
	w.zk.Put(zktree.Node{Path: znode.ControllerPath, Ephemeral: true, Data: fmt.Appendf(nil, `{"version":1,"brokerid":%d}`, b.id)})
	r.broker, r.life, r.resignsAt, r.epoch, r.fence = b, b.life, 0, epoch+1, w.zk.node(znode.ControllerEpochPath).Version
	w.logf("broker %d is elected in controller epoch %d", b.id, r.epoch)
	w.commands(controllerID{node: b.id}, r.epoch)
}

func (r *ruler) rule(w *world) {
	switch {
	case !w.zk.up():
		r.stir(w)
		return
	case !w.zk.has(znode.ControllerPath):
		r.elect(w)
	}
	if !r.active(w) {
		return
	}
	for _, b := range w.brokers {
		if b.life == nil || b.mode == kraft {
			continue
		}
		if b.controllerEpoch > r.epoch {
			w.failf(oneController, "broker %d has heard controller epoch %d, and refuses the elected one, %d", b.id, b.controllerEpoch, r.epoch)
		}
		b.controllerEpoch, b.forwards, b.writes = r.epoch, false, true
	}
	for _, name := range w.zk.children(znode.TopicsPath) {
		if w.zk.has(znode.DeletionPath(name)) {
			r.deleteTopic(w, name)
			continue
		}
		topic := w.topicNode(name)
		for _, index := range topic.Indexes() {
			r.rulePartition(w, name, topic, index)
		}
	}
}

func (w *world) topicNode(name string) znode.Topic {
	topic, _ := znode.DecodeTopic(w.zk.node(znode.TopicPath(name)).Data)
	return topic
}

// deleteTopic takes its time, so that a takeover may find it half done.
func (r *ruler) deleteTopic(w *world, name string) {
	if !w.oneIn(4) {
		r.stir(w)
		return
	}
	for _, b := range w.brokers {
		if b.life == nil {
			return
		}
		for _, key := range b.keys() {
			if key.Topic == name {
				b.drop(key, "a deletion marker")
			}
		}
	}
	w.zk.Remove(znode.TopicPath(name))
	w.zk.Remove(topicConfigPath(name))
	w.zk.Remove(znode.DeletionPath(name))
}

func (r *ruler) rulePartition(w *world, name string, topic znode.Topic, index int32) {
	a, node := topic.Partitions[index], w.zk.node(znode.StatePath(name, index))
	state, _, _ := znode.DecodeState(node.Data)
	if node.Err != nil {
		state, node.Version = znode.State{Leader: -1, LeaderEpoch: -1, ISR: a.Replicas}, -1
	}
	if state.ControllerEpoch > r.epoch {
		w.failf(fitToRun, "%s has controller epoch %d, so the controller of epoch %d leaves it alone", node.Path, state.ControllerEpoch, r.epoch)
	}
	p := &metadata.Partition{
		Topic: &metadata.Topic{Name: name, ID: topic.ID}, Index: index, Replicas: a.Replicas,
		Leader: state.Leader, LeaderEpoch: state.LeaderEpoch, PartitionEpoch: node.Version, ISR: state.ISR,
	}
	for _, id := range a.Replicas {
		if held := w.broker(id).replicas[p.Key()]; held != nil && held.topic == topic.ID && held.state != nil &&
			(held.state.PartitionEpoch > p.PartitionEpoch || held.state.LeaderEpoch > p.LeaderEpoch) {
			w.failf(fitToRun, "%s has version %d, and broker %d is at partition epoch %d", node.Path, node.Version, id, held.state.PartitionEpoch)
		}
	}
	if staying := without(a.Replicas, a.Removing); len(a.Adding) > 0 && len(without(staying, p.ISR)) == 0 {
		p.Replicas, topic.Partitions[index] = staying, znode.Assignment{Replicas: staying}
		w.zk.Set(znode.TopicPath(name), topic.Encode())
	}
	if w.nextState(p) {
		p.PartitionEpoch++
		w.zk.Set(node.Path, znode.StateOf(p, r.epoch).Encode())
	}
	r.tell(w, p)
}

// nextState makes the controller's change, or else the one that the leader asks for.
func (w *world) nextState(p *metadata.Partition) (changed bool) {
	live := slices.DeleteFunc(slices.Clone(p.ISR), func(id int32) bool { return !w.inZooKeeper(id) || !slices.Contains(p.Replicas, id) })
	switch {
	case len(live) == 0 && p.Leader < 0 && p.LeaderEpoch >= 0:
		return false
	case len(live) == 0:
		p.Leader = -1
	case !slices.Contains(live, p.Leader):
		p.Leader, p.ISR = live[0], live
	case len(live) < len(p.ISR):
		p.ISR = live
	default:
		before := p.ISR
		p.ISR = w.wantedISR(p)
		return !slices.Equal(before, p.ISR)
	}
	p.LeaderEpoch++
	return true
}

func (r *ruler) tell(w *world, p *metadata.Partition) {
	for _, b := range w.brokers {
		if b.life == nil || b.mode == kraft {
			continue
		}
		hosts := slices.Contains(p.Replicas, b.id)
		if held := b.replicas[p.Key()]; held != nil && (!hosts || held.topic != p.Topic.ID) {
			b.drop(p.Key(), "ZooKeeper's assignment")
		}
		if hosts {
			if b.replicas[p.Key()] == nil || b.replicas[p.Key()].state == nil {
				r.stir(w) // it will catch up
			}
			b.become(p)
		}
	}
}

func (r *ruler) allocate(w *world) {
	if r.active(w) {
		start := w.reservedIDs()
		w.zk.Set(znode.ProducerIDsPath, znode.EncodeProducerIDs(start+1000))
		w.issued(start, start+1000)
	}
}

func without(list, others []int32) []int32 {
	return slices.DeleteFunc(slices.Clone(list), func(id int32) bool { return slices.Contains(others, id) })
}
