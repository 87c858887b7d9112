package raftloop

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"kraftbridge/internal/base/wait"
	"kraftbridge/internal/bridge/raft"
	"kraftbridge/internal/bridge/raft/store"
)

// Loop is a running voter. Its methods are safe for concurrent use.
type Loop struct {
	cfg      Config
	store    *store.Store
	save     func(raft.Write) error
	inbox    *wait.Queue[func()] // work for the goroutine that owns the node
	chores   *wait.Queue[func()] // work on snapshot files, in order
	events   chan Event
	status   atomic.Pointer[Status]
	left     chan struct{} // holds a token once the node has left
	stopped  chan struct{}
	workers  sync.WaitGroup
	receiver receiver

	// Only the goroutine of Run touches these.
	node      *raft.Node
	links     map[route]chan raft.Message
	lastHeard map[int32]time.Time
	flushes   []flush
	fatal     error
}

// flush is a caller that waits for the node's writes up to a mark.
type flush struct {
	mark uint64
	done chan<- error
}

// Open locks and checks the node's directory. Follow it with Run, which releases it.
func Open(cfg Config) (_ *Loop, err error) {
	if err := raft.CheckVoters(cfg.NodeID, cfg.Voters); err != nil {
		return nil, err
	}
	cfg.Tick = cmp.Or(cfg.Tick, defaultTick)
	if cfg.Dir, err = filepath.Abs(cfg.Dir); err != nil {
		return nil, err
	}
	st, err := store.Open(cfg.Dir, cfg.ClusterID, cfg.NodeID)
	if err != nil {
		return nil, err
	}
	st.Log = cfg.Log
	run := func(work func()) { work() }
	l := &Loop{
		cfg: cfg, store: st, save: st.Save, inbox: wait.NewQueue(run), chores: wait.NewQueue(run), events: make(chan Event),
		left: make(chan struct{}, 1), stopped: make(chan struct{}), links: map[route]chan raft.Message{}, lastHeard: map[int32]time.Time{},
	}
	if err := l.load(); err != nil {
		return nil, errors.Join(err, st.Close())
	}
	return l, nil
}

func (l *Loop) load() (err error) {
	l.node, err = raft.New(raft.Config{
		ClusterID: l.cfg.ClusterID, ID: l.store.ID(), Voters: l.cfg.Voters, Storage: l.store, TailEntries: l.cfg.TailEntries, Log: l.cfg.Log,
	})
	if err != nil {
		return err
	}
	current := ""
	if first, _ := l.node.NextEvent(); first.Snapshot != nil {
		if err := verifyFile(*first.Snapshot); err != nil {
			return err
		}
		current = first.Snapshot.Path
	}
	l.publishStatus()
	return l.sweep(current)
}

// Run runs the node, once, and then closes its store. It returns nil when ctx ends, or the error that stopped it.
func (l *Loop) Run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	l.workers.Go(func() { l.chores.Serve(ctx) })
	err := l.serve(ctx)
	close(l.stopped)
	cancel()
	l.workers.Wait()
	l.receiver.close()
	return errors.Join(err, l.store.Close())
}

func (l *Loop) serve(ctx context.Context) error {
	ticker := time.NewTicker(l.cfg.Tick)
	defer ticker.Stop()
	for {
		if err := cmp.Or(l.fatal, l.node.Err()); err != nil {
			return err
		}
		l.carryOut(ctx, l.node.Output())
		l.publishStatus()
		l.answerFlushes()
		if l.node.Left() {
			wait.Wake(l.left)
		}

		var consumer chan<- Event
		event, ok := l.node.NextEvent()
		if ok {
			consumer = l.events
		}
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
			l.node.Tick()
		case <-l.inbox.Ready():
			l.inbox.Drain()
		case consumer <- event:
			l.node.Consumed()
		}
	}
}

func (l *Loop) carryOut(ctx context.Context, out raft.Output) {
	for _, m := range out.Messages {
		l.send(ctx, m)
	}
	if out.Write != nil {
		l.workers.Go(func() {
			if err := l.save(*out.Write); err != nil {
				l.fail(err)
				return
			}
			l.inbox.Put(l.node.Saved)
		})
	}
	if out.Found {
		l.workers.Go(func() {
			logID, epochBase, err := l.cfg.Found(ctx)
			l.inbox.Put(func() { l.node.Found(logID, epochBase, err) })
		})
	}
	for _, path := range out.Obsolete {
		l.chores.Put(func() { l.remove(path) })
	}
}

func (l *Loop) answerFlushes() {
	l.flushes = slices.DeleteFunc(l.flushes, func(f flush) bool {
		durable := l.node.Flushed(f.mark)
		if durable {
			f.done <- nil
		}
		return durable
	})
}

func (l *Loop) step(m raft.Message) error {
	err := l.node.Step(m)
	if err == nil && m.Raft != nil {
		l.lastHeard[m.From.Node()] = time.Now()
	}
	return err
}

func (l *Loop) publishStatus() {
	s := l.node.Status()
	l.lastHeard[l.cfg.NodeID] = time.Now()
	for i, v := range s.Voters {
		s.Voters[i].LastHeard = l.lastHeard[v.NodeID]
	}
	l.status.Store(&s)
}

// fail stops the loop, from any goroutine.
func (l *Loop) fail(err error) {
	l.inbox.Put(func() { l.fatal = cmp.Or(l.fatal, err) })
}

// ask runs f on the goroutine that owns the node. If ctx ends first, f may still run.
func (l *Loop) ask(ctx context.Context, f func() error) error {
	done := make(chan error, 1)
	select {
	case <-l.stopped:
		return ErrStopped
	default:
	}
	l.inbox.Put(func() { done <- f() })
	return l.await(ctx, done)
}

func (l *Loop) await(ctx context.Context, done <-chan error) error {
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	case <-l.stopped:
		return ErrStopped
	}
}
