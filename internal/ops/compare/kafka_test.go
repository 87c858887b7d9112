//go:build kafka

package compare_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"kraftbridge/internal/test/realtest"
	"kraftbridge/testenv"
)

func kafkaContext(t *testing.T, extra time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 6*time.Minute+extra)
	t.Cleanup(cancel)
	return ctx
}

// seed sets one of each thing that a broker shows, some in a spelling that it does not keep.
func seed(ctx context.Context, t *testing.T, c *cluster) {
	c.createQuietTopic(ctx, t)
	_, err := c.admin.CreateTopic(ctx, 1, 1, map[string]*string{"cleanup.policy": new("compact, delete"), "min.cleanable.dirty.ratio": new(".50")}, "odd")
	require.NoError(t, err)
	for _, apply := range []change{churnQuotas, churnACLs, churnCredentials} {
		require.NoError(t, apply(ctx, c.admin, 0))
	}
	defaults, err := c.admin.AlterBrokerConfigs(ctx, []kadm.AlterConfig{{Name: "log.retention.ms", Value: new("600000000")}})
	require.NoError(t, err)
	own, err := c.admin.AlterBrokerConfigs(ctx, []kadm.AlterConfig{
		{Name: "log.cleaner.backoff.ms", Value: new("16000")}, {Name: "listener.name.plaintext.ssl.key.password", Value: new("hunter2")},
	}, 2)
	require.NoError(t, errors.Join(err, defaults[0].Err))
	require.NoError(t, own[0].Err)
}

func TestEveryViewOfApachesMigration(t *testing.T) {
	ctx := kafkaContext(t, 0)
	c := startCluster(ctx, t, "3.9.2")
	seed(ctx, t, c)
	r := report(ctx, t, 0, c.zkView, c.brokerView, c.secret)
	require.Equal(t, 3, r.Right.Partitions)
	require.Subset(t, notCompared(r), []string{"delegation tokens", "values of secret configs"})
	for _, compared := range []string{"ACLs", "quotas", "SCRAM credentials", "topic ids", "broker configs", "config of broker 2"} {
		require.NotContains(t, notCompared(r), compared)
	}

	migrateWithApache(ctx, t, c)
	controllerDir, brokerDir := "dir:"+c.controller.Dir, "dir:"+c.brokers[0].Dir
	for _, view := range []string{c.zkView, c.brokerView, controllerDir, brokerDir} {
		require.Equal(t, 2, report(ctx, t, 0, view, c.controllerView, c.secret).Left.Topics, view)
	}
	require.Contains(t, runVerify(ctx, c.zkView, "controller://"+c.brokers[0].Addr).stderr, "a broker's listener")
	require.Contains(t, runVerify(ctx, c.zkView, "broker://"+c.controller.Addr).stderr, "use controller://")
	require.Contains(t, runVerify(ctx, sampleBefore, c.controllerView).stderr, "different clusters")

	churn := startChurn(ctx, t, c)
	require.NoError(t, testenv.Await(ctx, "churn", func() error {
		if report(ctx, t, 0, c.zkView, c.controllerView, c.secret); churn.done["topics"].Load() < 10 {
			return errors.New("too few topics have changed")
		}
		return nil
	}))
	c.tamper(ctx, t)
	requireOnlyTampering(t, report(ctx, t, 3, c.zkView, c.controllerView, c.secret).Differences)
	// A ZooKeeper-mode broker describes a topic's configs straight from ZooKeeper.
	requireOnlyTampering(t, report(ctx, t, 3, c.brokerView, c.controllerView).Differences)
	churn.require(t, 5)
}

// At metadata version 3.6 a controller does not tell its cluster id.
func TestAStockControllerIsReadFromItsSnapshot(t *testing.T) {
	ctx, env := kafkaContext(t, 0), realtest.Env(t)
	controller, err := realtest.NewController(env, realtest.Release(t, "4.4.0"), 3000, testenv.Properties{"metadata.log.max.snapshot.interval.ms": "100"})
	require.NoError(t, err)
	require.NoError(t, controller.Format(ctx, realtest.NewClusterID(), "--release-version", "3.6"))
	require.NoError(t, testenv.StartServers(ctx, controller))
	require.NoError(t, testenv.Await(ctx, "a snapshot", func() error {
		if found, _ := filepath.Glob(controller.Dir + "/__cluster_metadata-0/*[1-9]-*.checkpoint"); len(found) == 0 {
			return errors.New("there is none")
		}
		return nil
	}))
	view := "controller://" + controller.Addr
	r := report(ctx, t, 0, view, "dir:"+controller.Dir)
	require.Equal(t, r.Right.ClusterID, r.Left.ClusterID)
	require.Empty(t, r.NotCompared)
	require.Contains(t, runVerify(ctx, view, sampleOtherLog).stderr, "different clusters")

	controller.Kill()
	out := runVerify(ctx, view, sampleOtherLog)
	require.Equal(t, 1, out.code)
	require.Contains(t, out.stderr, "connection refused")
}

// Kafka 2.5.1 comes with ZooKeeper 3.5, which the bridge must poll.
func TestAMirrorThatPollsIsNotTakenForDivergence(t *testing.T) {
	ctx := kafkaContext(t, 0)
	c := startClusterOn(ctx, t, "2.5.1", "3.9.2")
	c.startBridge(ctx, t)
	require.NoError(t, testenv.Await(ctx, "the first copy", func() error {
		if out := runVerify(ctx, c.zkView, c.controllerView, c.secret); out.code != 0 {
			return errors.New(out.stdout + out.stderr)
		}
		return nil
	}))

	topics := 0
	for _, views := range [][]string{{c.zkView, c.controllerView}, {c.controllerView, c.zkView}} {
		// Only a run that meets lag proves anything. Its short settling time leaves a poll little chance to come in time.
		for lagged := false; !lagged; topics++ {
			_, err := c.admin.CreateTopic(ctx, 1, 1, nil, fmt.Sprint("late-", topics))
			require.NoError(t, err)
			lagged = report(ctx, t, 0, views[0], views[1], c.secret, "--settle", "10ms").Looks > 1
		}
	}
}
