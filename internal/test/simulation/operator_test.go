package simulation

import (
	"fmt"
	"slices"
	"time"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/bridge/api"
	"kraftbridge/internal/bridge/core"
	"kraftbridge/internal/zk/znode"
	"kraftbridge/metadata"
	"kraftbridge/phases"
)

// The operator's steps run on the script's fiber.

const (
	poll = 100 * ms
	// roguePath is written only by a program that has not heard of the migration.
	roguePath = "/config/clients/rogue"
)

func statusCommand(id uint64) core.Event {
	return core.Command{ID: id, Request: api.Request{Op: api.OpStatus}}
}

// await polls until obstacle returns "". Once the faults have ended, that must not take long.
func (w *world) await(rule string, obstacle func() string) {
	for since := w.now; ; w.sleep(poll) {
		why := obstacle()
		if why == "" {
			return
		}
		if w.overdue(since) {
			w.failf(rule, "still waiting since %v: %s", since.Round(ms), why)
		}
	}
}

func unless(ok bool, why string) string {
	if ok {
		return ""
	}
	return why
}

// command returns the leader's response, which is empty if none comes in time.
func (w *world) command(request api.Request) (response api.Response) {
	leader := w.leader()
	if leader == nil {
		return response
	}
	request.ClusterID = clusterID
	var answer *core.Answer
	leader.ask(func(id uint64) core.Event { return core.Command{ID: id, Request: request} }, func(effect core.Effect) {
		result, _ := effect.(core.Answer)
		answer = &result
	})
	for deadline := w.now + 5*time.Second; answer == nil && w.now < deadline; {
		w.sleep(poll / 4)
	}
	if answer != nil {
		response = answer.Response
	}
	return response
}

// begin plans a transition and begins it if the checks pass. It returns what stands in the way.
func (w *world) begin(t phases.Transition) string {
	planned := w.command(api.Request{Op: api.OpPlan, Transition: t})
	switch {
	case planned.Plan == nil:
		return "no answer to the plan of " + string(t)
	case !planned.Plan.Ready():
		for _, b := range w.brokers {
			named := func(p problem.Problem) bool {
				return p.Subject == fmt.Sprint("broker ", b.id) && p.Remedy == "restart it"
			}
			if b.running() && slices.ContainsFunc(planned.Plan.Problems(), named) {
				b.restart()
			}
		}
		w.sleep(poll)
		return fmt.Sprint(planned.Plan.Problems())
	}
	for range 3 { // so that it begins with changes in flight
		w.after(w.upTo(6*ms), w.administer)
	}
	return unless(w.command(api.Request{Op: api.OpBegin, Transition: t, Changes: planned.Changes}).Begun, string(t)+" did not begin")
}

// transit sees a transition through.
func (w *world) transit(t phases.Transition) {
	w.logf("OPERATOR %s", t)
	w.await(progress, func() string {
		switch at := w.history.place; {
		case at == place{Phase: t.Target()}:
			return ""
		case at.Transition == phases.None:
			return fmt.Sprintf("%s: %s", t, w.begin(t))
		case t == phases.Handover:
			w.command(api.Request{Op: api.OpBegin, Transition: phases.Rollback}) // it must be refused
		}
		return string(t) + " is under way"
	})
}

func (w *world) roll(b *broker, to mode) {
	if b.wanted == to {
		return
	}
	w.logf("OPERATOR rolls broker %d to mode %d", b.id, to)
	b.wanted = to
	b.restart()
	w.await(progress, func() string { return unless(b.running(), "a broker does not come back") })
}

func (w *world) rollAll(to mode) {
	for _, b := range w.brokers {
		w.roll(b, to)
	}
}

func (w *world) awaitMirror() {
	w.await(progress, func() string { return unless(w.history.place.Phase == phases.Mirror, "the mirror does not start") })
}

func (w *world) rollback() {
	w.rollAll(flagged)
	w.transit(phases.Rollback)
	w.awaitElection()
}

func (w *world) awaitElection() {
	w.await(progress, func() string { return unless(w.ruler.active(w), "no broker becomes controller") })
}

func (w *world) handover() {
	w.rollAll(kraft)
	w.transit(phases.Handover)
	w.await(finalSeal, func() string {
		return unless(!slices.ContainsFunc(w.machines, func(m *machine) bool { return !m.stock }), "a node is stranded")
	})
	w.checkPromises(finalSeal, w.history.image)
}

