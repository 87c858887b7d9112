package client

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"

	"kraftbridge/zktree"
)

const (
	// maxReplyBytes holds a multi-read of which every znode has the largest usual size.
	maxReplyBytes = (maxMultiRead + 1) << 20
	socketBuffer  = 1 << 16
	sendQueue     = 256
)

// link is one connection to one server, shared by the library and our own requests.
type link struct {
	opened
	address string
	library net.Conn // our end of the pipe that the library takes for its socket
	onEvent func(*link, string)
	onFail  func(*link, error)

	requests chan request
	mu       sync.Mutex
	pending  []request // sent, and answered in this order

	// serving is set once calls may use the link. A multi that comes earlier was meant for another.
	serving atomic.Bool
	// writes counts the calls on this link that are still inside the library.
	writes sync.WaitGroup

	once sync.Once
	err  error // set before done is closed
	done chan struct{}
}

// request is a frame to send. With no replies channel it is the library's.
type request struct {
	frame   []byte
	xid     int32
	replies chan<- reply // never full
}

// fail ends the link.
func (l *link) fail(cause error) {
	l.once.Do(func() {
		l.err = fmt.Errorf("%w: %s: %s", zktree.ErrConnectionLost, l.address, cause.Error())
		l.onFail(l, cause)
		close(l.done)
		l.library.Close()
		l.socket.Close()
	})
}

// start relays frames until the link fails. The library notices a silent server, by its pings.
func (l *link) start() {
	for _, loop := range []func() error{l.readLibrary, l.writeSocket, l.readSocket} {
		go func() { l.fail(loop()) }()
	}
}

func (l *link) readLibrary() error {
	for {
		frame, err := readFrame(l.library, zktree.MaxReplyBytes)
		if err != nil {
			return errSilent
		}
		d := newDecoder(frame[prefixBytes:])
		xid, op := d.Int32(), d.Int32()
		if op == opMulti && !l.serving.Load() {
			_, err = l.library.Write(make(encoder, prefixBytes).int(xid).int(0).int(0).int(codeConnectionLoss).frame())
		} else {
			err = l.send(context.Background(), request{frame: frame, xid: xid})
		}
		if err != nil {
			return err
		}
	}
}

var errSilent = errors.New("the server stopped answering")

func (l *link) writeSocket() error {
	out := bufio.NewWriterSize(l.socket, socketBuffer)
	for {
		select {
		case <-l.done:
			return l.err
		case r := <-l.requests:
			if r.xid >= 0 { // a ping is not awaited
				l.mu.Lock()
				l.pending = append(l.pending, request{xid: r.xid, replies: r.replies})
				l.mu.Unlock()
			}
			_, err := out.Write(r.frame)
			if err == nil && len(l.requests) == 0 {
				err = out.Flush()
			}
			if err != nil {
				return err
			}
		}
	}
}

func (l *link) readSocket() error {
	in := bufio.NewReaderSize(l.socket, socketBuffer)
	for {
		frame, err := readFrame(in, maxReplyBytes)
		if err == nil {
			err = l.route(frame)
		}
		if err != nil {
			return err
		}
	}
}

// route gives a frame to the watchers, to one of our calls or to the library.
func (l *link) route(frame []byte) error {
	r, err := parseReply(frame)
	if err != nil {
		return err
	}
	if r.xid == xidEvent {
		d := newDecoder(r.body)
		d.Span(8) // type, state
		if path := d.NullableBytes(); d.err() == nil && len(path) > 0 {
			l.onEvent(l, string(path))
		}
		return d.err()
	}
	if r.xid >= 0 {
		oldest, ok := l.answered()
		if !ok || oldest.xid != r.xid {
			return fmt.Errorf("%w: a reply out of turn", errMalformed)
		}
		if oldest.replies != nil {
			oldest.replies <- r
			return nil
		}
	}
	_, err = l.library.Write(frame)
	return err
}

func (l *link) answered() (request, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.pending) == 0 {
		return request{}, false
	}
	oldest := l.pending[0]
	l.pending[0], l.pending = request{}, l.pending[1:]
	return oldest, true
}

func (l *link) send(ctx context.Context, r request) error {
	select {
	case l.requests <- r:
		return nil
	case <-l.done:
		return l.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// await returns the next result, unless the link or ctx ends first.
func await[T any](ctx context.Context, l *link, results <-chan T) (result T, err error) {
	select {
	case result = <-results:
	case <-l.done:
		err = l.err
	case <-ctx.Done():
		err = ctx.Err()
	}
	return result, err
}

// call makes one request whose reply is only success or failure.
func (l *link) call(ctx context.Context, frame encoder) error {
	replies := make(chan reply, 1)
	if err := l.send(ctx, request{frame: frame.frame(), xid: ownXid, replies: replies}); err != nil {
		return err
	}
	r, err := await(ctx, l, replies)
	if err != nil {
		return err
	}
	return r.err()
}

func (l *link) sync(ctx context.Context) error { return l.call(ctx, newRequest(opSync).text("/")) }

func (l *link) watch(ctx context.Context, root string) error {
	if err := l.call(ctx, newRequest(opAddWatch).text(root).int(watchRecursive)); err != nil {
		return fmt.Errorf("watch %s: %w", root, err)
	}
	return nil
}
