package rehearsal

import (
	"context"
	"errors"
	"fmt"

	"kraftbridge/testenv/each"
)

// doing says what was under way, if any of errs is an error.
func doing(what string, errs ...error) error {
	err := errors.Join(errs...)
	return unless(err == nil, "%s: %w", what, err)
}

// unless is nil if something holds, and otherwise says why not.
func unless(holds bool, format string, args ...any) error {
	if holds {
		return nil
	}
	return fmt.Errorf(format, args...)
}

// action is one thing that a script does or waits for. Its receiver and arguments are fixed when it is made, so one
// that needs a server's next process must be a function literal.
type action = func(context.Context) error

// inOrder stops at the first action that fails.
func inOrder(ctx context.Context, actions ...action) error {
	return each.Do(actions, func(do action) error { return do(ctx) })
}

// with gives an action its argument.
func with[A any](do func(context.Context, A) error, argument A) action {
	return func(ctx context.Context) error { return do(ctx, argument) }
}

// over is [each.Do] as an action.
func over[T any](items []T, do func(T) error) action {
	return func(context.Context) error { return each.Do(items, do) }
}

// when leaves out an action that is not wanted.
func when(wanted bool, do action) action {
	if !wanted {
		return func(context.Context) error { return nil }
	}
	return do
}