// plant is another program's write, which the verifier must find and a repair must undo.
func (w *world) plant() {
	w.await(progress, func() string { return unless(w.zk.up(), "ZooKeeper is down") })
	path := pick(&w.clock, roguePath, znode.StatePath(fixedTopic, 0), znode.DeletionPath(fixedTopic), znode.ElectionPath)
	data := configData("producer_byte_rate", w.unique())
	state := path == znode.StatePath(fixedTopic, 0)
	if state {
		data = w.zk.node(path).Data // its version alone makes it differ
	}
	w.logf("OPERATOR plants %s", path)
	w.zk.Set(path, data)
	w.audit.planted = append(w.audit.planted, path)
	stamp := w.zk.node(path).Mzxid
	// The write-back may overwrite it first, or the log may come to the same state.
	stands := func() bool {
		return w.zk.node(path).Mzxid == stamp && (!state || slices.ContainsFunc(w.differences(), about(path)))
	}
	w.await(honestVerifier, func() string {
		w.sleep(3 * poll)
		status := w.command(api.Request{Op: api.OpStatus}).Status
		found := status != nil && slices.ContainsFunc(status.Verifier.Differences, func(d api.Difference) bool { return d.Path == path })
		return unless(found || !stands(), "nobody notices the write to "+path)
	})
	w.await(progress, func() string { return w.begin(phases.Repair) })
	if stands() {
		w.failf(honestVerifier, "a repair leaves %s as it was planted", path)
	}
}

// settle stops the clients, and waits until both stores and all brokers agree on a healthy cluster.
func (w *world) settle() {
	w.clients.quiet = true
	w.sleep(lateWrite)
	w.await(progress, w.unsettled)
	w.checkPromises(bothStores, w.history.image)
	w.clients.quiet = false
}

func (w *world) unsettled() string {
	if slices.ContainsFunc(w.brokers, func(b *broker) bool { return !b.running() }) {
		return "a broker is not running"
	}
	for p := range w.history.image.Partitions() {
		if p.Leader == metadata.NoLeader || len(p.ISR) < len(p.Replicas) || p.Reassigning() {
			return fmt.Sprintf("%s is not healthy: %+v", p.Key(), p)
		}
		for _, id := range p.Replicas {
			if r := w.broker(id).replicas[p.Key()]; r == nil || r.topic != p.Topic.ID || r.state == nil || r.state.Leader != p.Leader || r.state.LeaderEpoch != p.LeaderEpoch {
				return fmt.Sprintf("broker %d does not know the state of %s", id, p.Key())
			}
		}
	}
	if differences := w.differences(); len(differences) > 0 {
		return fmt.Sprint("the stores differ: ", differences)
	}
	return ""
}

// wipeQuorum loses every disk at once.
func (w *world) wipeQuorum() {
	w.logf("OPERATOR wipes the quorum")
	w.calm()
	for _, m := range w.machines {
		m.wipe()
	}
	w.sleep(time.Second) // for what the old nodes had sent
	w.history = newHistory()
	for _, m := range w.machines {
		m.start()
	}
	w.sleep(4 * time.Second)
}

// migrate is the script of a seed.
func (w *world) migrate() {
	w.awaitMirror()
	w.rollAll(flagged)
	if w.oneIn(12) {
		w.restoreQuorum()
		return
	}
	for rounds := pick(&w.clock, 0, 1, 1); ; rounds-- {
		if w.oneIn(30) {
			w.startAfresh()
		}
		w.transit(phases.Takeover)
		w.dwell()
		if w.oneIn(4) {
			w.plant()
		}
		if rounds == 0 {
			break
		}
		for _, b := range w.brokers {
			if w.oneIn(5) {
				w.roll(b, kraft)
			}
		}
		w.rollback()
		w.dwell()
	}
	switch {
	case w.oneIn(30):
		w.wipeQuorum()
	case w.oneIn(2):
		w.settle()
	default:
		w.handover()
	}
}

// startAfresh replaces the log in mirror. Brokers that hold the old one must come to no harm until they are restarted.
func (w *world) startAfresh() {
	w.wipeQuorum()
	w.awaitMirror()
	for _, b := range w.brokers {
		b.restart()
	}
}

func (w *world) dwell() {
	switch w.random.IntN(4) {
	case 0:
		w.settle()
	case 1:
		w.sleep(w.upTo(3 * time.Second))
	}
}
