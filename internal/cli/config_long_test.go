//go:build kafka && long

package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/ops/plan"
	"kraftbridge/internal/test/realtest"
	"kraftbridge/testenv"
)

const scramLogin = `org.apache.kafka.common.security.scram.ScramLoginModule required username="kafka" password="secret";`

// One broker with a generated id, a control plane listener, SCRAM and ACLs goes
// to Kafka 4 and back on nothing but the files that config makes. Apache's
// controller runs on the bridge's file, which shows that the two are alike.
func TestConfigFilesRunOnRealKafka(t *testing.T) {
	env, kafka3, kafka4 := realtest.Env(t), realtest.Release(t, "3.9.2"), realtest.Release(t, "4.2.2")
	ctx, cancel := context.WithTimeout(t.Context(), 8*time.Minute)
	defer cancel()
	sample, err := filepath.Abs(planSample)
	require.NoError(t, err)
	t.Chdir(env.Dir)
	t.Setenv(plan.WaiversVariable, "controller-login-in-clear") // the broker has no key store
	zk, err := env.StartZooKeeper(ctx, kafka3, testenv.ZooKeeperOptions{})
	require.NoError(t, err)
	_, err = env.Tool(ctx, kafka3, "configs", "--zookeeper", zk.Connect(), "--alter", "--entity-type", "users", "--entity-name", "kafka",
		"--add-config", "SCRAM-SHA-512=[password=secret]")
	require.NoError(t, err)
	var internal, plane, voter string
	for _, address := range []*string{&internal, &plane, &voter} {
		*address, err = env.FreeAddr()
		require.NoError(t, err)
	}
	require.NoError(t, testenv.Properties{
		"zookeeper.connect": zk.Connect(), "log.dirs": env.Dir + "/logs", "log.cleaner.dedupe.buffer.size": "2097152",
		"listeners":                      "INTERNAL://" + internal + ",PLANE://" + plane,
		"listener.security.protocol.map": "INTERNAL:SASL_PLAINTEXT,PLANE:SASL_PLAINTEXT",
		"inter.broker.listener.name":     "INTERNAL", "control.plane.listener.name": "PLANE",
		"sasl.enabled.mechanisms": "SCRAM-SHA-512", "sasl.mechanism.inter.broker.protocol": "SCRAM-SHA-512",
		"listener.name.internal.scram-sha-512.sasl.jaas.config": scramLogin, "listener.name.plane.scram-sha-512.sasl.jaas.config": scramLogin,
		"authorizer.class.name": "kafka.security.authorizer.AclAuthorizer", "super.users": "User:kafka",
		"inter.broker.protocol.version": "2.8", "log.segment.bytes": "4096", "num.partitions": "4",
	}.Write("server"))
	require.NoError(t, testenv.Properties{"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "SCRAM-SHA-512", "sasl.jaas.config": scramLogin}.Write("admin"))

	start := func(name string, release *testenv.Release, file, ready string) *testenv.Process {
		process, err := env.Start(name, append(env.KafkaCommand(release), env.Dir+"/"+file)...)
		require.NoError(t, err)
		require.NoError(t, process.AwaitLog(ctx, ready))
		return process
	}
	const zooKeeperStarted = "started (kafka.server.KafkaServer)"
	broker := start("broker", kafka3, "server", zooKeeperStarted)
	roll := func(step string, release *testenv.Release, ready string) {
		invoke(t, "config "+step+" --file server --controller-config node --write server").ok(t)
		require.NoError(t, broker.Stop(ctx))
		broker = start("broker", release, "server", ready)
	}
	invoke(t, fmt.Sprintf("config controller --file server --node-id 3000 --voters 3000@%s --dir %s/node.d --write node", voter, env.Dir)).ok(t)

	plan := plannedOnceListed(t, fmt.Sprintf("--zookeeper %s --bootstrap-server %s --command-config admin --controller-config node", zk.Connect(), internal))
	require.Equal(t, "Kafka 3.9 at protocol version 2.8", plan.From)
	require.Equal(t, 2, plan.Route.Rolls)
	for _, code := range []string{"generated-broker-id", "file-key-raised", "authorizer-replaced", "single-voter"} {
		require.NotEmpty(t, findingAt(plan, code), code)
	}
	require.Empty(t, findingAt(plan, "zookeeper-client"), "a broker's two sessions are its own")
	require.Empty(t, findingAt(plan, "controller-default-differs"))
	other := invoke(t, fmt.Sprintf("plan --dump %s --bootstrap-server %s --command-config admin", sample, internal))
	require.Contains(t, other.stderr, "give both for the same cluster")

	_, err = env.Tool(ctx, kafka3, "storage", "format", "--config", env.Dir+"/node", "--cluster-id="+plan.ClusterID)
	require.NoError(t, err)
	controller := start("controller", kafka3, "node", testenv.KRaftStarted)
	roll("mirror", kafka3, zooKeeperStarted)
	require.NoError(t, controller.AwaitLog(ctx, "to DUAL_WRITE state"))
	roll("kraft", kafka4, testenv.KRaftStarted)
	topics := []string{"--bootstrap-server", internal, "--command-config", env.Dir + "/admin", "--topic", "orders"}
	_, err = env.Tool(ctx, kafka4, "topics", append(topics, "--create")...)
	require.NoError(t, err)
	roll("rollback", kafka3, zooKeeperStarted)
	require.NoError(t, testenv.Await(ctx, "the topic, with the broker's default of partitions", func() error {
		described, err := env.Tool(ctx, kafka3, "topics", append(topics, "--describe")...)
		if err == nil && !strings.Contains(described, "PartitionCount: 4") {
			return testenv.Permanent(errors.New(described))
		}
		return err
	}))
}
