package simulation

import (
	"cmp"
	"fmt"
	"path"
	"reflect"
	"runtime"
	"slices"
	"time"
)

// patience is how long anything may take once the faults have ended.
const patience = 45 * time.Second

// faults are few in each run, and each ends by itself.
type faults struct {
	budget int
	// A run dwells on one occasion and one fault, so that rare pairs come up.
	focus     string
	favourite fault
	// traps let a script act once, on an occasion.
	traps map[string]func(*machine)
	// end is when the last one so far is over.
	end       time.Duration
	slowUntil time.Duration
	wiped     bool
	// hung is the machine of the last fault if that was hangDisk, and endBefore is end without that fault.
	hung      *machine
	endBefore time.Duration
	// struck counts the faults by transition and occasion.
	struck map[string]int
}

// endBesides is end, but for the hanging of m's disk.
func (f *faults) endBesides(m *machine) time.Duration {
	if f.hung == m {
		return f.endBefore
	}
	return f.end
}

func (w *world) overdue(since time.Duration) bool { return w.now > max(since, w.faults.end)+patience }

// maybeStrike may start a fault within the next few round trips, more often than not on the given machine.
func (w *world) maybeStrike(occasion string, m *machine, odds int) {
	if trap := w.faults.traps[occasion]; trap != nil {
		delete(w.faults.traps, occasion)
		trap(m)
	}
	if occasion == w.faults.focus {
		odds = max(odds/8, 2)
	}
	if w.faults.budget == 0 || !w.oneIn(odds) {
		return
	}
	w.faults.budget--
	w.faults.struck[fmt.Sprintf("%s/%s", cmp.Or(string(w.history.place.Transition), string(w.history.place.Phase)), occasion)]++
	if leader := w.leader(); m == nil && leader != nil {
		m = leader.machine
	}
	if m == nil || w.oneIn(5) {
		m = pick(&w.clock, w.machines...)
	}
	d := w.upTo(pick(&w.clock, 300*ms, 2*time.Second, 6*time.Second, 15*time.Second))
	fault := w.faults.favourite
	if w.oneIn(2) {
		fault = w.anyFault()
	}
	w.after(w.upTo(12*ms), func() { w.strike(fault, m, d) })
	// Changes in flight, and a second fault during the first, are where the trouble is.
	w.after(w.upTo(8*ms), w.administer)
	w.after(w.upTo(d+1), func() { w.maybeStrike("another fault", nil, 3) })
}

// maybeDieBetweenParts crashes a leader that has sent only some parts of a decision. No other fault can: parts are so
// small here that all share one message.
func (w *world) maybeDieBetweenParts(m *machine) bool {
	if w.faults.budget == 0 || !w.oneIn(100) {
		return false
	}
	w.faults.budget--
	w.after(0, func() { w.strike(crash, m, w.upTo(2*time.Second)) })
	return true
}

func (w *world) anyFault() fault {
	return pick(&w.clock, crash, crash, stopCleanly, crashQuorum, pause, pauseAndCut, pauseAndCut, cutFromPeers, cutFromBrokers, isolate,
		loseSession, loseSession, outage, outageAndCrash, slowDown, loseDisk, hangDisk, crashBroker, restartBroker, cutBroker)
}

func (w *world) newFaults(budget int) faults {
	return faults{
		budget: budget, favourite: w.anyFault(), struck: map[string]int{}, traps: map[string]func(*machine){},
		focus: pick(&w.clock, "depose", "resignation", "claim", "claim", "claim again", "drain", "announce", "write-back", "write-back", "tidy", "release", "mark", "propose", "snapshot", "export"),
	}
}

// A fault lasts for d. Some concern no machine.
type fault = func(w *world, m *machine, d time.Duration)

func (w *world) strike(f fault, m *machine, d time.Duration) {
	w.logf("FAULT %s, node %d, for %v", path.Ext(runtime.FuncForPC(reflect.ValueOf(f).Pointer()).Name())[1:], m.nodeID, d.Round(ms))
	w.faults.hung, w.faults.endBefore, w.faults.end = nil, w.faults.end, max(w.faults.end, w.now+d)
	f(w, m, d)
}

func (w *world) prolong(until *time.Duration, d time.Duration) { *until = max(*until, w.now+d) }

func crash(w *world, m *machine, d time.Duration) {
	m.crash()
	w.after(d, m.start)
}

func crashQuorum(w *world, _ *machine, d time.Duration) {
	for _, m := range w.machines {
		crash(w, m, w.upTo(d/2+1))
	}
}

func pause(w *world, m *machine, d time.Duration) {
	if m.process != nil {
		w.prolong(&m.process.pausedUntil, d)
	}
}

// pauseAndCut lets a node act for a moment before it hears what it has missed.
func pauseAndCut(w *world, m *machine, d time.Duration) {
	pause(w, m, d)
	cutFromPeers(w, m, d+time.Second)
}

func cutFromPeers(w *world, m *machine, d time.Duration) { w.prolong(&m.peersCutUntil, d) }

func cutFromBrokers(w *world, m *machine, d time.Duration) { w.prolong(&m.brokersCutUntil, d) }

func loseSession(_ *world, m *machine, d time.Duration) {
	if m.process != nil {
		m.process.session.disconnect(d)
	}
}

func isolate(w *world, m *machine, d time.Duration) {
	cutFromPeers(w, m, d)
	cutFromBrokers(w, m, d)
	loseSession(w, m, d)
}

func outage(w *world, _ *machine, d time.Duration) {
	w.prolong(&w.zk.downUntil, d)
	for _, m := range w.machines {
		loseSession(w, m, d)
	}
}

// outageAndCrash leaves the next leader a backlog that it may know only from a snapshot.
func outageAndCrash(w *world, m *machine, d time.Duration) {
	outage(w, m, d)
	w.after(d*2/3, func() { crashQuorum(w, m, d/2) })
}

func slowDown(w *world, _ *machine, d time.Duration) { w.prolong(&w.faults.slowUntil, d) }

// hangDisk lasts longer than the others, so that a leader is seen to give way.
func hangDisk(w *world, m *machine, d time.Duration) {
	w.faults.hung = m
	w.prolong(&m.diskHungUntil, 2*d)
	w.prolong(&w.faults.end, 2*d)
}

// loseDisk strikes once, and spares an export: a majority must keep what it has vouched for.
func loseDisk(w *world, m *machine, d time.Duration) {
	if !w.faults.wiped && len(w.machines) > 1 && w.history.end > 0 && !slices.ContainsFunc(w.machines, func(m *machine) bool { return m.digest != "" }) {
		w.faults.wiped = true
		m.wipe()
	}
	crash(w, m, d)
}

func crashBroker(w *world, _ *machine, d time.Duration) {
	pick(&w.clock, w.brokers...).stop(zooKeeperSession, d)
}

func restartBroker(w *world, _ *machine, _ time.Duration) { pick(&w.clock, w.brokers...).restart() }

func cutBroker(w *world, _ *machine, d time.Duration) {
	w.prolong(&pick(&w.clock, w.brokers...).cutUntil, d)
}
