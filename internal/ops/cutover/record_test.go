package cutover

import (
	"fmt"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
)

func TestARecordOutlastsAnElectionButNotAnOfflinePartition(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		failures := []error{fmt.Errorf("t-0: %w", kerr.OffsetNotAvailable), kerr.CoordinatorLoadInProgress, nil}
		r, err := oncePartitionsSettle(t.Context(), func() (_ *Record, err error) {
			err, failures = failures[0], failures[1:]
			return &Record{}, err
		})
		require.NoError(t, err)
		require.NotNil(t, r)
		require.Empty(t, failures)

		_, err = oncePartitionsSettle(t.Context(), func() (*Record, error) { return nil, kerr.LeaderNotAvailable })
		require.ErrorIs(t, err, kerr.LeaderNotAvailable)
	})
}
