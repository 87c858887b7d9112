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

func TestUntilShowsEachObstacleOnceAndEndsWithTheLast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var shown []string
		o := Options{Patience: 3 * time.Second, Every: time.Second, Progress: func(obstacle string) { shown = append(shown, obstacle) }}
		obstacles := []string{"a: 2 left", "a: 1 left", "b", "c", ""}
		look := func() (obstacle string, _ error) {
			obstacle, obstacles = obstacles[0], obstacles[1:]
			return obstacle, nil
		}
		require.Equal(t, Expired("c"), Until(t.Context(), o, look))
		require.Equal(t, []string{"a: 2 left", "b"}, shown)
		require.NoError(t, Until(t.Context(), Options{}, look))
	})
}

func TestAQueueKeepsTheOrderAndTakesWhatItsOwnItemsPut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var taken []int
		var q *Queue[int]
		q = NewQueue(func(item int) {
			if taken = append(taken, item); item == 1 {
				q.Put(3)
			}
		})
		q.Put(1)
		q.Put(2)
		go q.Serve(t.Context())
		synctest.Wait()
		require.Equal(t, []int{1, 2, 3}, taken)
	})
}
