package monitor

import (
	"context"
	"io"
	"net"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"kraftbridge/internal/bridge/api"
	"kraftbridge/internal/bridge/core"
	"kraftbridge/internal/bridge/propagator"
	"kraftbridge/internal/bridge/raft/raftloop"
	"kraftbridge/metadata"
	"kraftbridge/phases"
)

const testCluster = "HYM-lfgvTN68zf3vcBYsdA"

// fake is a real Monitor on a made-up node: at first the healthy leader of a quorum in dual-write.
type fake struct {
	*Monitor
	t       testing.TB
	address string
	stop    func()

	mu     sync.Mutex
	vitals core.Vitals
	raft   raftloop.Status
	answer func(context.Context) (*api.Status, error)
}

func newFake(t testing.TB) *fake {
	f := &fake{t: t, address: "127.0.0.1:0"}
	f.heal()
	f.Monitor = New(Config{
		ClusterID: testCluster, NodeID: 3000, VoterSilence: time.Hour,
		Raft: func() raftloop.Status {
			f.mu.Lock()
			defer f.mu.Unlock()
			return f.raft
		},
		Status: func(ctx context.Context) (*api.Status, error) {
			f.mu.Lock()
			answer := f.answer
			f.mu.Unlock()
			return answer(ctx)
		},
	}, f.vitals)
	f.serve()
	return f
}

// heal shares nothing with what was published before.
func (f *fake) heal() {
	f.vitals = core.Vitals{
		Phase: phases.DualWrite, Log: &core.Log{Leader: 3000, Complete: true, End: 70, Image: imageOf(f.t, inSync)},
		Leader: &core.LeaderVitals{
			Active: true, ZooKeeperController: -1, ZooKeeperUp: true, ComparedAt: time.Now(), Told: 70,
			Brokers: []phases.Broker{{ID: 1, Mode: phases.ZooKeeper}}, Links: []propagator.Progress{{Broker: 1, Offset: 70}},
		},
	}
	f.raft = raftloop.Status{Term: 2, Leader: 3000, Commit: 9, Voters: []raftloop.VoterStatus{{NodeID: 3000, Match: 9}, {NodeID: 3001, Match: 9, LastHeard: time.Now()}}}
}

// set makes the node healthy but for change.
func (f *fake) set(change func(*fake)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.heal()
	change(f)
	f.Publish(f.vitals)
}

func (f *fake) answers(answer func(context.Context) (*api.Status, error)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.answer = answer
}

// stall makes the last report that old.
func (f *fake) stall(silence time.Duration) {
	f.latest.Store(&sample{f.latest.Load().Vitals, time.Now().Add(-silence)})
}

func (f *fake) serve() {
	socket, err := net.Listen("tcp", f.address)
	require.NoError(f.t, err)
	f.address = socket.Addr().String()
	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() { assert.NoError(f.t, f.Serve(ctx, socket)) })
	f.stop = func() { cancel(); serving.Wait() }
	f.t.Cleanup(f.stop)
}

func (f *fake) request(method, path string) (code int, body string) {
	request, err := http.NewRequestWithContext(f.t.Context(), method, "http://"+f.address+path, nil)
	require.NoError(f.t, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(f.t, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	require.NoError(f.t, err)
	return response.StatusCode, string(data)
}

func (f *fake) get(path string, want int) string {
	f.t.Helper()
	code, body := f.request(http.MethodGet, path)
	assert.Equal(f.t, want, code, "%s: %s", path, body)
	return body
}

var (
	inSync   = metadata.PartitionRecord{Leader: 1, Replicas: []int32{1, 2}, ISR: []int32{1, 2}}
	behind   = metadata.PartitionRecord{Leader: 2, Replicas: []int32{1, 2}, ISR: []int32{2}}
	leadless = metadata.PartitionRecord{Leader: -1, Replicas: []int32{1, 2}, ISR: []int32{1}}
	moving   = metadata.PartitionRecord{Leader: 1, Replicas: []int32{1, 3, 2}, ISR: []int32{1, 2}, AddingReplicas: []int32{3}, RemovingReplicas: []int32{2}}
)

// imageOf holds broker 1 and one topic.
func imageOf(t testing.TB, partitions ...metadata.PartitionRecord) *metadata.Image {
	topic := metadata.UUID{0: 1}
	records := []metadata.Record{&metadata.RegisterBrokerRecord{BrokerID: 1}, &metadata.TopicRecord{Name: "orders", TopicID: topic}}
	for i, partition := range partitions {
		partition.TopicID, partition.PartitionID = topic, int32(i)
		records = append(records, &partition)
	}
	image, err := metadata.Replay(records...)
	require.NoError(t, err)
	return image
}
