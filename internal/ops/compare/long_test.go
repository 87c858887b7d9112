//go:build kafka && long

package compare_test

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/cli"
	"kraftbridge/testenv"
)

// migrators are the controllers that the watch is tried against. Each starts a
// quorum at c.controller's address, and returns once it is in dual-write.
var migrators = map[string]func(ctx context.Context, t *testing.T, c *cluster){
	"apache": migrateWithApache,
	"bridge": migrateWithBridge,
}

func migrateWithBridge(ctx context.Context, t *testing.T, c *cluster) {
	c.startBridge(ctx, t)
	starting, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	require.NoError(t, testenv.Await(starting, "the takeover", func() error {
		var out bytes.Buffer
		if cli.Run(starting, []string{"takeover", "--bootstrap-controller", c.controller.Addr, "--wait", "30s"}, strings.NewReader(""), &out, io.Discard) != 0 {
			return errors.New(out.String())
		}
		return nil
	}))
}

// KRAFTBRIDGE_CHURN sets how long each case runs.
func TestWatchUnderChurn(t *testing.T) {
	duration, err := time.ParseDuration(cmp.Or(os.Getenv("KRAFTBRIDGE_CHURN"), "10m"))
	require.NoError(t, err)
	for name, migrate := range migrators {
		t.Run(name, func(t *testing.T) {
			ctx := kafkaContext(t, duration)
			c := startCluster(ctx, t, "3.9.2")
			c.createQuietTopic(ctx, t)
			migrate(ctx, t, c)
			churn := startChurn(ctx, t, c)

			args := []string{c.zkView, c.controllerView, c.secret}
			clean, alarmed := startWatch(ctx, args...), startWatch(ctx, args...)
			once, lagging := 0, 0
			for end := time.Now().Add(duration); time.Now().Before(end); once++ {
				if report(ctx, t, 0, args...).Looks > 1 {
					lagging++
				}
			}
			churn.require(t, int64(duration/time.Second)/2)
			reports := clean.stop()
			require.Zero(t, clean.code, "%+v\n%s", reports, clean.stderr.String())
			last := reports[len(reports)-1]
			t.Logf("the watch looked %d times, up to %s; %d of %d single runs met lag", last.Looks, last.Right.Position, lagging, once)
			require.Greater(t, last.Looks, int(duration/(5*time.Second)))
			require.Positive(t, lagging, "without lag the run proves nothing")

			// The silence means something only if the same watch can still raise an alarm.
			c.tamper(ctx, t)
			r := alarmed.next(t)
			for !r.Found() {
				r = alarmed.next(t)
			}
			requireOnlyTampering(t, r.Differences)
			alarmed.stop()
			require.Equal(t, 3, alarmed.code)
		})
	}
}
