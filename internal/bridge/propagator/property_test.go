package propagator

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"

	"kraftbridge/metadata"
)

// Whatever happens to the log and to simulated brokers, they end in agreement
// with no stray log, no log of a living replica is deleted, and none is made
// before ZooKeeper knows of it.
func TestAnyHistoryConverges(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			ctx, cancel := context.WithCancel(context.Background())
			defer cancel()
			h := &history{cluster: newCluster(t, 3), written: map[replica]bool{}, removed: map[replica]bool{}}
			h.observe(ctx)
			h.start(ctx)
			for range rapid.IntRange(1, 40).Draw(t, "steps") {
				h.step(t)
			}
			for id := range int32(3) {
				h.stalled[id].Store(false)
				h.fence(id+1, false)
			}
			h.lagging = false
			h.record()
			h.catchUp()
			h.converge()
			require.Empty(t, h.violations)
			for _, b := range h.brokers {
				require.Empty(t, b.strays)
			}
		})
	})
}

type replica struct {
	broker int32
	topic  metadata.UUID
	index  int32
}

type history struct {
	*cluster
	stalled, loseNext [3]atomic.Bool

	facts sync.Mutex
	// written and removed hold the replicas that ever were.
	written, removed map[replica]bool
	violations       []string
}

func (h *history) observe(ctx context.Context) {
	for id, b := range h.brokers {
		expect := func(set map[replica]bool, what string) func(metadata.PartitionKey, metadata.UUID) {
			return func(key metadata.PartitionKey, topic metadata.UUID) {
				h.facts.Lock()
				defer h.facts.Unlock()
				if !set[replica{id, topic, key.Index}] {
					h.violations = append(h.violations, fmt.Sprintf("broker %d %s %s", id, what, key))
				}
			}
		}
		b.onCreate, b.onDelete = expect(h.written, "made too early"), expect(h.removed, "deleted the living")
		b.loseReply = func() bool { return h.loseNext[id-1].Swap(false) }
		b.intercept = func(kmsg.Request) (int16, error) {
			if h.stalled[id-1].Load() {
				return 0, errors.New("hung up")
			}
			return 0, ctx.Err()
		}
	}
}

// record notes what the Link may now know, and must be called before the brokers can run.
func (h *history) record() {
	h.facts.Lock()
	defer h.facts.Unlock()
	h.note(h.image)
}

func (h *history) note(before *metadata.Image) {
	replicas := func(image *metadata.Image) map[replica]bool {
		set := map[replica]bool{}
		for p := range image.Partitions() {
			for _, id := range p.Replicas {
				set[replica{id, p.Topic.ID, p.Index}] = true
			}
		}
		return set
	}
	now := replicas(h.image)
	for r := range now {
		h.written[r] = h.written[r] || !h.lagging
	}
	for r := range replicas(before) {
		h.removed[r] = h.removed[r] || !now[r]
	}
}

func (h *history) step(t *rapid.T) {
	id, name := rapid.Int32Range(1, 3).Draw(t, "broker"), rapid.SampledFrom([]string{"a", "b"}).Draw(t, "topic")
	assignment := rapid.SliceOfNDistinct(rapid.Int32Range(1, 3), 1, 3, rapid.ID)
	change := func(apply func()) {
		h.facts.Lock()
		defer h.facts.Unlock()
		before := h.image
		apply()
		h.note(before)
	}
	switch action := rapid.SampledFrom([]string{"topic", "topic", "move", "fence", "restart", "lag", "stall", "lose", "run", "run"}).Draw(t, "action"); {
	case action == "topic" && h.image.Topic(name) != nil:
		change(func() { h.remove(name) })
	case action == "topic":
		assignments := rapid.SliceOfN(assignment, 1, 2).Draw(t, "assignments")
		change(func() { h.create(name, assignments...) })
	case action == "move" && h.image.Topic(name) != nil:
		replicas := assignment.Draw(t, "replicas")
		change(func() { h.move(name, replicas...) })
	case action == "fence":
		h.fence(id, !h.image.Broker(id).Fenced)
	case action == "restart":
		h.register(id, true)
	case action == "lag":
		h.lagging = !h.lagging
		h.record()
	case action == "stall":
		h.stalled[id-1].Store(!h.stalled[id-1].Load())
	case action == "lose":
		h.loseNext[id-1].Store(true)
	case action == "run":
		synctest.Wait()
	}
}
