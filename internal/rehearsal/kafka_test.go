//go:build kafka

package rehearsal

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"kraftbridge/internal/test/realtest"
	"kraftbridge/testenv"
)

const testTimeout = 8 * time.Minute

// testOptions builds migrator, since a test's own executable is not it.
func testOptions(t *testing.T, from, to string) Options {
	t.Helper()
	binary := filepath.Join(t.TempDir(), "migrator")
	out, err := exec.CommandContext(t.Context(), "go", "build", "-o", binary, "kraftbridge/cmd/migrator").CombinedOutput()
	require.NoError(t, err, "%s", out)
	return Options{From: realtest.Release(t, from), To: realtest.Release(t, to), Migrator: binary}
}

// openLab starts a lab that ends with the test, and keeps its logs if that fails.
func openLab(t *testing.T, opts Options) (context.Context, *Lab) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), testTimeout)
	t.Cleanup(cancel)
	lab, err := Open(ctx, realtest.Env(t), opts)
	require.NoError(t, err)
	t.Cleanup(func() {
		if lab.Traffic != nil {
			lab.Traffic.Stop(ctx) // ctx has ended, so this does not wait
		}
	})
	return ctx, lab
}

// rehearse runs a whole rehearsal, which must pass.
func rehearse(t *testing.T, plan Plan) *Result {
	t.Helper()
	plan.Progress = t.Output()
	result, err := Run(t.Context(), plan)
	require.NotNil(t, result, err)
	result.WriteText(t.Output())
	require.NoError(t, err)
	require.True(t, result.Passed)
	return result
}

func TestRehearsal(t *testing.T) { rehearse(t, Plan{Options: testOptions(t, "3.9.2", "4.2.2")}) }

// Each seed is taken away in turn from a real cluster, and its guarantee must notice.
func TestEveryGuaranteeCanFail(t *testing.T) {
	ctx, lab := openLab(t, Options{From: realtest.Release(t, "3.9.2")})
	seeds, err := lab.Seed(ctx)
	require.NoError(t, err)
	cl, err := lab.Client()
	require.NoError(t, err)
	defer cl.Close()
	admin := kadm.NewClient(cl)
	awaitFailure := func(holds func(context.Context) error, want string) {
		t.Helper()
		require.Eventually(t, func() bool { return holds(ctx) != nil }, time.Minute, 50*time.Millisecond)
		require.ErrorContains(t, holds(ctx), want)
	}
	holds := map[string]func(context.Context) error{}
	for _, g := range seeds.Guarantees() {
		holds[g.Name] = g.Holds
	}
	require.Len(t, holds, 8, "a new guarantee needs a case here")

	_, err = admin.AlterBrokerConfigs(ctx, []kadm.AlterConfig{{Op: kadm.DeleteConfig, Name: retentionKey}})
	require.NoError(t, err)
	awaitFailure(holds["effective settings"], retentionKey)
	awaitFailure(holds["old records"], "old records")
	require.NoError(t, lab.SetDefault(ctx, "log.message.timestamp.after.max.ms", "3600000"))
	awaitFailure(holds["future timestamps"], "INVALID_TIMESTAMP")

	require.NoError(t, seeds.setKeystore(ctx, admin, kadm.DeleteConfig))
	awaitFailure(holds["dynamic broker password"], "certificate")

	owner, err := saslClient(lab.Brokers[0], seeds.login())
	require.NoError(t, err)
	defer owner.Close()
	_, err = kadm.NewClient(owner).ExpireDelegationToken(ctx, seeds.token.HMAC, -time.Millisecond)
	require.NoError(t, err)
	awaitFailure(holds["delegation token"], "SASL_AUTHENTICATION_FAILED")

	require.NoError(t, setQuota(ctx, admin, kadm.AlterClientQuotaOp{Key: quotaKey, Remove: true}))
	awaitFailure(holds["quota"], "does not have")
	awaitFailure(seeds.burstIsThrottled, "not throttled")

	_, err = admin.DeleteACLs(ctx, denyACL())
	require.NoError(t, err)
	awaitFailure(holds["ACLs"], "not denied")
	require.NoError(t, seeds.makeACLs(ctx, admin))
	require.NoError(t, lab.Await(ctx, "the ACLs", func() error { return holds["ACLs"](ctx) }))
	_, err = admin.DeleteACLs(ctx, allowACL())
	require.NoError(t, err)
	awaitFailure(holds["ACLs"], "not allowed")

	_, err = admin.AlterUserSCRAMs(ctx, []kadm.DeleteSCRAM{{User: seedUser, Mechanism: kadm.ScramSha256}}, nil)
	require.NoError(t, err)
	awaitFailure(holds["SCRAM login"], "SASL_AUTHENTICATION_FAILED")
}

// A KRaft broker sets aside a replica with no partition.metadata, and then looks healthy.
func TestStrayScanFindsWhatKafkaSetAside(t *testing.T) {
	env, kafka := realtest.Env(t), realtest.Release(t, "4.2.2")
	ctx, cancel := context.WithTimeout(t.Context(), testTimeout)
	defer cancel()
	server, err := realtest.NewController(env, kafka, 1, nil)
	require.NoError(t, err)
	addr, err := env.FreeAddr()
	require.NoError(t, err)
	server.Properties["process.roles"] = "broker,controller"
	server.Properties["listeners"] += ",PLAINTEXT://" + addr
	server.Addr = addr
	require.NoError(t, server.Format(ctx, realtest.NewClusterID()))
	broker := &Broker{Server: server, LogDirs: []string{server.Dir}}
	lab := &Lab{Env: env, ZooKeeper: &testenv.ZooKeeper{}, Brokers: []*Broker{broker}}
	require.NoError(t, lab.StartBroker(ctx, broker))
	require.NoError(t, lab.WithAdmin(func(admin *kadm.Client) error {
		_, err := admin.CreateTopic(ctx, 1, 1, nil, "orders.v1")
		return err
	}))
	idFile := filepath.Join(server.Dir, "orders.v1-0", "partition.metadata")
	require.NoError(t, lab.Await(ctx, idFile, func() error { _, err := os.Stat(idFile); return err }))
	require.NoError(t, broker.Stop(ctx))
	strays, _, err := lab.Strays()
	require.NoError(t, err)
	require.Empty(t, strays)

	require.NoError(t, os.Remove(idFile))
	require.NoError(t, lab.StartBroker(ctx, broker))
	strays, _, err = lab.Strays()
	require.NoError(t, err)
	require.Len(t, strays, 1)
	require.Contains(t, strays[0], "orders.v1-0.")
}
