//go:build kafka && long

package rehearsal

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/test/realtest"
	"kraftbridge/testenv"
)

// The control experiment: the same lab, files and checks, with Apache's migration controller where the bridge would be.
// If this fails along with the rehearsal, the fault is in the lab or in "migrator config", and not in the bridge.
func TestLabWithApachesController(t *testing.T) {
	t.Run("3.9 to 4.2", func(t *testing.T) { migrateWithApache(t, "3.9.2", "4.2.2", 2) })
	t.Run("3.6 to 3.9", func(t *testing.T) { migrateWithApache(t, "3.6.2", "3.9.2", 1) })
}

func migrateWithApache(t *testing.T, from, to string, logDirs int) {
	opts, apache := testOptions(t, from, to), realtest.Release(t, "3.9.2")
	opts.BridgeNodes, opts.LogDirs = 1, logDirs
	ctx, lab := openLab(t, opts)
	r := &run{plan: Plan{Options: opts, Progress: t.Output()}, env: lab.Env, lab: lab, result: Result{From: from, To: to}}
	require.NoError(t, lab.ConfigureBridge(ctx))
	node := lab.Nodes[0]

	startController := func(ctx context.Context, release *testenv.Release, file string) (err error) {
		if node.Process, err = lab.Env.Start(node.name(), append(lab.Env.KafkaCommand(release), file)...); err != nil {
			return err
		}
		return lab.AwaitStock(ctx, node)
	}
	roll := func(s Step) step {
		return step{"roll to " + string(s), func(ctx context.Context) error {
			for _, b := range lab.Brokers {
				require.NoError(t, lab.Configure(ctx, b, s))
				require.NoError(t, lab.RestartBroker(ctx, b))
			}
			return nil
		}}
	}
	err := r.perform(ctx, []step{
		{"seed", r.seed},
		{"traffic", lab.StartTraffic},
		{"Apache's controller", func(ctx context.Context) error {
			_, err := lab.Env.Tool(ctx, apache, "storage", "format", "--config", node.ConfigFile,
				"--cluster-id="+lab.ClusterID, "--release-version", minorVersion(opts.From))
			require.NoError(t, err)
			return startController(ctx, apache, node.ConfigFile)
		}},
		roll(StepMirror),
		{"Apache's takeover", func(ctx context.Context) error { return node.AwaitLog(ctx, "to DUAL_WRITE state") }},
		{"verify", lab.verifyViews},
		roll(StepKRaft),
		{"finalize", func(ctx context.Context) error {
			_, err := lab.config(ctx, "stock.properties", "stock", "--file", node.ConfigFile)
			require.NoError(t, err)
			// Only 3.x can record the end of its own migration.
			for _, release := range []*testenv.Release{apache, opts.To} {
				require.NoError(t, node.Stop(ctx))
				require.NoError(t, startController(ctx, release, lab.path("stock.properties")))
				require.NoError(t, lab.AwaitTraffic(ctx))
			}
			return lab.ZooKeeper.Stop(ctx)
		}},
		{"upgrade", r.upgrade},
		{"restart a broker", r.restartBroker},
		{"guarantees", r.tryGuarantees},
		{"add a broker", func(ctx context.Context) error {
			lab.keystore = r.seeds.keystore // the seeding has removed the first one
			b, err := lab.NewBroker()
			require.NoError(t, err)
			require.NoError(t, lab.Configure(ctx, b, StepMirror))
			require.NoError(t, lab.Configure(ctx, b, StepKRaft))
			require.NoError(t, b.Format(ctx, lab.ClusterID))
			return lab.StartBroker(ctx, b)
		}},
		{"audit", r.audit},
	})
	r.result.WriteText(t.Output())
	require.NoError(t, err)
	require.True(t, r.result.Passed)
}
