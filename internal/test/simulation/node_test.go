package simulation

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"kraftbridge/dualwrite"
	"kraftbridge/internal/bridge/api"
	"kraftbridge/internal/bridge/controller"
	"kraftbridge/internal/bridge/core"
	"kraftbridge/internal/bridge/core/zkwork"
	"kraftbridge/internal/bridge/raft"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/kraftwriter"
	"kraftbridge/metadata"
)

var errLost = errors.New("lost on the way")

// machine is a node's disk and its place in the network.
type machine struct {
	w      *world
	nodeID int32
	raftID raft.ID
	disk   *raft.Memory
	files  map[string]*core.Snapshot
	// digest is that of its export of the sealed log, and stock means that stock Kafka runs here.
	digest string
	stock  bool

	// Until these times it reaches no peer, and no broker.
	peersCutUntil, brokersCutUntil time.Duration
	// No write that begins before this time ends before it.
	diskHungUntil time.Duration
	proposedAt    time.Duration
	// process is nil while the node is down.
	process *process
}

// process is one run of a node: what internal/bridge/node and internal/bridge/raft/raftloop do with goroutines.
type process struct {
	*machine
	ctx         context.Context
	cancel      context.CancelFunc
	pausedUntil time.Duration
	// dying keeps the rest of a split decision from raft.
	dying bool
	// savingSince is 0 unless raft's write is under way.
	savingSince time.Duration

	raft    *raft.Node
	core    *core.Core
	log     *core.Log
	logID   metadata.UUID
	session *session
	workers *workers
	// due means that the core has had an event since its last Advance.
	due bool
	// calls are the requests and commands that await their reply. A crash ends them with nil.
	calls    []call
	diskJobs []func()
	exports  api.Exports
	// served is the snapshot that was last made for a broker.
	served kraftwriter.SnapshotID
	floors core.Floors
}

type call struct {
	id     uint64
	at     time.Duration
	finish func(core.Effect)
	// arrived is set once the core has it.
	arrived *bool
}

func (m *machine) wipe() {
	m.crash()
	m.raftID, m.disk, m.files = raft.NewID(m.nodeID, uint32(m.w.unique())), &raft.Memory{}, map[string]*core.Snapshot{}
}

func (m *machine) crash() {
	p := m.process
	if p == nil {
		return
	}
	m.w.logf("node %d stops", m.nodeID)
	m.process = nil
	p.cancel()
	for _, c := range p.calls {
		c.finish(nil)
	}
}

func (m *machine) start() {
	w := m.w
	if m.process != nil || m.stock {
		return
	}
	w.logf("node %d starts", m.nodeID)
	p := &process{machine: m, exports: api.Exports{}}
	p.ctx, p.cancel = context.WithCancel(w.ctx)
	p.session, p.core = w.zk.newSession(p), core.New(p.config())
	var err error
	p.raft, err = raft.New(raft.Config{ClusterID: clusterID, ID: m.raftID, Voters: w.voters, Storage: m.disk, TailEntries: 4, Log: zerolog.Nop()})
	w.must(err)
	m.process, p.log = p, p.core.Log()
	p.after(w.upTo(tick), p.tick)
}

func (p *process) config() core.Config {
	w := p.w
	decisions, err := controller.ConfigFromProps(props.FromMap("simulated", map[string]string{"broker.session.timeout.ms": fmt.Sprint(brokerSession.Milliseconds())}))
	w.must(err)
	decisions.ClusterID, decisions.BrokerListener, decisions.Voters, decisions.Policy = clusterID, listener, w.voters, policy
	decisions.CanHold = func(image *metadata.Image, key metadata.Key) error {
		return dualwrite.CanHold(image, key, w.writeOptions())
	}
	cfg := core.Config{
		ClusterID: clusterID, NodeID: p.nodeID, Voters: w.voters, Addresses: make([]string, len(w.voters)), Controller: decisions,
		EntryBytes: w.entryBytes, SnapshotBytes: w.snapshotBytes, VerifyInterval: 20 * time.Second, ZooKeeperWait: 500 * ms, AdoptGrace: adoptGrace,
		Random: w.source, Log: zerolog.Nop(),
	}
	if w.trace != nil {
		cfg.Log = zerolog.New(&w.clock).With().Int32("node", p.nodeID).Logger()
	}
	return cfg
}

func (w *world) writeOptions() dualwrite.Options {
	return dualwrite.Options{Random: w.source, Now: w.time}
}

func (p *process) alive() bool { return p.process == p }

func (p *process) paused() bool { return p.w.now < p.pausedUntil }

// after runs f in the process: never if it has ended, and late if it is paused.
func (p *process) after(d time.Duration, f func()) { p.w.after(d, func() { p.run(f) }) }

func (p *process) run(f func()) {
	switch {
	case !p.alive():
	case p.paused():
		p.after(p.pausedUntil-p.w.now+p.w.upTo(50*ms), f)
	default:
		f()
		p.pump()
	}
}

