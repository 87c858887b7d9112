package simulation

import (
	"context"
	"fmt"
	"io"
	"slices"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/bridge/core"
	"kraftbridge/internal/bridge/core/zkwork"
	"kraftbridge/internal/bridge/propagator"
	"kraftbridge/internal/bridge/raft"
	"kraftbridge/zkreader"
	"kraftbridge/zktree"
)

func (p *process) perform(effect core.Effect) {
	w := p.w
	switch e := effect.(type) {
	case core.Propose:
		if !p.dying {
			w.proposed(p, e)
			p.raft.Propose(e.Term, e.Data)
			p.dying = isPart(e.Data) && w.maybeDieBetweenParts(p.machine)
		}
	case core.Reply:
		p.finish(e.ID, e)
	case core.Answer:
		w.checkStatus(p, e.Response.Status)
		p.finish(e.ID, e)
	case core.Snapshot:
		w.maybeStrike("snapshot", p.machine, 100)
		p.onDisk(func() {
			p.files[e.Name] = &e
			w.must(p.raft.Compact(raft.Snapshot{Index: e.Index, State: e.State, Path: e.Name}))
		})
	case core.Export:
		w.maybeStrike("export", p.machine, 6)
		p.onDisk(func() { p.handOver(e) })
	case core.Vet:
		w.spawn(func() {
			vetted := zkwork.Vet(p.ctx, p.session)
			p.after(0, func() { p.step(core.Result{Term: e.Term, Outcome: vetted}) })
		})
	case core.Lead:
		p.workers = p.startWorkers(e.Term)
		p.workers.deferred = e.Deferred
	case core.Resign:
		if p.workers != nil {
			p.workers.stop()
			p.workers = nil
		}
	default:
		p.workers.perform(effect)
	}
}

// onDisk runs jobs one after another.
func (p *process) onDisk(job func()) {
	p.diskJobs = append(p.diskJobs, job)
	p.after(p.w.upTo(100*ms), func() {
		next := p.diskJobs[0]
		p.diskJobs = p.diskJobs[1:]
		next()
	})
}

// ask sends the node a request or a command. finish gets its reply, or nil if the connection fails.
func (m *machine) ask(event func(id uint64) core.Event, finish func(core.Effect)) {
	w, p := m.w, m.process
	if p == nil {
		w.after(w.latency(), func() { finish(nil) })
		return
	}
	id, arrived := w.unique(), false
	p.calls = append(p.calls, call{id, w.now, finish, &arrived})
	p.after(w.latency(), func() {
		arrived = true
		p.step(event(id))
	})
}

func (p *process) finish(id uint64, reply core.Effect) {
	i := slices.IndexFunc(p.calls, func(c call) bool { return c.id == id })
	if i < 0 {
		p.w.failf(oneReply, "node %d replies twice: %+v", p.nodeID, reply)
		return
	}
	finish := p.calls[i].finish
	p.calls = slices.Delete(p.calls, i, i+1)
	finish(reply)
}

// workers do the I/O of one term as leader.
type workers struct {
	p    *process
	ctx  context.Context
	stop context.CancelFunc
	term uint64

	tail            *zkreader.Tail
	reads           []core.Effect
	deferred        bool
	task            *core.Task
	owner           zkwork.Tasks
	follower, clerk *worker
	link            *link
	// outcomes are on their way to the core.
	outcomes []core.Outcome
}

func (p *process) startWorkers(term uint64) *workers {
	w, k := p.w, &workers{p: p, term: term}
	k.ctx, k.stop = context.WithCancel(p.ctx)
	k.owner = zkwork.Tasks{Options: w.writeOptions(), Dump: func(tree zktree.Reader) (string, error) {
		_, err := tree.List(k.ctx, "/")
		w.audit.dumped = w.audit.dumped || err == nil
		return "dump", err
	}}
	k.follower, k.clerk = w.newWorker(k.follow), w.newWorker(k.work)
	return k
}

func (k *workers) report(outcome core.Outcome) {
	if k.outcomes = append(k.outcomes, outcome); len(k.outcomes) == 1 {
		k.p.after(0, k.deliver)
	}
}

func (k *workers) deliver() {
	outcomes := k.outcomes
	k.outcomes = nil
	for _, outcome := range outcomes {
		k.p.step(core.Result{Term: k.term, Outcome: outcome})
		if compared, is := outcome.(core.Compared); is && len(compared.Differences) > 0 {
			k.p.ask(statusCommand, func(core.Effect) {}) // every status is checked
		}
	}
}

