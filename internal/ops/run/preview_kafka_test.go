//go:build kafka && long

package run

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	nodeconfig "kraftbridge/internal/bridge/config"
	"kraftbridge/internal/bridge/node"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/internal/kafka/transport"
	"kraftbridge/internal/ops/clusterfile"
	"kraftbridge/internal/ops/roll/lease"
	"kraftbridge/internal/ops/route"
	"kraftbridge/internal/test/realtest"
	"kraftbridge/phases"
	"kraftbridge/testenv"
)

// The node's file is Apache's, with no target and no session timeout. The one broker has the flag from its first start.
func TestDryRunRefusesWhatARunWould(t *testing.T) {
	env, jars := realtest.Env(t), realtest.Release(t, "3.9.2")
	zk, err := env.StartZooKeeper(t.Context(), jars, testenv.ZooKeeperOptions{})
	require.NoError(t, err)
	access := testenv.Properties{"zookeeper.connect": zk.Connect(), "super.users": "User:ANONYMOUS", "zookeeper.session.timeout.ms": "30000"}
	bridge, err := realtest.NewController(env, jars, 3000, realtest.MigrationController("").With(access, testenv.Properties{
		nodeconfig.LevelKey: "3.9", config.Authorizer: config.StandardAuthorizer,
	}))
	require.NoError(t, err)
	broker, err := env.NewBroker(jars, 1, realtest.MigrationBroker(realtest.Voters(bridge)).With(access, testenv.Properties{config.Authorizer: config.AclAuthorizer}))
	require.NoError(t, err)
	nodeFile, err := bridge.WriteConfig()
	require.NoError(t, err)
	cfg, err := nodeconfig.Load(nodeFile)
	require.NoError(t, err)
	require.NoError(t, testenv.StartServers(t.Context(), broker))
	serving, stop := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { _, err := node.Run(serving, cfg, zerolog.Nop()); ended <- err }()
	defer func() { stop(); require.NoError(t, <-ended) }()
	client, err := kgo.NewClient(kgo.SeedBrokers(broker.Addr))
	require.NoError(t, err)
	defer client.Close()
	require.Eventually(t, func() bool {
		_, err := kadm.NewClient(client).CreateTopic(t.Context(), 1, 1, nil, "alone")
		return err == nil
	}, time.Minute, 200*time.Millisecond)

	good := clusterfile.File{
		Driver: clusterfile.Hook, ZooKeeper: zk.Connect(), Servers: []string{broker.Addr}, Controllers: []string{bridge.Addr}, To: release.DefaultTarget,
		Hook: []string{"false"}, StateDir: filepath.Join(env.Dir, "state"), Exempt: []string{"*"}, Wait: time.Minute,
	}
	run := func(o Options, change func(*clusterfile.File)) (*Report, error) {
		file := good
		change(&file)
		o.Progress = t.Output()
		return Run(t.Context(), &file, o)
	}
	dry := Options{DryRun: true, Until: route.Decommissioned}
	refuses := func(o Options, want string, change func(*clusterfile.File)) {
		t.Helper()
		report, err := run(o, func(f *clusterfile.File) { f.Wait = 0; change(f) })
		require.NoError(t, err)
		require.Equal(t, Refused, report.Outcome)
		require.Contains(t, report.Message, want)
	}
	same := func(*clusterfile.File) {}

	report, err := run(Options{Until: route.Mirror}, func(f *clusterfile.File) { f.StateDir += "-first" })
	require.NoError(t, err)
	require.Equal(t, Stopped, report.Outcome, report.Message)
	report, err = run(dry, same)
	require.NoError(t, err)
	require.Equal(t, DryRun, report.Outcome, report.Message)
	require.Equal(t, phases.Mirror, report.Phase)
	require.NoDirExists(t, good.StateDir)

	refuses(dry, "cannot spare a broker", func(f *clusterfile.File) { f.Exempt = nil })
	refuses(dry, "controller-session-shorter", func(f *clusterfile.File) {
		f.ControllerConfig = filepath.Join(env.Dir, "short.properties")
		require.NoError(t, bridge.Properties.With(testenv.Properties{config.SessionKey: "9000"}).Write(f.ControllerConfig))
	})
	_, err = run(Options{DryRun: true, Until: route.Decommissioned, Confirm: "other"}, same)
	require.ErrorContains(t, err, "--confirm")
	_, err = run(dry, func(f *clusterfile.File) { f.StateDir = filepath.Join(nodeFile, "state") })
	require.ErrorContains(t, err, "state.dir")

	held, err := takeLock(good.StateDir, "someone")
	require.NoError(t, err)
	_, err = run(dry, same)
	require.ErrorContains(t, err, "another run is using")
	require.NoError(t, held.file.Close())
	dialer, err := transport.CommandDialer(nil)
	require.NoError(t, err)
	other := lease.New(lease.Nodes(dialer, good.Controllers, report.ClusterID), "other", "someone")
	require.NoError(t, other.Take(t.Context()))
	_, err = run(dry, same)
	require.ErrorIs(t, err, lease.ErrHeld)
	other.Release(t.Context())

	report, err = run(Options{Until: route.TakenOver}, same)
	require.NoError(t, err)
	require.Equal(t, phases.DualWrite, report.Phase, report.Message)
	defective := func(f *clusterfile.File) { f.To = release.Kafka43 }
	refuses(dry, "transaction-defect", defective)
	refuses(Options{Until: route.DualWrite}, "transaction-defect", defective)
	report, err = run(dry, func(f *clusterfile.File) {
		defective(f)
		f.Waivers, f.Wait = filepath.Join(env.Dir, "waivers"), time.Minute
		require.NoError(t, os.WriteFile(f.Waivers, []byte("transaction-defect"), 0o600))
	})
	require.NoError(t, err)
	require.Equal(t, DryRun, report.Outcome, report.Message)
}
