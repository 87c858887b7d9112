package logclient

import (
	"bytes"
	"fmt"
	"net"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/kafka/transport"
	"kraftbridge/internal/kafka/wire"
	"kraftbridge/internal/test/wiretest"
	"kraftbridge/kraftwriter"
	"kraftbridge/metadata"
)

// simulatedController serves a log in replies that end inside a batch, and does not tell its cluster id.
type simulatedController struct {
	sync.Mutex
	t             *testing.T
	address       string
	epoch         int32
	leader        *simulatedController // nil if this one leads
	denies        bool
	withholds     bool                // as the bridge does: no high watermark in a reply that stops short of the end
	atEnd         func()              // runs after each reply to a reader that holds the whole log
	batches       []kraftwriter.Batch // one record each, from offset 0
	highWatermark int64
	snapshot      []byte
	snapshotEnd   int64
	snapshotEpoch int32
}

func startController(t *testing.T, epoch int32, topics ...string) *simulatedController {
	c := &simulatedController{t: t, epoch: epoch}
	c.append(&metadata.FeatureLevelRecord{Name: metadata.FeatureMetadataVersion, Level: 14})
	c.commit(topics...)
	c.address = wiretest.Listen(t, c.serve).Addr().String()
	return c
}

func topic(name string) metadata.Record {
	return &metadata.TopicRecord{Name: name, TopicID: metadata.UUID{name[0]}}
}

func (c *simulatedController) append(record metadata.Record) {
	at := kraftwriter.Position{Offset: int64(len(c.batches)), Epoch: c.epoch}
	data, err := kraftwriter.AppendBatches(nil, at, 14, [][]metadata.Record{{record}})
	require.NoError(c.t, err)
	batches, err := kraftwriter.Split(data)
	require.NoError(c.t, err)
	c.batches = append(c.batches, batches...)
}

func (c *simulatedController) commit(topics ...string) {
	for _, name := range topics {
		c.append(topic(name))
	}
	c.highWatermark = int64(len(c.batches))
}

func (c *simulatedController) compact() {
	replayer := kraftwriter.NewReplayer(metadata.Empty(), kraftwriter.SnapshotID{})
	for _, batch := range c.batches {
		require.NoError(c.t, replayer.Apply(batch))
	}
	var buf bytes.Buffer
	require.NoError(c.t, kraftwriter.WriteSnapshot(&buf, kraftwriter.SnapshotID{}, 0, replayer.Delta().After))
	c.snapshot, c.snapshotEnd, c.snapshotEpoch = buf.Bytes(), int64(len(c.batches)), c.epoch
}

func (c *simulatedController) change(change func()) {
	c.Lock()
	defer c.Unlock()
	change()
}

func (c *simulatedController) serve(conn net.Conn) {
	wiretest.Converse(conn, func(header wire.Header, body []byte) kmsg.Response {
		request := kmsg.RequestForKey(header.Key)
		request.SetVersion(header.Version)
		assert.NoError(c.t, request.ReadFrom(body))
		response := request.ResponseKind()
		c.change(func() { c.answer(request, response) })
		return response
	})
}

func (c *simulatedController) answer(request kmsg.Request, response kmsg.Response) {
	switch response := response.(type) {
	case *kmsg.ApiVersionsResponse:
		response.ApiKeys = []kmsg.ApiVersionsResponseApiKey{{ApiKey: int16(kmsg.Fetch), MaxVersion: 17}, {ApiKey: int16(kmsg.FetchSnapshot)}}
	case *kmsg.FetchResponse:
		c.fetch(request.(*kmsg.FetchRequest), response)
	case *kmsg.FetchSnapshotResponse:
		page := kmsg.NewFetchSnapshotResponseTopicPartition()
		page.Position, page.Size = request.(*kmsg.FetchSnapshotRequest).Topics[0].Partitions[0].Position, int64(len(c.snapshot))
		page.Bytes = c.snapshot[page.Position:min(page.Position+50, page.Size)]
		response.Topics = []kmsg.FetchSnapshotResponseTopic{{Partitions: []kmsg.FetchSnapshotResponseTopicPartition{page}}}
	}
}

func (c *simulatedController) fetch(request *kmsg.FetchRequest, response *kmsg.FetchResponse) {
	assert.EqualValues(c.t, -1, request.ReplicaState.ID, "a voter's id would count towards the commit point")
	asked, reply := request.Topics[0].Partitions[0], kmsg.NewFetchResponseTopicPartition()
	reply.CurrentLeader.LeaderID, reply.CurrentLeader.LeaderEpoch, reply.HighWatermark = 1, c.epoch, c.highWatermark
	switch {
	case c.denies:
		response.ErrorCode = kerr.ClusterAuthorizationFailed.Code
	case request.ClusterID != nil && *request.ClusterID != "ours":
		response.ErrorCode = kerr.InconsistentClusterID.Code
	case asked.CurrentLeaderEpoch < c.epoch:
		reply.ErrorCode = kerr.FencedLeaderEpoch.Code
	case asked.CurrentLeaderEpoch > c.epoch:
		reply.ErrorCode = kerr.UnknownLeaderEpoch.Code
	case c.leader != nil:
		reply.ErrorCode = kerr.NotLeaderForPartition.Code
		response.Brokers = []kmsg.FetchResponseBroker{{NodeID: 1, Host: "127.0.0.1"}}
		_, err := fmt.Sscanf(c.leader.address, "127.0.0.1:%d", &response.Brokers[0].Port)
		assert.NoError(c.t, err)
	case asked.FetchOffset < c.snapshotEnd, asked.LastFetchedEpoch < c.snapshotEpoch:
		reply.SnapshotID.EndOffset, reply.SnapshotID.Epoch = c.snapshotEnd, c.epoch
	case asked.FetchOffset > int64(len(c.batches)):
		reply.DivergingEpoch.Epoch, reply.DivergingEpoch.EndOffset = c.epoch, int64(len(c.batches))
	default:
		for _, batch := range c.batches[asked.FetchOffset:] {
			reply.RecordBatches = append(reply.RecordBatches, batch.Bytes...)
		}
		const replyBytes = 220
		if c.withholds && len(reply.RecordBatches) > replyBytes {
			reply.HighWatermark = -1
		}
		reply.RecordBatches = reply.RecordBatches[:min(len(reply.RecordBatches), replyBytes)]
		if c.atEnd != nil && asked.FetchOffset == int64(len(c.batches)) {
			c.atEnd()
		}
	}
	response.Topics = []kmsg.FetchResponseTopic{{Partitions: []kmsg.FetchResponseTopicPartition{reply}}}
}

