package simulation

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net"
	"slices"
	"strconv"
	"sync"
	"testing/synctest"

	"github.com/rs/zerolog"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/bridge/core"
	"kraftbridge/internal/bridge/propagator"
	"kraftbridge/internal/kafka/wire"
)

// link puts a real propagator under the clock. Its goroutines run only between
// a nudge and collect, and what they produce is taken in the order of brokers.
type link struct {
	*propagator.Link
	k     *workers
	epoch int32
	ctx   context.Context
	stop  context.CancelFunc

	mu   sync.Mutex
	sent []*conn
	told []propagator.Progress
}

func (k *workers) startLink(e core.StartLink) *link {
	l := &link{k: k, epoch: e.ControllerEpoch}
	l.ctx, l.stop = context.WithCancel(k.ctx)
	l.Link = propagator.Start(l.ctx, propagator.Config{
		ControllerID: k.p.nodeID, ControllerEpoch: l.epoch, First: e.First, Listener: listener, Dial: l.dial, Log: zerolog.Nop(),
		Notify: func(p propagator.Progress) {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.told = append(l.told, p)
		},
	})
	return l
}

// dial takes the port for the broker's id. A broker that is down hangs up on the first request.
func (l *link) dial(ctx context.Context, address string) (*wire.Client, error) {
	_, port, _ := net.SplitHostPort(address)
	id, err := strconv.Atoi(port)
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return nil, err
	}
	return wire.NewClient(&conn{link: l, broker: int32(id), replies: make(chan []byte, 1), closed: make(chan struct{})}, "simulated"), nil
}

func (l *link) collect() {
	synctest.Wait()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ctx.Err() != nil {
		return
	}
	slices.SortStableFunc(l.told, func(a, b propagator.Progress) int { return cmp.Compare(a.Broker, b.Broker) })
	for _, p := range l.told {
		l.k.report(core.Told{ControllerEpoch: l.epoch, Progress: p})
	}
	slices.SortStableFunc(l.sent, func(a, b *conn) int { return cmp.Compare(a.broker, b.broker) })
	for _, c := range l.sent {
		l.carry(c, c.request)
		c.request = nil
	}
	l.sent, l.told = nil, nil
}

// carry takes a request to its broker, even if the link has ended meanwhile, and the reply back.
func (l *link) carry(c *conn, frame []byte) {
	p := l.k.p
	w, b := p.w, p.w.broker(c.broker)
	header, body, err := wire.ParseRequest(frame[4:])
	w.must(err)
	request := kmsg.RequestForKey(header.Key)
	if request.SetVersion(header.Version); header.Key == kmsg.StopReplica.Int16() {
		body = slices.Concat(body[:4], body[5:9], body[4:5], body[9:]) // kmsg expects the flag after the controller epoch
	}
	w.must(request.ReadFrom(body))
	w.commands(controllerID{p.nodeID, l.k.term}, l.epoch)
	if c.life == nil {
		c.life = b.life
	}
	// A broker serves one controller request at a time, in the order of arrival.
	b.queueEnd = max(b.queueEnd, w.now+w.latency())
	w.after(b.queueEnd-w.now, func() {
		var reply bytes.Buffer
		if c.life != nil && c.life == b.life && b.mode == flagged && b.reaches(p.machine) {
			w.must(wire.WriteFrame(&reply, wire.AppendResponse(nil, header.CorrelationID, b.obey(request))))
		}
		p.after(w.latency(), func() {
			if !b.reaches(p.machine) {
				reply.Reset()
			}
			c.replies <- reply.Bytes()
			l.collect()
		})
	})
}

// conn is the link's end of a connection. An empty reply hangs up.
type conn struct {
	net.Conn
	link    *link
	broker  int32
	life    *life
	request []byte
	replies chan []byte
	unread  []byte
	closed  chan struct{}
	closing sync.Once
}

func (c *conn) Write(data []byte) (int, error) {
	c.link.mu.Lock()
	defer c.link.mu.Unlock()
	if c.request == nil {
		c.link.sent = append(c.link.sent, c)
	}
	c.request = append(c.request, data...)
	return len(data), nil
}

func (c *conn) Read(into []byte) (int, error) {
	if len(c.unread) == 0 {
		select {
		case c.unread = <-c.replies:
		case <-c.closed:
		}
	}
	if len(c.unread) == 0 {
		return 0, io.EOF
	}
	n := copy(into, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

func (c *conn) Close() error {
	c.closing.Do(func() { close(c.closed) })
	return nil
}

func (c *conn) RemoteAddr() net.Addr { return &net.TCPAddr{Port: int(c.broker)} }
