package wait

import (
	"context"
	"sync"
)

// Queue passes items to one goroutine, in order, and never blocks a sender.
type Queue[T any] struct {
	ready chan struct{}
	take  func(T)
	mu    sync.Mutex
	items []T
}

// NewQueue returns a queue whose items go to take.
func NewQueue[T any](take func(T)) *Queue[T] {
	return &Queue[T]{ready: make(chan struct{}, 1), take: take}
}

// Put may be called from any goroutine.
func (q *Queue[T]) Put(item T) {
	q.mu.Lock()
	q.items = append(q.items, item)
	q.mu.Unlock()
	Wake(q.ready)
}

// Ready holds a token whenever there are items. Whoever takes it calls Drain.
func (q *Queue[T]) Ready() <-chan struct{} { return q.ready }

// Drain takes the items that have been put so far.
func (q *Queue[T]) Drain() {
	q.mu.Lock()
	items := q.items
	q.items = nil
	q.mu.Unlock()
	for _, item := range items {
		q.take(item)
	}
}

// Serve drains the queue until ctx ends.
func (q *Queue[T]) Serve(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-q.ready:
			q.Drain()
		}
	}
}
