package client

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/rs/zerolog"

	"kraftbridge/internal/base/wait"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/transport"
	"kraftbridge/zktree"
)

const (
	defaultSessionTimeoutMs = 18000
	// redialPause keeps a server that hangs up at once from making us spin.
	redialPause    = 100 * time.Millisecond
	retryLogPeriod = 30 * time.Second
)

var errClosed = errors.New("closed")

// Conn is a session that reconnects until it is closed.
type Conn struct {
	chroot  string
	dialer  *transport.ZooKeeper
	hosts   *hostList
	client  *zk.Conn
	log     zerolog.Logger
	retries zerolog.Logger // log, thinned out
	attempt time.Duration  // for one server's handshake
	limit   atomic.Int64   // what Measure found, or 0

	ctx    context.Context // ends at Close
	cancel context.CancelFunc
	// settled wakes Connect when a link serves or the login is refused.
	settled chan struct{}

	// mu also orders events: watchers are called under it.
	mu       sync.Mutex
	lastDial time.Time
	newest   *link // perhaps not yet serving
	served   *link // the last link that served
	away     error // nil while served still serves
	watchers map[*watcher]struct{}
}

var _ zktree.Session = (*Conn)(nil)

// Connect opens a session at connect, which is HOST:PORT,...[/CHROOT]. It gives
// up after zookeeper.connection.timeout.ms. p may be nil, and ctx bounds only this call.
func Connect(ctx context.Context, connect string, p *props.Props, log zerolog.Logger) (*Conn, error) {
	ensemble, err := config.ParseEnsemble(connect)
	if err != nil {
		return nil, err
	}
	servers, chroot := ensemble.Servers, ensemble.Chroot
	session, wait, err := timeouts(p)
	if err != nil {
		return nil, err
	}
	dialer, err := transport.ZooKeeperDialer(p)
	if err != nil {
		return nil, err
	}
	c := &Conn{
		chroot: chroot, dialer: dialer, hosts: &hostList{}, log: log,
		retries: log.Sample(&zerolog.BurstSampler{Burst: 1, Period: retryLogPeriod}),
		// Every server gets its turn, with time left to report on the last.
		attempt: min(session, wait) / time.Duration(len(servers)+1),
		settled: make(chan struct{}, 1), away: errors.New("no answer"), watchers: map[*watcher]struct{}{},
	}
	c.ctx, c.cancel = context.WithCancel(context.WithoutCancel(ctx))
	c.client, _, err = zk.Connect(servers, session, zk.WithDialer(c.dial), zk.WithHostProvider(c.hosts),
		zk.WithLogger(libraryLog{log}), zk.WithLogInfo(false), zk.WithMaxConnBufferSize(prefixBytes+zktree.MaxReplyBytes),
		zk.WithEventCallback(c.sessionEvent))
	if err != nil {
		c.cancel()
		return nil, err
	}
	if err := c.awaitFirst(ctx, wait); err != nil {
		c.Close()
		return nil, fmt.Errorf("connect to ZooKeeper at %s: %w", connect, err)
	}
	return c, nil
}

func timeouts(p *props.Props) (session, wait time.Duration, err error) {
	sessionMs, err := p.Int("zookeeper.session.timeout.ms", defaultSessionTimeoutMs, 1, math.MaxInt32)
	if err != nil {
		return 0, 0, err
	}
	waitMs, err := p.Int("zookeeper.connection.timeout.ms", sessionMs, 1, math.MaxInt32)
	return time.Duration(sessionMs) * time.Millisecond, time.Duration(waitMs) * time.Millisecond, err
}

func (c *Conn) awaitFirst(ctx context.Context, wait time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-c.settled:
	case <-time.After(wait):
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.served != nil:
		return nil
	case errors.Is(c.away, errRefused):
		return c.away
	}
	return fmt.Errorf("gave up after %s (zookeeper.connection.timeout.ms); check the address and that ZooKeeper runs: %w", wait, c.away)
}

// SessionID is that of the present session.
func (c *Conn) SessionID() int64 { return c.client.SessionID() }

// Close ends the session. Calls under way fail with ErrConnectionLost.
func (c *Conn) Close() error {
	c.cancel()
	if _, err := c.current(context.Background()); err == nil {
		c.client.Close()
	} else {
		go c.client.Close() // it would wait a second for a server that is not there
	}
	c.dropNewest(errClosed)
	return nil
}

// current returns the link that serves.
func (c *Conn) current(ctx context.Context) (*link, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.currentLocked(ctx)
}

func (c *Conn) currentLocked(ctx context.Context) (*link, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if c.away != nil {
		return nil, fmt.Errorf("%w: %s", zktree.ErrConnectionLost, c.away.Error())
	}
	return c.served, nil
}

// Sync implements zktree.Session.
func (c *Conn) Sync(ctx context.Context) error {
	l, err := c.current(ctx)
	if err != nil {
		return err
	}
	return l.sync(ctx)
}

// libraryLog takes the library's messages, which repeat what we report ourselves.
type libraryLog struct{ log zerolog.Logger }

func (l libraryLog) Printf(format string, args ...any) { l.log.Trace().Msgf(format, args...) }

// dial gives the library one end of a pipe, and connects the other to a server.
func (c *Conn) dial(_, address string, _ time.Duration) (net.Conn, error) {
	c.mu.Lock()
	pause := redialPause - time.Since(c.lastDial)
	c.mu.Unlock()
	if wait.For(c.ctx, pause) != nil {
		return nil, errClosed
	}
	c.mu.Lock()
	c.lastDial = time.Now()
	c.mu.Unlock()
	theirs, ours := net.Pipe()
	go c.establish(address, ours)
	return theirs, nil
}
