//go:build kafka && long

package stepconfig

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	nodeconfig "kraftbridge/internal/bridge/config"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/test/realtest"
	"kraftbridge/testenv"
	"kraftbridge/testenv/secure"
)

// A broker starts only once it has registered, for which it must reach the controller as the one super user.
func TestKafkaLogsInWithTheGeneratedFiles(t *testing.T) {
	const user = "broker@example.test"
	env, release := realtest.Env(t), realtest.Release(t, "4.2.2")
	authority, err := secure.NewAuthority(env.Dir, "authority")
	require.NoError(t, err)
	stores, err := authority.Issue(secure.Request{Name: "broker"}, secure.JKS)
	require.NoError(t, err)
	option, err := secure.WriteJAAS(filepath.Join(env.Dir, "jaas.conf"), map[string]string{"KafkaServer": secure.Scram(user, "the real one")})
	require.NoError(t, err)
	t.Setenv("KAFKA_OPTS", option)

	controller, err := realtest.NewController(env, release, 3000, nil)
	require.NoError(t, err)
	broker, err := env.NewBroker(release, 1, nil)
	require.NoError(t, err)
	broker.Properties = broker.Properties.With(stores.Properties("ssl."), testenv.Properties{
		"zookeeper.connect": "127.0.0.1:1", "zookeeper.session.timeout.ms": "60000",
		"listeners": "SASL_PLAINTEXT://" + broker.Addr, "security.inter.broker.protocol": "SASL_PLAINTEXT",
		"sasl.enabled.mechanisms": "SCRAM-SHA-512", config.InterBrokerMechanism: "SCRAM-SHA-512",
		config.Authorizer: config.AclAuthorizer, "super.users": "User:" + user,
	})
	path, err := broker.WriteConfig()
	require.NoError(t, err)
	file, err := props.Read(path)
	require.NoError(t, err)

	n := node
	n.Voters, n.Dir = []config.Voter{{ID: n.ID, Address: controller.Addr}}, controller.Dir
	made, err := Controller(file, n)
	require.NoError(t, err)
	inspected, problems := nodeconfig.Inspect(made.File)
	require.Empty(t, problems)
	kraft := after(t, Broker{File: file, Controller: inspected, To: n.To, ID: -1}, KRaft)

	cluster := realtest.NewClusterID()
	for server, file := range map[*testenv.Server]*props.Document{controller: inspected.StockDocument(), broker: kraft.File} {
		require.NotContains(t, string(file.Bytes()), "the real one")
		server.Properties, server.JVMFlags = testenv.Properties{}, []string{option}
		for _, key := range file.Keys() {
			server.Properties[key] = file.Unresolved().String(key, "")
		}
		require.Contains(t, server.Properties[config.ProtocolMap], "CONTROLLER:SASL_SSL")
		require.NoError(t, server.Format(t.Context(), cluster))
	}
	require.NoError(t, testenv.StartServers(t.Context(), controller, broker))
	log, err := controller.Log()
	require.NoError(t, err)
	require.Contains(t, log, "broker.session.timeout.ms = 60000")
}
