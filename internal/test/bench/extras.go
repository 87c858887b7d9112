package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"kraftbridge/internal/base/wait"
	"kraftbridge/internal/bridge/api"
	"kraftbridge/internal/kafka/logdirs"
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
	markPoll       = 5 * time.Millisecond
	stockRelease   = "4.4.0"
)

// measureLatency runs plan through the same relay with and without a delay.
func (r *run) measureLatency() {
	through := func(measure Measure, delay time.Duration) {
		if relay, err := startRelay(r.zooKeeper.server.Addr, delay); r.ok(err) {
			defer relay.Close()
			r.record(measure, r.command("plan", "--zookeeper", relay.Addr().String()))
		}
	}
	through(planNear, 0)
	through(planFar, addedLatency)
}

// measureVerifier adds the leader's CPU time at rest to that of one full comparison, which a dry run asks for.
func (r *run) measureVerifier() {
	leader := r.leader()
	idle := r.cpuDuring(func() { r.ok(wait.For(r.ctx, idleWindow)) }, leader)
	reread := r.cpuDuring(func() { r.transition("rollback", "--dry-run") }, leader)
	percent := 100 * idle.Seconds() / idleWindow.Seconds()
	r.record(idleCPU, percent)
	r.record(rereadCPU, reread.Seconds())
	r.record(verifierCPU, percent+100*reread.Seconds()/rereadInterval.Seconds())
}

// stockArgs end the command line of a node, so that it becomes the stock controller if that is to be measured.
func (r *run) stockArgs() []string {
	if !slices.Contains(r.Extras, Stock) {
		return nil
	}
	return append([]string{"--"}, r.stockCommand()...)
}

func (r *run) stockCommand() []string {
	stock, err := testenv.Resolve(r.ctx, stockRelease, r.Progress)
	if !r.ok(err) {
		return nil
	}
	return r.env.PlainKafkaCommand(stock, r.jvmFlags()...)
}

// measureHandover counts from ZooKeeper's mark, which precedes the seal, until the last node has written meta.properties,
// and until a stock controller answers a heartbeat.
func (r *run) measureHandover() {
	if r.readyForHandover(); !r.ok() {
		return
	}
	var command sync.WaitGroup
	defer command.Wait()
	command.Go(func() {
		_, err := r.env.Run(r.ctx, "migrator handover", r.Migrator, "handover", "--confirm", clusterID,
			"--bootstrap-controller", strings.Join(r.addresses(), ","), "--wait", "1m")
		if err != nil {
			r.fail(err)
		}
	})
	marked := r.lastUnmarked()
	var last time.Time
	for _, n := range r.nodes {
		last = later(last, r.formattedAt(n))
	}
	r.record(handoverShare, last.Sub(marked).Seconds())
	if slices.Contains(r.Extras, Stock) {
		for _, n := range r.nodes { // Java takes seconds to get to the log
			r.ok(os.CopyFS(exported(n), os.DirFS(filepath.Join(n.Dir, logdirs.MetadataLog))))
		}
		r.leader()
		r.record(handoverGap, time.Since(marked).Seconds())
	}
}

func (r *run) formattedAt(n *testenv.Server) time.Time {
	for r.ok(wait.For(r.ctx, markPoll)) {
		running := n.Running()
		info, err := os.Stat(filepath.Join(n.Dir, logdirs.MetaFile))
		if err == nil {
			return info.ModTime()
		}
		r.require(running, "%s ended: %w", n.Name, err)
	}
	return time.Time{}
}

// exported keeps a node's log as the bridge wrote it.
func exported(n *testenv.Server) string { return n.Dir + ".exported" }

// measureStockStart starts stock once more on the same logs, as an operator would by hand.
func (r *run) measureStockStart() {
	for _, n := range r.nodes {
		n.Kill()
		log := filepath.Join(n.Dir, logdirs.MetadataLog)
		r.ok(os.RemoveAll(log), os.Rename(exported(n), log))
	}
	command, start := r.stockCommand(), time.Now()
	for _, n := range r.nodes {
		if r.ok() {
			var err error
			n.Process, err = r.env.Start(fmt.Sprint("stock-", n.ID), append(command, filepath.Join(n.Dir, "kraftbridge-stock.properties"))...)
			r.ok(err)
		}
	}
	r.leader()
	r.record(stockStart, time.Since(start).Seconds())
}

// readyForHandover brings back the killed node, and every broker in KRaft mode.
func (r *run) readyForHandover() {
	r.serve()
	r.stopBrokers()
	for _, b := range r.brokers {
		b.deaf.Store(true)
		r.ok(r.zooKeeper.Multi(r.ctx, zktree.Op{Kind: zktree.OpDelete, Path: znode.BrokerPath(b.id), Version: zktree.AnyVersion}))
	}
	r.startBrokers(false)
	r.awaitStatus("brokers in KRaft mode", func(s *api.Status) bool { return len(s.Waiting) == 0 && s.Lag == 0 })
	r.awaitQuiet()
}

// lastUnmarked returns the last time at which ZooKeeper was seen without the handover's mark.
func (r *run) lastUnmarked() (last time.Time) {
	for ; ; time.Sleep(markPoll) {
		asked := time.Now()
		marker, _, err := znode.ReadMarker(r.ctx, r.zooKeeper)
		if err != nil {
			r.fail(err)
		}
		if marker == nil || marker.Phase != znode.PhaseDualWrite {
			return last
		}
		last = asked
	}
}
