package wait

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestForEndsWithItsTimeOrItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		begun, cause := time.Now(), errors.New("late")
		ctx, cancel := context.WithTimeoutCause(t.Context(), time.Minute, cause)
		defer cancel()
		require.NoError(t, For(ctx, time.Second))
		require.Equal(t, time.Second, time.Since(begun))
		require.ErrorIs(t, For(ctx, time.Hour), cause)
		require.Equal(t, time.Minute, time.Since(begun))
	})
}

// In a bubble, a Wake that blocked would fail the test at once.
func TestWakesBeforeTheWaiterCountAsOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		waiter := make(chan struct{}, 1)
		Wake(waiter)
		Wake(waiter)
		<-waiter
		require.Empty(t, waiter)
		Wake(waiter)
		require.Len(t, waiter, 1)
	})
}
