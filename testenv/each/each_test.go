package each

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestDoStopsAtAFailureAndTryGoesOn(t *testing.T) {
	first, second := errors.New("first"), errors.New("second")
	calls := 0
	fail := func(err error) error {
		calls++
		return err
	}
	require.Same(t, first, Do([]error{nil, first, second}, fail))
	require.Equal(t, 2, calls)
	require.EqualError(t, Try([]error{nil, first, second}, fail), "first\nsecond")
	require.NoError(t, Try([]error{nil}, fail))
}
