// Package wait waits for a time or for a condition, and wakes a waiter.
package wait

import (
	"context"
	"errors"
	"math"
	"strings"
	"time"
)

// For returns nil after d, or the context's cause if that ends first.
func For(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Wake never blocks. The channel has room for one, so wakes that come before the waiter count as one.
func Wake(waiter chan<- struct{}) {
	select {
	case waiter <- struct{}{}:
	default:
	}
}

// Forever is the Patience of a wait that only its context ends.
const Forever = time.Duration(math.MaxInt64)

// reminder is how often an obstacle is shown while only its details change.
const reminder = 30 * time.Second

// Options shape a wait.
type Options struct {
	// Patience is how long to go on looking. With none, there is one look.
	Patience time.Duration
	// Every is the least pause between two looks. One that took longer is followed by as long a rest, to spare a
	// large cluster, but never by more than ten seconds.
	Every time.Duration
	// Progress may be nil. It is told of each obstacle that differs from the last before its first ": ".
	Progress func(obstacle string)
}

// Expired is the error of a wait that has run out of patience, and holds the last obstacle.
type Expired string

func (e Expired) Error() string { return string(e) }

// Until looks until there is no obstacle. It ends early with the look's error, or with the context's cause.
func Until(ctx context.Context, o Options, look func() (obstacle string, err error)) error {
	var subject string
	var shown time.Time
	for start := time.Now(); ; {
		begun := time.Now()
		obstacle, err := look()
		switch {
		case err != nil || obstacle == "":
			return err
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case time.Since(start) >= o.Patience:
			return Expired(obstacle)
		}
		if head, _, _ := strings.Cut(obstacle, ": "); o.Progress != nil && (head != subject || time.Since(shown) >= reminder) {
			subject, shown = head, time.Now()
			o.Progress(obstacle)
		}
		if err := For(ctx, max(o.Every, min(time.Since(begun), 10*time.Second))); err != nil {
			return err
		}
	}
}

// Retry is [Until] for a try whose error says what is in the way. It returns the last try's error.
func Retry(ctx context.Context, o Options, try func() (again bool, err error)) (last error) {
	ended := Until(ctx, o, func() (string, error) {
		var again bool
		if again, last = try(); last == nil || !again {
			return "", nil
		}
		return last.Error(), nil
	})
	if ctx.Err() != nil && last != nil {
		return errors.Join(last, ended)
	}
	return last
}
