package controller

import (
	"math/rand/v2"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/kafka/authz"
	"kraftbridge/metadata"
)

// generator makes one request, valid or not, of a simulated broker or an admin.
// The same seed on two Images that differ only in ids and epochs gives the same
// request but for those. It avoids what docs/reference/differences.md lists.
type generator struct {
	*rand.Rand
	image  *metadata.Image
	tokens [][]byte // the HMACs that were issued, oldest first
}

func newGenerator(seed uint64, step int, image *metadata.Image, tokens [][]byte) generator {
	return generator{rand.New(rand.NewPCG(seed, uint64(step))), image, tokens}
}

func pick[T any](g generator, items ...T) T { return items[g.IntN(len(items))] }

func (g generator) oneIn(n int) bool { return g.IntN(n) == 0 }

// mostly returns usual, and now and then one of the odd values.
func mostly[T any](g generator, usual T, odd ...T) T {
	if g.oneIn(10) {
		return pick(g, odd...)
	}
	return usual
}

// some makes one item, or now and then a few.
func some[T any](g generator, item func() T) []T {
	items := make([]T, pick(g, 1, 1, 1, 2, 3))
	for i := range items {
		items[i] = item()
	}
	return items
}

var (
	testPrincipals = []string{"User:alice", "User:bob", "Group:ops"}
	testTopics     = []string{"orders", "orders-eu", "ord", "pay.in", "pay_in", "logs", "l", "metrics"}
)

// next returns a request, and for a forwarded one its caller.
func (g generator) next(unprivilegedPercent int) (kmsg.Request, *authz.Caller) {
	if g.IntN(100) < 40 {
		return g.atAnyVersion(pick(g, g.register, g.heartbeat, g.heartbeat, g.heartbeat, g.heartbeat, g.alterPartition, g.alterPartition,
			g.alterPartition, g.assignDirectories, g.producerIDs)()), nil
	}
	caller := admin
	if g.IntN(100) < unprivilegedPercent {
		caller = authz.Caller{Principal: pick(g, testPrincipals...), Host: pick(g, "127.0.0.1", "127.0.0.2", "::1"), Token: g.oneIn(20)}
	}
	request := g.atAnyVersion(pick(g, g.createTopics, g.createTopics, g.createTopics, g.deleteTopics, g.createPartitions, g.alterConfigs,
		g.incrementalAlterConfigs, g.incrementalAlterConfigs, g.incrementalAlterConfigs, g.createACLs, g.deleteACLs, g.alterQuotas, g.alterCredentials,
		g.createToken, g.changeToken, g.electLeaders, g.reassign, g.reassign, g.listReassignments, g.rare)())
	if key := kmsg.Key(request.Key()); (key == kmsg.CreateACLs || key == kmsg.DeleteACLs) && !g.oneIn(3) {
		caller = admin // so that the ACLs keep changing
	}
	return request, &caller
}

// atAnyVersion picks a version that Kafka 3.9 knows too, unless the request has one.
func (g generator) atAnyVersion(request kmsg.Request) kmsg.Request {
	highest := routeOf(request).Max
	if key := kmsg.Key(request.Key()); key == kmsg.AlterPartitionAssignments || key == kmsg.UpdateFeatures || key == kmsg.AddRaftVoter {
		highest--
	}
	if request.GetVersion() == 0 {
		request.SetVersion(pick(g, highest, int16(g.IntN(int(highest)+1))))
	}
	return request
}

func (g generator) broker() int32 { return mostly(g, 1+g.Int32N(5), 9) }

func (g generator) epochOf(broker int32) int64 { return mostly(g, brokerEpoch(g.image, broker), 1<<50) }

func (g generator) topicName() string {
	return mostly(g, pick(g, testTopics...), "", ".", "no such", "seldom", metadataTopic)
}

