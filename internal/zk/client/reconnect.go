package client

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/go-zookeeper/zk"

	"kraftbridge/internal/base/wait"
	"kraftbridge/zktree"
)

// establish makes one attempt to connect the library, through its pipe, to a server.
func (c *Conn) establish(address string, library net.Conn) {
	l := &link{
		address: address, library: library, onEvent: c.changed, onFail: c.failed,
		requests: make(chan request, sendQueue), done: make(chan struct{}),
	}
	hello, err := readFrame(library, maxHandshakeBytes)
	if err == nil {
		l.opened, err = c.openAny(address, hello)
	}
	if err == nil && !l.expired && !l.modern && c.needsWatch() {
		l.socket.Close()
		err = errTooOld
	}
	if err != nil {
		c.failed(l, err)
		library.Close()
		return
	}
	c.mu.Lock()
	c.newest = l
	c.mu.Unlock()
	if l.expired {
		c.hosts.Connected() // the library asks for a new session, and need not pause first
	}
	if _, err = library.Write(l.greeting); err == nil && l.expired {
		err = errors.New("the session has expired")
	}
	if err == nil {
		l.start()
		ctx, cancel := context.WithTimeout(c.ctx, c.attempt)
		defer cancel()
		err = c.activate(ctx, l)
	}
	if err != nil {
		l.fail(err)
	}
}

var errTooOld = errors.New("this server is older than 3.6 and cannot keep the watch that another one set")

// activate readies a link for calls, and then lets them use it.
func (c *Conn) activate(ctx context.Context, l *link) error {
	c.mu.Lock()
	previous := c.served
	c.mu.Unlock()
	if previous != nil {
		// The library carries unsent multis over to this link, which turns them down.
		previous.writes.Wait()
	}
	// The library does not see our reads, so it may have come to a server that is behind them.
	if err := l.sync(ctx); err != nil {
		return err
	}
	if c.needsWatch() {
		if err := l.watch(ctx, absolute(c.chroot, "/")); err != nil {
			return err
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.newest != l || c.ctx.Err() != nil {
		return errClosed
	}
	l.serving.Store(true)
	c.served, c.away = l, nil
	if previous != nil {
		c.log.Info().Str("server", l.address).Msg("reconnected to ZooKeeper")
	}
	c.announce(zktree.Event{Kind: zktree.Reconnected})
	wait.Wake(c.settled)
	return nil
}

// failed records the end of a link, or of an attempt at one.
func (c *Conn) failed(l *link, cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.newest == l {
		c.newest = nil
	}
	if c.away == nil && c.served != l {
		return
	}
	before := c.away
	c.away = fmt.Errorf("%s: %w", l.address, cause)
	if before == nil {
		c.announce(zktree.Event{Kind: zktree.Disconnected})
	}
	switch {
	case c.ctx.Err() != nil:
		c.away = errClosed
	case before == nil:
		c.log.Warn().Str("server", l.address).Err(cause).Msg("lost the connection to ZooKeeper; reconnecting")
	case c.served == nil && errors.Is(cause, errRefused):
		wait.Wake(c.settled)
	default:
		c.retries.Warn().Str("server", l.address).Err(cause).Msg("cannot reach ZooKeeper; still trying")
	}
}

// sessionEvent ends the link that the library has given up, before it dials the next.
func (c *Conn) sessionEvent(event zk.Event) {
	if event.Type == zk.EventSession && event.State == zk.StateDisconnected {
		c.dropNewest(errSilent)
	}
}

func (c *Conn) dropNewest(cause error) {
	c.mu.Lock()
	l := c.newest
	c.mu.Unlock()
	if l != nil {
		l.fail(cause)
	}
}
