package testenv

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const pollInterval = 50 * time.Millisecond

type permanent struct{ error }

func (p permanent) Unwrap() error { return p.error }

// Permanent marks an error that waiting cannot cure, so that [Await] gives up at once.
func Permanent(err error) error { return permanent{err} }

// Await calls check until it returns nil. If ctx ends first, the error says what was awaited and what check last said.
func Await(ctx context.Context, what string, check func() error) error {
	var last error
	for {
		err := check()
		if err == nil {
			return nil
		}
		if p, ok := errors.AsType[permanent](err); ok {
			return fmt.Errorf("waiting for %s: %w", what, p.error)
		}
		// A check that the deadline cut short says less than the one before it.
		if last == nil || ctx.Err() == nil {
			last = err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w: %w", what, context.Cause(ctx), last)
		case <-time.After(pollInterval):
		}
	}
}
