//go:build kafka && long

package cli

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"kraftbridge/testenv"
)

// Only a running broker tells which binaries it has.
func TestPlanAsksARealBroker(t *testing.T) {
	env, kafka := testenv.ForTest(t), testenv.ReleaseForTest(t, "3.6.2")
	zk, err := env.StartZooKeeper(t.Context(), kafka, testenv.ZooKeeperOptions{})
	require.NoError(t, err)
	broker, err := env.NewBroker(kafka, 1, nil)
	require.NoError(t, err)
	broker.Properties["zookeeper.connect"] = zk.Connect()
	require.NoError(t, testenv.StartServers(t.Context(), broker))

	sources := "--zookeeper " + zk.Connect() + " --bootstrap-server " + broker.Addr
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	require.NoError(t, testenv.Await(ctx, "plan to find the broker's release", func() error {
		if out := invoke(t, "plan "+sources); !strings.Contains(out.stdout, "throttle-defect") {
			return errors.New(out.stdout + out.stderr)
		}
		return nil
	}))
	plan := planned(t, sources, exitOK)
	require.Equal(t, "3.6-IV2", plan.Log.MetadataVersion)
	require.Equal(t, 2, plan.Route.Rolls)
}
