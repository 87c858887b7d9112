package node

import (
	"time"

	"kraftbridge/internal/core"
	"kraftbridge/internal/zkwork"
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
			zkwork.Read(w.ctx, tail, read, w.report)
		case <-tail.Pending():
			pause := followPause
			update, err := tail.Next(w.ctx)
			if w.report(core.Followed{Update: update, Err: err}); err != nil {
				pause = followRetry
			}
			select {
			case read := <-w.reads:
				zkwork.Read(w.ctx, tail, read, w.report)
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
