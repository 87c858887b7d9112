package raftloop

import (
	"bytes"
	"context"
	"errors"
	"time"

	"kraftbridge/internal/bridge/raft"
)

const (
	// maxQueuedMessages is above the number of appends that raft keeps in flight, whose bytes raft bounds too.
	maxQueuedMessages = 1024
	// A call may take callTimeout, and a second more for each slowestBytesPerSecond that the peer has to take in.
	callTimeout           = 3 * time.Second
	slowestBytesPerSecond = 1 << 20
)

var errBacklog = errors.New("it does not keep up with the messages sent to it")

type route struct {
	peer int32
	lane Lane
}

func (l *Loop) send(ctx context.Context, m raft.Message) {
	r := route{peer: m.To, lane: Control}
	if m.Bulk() {
		r.lane = Bulk
	}
	queue := l.links[r]
	if queue == nil {
		queue = make(chan raft.Message, maxQueuedMessages)
		l.links[r] = queue
		l.workers.Go(func() { l.serveLink(ctx, r, queue) })
	}
	select {
	case queue <- m:
	default:
		l.report(m, errBacklog)
	}
}

func (l *Loop) report(m raft.Message, err error) {
	l.inbox.Put(func() { l.node.Sent(m, err) })
}

// serveLink sends one route's messages in order.
func (l *Loop) serveLink(ctx context.Context, to route, queue <-chan raft.Message) {
	for {
		select {
		case <-ctx.Done():
			return
		case m := <-queue:
			var err error
			if m.Snapshot != nil {
				err = l.sendSnapshot(ctx, to, m)
			} else {
				err = l.call(ctx, to, request{Message: m}, 0)
			}
			// What queued up behind a failure is stale, and raft repeats whatever still matters.
			for stale := len(queue); err != nil && stale > 0; stale-- {
				l.report(<-queue, err)
			}
			l.report(m, err)
		}
	}
}

// call sends one request, after which the peer may have syncBytes to write.
func (l *Loop) call(ctx context.Context, to route, r request, syncBytes int64) error {
	b, err := r.encode()
	if err != nil {
		return err
	}
	allowance := time.Duration((int64(len(b))+syncBytes)/slowestBytesPerSecond) * time.Second
	ctx, cancel := context.WithTimeout(ctx, callTimeout+allowance)
	defer cancel()
	response, err := l.cfg.Call(ctx, to.peer, to.lane, b)
	if err == nil && !bytes.Equal(response, []byte{wireVersion}) {
		return errors.New("its response is malformed")
	}
	return err
}
