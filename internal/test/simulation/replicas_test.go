package simulation

import (
	"cmp"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/zk/znode"
	"kraftbridge/metadata"
)

// fullRequest is the type of a LeaderAndIsr that omits nothing.
const fullRequest = 2

// replica is a log on a broker's disk.
type replica struct {
	topic metadata.UUID
	// state is nil until this life of the broker has been told one.
	state *metadata.Partition
}

func (b *broker) keys() []metadata.PartitionKey {
	return slices.SortedFunc(maps.Keys(b.replicas), func(a, b metadata.PartitionKey) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Index, b.Index))
	})
}

// drop loses a replica's data, which only a deletion or a reassignment may do.
func (b *broker) drop(key metadata.PartitionKey, why string) {
	if id := b.replicas[key].topic; !b.w.clients.doomed[id] && !b.w.clients.moved[id] {
		b.w.failf(wholeLog, "broker %d loses its log of %s to %s", b.id, key, why)
	}
	delete(b.replicas, key)
}

// become takes a state unless the broker has a later one.
func (b *broker) become(p *metadata.Partition) {
	r := b.replicas[p.Key()]
	if r == nil {
		r = &replica{topic: p.Topic.ID}
		b.replicas[p.Key()] = r
	}
	if r.state == nil || p.LeaderEpoch >= r.state.LeaderEpoch && p.PartitionEpoch >= r.state.PartitionEpoch {
		r.state = p
	}
}

// publish is a KRaft broker's reading of an Image.
func (b *broker) publish(image *metadata.Image) {
	for _, key := range b.keys() {
		if p := image.Partition(b.replicas[key].topic, key.Index); p == nil || !slices.Contains(p.Replicas, b.id) {
			b.drop(key, "an Image that lacks it")
		}
	}
	for p := range image.PartitionsOn(b.id) {
		b.become(p)
	}
}

// obey is a ZooKeeper-mode broker's handling of a KRaft controller's request.
func (b *broker) obey(request kmsg.Request) kmsg.Response {
	switch r := request.(type) {
	case *kmsg.UpdateMetadataRequest:
		code := b.admit(r.ControllerEpoch, r.BrokerEpoch)
		if code == 0 {
			named := r.ControllerID >= 0
			if b.forwards && !named {
				b.w.failf(harmless, "broker %d is told that there is no controller, and drops what it had sent to the last", b.id)
			}
			b.forwards, b.writes = named, b.writes && !named
		}
		return &kmsg.UpdateMetadataResponse{Version: r.Version, ErrorCode: code}
	case *kmsg.StopReplicaRequest:
		code := b.admit(r.ControllerEpoch, r.BrokerEpoch)
		if code == 0 {
			b.stopReplicas(r)
		}
		return &kmsg.StopReplicaResponse{Version: r.Version, ErrorCode: code}
	}
	r := request.(*kmsg.LeaderAndISRRequest)
	response := &kmsg.LeaderAndISRResponse{Version: r.Version, ErrorCode: b.admit(r.ControllerEpoch, r.BrokerEpoch)}
	if response.ErrorCode == 0 {
		b.leaderAndISR(r, response)
	}
	return response
}

func (b *broker) stopReplicas(request *kmsg.StopReplicaRequest) {
	for _, t := range request.Topics {
		for _, p := range t.PartitionStates {
			key := metadata.PartitionKey{Topic: t.Topic, Index: p.Partition}
			if r := b.replicas[key]; r != nil && (r.state == nil || p.LeaderEpoch < 0 || p.LeaderEpoch >= r.state.LeaderEpoch) {
				b.drop(key, "a StopReplica")
			}
		}
	}
}

func (b *broker) leaderAndISR(request *kmsg.LeaderAndISRRequest, response *kmsg.LeaderAndISRResponse) {
	var told []*metadata.Partition
	for _, t := range request.TopicStates {
		for _, p := range t.PartitionStates {
			told = append(told, &metadata.Partition{
				Topic: &metadata.Topic{Name: t.Topic, ID: t.TopicID}, Index: p.Partition, Leader: p.Leader,
				LeaderEpoch: p.LeaderEpoch, PartitionEpoch: p.ZKVersion, ISR: p.ISR, Replicas: p.Replicas,
			})
		}
	}
	b.w.logf("broker %d is told %d replicas, type %d, in controller epoch %d", b.id, len(told), request.Type, request.ControllerEpoch)
	if request.Type == fullRequest {
		for _, key := range b.keys() {
			if !slices.ContainsFunc(told, func(p *metadata.Partition) bool { return p.Key() == key && p.Topic.ID == b.replicas[key].topic }) {
				b.drop(key, "a full LeaderAndIsr that lacks it")
			}
		}
	}
	for _, p := range told {
		r := b.replicas[p.Key()]
		if r != nil && r.topic != p.Topic.ID {
			response.Topics = append(response.Topics, kmsg.LeaderAndISRResponseTopic{
				TopicID: p.Topic.ID, Partitions: []kmsg.LeaderAndISRResponseTopicPartition{{Partition: p.Index, ErrorCode: kerr.InconsistentTopicID.Code}},
			})
			continue
		}
		if r == nil && !b.w.clients.doomed[p.Topic.ID] && b.w.topicNode(p.Topic.Name).ID != p.Topic.ID {
			b.w.failf(bothStores, "broker %d is told to create %s before %s is written", b.id, p.Key(), znode.TopicPath(p.Topic.Name))
		}
		b.become(p)
	}
}

// wantedISR is what a leader makes of its ISR: all that follow it, less one that has fallen behind now and then.
func (w *world) wantedISR(p *metadata.Partition) []int32 {
	isr := slices.Clone(p.ISR)
	for _, id := range p.Replicas {
		r := w.broker(id).replicas[p.Key()]
		switch follows := r != nil && r.state != nil && w.broker(id).stopAt == 0; {
		case id == p.Leader:
		case follows && !slices.Contains(isr, id):
			isr = append(isr, id)
		case !w.clients.quiet && w.oneIn(150):
			isr = slices.DeleteFunc(isr, func(member int32) bool { return member == id })
		}
	}
	return isr
}

func (b *broker) alterPartitions() {
	request := &kmsg.AlterPartitionRequest{Version: 2, BrokerID: b.id, BrokerEpoch: b.epoch}
	var asked []*metadata.Partition
	for _, key := range b.keys() {
		p := b.replicas[key].state
		if p == nil || p.Leader != b.id {
			continue
		}
		if isr := b.w.wantedISR(p); !slices.Equal(isr, p.ISR) {
			asked = append(asked, p)
			request.Topics = append(request.Topics, kmsg.AlterPartitionRequestTopic{TopicID: p.Topic.ID, Partitions: []kmsg.AlterPartitionRequestTopicPartition{
				{Partition: p.Index, LeaderEpoch: p.LeaderEpoch, PartitionEpoch: p.PartitionEpoch, NewISR: isr},
			}})
		}
	}
	if len(asked) == 0 {
		return
	}
	callLeader(b, request, func(response *kmsg.AlterPartitionResponse) {
		for i, t := range response.Topics {
			p, result := *asked[i], t.Partitions[0]
			if r := b.replicas[p.Key()]; result.ErrorCode == 0 && result.LeaderEpoch == p.LeaderEpoch && r != nil && r.state == asked[i] {
				p.ISR, p.PartitionEpoch = result.ISR, result.PartitionEpoch
				b.become(&p)
			}
		}
	})
}
