package node

import (
	"context"
	"time"

	"kraftbridge/internal/sleep"
	"kraftbridge/zktree"
)

const (
	// paceSlices is how many times a second a paced reread reads, and looks whether it must hurry.
	paceSlices = 10
	// commandHaste is how long after an operator's command no reread is paced.
	commandHaste = time.Minute
)

// pacedSession limits the reads of the verifier's routine reread. One goroutine uses it.
type pacedSession struct {
	zktree.Session
	// perSecond is 0 while reads are not limited.
	perSecond int
	// awaited reports that something waits for the reread, which lifts the limit for the rest of it.
	awaited func() bool
}

func (s *pacedSession) Get(ctx context.Context, paths ...string) ([]zktree.Node, error) {
	return paced(ctx, s, s.Session.Get, paths)
}

func (s *pacedSession) List(ctx context.Context, paths ...string) ([]zktree.Listing, error) {
	return paced(ctx, s, s.Session.List, paths)
}

func paced[T any](ctx context.Context, s *pacedSession, read func(context.Context, ...string) ([]T, error), paths []string) ([]T, error) {
	if s.perSecond == 0 {
		return read(ctx, paths...)
	}
	results := make([]T, 0, len(paths))
	for len(results) < len(paths) {
		rest := paths[len(results):]
		if s.awaited() {
			s.perSecond = 0
		} else if rest = rest[:min(len(rest), max(1, s.perSecond/paceSlices))]; sleep.For(ctx, time.Duration(len(rest))*time.Second/time.Duration(s.perSecond)) != nil {
			return nil, ctx.Err()
		}
		part, err := read(ctx, rest...)
		if err != nil {
			return nil, err
		}
		results = append(results, part...)
	}
	return results, nil
}
