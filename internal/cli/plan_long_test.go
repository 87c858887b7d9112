//go:build kafka && long

package cli

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/ops/plan"
	"kraftbridge/internal/test/realtest"
	"kraftbridge/testenv"
)

// plannedOnceListed waits until plan has seen every broker. One that has just
// started lists none, itself included, until the controller reaches it.
func plannedOnceListed(t *testing.T, flags string) (plan plan.Plan) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	require.NoError(t, testenv.Await(ctx, "the broker to be listed", func() error {
		plan = planned(t, flags, exitOK)
		if unchecked := strings.Join(plan.Unchecked, "\n"); strings.Contains(unchecked, "--bootstrap-server") {
			return errors.New(unchecked)
		}
		return nil
	}))
	return plan
}

// Only a running broker tells which binaries it has.
func TestPlanAsksARealBroker(t *testing.T) {
	env, kafka := realtest.Env(t), realtest.Release(t, "3.6.2")
	zk, err := env.StartZooKeeper(t.Context(), kafka, testenv.ZooKeeperOptions{})
	require.NoError(t, err)
	broker, err := env.NewBroker(kafka, 1, nil)
	require.NoError(t, err)
	broker.Properties["zookeeper.connect"] = zk.Connect()
	require.NoError(t, testenv.StartServers(t.Context(), broker))

	plan := plannedOnceListed(t, "--zookeeper "+zk.Connect()+" --bootstrap-server "+broker.Addr)
	require.NotEmpty(t, findingAt(plan, "throttle-defect"))
	require.Equal(t, "3.6-IV2", plan.Log.MetadataVersion)
	require.Equal(t, 2, plan.Route.Rolls)
}

func TestPlanAsksAnOldBroker(t *testing.T) {
	env, kafka := realtest.Env(t), realtest.Release(t, "2.5.1")
	zk, err := env.StartZooKeeper(t.Context(), kafka, testenv.ZooKeeperOptions{})
	require.NoError(t, err)
	broker, err := env.NewBroker(kafka, 1, testenv.Properties{"zookeeper.connect": zk.Connect(), "quota.producer.default": "1000000"})
	require.NoError(t, err)
	require.NoError(t, testenv.StartServers(t.Context(), broker))
	plan := plannedOnceListed(t, "--zookeeper "+zk.Connect()+" --bootstrap-server "+broker.Addr)
	require.Equal(t, "Kafka 2.5 at protocol version 2.5", plan.From)
	require.Equal(t, 3, plan.Route.Rolls)
	require.Equal(t, []string{"quota.producer.default"}, findingAt(plan, "file-key-lost"))
}