func (p *process) tick() {
	p.after(tick, p.tick)
	p.raft.Tick()
	p.due = true
	if p.workers != nil {
		p.workers.poll()
	}
	p.watchQuorum()
	p.checkGivesWay()
	if len(p.calls) > 0 && p.w.overdue(p.calls[0].at) {
		p.w.failf(oneReply, "node %d has not replied to a call of %v", p.nodeID, p.calls[0].at)
	}
}

// checkGivesWay requires that of a leader whose disk is the only thing that has failed for a while.
// A fault that held up the others' commit makes their disks look slow, and the leader waits six times as long.
func (p *process) checkGivesWay() {
	const limit = 40 * tick
	w := p.w
	if p.savingSince > 0 && p.workers != nil && len(w.machines) > 1 && !w.history.sealed() && !w.faults.wiped &&
		w.now > p.savingSince+6*max(0, w.faults.endBesides(p.machine)-p.savingSince)+limit {
		w.failf(harmless, "node %d still leads, with a write of %v unfinished", p.nodeID, p.savingSince.Round(ms))
	}
}

func (p *process) step(event core.Event) {
	p.due = true
	p.w.must(p.core.Step(p.w.time(), event))
}

// pump carries out all that raft and the core have to do now.
func (p *process) pump() {
	for p.alive() && p.w.failure == "" {
		p.w.must(p.raft.Err())
		p.carryOut(p.raft.Output())
		if e, ok := p.raft.NextEvent(); ok {
			p.consume(e)
			continue
		}
		if !p.due {
			return
		}
		p.due = false
		effects := p.core.Advance(p.w.time())
		p.log = p.core.Log()
		for _, effect := range effects {
			p.perform(effect)
		}
		if p.workers == nil && slices.ContainsFunc(p.calls, func(c call) bool { return *c.arrived }) {
			p.w.failf(oneReply, "node %d does not lead, and still owes a reply", p.nodeID)
		}
	}
}

func (p *process) carryOut(out raft.Output) {
	w := p.w
	for _, m := range out.Messages {
		p.send(m)
	}
	if out.Write != nil {
		p.savingSince = w.now
		p.after(w.latency()+max(p.diskHungUntil-w.now, 0), func() {
			p.savingSince = 0
			w.must(p.disk.Save(*out.Write))
			p.raft.Saved()
		})
	}
	for _, path := range out.Obsolete {
		delete(p.files, path)
	}
	if out.Found {
		w.spawn(func() {
			err := zkwork.Unclaimed(p.ctx, p.session)
			p.after(0, func() { p.raft.Found(metadata.NewUUID(w.source), int32(1000+w.now/tick), err) })
		})
	}
}

func (m *machine) reaches(peer *machine) bool {
	return m.w.now >= max(m.peersCutUntil, peer.peersCutUntil)
}

func (p *process) send(m raft.Message) {
	w, to := p.w, p.w.machine(m.To)
	var file *core.Snapshot
	if m.Snapshot != nil {
		file = p.files[m.Snapshot.Path]
	}
	w.after(w.latency(), func() {
		peer := to.process
		if peer == nil || !p.reaches(to) || m.Snapshot != nil && file == nil || peer.paused() && !m.Bulk() {
			p.run(func() { p.raft.Sent(m, p.failureToReach(to)) })
			return
		}
		peer.run(func() {
			received := m
			if file != nil {
				received.Snapshot = new(*m.Snapshot)
				received.Snapshot.Path = fmt.Sprint("received-", w.unique())
				to.files[received.Snapshot.Path] = file
			}
			if err := peer.raft.Step(received); err != nil || file != nil {
				p.after(0, func() { p.raft.Sent(m, err) })
			}
		})
	})
}

func (p *process) consume(e raft.Event) {
	var image *metadata.Image
	if e.Snapshot != nil {
		var err error
		image, err = kraftwriter.ReadSnapshot(bytes.NewReader(p.readFile(e.Snapshot.Path)))
		p.w.must(err)
	}
	if e.Founded != nil {
		p.logID = e.Founded.LogID
		p.w.founded(p)
	}
	for _, event := range core.EventsOf(e, image) {
		before := p.core.Log().End
		p.step(event)
		if entry, is := event.(core.Committed); is && len(entry.Data) > 0 && !isPart(entry.Data) {
			p.w.applied(p, raft.Entry(entry), before)
		}
	}
	p.raft.Consumed()
}

// readFile encodes a snapshot only when it is needed.
func (m *machine) readFile(name string) []byte {
	var file bytes.Buffer
	if s := m.files[name]; s == nil {
		m.w.failf("error", "node %d has no file %s", m.nodeID, name)
	} else {
		m.w.must(kraftwriter.WriteSnapshot(&file, s.ID, s.Timestamp, s.Image))
	}
	return file.Bytes()
}
