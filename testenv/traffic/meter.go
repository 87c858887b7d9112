package traffic

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"kraftbridge/testenv"
)

// meter follows one client: how long it was kept waiting, and whether it still gets anything done.
type meter struct {
	name string

	mu        sync.Mutex
	lastBegun time.Time // when the latest operation that succeeded began
	lastErr   error
	warm      time.Time // waiting before this does not count
	longest   Pause
	finished  bool
	failure   error // why the client ended without finishing its work
}

// observe notes the end of an operation.
func (m *meter) observe(begun time.Time, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	from := begun
	if from.Before(m.warm) {
		from = m.warm
	}
	if waited := time.Since(from); waited > m.longest.Duration {
		m.longest = Pause{Start: from, Duration: waited}
	}
	if m.lastErr = err; err == nil && begun.After(m.lastBegun) {
		m.lastBegun = begun
	}
}

// retry repeats an operation until it succeeds, and counts all attempts as one wait.
func (m *meter) retry(ctx context.Context, what string, attempt func() error) error {
	begun := time.Now()
	err := testenv.Await(ctx, what, func() error {
		err := attempt()
		if err != nil {
			m.observe(begun, err)
		}
		return err
	})
	m.observe(begun, err)
	return err
}

func (m *meter) progressSince(since time.Time) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case m.lastBegun.After(since):
		return nil
	case m.finished:
		return testenv.Permanent(errors.Join(errors.New("it has stopped"), m.failure))
	case m.lastErr != nil:
		return fmt.Errorf("it keeps failing: %w", m.lastErr)
	}
	return errors.New("it has had no answer")
}

func (m *meter) finish(err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.finished, m.failure = true, err
}

func (m *meter) isFinished() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.finished
}

func (m *meter) forgetPause() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.warm, m.longest = time.Now(), Pause{}
}

func (m *meter) result() clientResult {
	m.mu.Lock()
	defer m.mu.Unlock()
	pause := m.longest
	pause.Client = m.name
	return clientResult{pause: pause, failure: m.failure}
}
