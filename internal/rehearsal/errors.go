package rehearsal

import (
	"context"
	"errors"
	"fmt"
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

// inOrder stops at the first step that fails.
func inOrder(ctx context.Context, steps ...func(context.Context) error) error {
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}