// partition returns one that exists, or nil.
func (g generator) partition() *metadata.Partition {
	var all, moving []*metadata.Partition
	for topic := range g.image.Topics() {
		all = slices.AppendSeq(all, g.image.PartitionsOf(topic.ID))
	}
	if moving = filter(all, (*metadata.Partition).Reassigning); len(moving) > 0 && g.oneIn(3) {
		return pick(g, moving...)
	}
	if len(all) == 0 {
		return nil
	}
	return pick(g, all...)
}

func (g generator) partitionKey() metadata.PartitionKey {
	if p := g.partition(); p != nil && !g.oneIn(10) {
		return p.Key()
	}
	return metadata.PartitionKey{Topic: g.topicName(), Index: pick[int32](g, -1, 99)}
}

func (g generator) register() kmsg.Request {
	id := 1 + g.Int32N(5)
	request := registration(id, byte(g.IntN(256)))
	request.Rack = pick(g, nil, new("a"), new("b"))
	if id%2 == 0 {
		request.LogDirs = append(request.LogDirs, directoryID(id, 1))
	}
	if old := g.image.Broker(id); old != nil && g.oneIn(4) {
		request.IncarnationID = old.IncarnationID
	}
	switch g.IntN(20) {
	case 0:
		request.ClusterID = "another"
	case 1:
		request.LogDirs = pick(g, nil, [][16]byte{{15: 7}}, [][16]byte{directoryID(id, 0), directoryID(id, 0)})
	case 2:
		request.Features[0].MaxSupportedVersion = 20
	case 3:
		request.Features = append(request.Features, kmsg.BrokerRegistrationRequestFeature{Name: "kraft.version", MinSupportedVersion: pick[int16](g, 0, 1), MaxSupportedVersion: 1})
	case 4:
		request.Features = nil
	}
	request.Version = pick[int16](g, 4, 4, 4, 3, 2, 1)
	return request
}

func (g generator) heartbeat() kmsg.Request {
	id := g.broker()
	request := &kmsg.BrokerHeartbeatRequest{BrokerID: id, BrokerEpoch: g.epochOf(id), CurrentMetadataOffset: mostly[int64](g, caughtUp, -1)}
	broker := g.image.Broker(id)
	switch roll := g.IntN(20); {
	case broker == nil:
	case broker.InControlledShutdown || roll == 0: // a broker that has asked to stop keeps asking
		request.WantShutdown, request.WantFence = true, g.oneIn(5)
	case roll < 4:
		request.WantFence = true
	case roll == 4 && !broker.Fenced:
		request.Version, request.OfflineLogDirs = 1, [][16]byte{directoryID(id, 1)}
	}
	return request
}

func (g generator) alterPartition() kmsg.Request {
	p := g.partition()
	if p == nil {
		return g.heartbeat()
	}
	isr := filter(p.Replicas, func(id int32) bool {
		broker := g.image.Broker(id)
		return id == p.Leader || broker != nil && !broker.Fenced && !g.oneIn(4) || g.oneIn(12)
	})
	request := isrChange(g.image, p, mostly(g, isr, nil, without(isr, p.Leader), append(slices.Clone(isr), 9), slices.Concat(isr, isr))...)
	topic, proposal := &request.Topics[0], &request.Topics[0].Partitions[0]
	switch g.IntN(30) {
	case 0:
		proposal.LeaderEpoch += pick[int32](g, -1, 1)
	case 1:
		proposal.PartitionEpoch += pick[int32](g, -1, 1)
	case 2:
		request.BrokerID = g.broker()
		request.BrokerEpoch = g.epochOf(request.BrokerID)
	case 3:
		topic.Topic, topic.TopicID = "no such", [16]byte{0: 9}
	case 4:
		proposal.Partition = 99
	case 5, 6:
		proposal.LeaderRecoveryState = metadata.Recovering
	case 7, 8:
		for i := range proposal.NewEpochISR {
			proposal.NewEpochISR[i].BrokerEpoch = pick[int64](g, -1, 1<<50)
		}
	}
	return request
}