func follow(t *testing.T, addresses ...string) *Follower {
	dialer, err := transport.CommandDialer(nil)
	require.NoError(t, err)
	follower := Follow(dialer, addresses)
	t.Cleanup(follower.Close)
	return follower
}

// catchUp returns the first letters of the topics, and the keys that moved.
func catchUp(t *testing.T, follower *Follower) (topics string, moved metadata.Keys) {
	log, moved, err := follower.CatchUp(t.Context())
	require.NoError(t, err)
	for topic := range log.Image.Topics() {
		topics += topic.Name[:1]
	}
	return topics, moved
}

func TestOnlyWhatIsCommittedIsRead(t *testing.T) {
	c := startController(t, 3, "a", "b", "c", "d")
	c.change(func() { c.append(topic("e")) })
	follower := follow(t, c.address)
	topics, _ := catchUp(t, follower)
	require.Equal(t, "abcd", topics)

	c.change(func() { c.epoch++; c.commit("f") })
	topics, moved := catchUp(t, follower)
	require.Equal(t, "abcdef", topics)
	require.Equal(t, []metadata.Key{metadata.TopicKey("e"), metadata.TopicKey("f")}, moved.Sorted())
}

func TestALogIsReadThroughRepliesWithoutAHighWatermark(t *testing.T) {
	c := startController(t, 3, "a", "b", "c", "d", "e", "f")
	c.change(func() { c.withholds = true })
	topics, _ := catchUp(t, follow(t, c.address))
	require.Equal(t, "abcdef", topics)
}

// A new stock leader serves uncommitted batches before it knows its high watermark.
func TestWhatANewLeaderServesCountsOnlyOnceItIsCommitted(t *testing.T) {
	for want, outcome := range map[string]func(c *simulatedController){
		"abcd": func(c *simulatedController) { c.commit() },
		"abx":  func(c *simulatedController) { c.batches, c.epoch = c.batches[:3], 4; c.commit("x") },
	} {
		c := startController(t, 3, "a")
		c.change(func() {
			c.commit("b", "c", "d")
			c.highWatermark = -1
			c.atEnd = func() {
				c.highWatermark = 3 // "c" and "d" are still open
				c.atEnd = func() { c.atEnd = nil; outcome(c) }
			}
		})
		topics, _ := catchUp(t, follow(t, c.address))
		require.Equal(t, want, topics)
	}
}

func TestAShorterSnapshotReplacesBatchesThatWereLost(t *testing.T) {
	c := startController(t, 3, "a", "b", "c", "d")
	c.change(func() {
		c.highWatermark = -1
		c.atEnd = func() { c.atEnd, c.batches, c.epoch = nil, c.batches[:2], 4; c.commit("x"); c.compact() }
	})
	topics, _ := catchUp(t, follow(t, c.address))
	require.Equal(t, "ax", topics)
}

func TestAFollowerThatFellBehindTakesTheSnapshot(t *testing.T) {
	c := startController(t, 3, "a")
	follower := follow(t, c.address)
	catchUp(t, follower)
	c.change(func() {
		c.append(&metadata.RemoveTopicRecord{TopicID: metadata.UUID{'a'}})
		c.commit("b")
		c.compact()
		c.commit("c")
	})
	topics, moved := catchUp(t, follower)
	require.Equal(t, "bc", topics)
	require.True(t, moved.Covers(metadata.TopicKey("a")))
}

func TestAnotherLogIsReadFromItsStart(t *testing.T) {
	c := startController(t, 3, "a", "b", "c")
	follower := follow(t, c.address)
	catchUp(t, follower)
	c.change(func() { c.batches, c.epoch = c.batches[:1], 9; c.commit("x") })
	topics, _ := catchUp(t, follower)
	require.Equal(t, "x", topics)
}

func TestTheLeaderIsFound(t *testing.T) {
	leader, other := startController(t, 3, "a"), startController(t, 3)
	other.change(func() { other.leader = leader })
	topics, _ := catchUp(t, follow(t, other.address))
	require.Equal(t, "a", topics)
}

func TestRefusalsAreExplained(t *testing.T) {
	c := startController(t, 3, "a")
	follower := follow(t, c.address)
	follower.Expect("theirs")
	_, _, err := follower.CatchUp(t.Context())
	require.ErrorIs(t, err, ErrOtherCluster)

	follower.Expect("ours")
	log, _, err := follower.CatchUp(t.Context())
	require.NoError(t, err)
	require.Equal(t, "ours", log.ClusterID)

	c.change(func() { c.denies = true })
	_, _, err = follower.CatchUp(t.Context())
	require.ErrorContains(t, err, c.address+": it denies access: reading the log needs ClusterAction")
}
