package client

import (
	"context"

	"kraftbridge/zktree"
)

type watcher struct {
	ctx    context.Context
	notify func(zktree.Event)
	// recursive watchers were promised every change; others hear only of the connection.
	recursive bool
}

// Watch implements zktree.Session. After any error but ErrWatchUnsupported,
// notify is not called again.
func (c *Conn) Watch(ctx context.Context, notify func(zktree.Event)) error {
	w := &watcher{ctx: ctx, notify: notify}
	// Registered first, so that a link which replaces this one sets the watch too.
	c.mu.Lock()
	l, err := c.currentLocked(ctx)
	if err == nil {
		w.recursive, c.watchers[w] = l.modern, struct{}{}
	}
	c.mu.Unlock()
	if err != nil {
		return err
	}
	forget := func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.watchers, w)
	}
	if !l.modern {
		err = zktree.ErrWatchUnsupported
	} else if err = l.watch(ctx, absolute(c.chroot, "/")); err != nil {
		forget()
		return err
	}
	context.AfterFunc(ctx, forget)
	return err
}

func (c *Conn) needsWatch() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for w := range c.watchers {
		if w.recursive {
			return true
		}
	}
	return false
}

// changed passes on an event. One from a link that does not serve is covered by Reconnected.
func (c *Conn) changed(l *link, path string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if path, ok := relative(c.chroot, path); ok && c.away == nil && c.served == l {
		c.announce(zktree.Event{Kind: zktree.Changed, Path: path})
	}
}

// announce calls the watchers. The caller holds mu.
func (c *Conn) announce(event zktree.Event) {
	for w := range c.watchers {
		if w.ctx.Err() == nil && (w.recursive || event.Kind != zktree.Changed) {
			w.notify(event)
		}
	}
}
