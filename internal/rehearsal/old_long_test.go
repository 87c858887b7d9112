//go:build kafka && long

package rehearsal

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"kraftbridge/testenv"
)

func TestLabOnOldReleases(t *testing.T) {
	for _, from := range []string{"2.5.1", "2.8.2", "3.4.1"} {
		t.Run(from, func(t *testing.T) {
			ctx, lab := openLab(t, Options{From: testenv.ReleaseForTest(t, from)})
			ctx, cancel := context.WithTimeout(ctx, time.Minute)
			defer cancel()
			_, err := lab.Seed(ctx)
			require.NoError(t, err)
			require.NoError(t, lab.StartTraffic(ctx))
			require.NoError(t, lab.Traffic.AwaitLoad(ctx))
			report, err := lab.Traffic.Audit(ctx)
			require.NoError(t, err)
			require.NoError(t, report.Err())
		})
	}
}
