package propagator

import (
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/kafka/wire"
	"kraftbridge/internal/test/wiretest"
	"kraftbridge/metadata"
)

// simulatedBroker models what a ZooKeeper-mode broker does with a controller's
// requests. It is a reading of Kafka, not Kafka: kafka_test.go has the real one.
type simulatedBroker struct {
	mu sync.Mutex
	id int32
	// before362 refuses a leader epoch that it already has.
	before362 bool
	// intercept may answer a request itself. It may block, and runs unlocked.
	intercept func(kmsg.Request) (code int16, err error)
	// loseReply hangs up after applying a request.
	loseReply func() bool

	epoch           int64
	controllerEpoch int32
	live            map[int32]bool
	topicIDs        map[string]metadata.UUID
	cache           map[metadata.PartitionKey]kmsg.UpdateMetadataRequestTopicPartition
	logs            map[metadata.PartitionKey]*simulatedLog

	requests []string
	named    []naming
	strays   []metadata.PartitionKey
	erased   []metadata.PartitionKey // consumer offsets
	// onCreate and onDelete see logs come and go.
	onCreate, onDelete func(metadata.PartitionKey, metadata.UUID)
}

// naming is the controller of an UpdateMetadata.
type naming struct {
	controller int32
	at         time.Time
}

type simulatedLog struct {
	id    metadata.UUID
	state *kmsg.LeaderAndISRRequestTopicPartition // nil until it has a role
	isNew bool
}

func newSimulatedBroker(id int32) *simulatedBroker {
	nothing := func(metadata.PartitionKey, metadata.UUID) {}
	b := &simulatedBroker{id: id, logs: map[metadata.PartitionKey]*simulatedLog{}, onCreate: nothing, onDelete: nothing}
	b.restart(0)
	return b
}

func (b *simulatedBroker) restart(epoch int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.epoch, b.controllerEpoch, b.live = epoch, 0, nil
	b.topicIDs, b.cache = map[string]metadata.UUID{}, map[metadata.PartitionKey]kmsg.UpdateMetadataRequestTopicPartition{}
	for _, log := range b.logs {
		log.state = nil
	}
}

func (b *simulatedBroker) dial() *wire.Client {
	client, server := net.Pipe()
	go func() {
		defer server.Close()
		wiretest.Converse(server, b.answer)
	}()
	return wire.NewClient(client, "test")
}

func (b *simulatedBroker) answer(header wire.Header, body []byte) kmsg.Response {
	request := kmsg.RequestForKey(header.Key)
	request.SetVersion(header.Version)
	if header.Key == kmsg.StopReplica.Int16() {
		// kmsg expects the flag after the controller epoch.
		body = slices.Concat(body[:4], body[5:9], body[4:5], body[9:])
	}
	if err := request.ReadFrom(body); err != nil {
		panic(err)
	}
	var code int16
	if b.intercept != nil {
		var err error
		if code, err = b.intercept(request); err != nil {
			return nil
		}
	}
	response := b.handle(request, code)
	if b.loseReply != nil && b.loseReply() {
		return nil
	}
	return response
}

func (b *simulatedBroker) handle(request kmsg.Request, code int16) kmsg.Response {
	b.mu.Lock()
	defer b.mu.Unlock()
	admit := func(kraft bool, controllerEpoch int32, brokerEpoch int64) int16 {
		switch {
		case code != 0:
			return code
		case !kraft || brokerEpoch < b.epoch:
			return kerr.StaleBrokerEpoch.Code
		case controllerEpoch < b.controllerEpoch:
			return kerr.StaleControllerEpoch.Code
		}
		b.controllerEpoch = controllerEpoch
		return 0
	}
	switch r := request.(type) {
	case *kmsg.UpdateMetadataRequest:
		response := &kmsg.UpdateMetadataResponse{Version: r.Version, ErrorCode: admit(r.IsKRaftController, r.ControllerEpoch, r.BrokerEpoch)}
		if response.ErrorCode == 0 {
			b.updateMetadata(r)
			b.named = append(b.named, naming{r.ControllerID, time.Now()})
		}
		return response
	case *kmsg.StopReplicaRequest:
		response := &kmsg.StopReplicaResponse{Version: r.Version, ErrorCode: admit(r.IsKRaftController, r.ControllerEpoch, r.BrokerEpoch)}
		if response.ErrorCode == 0 {
			b.stopReplica(r, response)
		}
		return response
	}
	r := request.(*kmsg.LeaderAndISRRequest)
	response := &kmsg.LeaderAndISRResponse{Version: r.Version, ErrorCode: admit(r.IsKRaftController, r.ControllerEpoch, r.BrokerEpoch)}
	if response.ErrorCode == 0 {
		b.leaderAndISR(r, response)
	}
	return response
}

