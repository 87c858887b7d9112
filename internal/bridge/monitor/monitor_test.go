package monitor

import (
	"context"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"kraftbridge/internal/bridge/api"
	"kraftbridge/internal/bridge/propagator"
	"kraftbridge/metadata"
	"kraftbridge/phases"
)

func TestCensusCountsAsKafkaDoes(t *testing.T) {
	var cache censusCache
	assert.Equal(t, census{Total: 4, Offline: 1, UnderReplicated: 1, NotPreferred: 2, Reassigning: 1}, cache.of(imageOf(t, inSync, behind, leadless, moving)))
	assert.Equal(t, census{Total: 1}, cache.of(imageOf(t, inSync)))
}

func TestTheLeaderExportsTheWholeTableAndOthersTheirShare(t *testing.T) {
	f := newFake(t)
	leader := f.get("/metrics", http.StatusOK)
	// Raft has moved on, and the state loop has not noticed.
	f.set(func(f *fake) { f.raft.Leader = 3001 })
	deposed := f.get("/metrics", http.StatusOK)
	assert.Contains(t, deposed, `kraftbridge_active_controller{cluster_id="`+testCluster+`"} 0`)
	for _, metric := range Metrics {
		header := "# TYPE " + metric.Name + " " + string(metric.Kind) + "\n"
		assert.Contains(t, leader, header)
		if metric.Scope == EveryNode {
			assert.Contains(t, deposed, header)
		} else {
			assert.NotContains(t, deposed, header)
		}
	}
	f.set(func(f *fake) { f.vitals.Log.Complete = false })
	assert.NotContains(t, f.get("/metrics", http.StatusOK), "kraftbridge_partitions", "a partial copy is not counted")
}

func TestEachBrokersLinkIsShown(t *testing.T) {
	f := newFake(t)
	f.set(func(f *fake) {
		f.vitals.Leader.Links = []propagator.Progress{{Broker: 7, Offset: 66, Held: 3, Deposed: true}}
	})
	body := f.get("/metrics", http.StatusOK)
	for name, value := range map[string]string{"update_lag_records": "4", "held_replicas": "3", "follows_other_controller": "1", "update_failing": "0"} {
		assert.Contains(t, body, "kraftbridge_broker_"+name+`{broker="7",cluster_id="`+testCluster+`"} `+value+"\n")
	}
}

func TestReadinessSaysWhatIsMissing(t *testing.T) {
	f := newFake(t)
	f.get("/readyz", http.StatusOK)
	for want, change := range map[string]func(*fake){
		"node 3002 is not up": func(f *fake) { f.raft.Waiting = "node 3002 is not up" },
		"no leader":           func(f *fake) { f.raft.Leader = -1 },
		"whole copy":          func(f *fake) { f.vitals.Log.Complete = false },
		"caught up":           func(f *fake) { f.vitals.Log.Leader = -1 },
		"sealed":              func(f *fake) { f.vitals.Phase = phases.HandedOver },
	} {
		f.set(change)
		assert.Contains(t, f.get("/readyz", http.StatusServiceUnavailable), want)
		f.get("/healthz", http.StatusOK)
	}
}

func TestEveryRouteAnswersWhileTheStateLoopIsStuck(t *testing.T) {
	f := newFake(t)
	f.answers(func(ctx context.Context) (*api.Status, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	})
	f.stall(30 * time.Second)
	assert.Contains(t, f.get("/status.json", http.StatusServiceUnavailable), "busy")
	assert.Regexp(t, `kraftbridge_state_loop_silence_seconds\S+ [3-9]\d`, f.get("/metrics", http.StatusOK))
	assert.Contains(t, f.get("/readyz", http.StatusServiceUnavailable), "has not turned")
	f.get("/", http.StatusOK)
	f.stall(unreadyAfter)
	f.get("/healthz", http.StatusOK)
	f.stall(2 * unhealthyAfter)
	f.get("/healthz", http.StatusServiceUnavailable)
}

func TestReadersShareOneQuestionAndFallBackOnTheLastAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var asked atomic.Int64
		took := []time.Duration{300 * time.Millisecond, time.Minute}
		cache := statusCache{fetch: func(context.Context) (*api.Status, error) {
			n := asked.Add(1)
			time.Sleep(took[n-1])
			return &api.Status{EndOffset: n}, nil
		}}
		allSee := func(want int64) {
			var readers sync.WaitGroup
			for range 50 {
				readers.Go(func() {
					status, _ := cache.get(t.Context())
					assert.Equal(t, want, status.EndOffset)
				})
			}
			readers.Wait()
		}
		allSee(1)
		time.Sleep(2 * time.Second)
		allSee(1)
		assert.EqualValues(t, 1, asked.Load(), "a costly answer is kept for longer")

		time.Sleep(2 * time.Second)
		began := time.Now()
		allSee(1)
		allSee(1)
		assert.Equal(t, statusPatience, time.Since(began), "only the first readers wait for a stuck loop")
		time.Sleep(time.Minute)
		allSee(2)
		assert.EqualValues(t, 2, asked.Load())
	})
}

func TestThePortOnlyReadsAndIsFreeOnceServeReturns(t *testing.T) {
	f := newFake(t)
	for _, path := range []string{"/", "/metrics", "/healthz", "/readyz", "/status.json"} {
		code, _ := f.request(http.MethodPost, path)
		assert.Equal(t, http.StatusMethodNotAllowed, code, path)
	}
	f.get("/debug/pprof/", http.StatusNotFound)
	idle, err := net.Dial("tcp", f.address)
	require.NoError(t, err)
	defer idle.Close()
	f.stop()
	f.serve()
	f.get("/healthz", http.StatusOK)
}

func BenchmarkCensusOf200000Partitions(b *testing.B) {
	image := imageOf(b, slices.Repeat([]metadata.PartitionRecord{inSync}, 200_000)...)
	for b.Loop() {
		takeCensus(image)
	}
}