func (k *workers) poll() {
	k.follower.wake()
	if k.link != nil {
		k.link.collect()
	}
}

func (k *workers) follow() bool {
	var err error
	switch {
	case k.ctx.Err() != nil:
		return false
	case k.tail == nil:
		if k.tail, err = zkreader.Follow(k.ctx, k.p.session, zkreader.Options{}); err != nil {
			k.report(core.Followed{Err: err})
		}
	case len(k.reads) > 0:
		read := k.reads[0]
		k.reads, k.deferred = k.reads[1:], false
		zkwork.Read(k.ctx, k.tail, read, k.report)
	case len(k.tail.Pending()) > 0 && !k.deferred:
		var update zkreader.Update
		update, err = k.tail.Next(k.ctx)
		k.report(core.Followed{Update: update, Err: err})
		k.p.w.sleep(k.p.w.upTo(20 * ms))
	default:
		return false
	}
	if err != nil {
		k.p.w.sleep(tick)
	}
	return true
}

func (k *workers) work() bool {
	if k.task == nil {
		return false
	}
	ctx := context.WithValue(k.ctx, ownerKey{}, k.task.Owner)
	done := k.owner.Run(ctx, k.p.session, *k.task)
	k.p.w.logf("node %d ends task %s: %v %v", k.p.nodeID, k.task.Kind, done.Err, done.Overwritten)
	k.task = nil
	k.report(done)
	return true
}

func (k *workers) perform(effect core.Effect) {
	w := k.p.w
	switch e := effect.(type) {
	case core.Drain:
		w.maybeStrike("drain", k.p.machine, 12)
		k.read(effect)
	case core.Compare:
		k.read(effect)
	case core.Task:
		k.begin(e)
	case core.FindLevel:
		w.after(w.latency(), func() { k.report(core.LevelFound{Level: level}) })
	case core.Probe:
		w.after(w.latency(), func() { k.report(core.Probed{Problems: k.p.probe()}) })
	case core.Ping:
		w.after(w.latency(), func() {
			if b := w.broker(e.Broker.BrokerID); b.serves(e.Broker) && b.reaches(k.p.machine) {
				k.report(core.Pinged(e))
			}
		})
	case core.AskResigned:
		w.maybeStrike("resignation", k.p.machine, 40)
		w.after(w.latency(), func() {
			b, answer := w.broker(e.Broker), core.Resigned{Broker: e.Broker, Err: io.EOF}
			if b.life != nil && b.reaches(k.p.machine) {
				answer.Yes, answer.Err = !w.ruler.reigns(b), nil
			}
			k.report(answer)
		})
	case core.Lull: // no change here is that large
	case core.Examine:
		w.after(w.latency(), func() { k.report(core.Examined{}) })
	case core.Try:
		w.after(w.latency(), func() { k.report(core.Tried{}) })
	case core.StartLink:
		w.maybeStrike("announce", k.p.machine, 12)
		k.link = k.startLink(e)
	case core.StopLink:
		k.link.stop()
		k.link = nil
	case core.Tell:
		k.link.Update(propagator.Update(e))
		k.link.collect()
	default:
		panic(fmt.Sprintf("no worker for %T", effect))
	}
}

func (k *workers) read(effect core.Effect) {
	if k.reads = append(k.reads, effect); len(k.reads) > 2 {
		k.p.w.failf("error", "a third read would block a node's state loop")
	}
	k.follower.wake()
}

func (k *workers) begin(task core.Task) {
	w := k.p.w
	w.logf("node %d begins task %s %d", k.p.nodeID, task.Kind, task.Change.Offset)
	if k.task != nil {
		w.failf("error", "task %s begins during task %s", task.Kind, k.task.Kind)
	}
	odds := 10
	if task.Kind == core.TaskWrite {
		odds = 80
	}
	if w.maybeStrike(string(task.Kind), k.p.machine, odds); task.Kind == core.TaskDepose || task.Kind == core.TaskTakeover {
		w.crowdTheClaim()
	}
	k.task = &task
	k.clerk.wake()
}

func (p *process) probe() (problems []problem.Problem) {
	for _, m := range p.w.machines {
		if m != p.machine && !p.hears(m) {
			problems = append(problems, problem.Problem{Subject: fmt.Sprint("node ", m.nodeID), Message: "does not answer"})
		}
	}
	return problems
}

func (p *process) hears(peer *machine) bool {
	return peer.process != nil && !peer.process.paused() && p.reaches(peer)
}