func (g generator) assignDirectories() kmsg.Request {
	p := g.partition()
	if p == nil {
		return g.register()
	}
	id := mostly(g, pick(g, p.Replicas...), g.broker())
	return &kmsg.AssignReplicasToDirsRequest{BrokerID: id, BrokerEpoch: g.epochOf(id), Directories: []kmsg.AssignReplicasToDirsRequestDirectory{{
		ID: pick(g, directoryID(id, 0), directoryID(id, 0), directoryID(id, 1), metadata.DirectoryLost),
		Topics: []kmsg.AssignReplicasToDirsRequestDirectoryTopic{{
			TopicID:    mostly(g, p.Topic.ID, metadata.UUID{0: 9}),
			Partitions: []kmsg.AssignReplicasToDirsRequestDirectoryTopicPartition{{Partition: mostly(g, p.Index, 99)}},
		}},
	}}}
}

func (g generator) producerIDs() kmsg.Request {
	id := g.broker()
	return &kmsg.AllocateProducerIDsRequest{BrokerID: id, BrokerEpoch: g.epochOf(id)}
}

func (g generator) replicas(factor int) []int32 {
	var ids []int32
	for _, i := range g.Perm(5)[:min(factor, 5)] {
		ids = append(ids, int32(i+1))
	}
	return mostly(g, ids, []int32{}, []int32{9}, []int32{1, 1}, []int32{2})
}

func (g generator) electLeaders() kmsg.Request {
	request := &kmsg.ElectLeadersRequest{TimeoutMillis: timeoutMillis, ElectionType: mostly(g, pick[int8](g, 0, 1), 2)}
	if key := g.partitionKey(); !g.oneIn(5) {
		request.Topics = []kmsg.ElectLeadersRequestTopic{{Topic: key.Topic, Partitions: []int32{key.Index}}}
	}
	return request
}

func (g generator) reassign() kmsg.Request {
	key, replicas := g.partitionKey(), g.replicas(1+g.IntN(3))
	p := g.image.PartitionByKey(key)
	if g.oneIn(8) || p != nil && p.Reassigning() && (g.oneIn(2) || containsAll(replicas, p.Replicas)) {
		replicas = nil
	}
	return &kmsg.AlterPartitionAssignmentsRequest{TimeoutMillis: timeoutMillis, Topics: []kmsg.AlterPartitionAssignmentsRequestTopic{{
		Topic: key.Topic, Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Partition: key.Index, Replicas: replicas}},
	}}}
}

func (g generator) listReassignments() kmsg.Request {
	request := &kmsg.ListPartitionReassignmentsRequest{TimeoutMillis: timeoutMillis}
	if key := g.partitionKey(); g.oneIn(2) {
		request.Topics = []kmsg.ListPartitionReassignmentsRequestTopic{{Topic: key.Topic, Partitions: []int32{key.Index, 98}}}
	}
	return request
}

func (g generator) rare() kmsg.Request {
	switch g.IntN(6) {
	case 0, 1:
		return &kmsg.UnregisterBrokerRequest{BrokerID: pick(g, g.broker(), 9)}
	case 2:
		return &kmsg.AddRaftVoterRequest{
			ClusterID: new(testClusterID), TimeoutMillis: timeoutMillis, VoterID: 7, VoterDirectoryID: directoryID(7, 0),
			Listeners: []kmsg.AddRaftVoterRequestListener{{Name: "CONTROLLER", Host: "127.0.0.1", Port: 1}},
		}
	case 3:
		return &kmsg.RemoveRaftVoterRequest{ClusterID: new(testClusterID), VoterID: 7, VoterDirectoryID: directoryID(7, 0)}
	}
	return &kmsg.UpdateFeaturesRequest{TimeoutMillis: timeoutMillis, FeatureUpdates: []kmsg.UpdateFeaturesRequestFeatureUpdate{{
		Feature: pick(g, metadata.FeatureMetadataVersion, "no.such.feature"), MaxVersionLevel: pick[int16](g, -1, 0, 20, 21, 21, 99), UpgradeType: 1,
	}}}
}
