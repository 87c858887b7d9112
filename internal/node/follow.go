package node

import (
	"context"
	"time"

	"kraftbridge/internal/core"
	"kraftbridge/verify"
	"kraftbridge/zkreader"
)

const (
	followRetry = 500 * time.Millisecond
	// followPause lets a burst of changes be read together.
	followPause = 5 * time.Millisecond
)

// follow owns the tail of ZooKeeper. It reports every update, in order.
func (w *workers) follow() {
	tail := w.watch()
	if tail == nil {
		return
	}
	for {
		select {
		case <-w.ctx.Done():
			return
		case read := <-w.reads:
			w.read(tail, read)
		case <-tail.Pending():
			pause := followPause
			if _, err := w.advance(tail.Next); err != nil {
				pause = followRetry
			}
			select {
			case read := <-w.reads:
				w.read(tail, read)
			case <-time.After(pause):
			case <-w.ctx.Done():
			}
		}
	}
}

// watch returns nil only when the term ends.
func (w *workers) watch() *zkreader.Tail {
	for {
		var tail *zkreader.Tail
		session, err := w.zooKeeper.session(w.ctx)
		if err == nil {
			tail, err = zkreader.Follow(w.ctx, session, zkreader.Options{Secrets: w.cfg.EncoderSecrets})
		}
		if err == nil {
			return tail
		}
		if w.report(core.Followed{Err: err}); !sleep(w.ctx, followRetry) {
			return nil
		}
	}
}

func (w *workers) advance(step func(context.Context) (zkreader.Update, error)) (*zkreader.View, error) {
	update, err := step(w.ctx)
	w.report(core.Followed{Update: update, Err: err})
	return update.View, err
}

func (w *workers) read(tail *zkreader.Tail, read core.Effect) {
	compare, compares := read.(core.Compare)
	step := tail.Drain
	if compares && compare.Keys == nil {
		step = tail.Reread
	}
	switch view, err := w.advance(step); {
	case !compares:
		w.report(core.Drained{Err: err})
	case err != nil:
		w.report(core.Compared{Err: err})
	default:
		w.report(core.Compared{Differences: verify.AgainstZooKeeper(view.Image, compare.Log, compare.Keys)})
	}
}
