package simulation

import (
	"context"
	"time"

	"kraftbridge/dualwrite"
	"kraftbridge/zktree"
)

// ensemble is the simulated ZooKeeper. Brokers use its tree directly, and nodes through a session.
type ensemble struct {
	*zktree.Memory
	w     *world
	blind bool
	// downUntil ends an outage for everyone.
	downUntil time.Duration
}

func newEnsemble(w *world, blind bool) *ensemble {
	z := &ensemble{Memory: zktree.NewMemory(), w: w, blind: blind}
	w.must(z.Watch(w.ctx, func(e zktree.Event) {
		w.ruler.stir(w)
		for _, m := range w.machines {
			if m.process != nil && !blind {
				m.process.session.note(e)
			}
		}
	}))
	return z
}

func (z *ensemble) up() bool { return z.w.now >= z.downUntil }

func (z *ensemble) node(path string) zktree.Node {
	nodes, _ := z.Get(context.Background(), path)
	return nodes[0]
}

func (z *ensemble) has(path string) bool { return z.node(path).Err == nil }

func (z *ensemble) children(path string) []string {
	listings, _ := z.List(context.Background(), path)
	return listings[0].Names
}

// session is a node's connection. Each call waits on the clock, so anything can
// happen between two of them, and a watch's events lag until a call returns.
type session struct {
	z *ensemble
	p *process
	// connection counts the disconnects.
	connection int
	awayUntil  time.Duration
	away       bool

	watch  context.Context
	notify func(zktree.Event)
	events []zktree.Event
}

// ownerKey gives the audit the leader on whose behalf a call is made.
type ownerKey struct{}

func (z *ensemble) newSession(p *process) *session {
	s := &session{z: z, p: p}
	if !z.up() {
		s.disconnect(z.downUntil - z.w.now)
	}
	return s
}

func (s *session) note(e zktree.Event) {
	if s.watch == nil || s.watch.Err() != nil || s.away && e.Kind == zktree.Changed {
		return
	}
	if s.events = append(s.events, e); len(s.events) == 1 {
		s.z.w.after(s.z.w.upTo(40*ms), s.flush)
	}
}

func (s *session) flush() {
	for _, e := range s.events {
		s.notify(e)
	}
	if k := s.p.workers; k != nil && len(s.events) > 0 {
		k.follower.wake()
	}
	s.events = nil
}

func (s *session) disconnect(d time.Duration) {
	w := s.z.w
	if s.awayUntil = max(s.awayUntil, w.now+d); !s.away {
		s.away, s.events = true, nil
		s.connection++
		s.note(zktree.Event{Kind: zktree.Disconnected})
	}
	w.after(d, func() {
		if s.away && w.now >= s.awayUntil {
			s.away = false
			s.note(zktree.Event{Kind: zktree.Reconnected})
		}
	})
}

// do is one round trip. A request that has left is served even if its sender has ended.
func (s *session) do(ctx context.Context, serve func()) error {
	w := s.z.w
	s.awaitTurn()
	if err := ctx.Err(); err != nil {
		return err
	}
	if s.away {
		return zktree.ErrConnectionLost
	}
	connection := s.connection
	if w.sleep(w.latency()); !s.away && s.connection == connection {
		serve()
		w.sleep(w.latency())
	}
	s.awaitTurn()
	if s.flush(); s.connection != connection {
		return zktree.ErrConnectionLost
	}
	return ctx.Err()
}

func (s *session) awaitTurn() {
	for w := s.z.w; s.p.paused() && s.p.alive(); {
		w.sleep(s.p.pausedUntil - w.now + w.upTo(20*ms))
	}
}

func (s *session) Get(ctx context.Context, paths ...string) (nodes []zktree.Node, err error) {
	s.z.w.auditRead(s, paths)
	if err := s.do(ctx, func() { nodes, _ = s.z.Get(context.Background(), paths...) }); err != nil {
		return nil, err
	}
	return nodes, nil
}

func (s *session) List(ctx context.Context, paths ...string) (listings []zktree.Listing, err error) {
	if err := s.do(ctx, func() { listings, _ = s.z.List(context.Background(), paths...) }); err != nil {
		return nil, err
	}
	return listings, nil
}

func (s *session) ACLs(ctx context.Context, paths ...string) (acls [][]zktree.ACL, err error) {
	if err := s.do(ctx, func() { acls, _ = s.z.ACLs(context.Background(), paths...) }); err != nil {
		return nil, err
	}
	return acls, nil
}

func (s *session) Multi(ctx context.Context, ops ...zktree.Op) (refusal error) {
	owner, _ := ctx.Value(ownerKey{}).(dualwrite.Owner)
	if err := s.do(ctx, func() { refusal = s.z.w.auditedMulti(s, owner, ops) }); err != nil {
		return err
	}
	return refusal
}

func (s *session) Size(op zktree.Op) int { return op.Size() }

func (s *session) Limit() int { return zktree.MaxRequestBytes }

func (s *session) Sync(ctx context.Context) error { return s.do(ctx, func() {}) }

func (s *session) Watch(ctx context.Context, notify func(zktree.Event)) error {
	if err := s.Sync(ctx); err != nil {
		return err
	}
	if s.watch, s.notify = ctx, notify; s.z.blind {
		return zktree.ErrWatchUnsupported
	}
	return nil
}
