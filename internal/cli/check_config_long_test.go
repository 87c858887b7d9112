//go:build kafka && long

package cli

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/kafka/logdirs"
	"kraftbridge/internal/test/realtest"
	"kraftbridge/testenv"
)

// A trial ends at a line of Kafka's log, so each release must be seen to print it.
func TestCheckConfigKnowsEveryRelease(t *testing.T) {
	file := newNextFile(t)
	for _, version := range []string{"3.9.2", "4.0.2", "4.1.2", "4.3.2", "4.4.0"} {
		t.Run(version, func(t *testing.T) {
			require.Contains(t, file.check(t, version, nil).ok(t), "has loaded its classes")
			file.check(t, version, testenv.Properties{"authorizer.class.name": "x.Authorizer"}).refuses(t, "x.Authorizer")
		})
	}
	for _, version := range []string{"3.6.2", "3.9.2"} {
		t.Run("ZooKeeper mode on "+version, func(t *testing.T) {
			mode := testenv.Properties{
				"process.roles": "", "node.id": "", "controller.quorum.voters": "", "controller.listener.names": "", "zookeeper.connect": untouched(t),
			}
			require.Contains(t, file.check(t, version, mode).ok(t), "Not checked in ZooKeeper mode")
			file.check(t, version, mode.With(testenv.Properties{"num.io.threads": "0"})).refuses(t, "num.io.threads")
		})
	}
}

func TestCheckConfigGivesKafkasReason(t *testing.T) {
	type changes = testenv.Properties
	file := newNextFile(t)
	const out, oauth = "listener.name.out.", "org.apache.kafka.common.security.oauthbearer."
	keys := filepath.Join(t.TempDir(), "jwks.json")
	putFile(t, keys, `{"keys":[]}`)
	sso := changes{
		out + "sasl.enabled.mechanisms":                        "OAUTHBEARER",
		out + "oauthbearer.sasl.jaas.config":                   oauth + `OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="unused";`,
		out + "oauthbearer.sasl.server.callback.handler.class": oauth + "OAuthBearerValidatorCallbackHandler",
		"sasl.oauthbearer.jwks.endpoint.url":                   "file://" + keys,
	}
	for _, c := range []struct {
		name, reason string
		changes      changes
	}{
		{"value", "'listeners' values must not be empty", changes{"listeners": file.properties["listeners"] + ","}},
		{"provider", "x.Provider", changes{"config.providers": "x", "config.providers.x.class": "x.Provider", "broker.rack": "${x:y}"}},
		{"authorizer", "x.Authorizer", changes{"authorizer.class.name": "x.Authorizer"}},
		{"principal", "x.Builder", changes{out + "principal.builder.class": "x.Builder"}},
		{"handler", "x.Handler", changes{out + "plain.sasl.server.callback.handler.class": "x.Handler"}},
		{"module", "x.Module", changes{out + "plain.sasl.jaas.config": "x.Module required;"}},
		{"remote", "x.Store", changes{"remote.log.storage.system.enable": "true", "remote.log.storage.manager.class.name": "x.Store"}},
		{"password", "password was incorrect", changes{"ssl.keystore.password": "wrong-secret"}},
		{"store", "/no/such.jks", changes{"listener.name.controller.ssl.truststore.location": "/no/such.jks"}},
		{"section", "KafkaServer", changes{out + "plain.sasl.jaas.config": ""}},
		{"login", "Value not specified", changes{out + "plain.sasl.jaas.config": "x.Module required password=half wrong-secret;"}},
		{"url", "oauthbearer.allowed.urls", sso},
	} {
		t.Run(c.name, func(t *testing.T) { file.check(t, "4.2.2", c.changes).refuses(t, c.reason) })
	}
	t.Run("allowed url", func(t *testing.T) {
		file.check(t, "4.2.2", sso, "-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls=file://"+keys).ok(t)
	})
}

func TestAFormattedBrokerGoesBackToZooKeeper(t *testing.T) {
	zk := realtest.ZooKeeper(t)
	for _, version := range []string{"3.6.2", "3.9.2"} {
		t.Run(version, func(t *testing.T) {
			ctx, env := t.Context(), realtest.Env(t)
			broker, err := env.NewBroker(realtest.Release(t, version), 1, testenv.Properties{"zookeeper.connect": zk.Connect() + "/" + version})
			require.NoError(t, err)
			require.NoError(t, testenv.StartServers(ctx, broker))
			require.NoError(t, broker.Stop(ctx))
			meta, err := logdirs.ReadMeta(broker.Dir)
			require.NoError(t, err)

			formatted, err := env.NewBroker(realtest.Release(t, "4.2.2"), 2, realtest.KRaftBroker(2, "3001@"+untouched(t)))
			require.NoError(t, err)
			require.NoError(t, formatted.Format(ctx, meta.ClusterID))
			before, err := logdirs.ReadMeta(formatted.Dir)
			require.NoError(t, err)
			broker.Properties = broker.Properties.With(testenv.Properties{"broker.id": "2", "log.dirs": formatted.Dir})
			require.ErrorContains(t, testenv.StartServers(ctx, broker), "Found unexpected version")

			_, err = logdirs.ForZooKeeper([]string{formatted.Dir})
			require.NoError(t, err)
			after, err := logdirs.ReadMeta(formatted.Dir)
			require.NoError(t, err)
			require.Equal(t, before.DirectoryID, after.DirectoryID)
			require.NoError(t, testenv.StartServers(ctx, broker))
		})
	}
}
