package simulation

import (
	"container/heap"
	"fmt"
	"iter"
	"math/rand/v2"
	"runtime/debug"
	"strings"
	"time"
)

const ms = time.Millisecond

var origin = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// clock runs timers one at a time, in order, until the first failure.
type clock struct {
	now     time.Duration
	source  *rand.ChaCha8
	random  *rand.Rand
	timers  timers
	serial  uint64
	failure string
	// trace is nil unless the run is recorded.
	trace *strings.Builder

	running *fiber
	fibers  []*fiber
}

type timer struct {
	at     time.Duration
	serial uint64
	run    func()
}

type timers []*timer

func (h timers) Len() int { return len(h) }
func (h timers) Less(i, j int) bool {
	return h[i].at < h[j].at || h[i].at == h[j].at && h[i].serial < h[j].serial
}
func (h timers) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *timers) Push(t any)   { *h = append(*h, t.(*timer)) }
func (h *timers) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

func (c *clock) time() time.Time { return origin.Add(c.now) }

func (c *clock) unique() uint64 {
	c.serial++
	return c.serial
}

func (c *clock) after(d time.Duration, run func()) {
	heap.Push(&c.timers, &timer{c.now + d, c.unique(), run})
}

func (c *clock) step() {
	next := heap.Pop(&c.timers).(*timer)
	c.now = next.at
	next.run()
}

func (c *clock) upTo(d time.Duration) time.Duration { return time.Duration(c.random.Int64N(int64(d))) }

func (c *clock) oneIn(n int) bool { return c.random.IntN(n) == 0 }

func pick[T any](c *clock, choices ...T) T { return choices[c.random.IntN(len(choices))] }

func (c *clock) logf(format string, args ...any) {
	if c.trace != nil {
		fmt.Fprintf(c.trace, "%9.4f %s\n", c.now.Seconds(), fmt.Sprintf(format, args...))
	}
}

// Write takes the product's log into the trace.
func (c *clock) Write(line []byte) (int, error) {
	c.logf("  %s", strings.TrimSpace(string(line)))
	return len(line), nil
}

// failf ends the run. The rule is what the tests of planted bugs look for.
func (c *clock) failf(rule, format string, args ...any) {
	if c.failure == "" {
		c.failure = fmt.Sprintf("%s: at %v, %s", rule, c.now.Round(ms), fmt.Sprintf(format, args...))
	}
}

func (c *clock) must(err error) {
	if err != nil {
		c.failf("error", "%v", err)
	}
}

// catch is deferred, so that a panic fails the seed and not the process.
func (c *clock) catch() {
	if p := recover(); p != nil && p != (abandoned{}) {
		c.failf("panic", "%v\n%s", p, debug.Stack())
	}
}

// A fiber is straight-line code that waits on the clock. It runs only while the clock waits for it.
type fiber struct {
	resume, stop func()
	yield        func(struct{}) bool
}

// abandoned unwinds a fiber that outlasts the run.
type abandoned struct{}

func (c *clock) spawn(body func()) *fiber {
	f := &fiber{}
	next, stop := iter.Pull(func(yield func(struct{}) bool) {
		defer c.catch()
		f.yield = yield
		body()
	})
	f.stop, f.resume = stop, func() {
		c.running = f
		next()
	}
	c.fibers = append(c.fibers, f)
	c.after(0, f.resume)
	return f
}

// park suspends the running fiber until a timer resumes it.
func (c *clock) park() {
	if !c.running.yield(struct{}{}) {
		panic(abandoned{})
	}
}

func (c *clock) sleep(d time.Duration) {
	c.after(d, c.running.resume)
	c.park()
}

// A worker is a fiber that waits for work.
type worker struct {
	clock *clock
	fiber *fiber
	idle  bool
}

// newWorker calls work until it finds nothing to do, and again after each wake.
func (c *clock) newWorker(work func() (worked bool)) *worker {
	k := &worker{clock: c}
	k.fiber = c.spawn(func() {
		for {
			if !work() {
				k.idle = true
				c.park()
			}
		}
	})
	return k
}

func (k *worker) wake() {
	if k.idle {
		k.idle = false
		k.clock.after(0, k.fiber.resume)
	}
}
