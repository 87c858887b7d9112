package bench

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"kraftbridge/internal/base/wait"
	"kraftbridge/internal/bridge/api"
	"kraftbridge/internal/zk/znode"
	"kraftbridge/testenv"
	"kraftbridge/zktree"
)

// Extra is a stage that only the bridge has, and that a run may leave out.
type Extra string

// The extras.
const (
	Latency   Extra = "latency"
	Verifier  Extra = "verifier"
	Endurance Extra = "endurance"
	Handover  Extra = "handover"
	// Stock follows Handover.
	Stock Extra = "stock"
)

// Extras lists them all.
var Extras = []Extra{Latency, Verifier, Endurance, Handover, Stock}

const (
	addedLatency   = 5 * time.Millisecond
	idleWindow     = 10 * time.Second
	rereadInterval = 10 * time.Minute
	// changesPerRequest is the size of the requests in Endurance.
	changesPerRequest = 100
	markPoll          = 5 * time.Millisecond
	stockRelease      = "4.4.0"
)

// measureLatency runs plan through the same relay with and without a delay.
func (r *run) measureLatency(ctx context.Context) error {
	through := func(measure Measure, delay time.Duration) error {
		relay, err := startRelay(r.zooKeeper.server.Addr, delay)
		if err != nil {
			return err
		}
		defer relay.Close()
		return r.plan(ctx, measure, relay.Addr().String())
	}
	return errors.Join(through(planNear, 0), through(planFar, addedLatency))
}

// measureVerifier adds the leader's CPU time at rest to that of one full comparison, which a dry run asks for.
func (r *run) measureVerifier(ctx context.Context) error {
	leader, err := r.leader(ctx)
	if err != nil {
		return err
	}
	idle, err := cpuDuring([]*testenv.Server{leader}, func() error { return wait.For(ctx, idleWindow) })
	if err != nil {
		return err
	}
	reread, err := cpuDuring([]*testenv.Server{leader}, func() error {
		_, err := r.transition(ctx, "rollback", "--dry-run")
		return err
	})
	percent := 100 * idle.Seconds() / idleWindow.Seconds()
	r.record(idleCPU, percent)
	r.record(rereadCPU, reread.Seconds())
	r.record(verifierCPU, percent+100*reread.Seconds()/rereadInterval.Seconds())
	return err
}

// measureEndurance takes followers out of ISRs and back in, all over the cluster.
func (r *run) measureEndurance(ctx context.Context) error {
	client, err := r.dialLeader(ctx)
	if err := errors.Join(err, r.noteFootprint(diskBefore, memoryBefore)); err != nil {
		return err
	}
	defer client.Close()
	var requests [][]isrChange
	for leader := range brokerCount {
		var changes []isrChange
		for p := leader; p < r.Shape.partitions(); p += brokerCount {
			if changes = append(changes, r.currentState(p)); len(changes) == changesPerRequest || p+brokerCount >= r.Shape.partitions() {
				requests, changes = append(requests, changes), nil
			}
		}
	}
	start, made := time.Now(), 0
	for i := 0; made < r.Changes; i++ {
		changes := requests[i%len(requests)]
		if err := errors.Join(r.toggle(ctx, client, changes), r.toggle(ctx, client, changes)); err != nil {
			return fmt.Errorf("after %d changes: %w", made, err)
		}
		before := made
		if made += 2 * len(changes); before < r.Changes/2 && made >= r.Changes/2 {
			if err := r.noteFootprint(diskHalfway, memoryHalfway); err != nil {
				return err
			}
		}
	}
	r.record(changesMade, float64(made))
	r.record(changesTime, time.Since(start).Seconds())
	if _, _, err := r.awaitAgreement(ctx, r.brokers); err != nil {
		return err
	}
	return r.noteFootprint(diskAfter, memoryAfter)
}

// noteFootprint records the largest directory, less the takeover's dump, and the largest resident memory.
func (r *run) noteFootprint(disk, memory Measure) error {
	var mostDisk, mostMemory float64
	for _, n := range r.running() {
		entries, err := os.ReadDir(n.Dir)
		if err != nil {
			return err
		}
		var size int64
		for _, entry := range entries {
			if info, err := entry.Info(); err == nil && !strings.HasSuffix(entry.Name(), ".dump") {
				size += info.Size()
			} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
		resident, err := memoryMiB(n.Pid(), "VmRSS")
		if err != nil {
			return err
		}
		mostDisk, mostMemory = max(mostDisk, float64(size)/mebibyte), max(mostMemory, resident)
	}
	r.record(disk, mostDisk)
	r.record(memory, mostMemory)
	return nil
}

func (r *run) measureHandover(ctx context.Context) error {
	if err := r.readyForHandover(ctx); err != nil {
		return err
	}
	unmarked := make(chan time.Time, 1)
	go func() { unmarked <- r.lastUnmarked(ctx) }()
	if _, err := r.transition(ctx, "handover", "--confirm", clusterID); err != nil {
		return err
	}
	return r.recordHandover(ctx, <-unmarked)
}

func (r *run) measureStockStart(ctx context.Context) error {
	stock, err := testenv.Resolve(ctx, stockRelease, r.Progress)
	if err != nil {
		return err
	}
	start := time.Now()
	for _, n := range r.nodes {
		argv := append(r.env.KafkaCommand(stock, r.jvmFlags("5g")...), filepath.Join(n.Dir, "kraftbridge-stock.properties"))
		if n.Process, err = r.env.Start(fmt.Sprint("stock-", n.ID), argv...); err != nil {
			return err
		}
	}
	if _, err := r.leader(ctx); err != nil {
		return err
	}
	r.record(stockStart, time.Since(start).Seconds())
	return nil
}

// readyForHandover brings back the killed node, and every broker in KRaft mode.
func (r *run) readyForHandover(ctx context.Context) error {
	for _, n := range r.nodes {
		if !n.Running() {
			if err := r.serve(n); err != nil {
				return err
			}
		}
	}
	r.stopBrokers()
	for _, b := range r.brokers {
		b.deaf.Store(true)
		if err := r.zooKeeper.Multi(ctx, zktree.Op{Kind: zktree.OpDelete, Path: znode.BrokerPath(b.id), Version: zktree.AnyVersion}); err != nil {
			return err
		}
	}
	r.startBrokers(ctx, false)
	_, err := r.awaitStatus(ctx, "brokers in KRaft mode", func(s *api.Status) bool { return len(s.Waiting) == 0 && s.Lag == 0 })
	return errors.Join(err, r.awaitQuiet(ctx))
}

// recordHandover counts from ZooKeeper's mark, which precedes the seal, until the last node has written meta.properties.
func (r *run) recordHandover(ctx context.Context, marked time.Time) error {
	var last time.Time
	for _, n := range r.nodes {
		if err := n.Wait(ctx); err != nil {
			return fmt.Errorf("%s: %w", n.Name, err)
		}
		info, err := os.Stat(filepath.Join(n.Dir, "meta.properties"))
		if err != nil {
			return err
		}
		last = later(last, info.ModTime())
	}
	r.record(handoverShare, last.Sub(marked).Seconds())
	return nil
}

// lastUnmarked returns the last time at which ZooKeeper was seen without the handover's mark.
func (r *run) lastUnmarked(ctx context.Context) (last time.Time) {
	for ; ; time.Sleep(markPoll) {
		asked := time.Now()
		marker, _, err := znode.ReadMarker(ctx, r.zooKeeper)
		if err != nil {
			r.fail(err)
		}
		if marker == nil || marker.Phase != znode.PhaseDualWrite {
			return last
		}
		last = asked
	}
}