func (b *simulatedBroker) updateMetadata(r *kmsg.UpdateMetadataRequest) {
	var kind requestType
	r.UnknownTags.Each(func(_ uint32, value []byte) { kind = requestType(value[0]) })
	b.requests = append(b.requests, fmt.Sprint("UpdateMetadata ", kind))
	b.live = map[int32]bool{}
	for _, broker := range r.LiveBrokers {
		b.live[broker.ID] = true
	}
	listed := map[metadata.UUID]bool{}
	for _, t := range r.TopicStates {
		listed[t.TopicID] = true
	}
	for key := range b.cache {
		if kind == full && !listed[b.topicIDs[key.Topic]] {
			delete(b.cache, key)
			b.erased = append(b.erased, key)
		}
	}
	for _, t := range r.TopicStates {
		b.topicIDs[t.Topic] = t.TopicID
		for _, p := range t.PartitionStates {
			key := metadata.PartitionKey{Topic: t.Topic, Index: p.Partition}
			if b.cache[key] = p; p.Leader == duringDelete {
				delete(b.cache, key)
				b.erased = append(b.erased, key)
			}
		}
	}
}

func (b *simulatedBroker) stopReplica(r *kmsg.StopReplicaRequest, response *kmsg.StopReplicaResponse) {
	b.requests = append(b.requests, "StopReplica")
	for _, t := range r.Topics {
		for _, p := range t.PartitionStates {
			key := metadata.PartitionKey{Topic: t.Topic, Index: p.Partition}
			result := kmsg.StopReplicaResponsePartition{Topic: t.Topic, Partition: p.Partition}
			if log := b.logs[key]; log != nil && log.state != nil && p.LeaderEpoch >= 0 && p.LeaderEpoch < log.state.LeaderEpoch {
				result.ErrorCode = kerr.FencedLeaderEpoch.Code
			} else if log != nil && p.Delete {
				b.onDelete(key, log.id)
				delete(b.logs, key)
			}
			response.Partitions = append(response.Partitions, result)
		}
	}
}

func (b *simulatedBroker) leaderAndISR(r *kmsg.LeaderAndISRRequest, response *kmsg.LeaderAndISRResponse) {
	b.requests = append(b.requests, fmt.Sprint("LeaderAndIsr ", r.Type))
	if requestType(r.Type) == full && !b.moveStrays(r) {
		response.ErrorCode = kerr.UnknownServerError.Code
		return
	}
	for _, t := range r.TopicStates {
		results := kmsg.LeaderAndISRResponseTopic{TopicID: t.TopicID}
		for _, p := range t.PartitionStates {
			code := b.become(metadata.PartitionKey{Topic: t.Topic, Index: p.Partition}, t.TopicID, p)
			results.Partitions = append(results.Partitions, kmsg.LeaderAndISRResponseTopicPartition{Partition: p.Partition, ErrorCode: code})
		}
		response.Topics = append(response.Topics, results)
	}
}

func (b *simulatedBroker) moveStrays(r *kmsg.LeaderAndISRRequest) bool {
	listed := map[metadata.PartitionKey]metadata.UUID{}
	for _, t := range r.TopicStates {
		for _, p := range t.PartitionStates {
			listed[metadata.PartitionKey{Topic: t.Topic, Index: p.Partition}] = t.TopicID
		}
	}
	for _, log := range b.logs {
		if log.id == (metadata.UUID{}) {
			return false
		}
	}
	for key, log := range b.logs {
		if listed[key] != log.id {
			b.strays = append(b.strays, key)
			delete(b.logs, key)
		}
	}
	return true
}

func (b *simulatedBroker) become(key metadata.PartitionKey, id metadata.UUID, p kmsg.LeaderAndISRRequestTopicPartition) int16 {
	log := b.logs[key]
	switch {
	case !slices.Contains(p.Replicas, b.id):
		return kerr.UnknownTopicOrPartition.Code
	case log == nil:
		b.onCreate(key, id)
		log = &simulatedLog{isNew: p.IsNew}
		b.logs[key] = log
	case log.id != id && log.id != metadata.UUID{}:
		return kerr.InconsistentTopicID.Code
	case log.state != nil && (p.LeaderEpoch < log.state.LeaderEpoch || p.LeaderEpoch == log.state.LeaderEpoch && b.before362):
		return kerr.StaleControllerEpoch.Code
	}
	// A follower silently ignores a leader that is not live, and any replica an older partition epoch.
	if log.id = id; (p.Leader == b.id || b.live[p.Leader]) && (log.state == nil || p.ZKVersion >= log.state.ZKVersion) {
		log.state = &p
	}
	return 0
}

// takeRequests returns the requests that were applied since the last call.
func (b *simulatedBroker) takeRequests() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	requests := b.requests
	b.requests = nil
	return requests
}
