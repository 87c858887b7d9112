package transport

import (
	"encoding/binary"
	"net"
	"sync"
	"time"
)

// sizeBytes is the length of the size that precedes each of Kafka's frames.
const sizeBytes = 4

// framing follows a stream of frames, however it is cut.
type framing struct {
	size []byte // as much of the present frame's size as has passed
	left int    // of its payload, once the size is whole
}

func (f *framing) between() bool { return len(f.size) == 0 }

// pass returns how many frames end in b.
func (f *framing) pass(b []byte) (ended int) {
	for len(b) > 0 {
		if len(f.size) < sizeBytes {
			if f.size, b = append(f.size, b[0]), b[1:]; len(f.size) < sizeBytes {
				continue
			}
			f.left = int(binary.BigEndian.Uint32(f.size))
		}
		n := min(f.left, len(b))
		if f.left, b = f.left-n, b[n:]; f.left == 0 {
			f.size, ended = f.size[:0], ended+1
		}
	}
	return ended
}

// renewingConn is a client's connection that logs in again before its login
// expires (KIP-368). It does so between requests, once all have been answered,
// so it serves any client whose every request has a response.
type renewingConn struct {
	net.Conn
	logIn func() (due time.Time, err error) // on Conn

	due       time.Time // zero for never; the writer's own, like requests
	requests  framing
	responses framing // the reader's own

	mu         sync.Mutex
	changed    *sync.Cond
	unanswered int
	broken     bool
}

func newRenewingConn(conn net.Conn, due time.Time, logIn func() (time.Time, error)) *renewingConn {
	c := &renewingConn{Conn: conn, due: due, logIn: logIn}
	c.changed = sync.NewCond(&c.mu)
	return c
}

func (c *renewingConn) Write(b []byte) (n int, err error) {
	if c.requests.between() && !c.due.IsZero() && time.Now().After(c.due) {
		if !c.awaitAnswers() {
			return 0, net.ErrClosed
		}
		if c.due, err = c.logIn(); err != nil {
			c.Close()
			return 0, err
		}
	}
	c.note(c.requests.pass(b), false)
	return c.Conn.Write(b)
}

func (c *renewingConn) Read(b []byte) (int, error) {
	n, err := c.Conn.Read(b)
	c.note(-c.responses.pass(b[:n]), err != nil)
	return n, err
}

func (c *renewingConn) Close() error {
	c.note(0, true)
	return c.Conn.Close()
}

func (c *renewingConn) note(unanswered int, broken bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unanswered, c.broken = c.unanswered+unanswered, c.broken || broken
	c.changed.Broadcast()
}

func (c *renewingConn) awaitAnswers() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.unanswered > 0 && !c.broken {
		c.changed.Wait()
	}
	return !c.broken
}
