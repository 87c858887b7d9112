package raftloop

import (
	"context"
	"sync"

	"kraftbridge/internal/base/wait"
)

// mailbox passes work to one goroutine, in order, without blocking the sender.
type mailbox struct {
	ready chan struct{} // holds a token whenever there is work
	mu    sync.Mutex
	work  []func()
}

func newMailbox() *mailbox { return &mailbox{ready: make(chan struct{}, 1)} }

func (m *mailbox) put(f func()) {
	m.mu.Lock()
	m.work = append(m.work, f)
	m.mu.Unlock()
	wait.Wake(m.ready)
}

func (m *mailbox) runAll() {
	m.mu.Lock()
	work := m.work
	m.work = nil
	m.mu.Unlock()
	for _, f := range work {
		f()
	}
}

func (m *mailbox) serve(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-m.ready:
			m.runAll()
		}
	}
}
