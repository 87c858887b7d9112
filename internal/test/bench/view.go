package bench

import (
	"encoding/binary"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/metadata"
)

const (
	leaderAndISRVersion   = 7
	updateMetadataVersion = 8
)

// partitionState is what ZooKeeper and the brokers must agree on.
type partitionState struct {
	leaderEpoch int32
	isr         brokerSet
	leader      int8
}

// told is the last word on a partition.
type told struct {
	partitionState
	partitionEpoch, controllerEpoch int32
}

// table is what one kind of request has said, by partition.
type table struct {
	rows []told
	// fresh counts the rows from the current controller epoch, of wanted.
	fresh, wanted int
	// ledBy counts rows by leader.
	ledBy [brokerCount]int
}

func (t *table) put(partition int, news told) {
	old := t.rows[partition]
	if old.controllerEpoch != news.controllerEpoch {
		t.fresh++
	}
	if old.controllerEpoch != 0 && old.leader >= 0 {
		t.ledBy[old.leader]--
	}
	if news.leader >= 0 {
		t.ledBy[news.leader]++
	}
	t.rows[partition] = news
}

// view is all that a simulated broker has been told.
type view struct {
	id                 int32
	shape              Shape
	metadata, replicas table
	controllerEpoch    int32
	// completeAt is when controllerEpoch had sent the full state, and relievedAt
	// when the last of its replicas stopped following the leaving broker.
	completeAt, relievedAt time.Time
}

func newView(id int32, shape Shape) view {
	n := shape.partitions()
	v := view{id: id, shape: shape, controllerEpoch: oldEpoch, metadata: table{rows: make([]told, n), wanted: n}, replicas: table{rows: make([]told, n)}}
	// Writing every row now keeps page faults out of the timed part.
	clear(v.metadata.rows)
	clear(v.replicas.rows)
	for p := range n {
		if replicaSet(p).has(id) {
			v.replicas.wanted++
		}
	}
	return v
}

// take applies a controller's request and returns the body of the response.
func (v *view) take(key kmsg.Key, version int16, body []byte) ([]byte, error) {
	r := &kbin.Reader{Src: body}
	r.Int32() // the controller's id
	if key != kmsg.StopReplica || version > 3 {
		r.Bool() // whether it is a KRaft controller
	}
	epoch := r.Int32()
	r.Int64() // the broker's epoch
	response := kbin.AppendInt16(nil, 0)
	switch {
	case epoch < v.controllerEpoch && key == kmsg.UpdateMetadata:
		return append(kbin.AppendInt16(nil, kerr.StaleControllerEpoch.Code), 0), nil
	case epoch < v.controllerEpoch:
		return append(kbin.AppendCompactArrayLen(kbin.AppendInt16(nil, kerr.StaleControllerEpoch.Code), 0), 0), nil
	case epoch > v.controllerEpoch:
		v.controllerEpoch, v.metadata.fresh, v.replicas.fresh, v.completeAt = epoch, 0, 0, time.Time{}
	}
	var err error
	following := v.replicas.ledBy[leavingBroker] > 0
	switch {
	case key == kmsg.UpdateMetadata && version == updateMetadataVersion:
		_, err = v.takeTopics(r, false, nil)
	case key == kmsg.LeaderAndISR && version == leaderAndISRVersion:
		r.Int8() // the type
		response, err = v.takeTopics(r, true, response)
	default:
		err = fmt.Errorf("no change here calls for %s v%d", key.Name(), version)
	}
	if v.completeAt.IsZero() && v.metadata.fresh == v.metadata.wanted && v.replicas.fresh == v.replicas.wanted {
		v.completeAt = time.Now()
	}
	if following && v.replicas.ledBy[leavingBroker] == 0 {
		v.relievedAt = time.Now()
	}
	return append(response, 0), err
}

// takeTopics reads the topics of an UpdateMetadata, or of a LeaderAndIsr, whose response lists every partition.
func (v *view) takeTopics(r *kbin.Reader, replicas bool, response []byte) ([]byte, error) {
	topics := r.CompactArrayLen()
	response = kbin.AppendCompactArrayLen(response, int(topics))
	for range topics {
		name, id := r.UnsafeCompactString(), metadata.UUID(r.Uuid())
		topic := int(binary.BigEndian.Uint32(id[12:]))
		if topic >= v.shape.Topics || id != topicID(topic) || name != topicName(topic) {
			return nil, fmt.Errorf("there is no topic %q with id %s", name, id)
		}
		count := r.CompactArrayLen()
		if replicas {
			response = kbin.AppendCompactArrayLen(append(response, id[:]...), int(count))
		}
		for range count {
			index, err := v.takePartition(r, topic, replicas)
			if err != nil {
				return nil, fmt.Errorf("%s-%d %w", name, index, err)
			}
			if replicas {
				response = append(kbin.AppendInt32(response, index), 0, 0, 0) // no error, no tags
			}
		}
		if kmsg.SkipTags(r); replicas {
			response = append(response, 0)
		}
	}
	if !r.Ok() {
		return nil, kbin.ErrNotEnoughData
	}
	return response, nil
}

func (v *view) takePartition(r *kbin.Reader, topic int, replica bool) (int32, error) {
	index := r.Int32()
	r.Int32() // the epoch of the controller that chose the leader
	leader, leaderEpoch, isr, partitionEpoch, replicas := r.Int32(), r.Int32(), readBrokers(r), r.Int32(), readBrokers(r)
	readBrokers(r) // offline, or adding
	t := &v.metadata
	if replica {
		readBrokers(r) // removing
		r.Span(2)      // whether it is new, and its recovery state
		t = &v.replicas
	}
	if r.Uvarint() != 0 || !r.Ok() || index < 0 || int(index) >= v.shape.PerTopic {
		return index, fmt.Errorf("is malformed, or beyond the topic's %d partitions", v.shape.PerTopic)
	}
	p := topic*v.shape.PerTopic + int(index)
	switch {
	case replicas != replicaSet(p) || replica && !replicas.has(v.id):
		return index, fmt.Errorf("has the wrong replicas for this broker: %012b", replicas)
	case leader < 0 || isr&^replicas != 0 || !isr.has(leader):
		return index, fmt.Errorf("has leader %d and ISR %012b", leader, isr)
	case leaderEpoch < t.rows[p].leaderEpoch:
		return index, fmt.Errorf("went back from leader epoch %d to %d", t.rows[p].leaderEpoch, leaderEpoch)
	}
	t.put(p, told{partitionState{leaderEpoch, isr, int8(leader)}, partitionEpoch, v.controllerEpoch})
	return index, nil
}

func readBrokers(r *kbin.Reader) (set brokerSet) {
	for range r.CompactArrayLen() {
		set |= 1 << r.Uint32()
	}
	return set
}

// agrees compares the view with ZooKeeper's states.
func (v *view) agrees(states []partitionState) error {
	for p, want := range states {
		if got := v.metadata.rows[p].partitionState; got != want {
			return fmt.Errorf("UpdateMetadata told broker %d %+v, and %s has %+v", v.id, got, v.shape.statePath(p), want)
		}
		if got := v.replicas.rows[p].partitionState; got != want && replicaSet(p).has(v.id) {
			return fmt.Errorf("LeaderAndIsr told broker %d %+v, and %s has %+v", v.id, got, v.shape.statePath(p), want)
		}
	}
	return nil
}
