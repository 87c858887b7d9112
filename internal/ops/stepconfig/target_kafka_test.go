//go:build kafka

package stepconfig

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"kraftbridge/internal/kafka/release"
	"kraftbridge/internal/test/realtest"
	"kraftbridge/testenv"
)

// awkward is a running controller of a target release, and a stopped broker on what config kraft makes of a file that
// Kafka 3.9 accepts and Kafka 4 does not.
type awkward struct {
	env                *testenv.Env
	controller, broker *testenv.Server
	before             testenv.Properties
}

func newAwkward(ctx context.Context, t *testing.T, version string, more testenv.Properties) awkward {
	env, jars := realtest.Env(t), realtest.Release(t, version)
	controller, err := realtest.NewController(env, jars, 3000, nil)
	require.NoError(t, err)
	broker, err := env.NewBroker(jars, 1, nil)
	require.NoError(t, err)
	sso, err := env.FreeAddr()
	require.NoError(t, err)
	keys := filepath.Join(env.Dir, "jwks.json")
	require.NoError(t, os.WriteFile(keys, []byte(`{"keys":[]}`), 0o600))
	before := broker.Properties.With(testenv.Properties{
		"zookeeper.connect":              "127.0.0.1:1",
		"listeners":                      "PLAINTEXT://" + broker.Addr + ",,SSO://" + sso + ",",
		"log.dirs":                       broker.Dir + ",",
		"log.dir":                        "",
		"log.segment.bytes":              "100000",
		"listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,SSO:SASL_PLAINTEXT",
		"listener.name.sso.sasl.enabled.mechanisms":      "OAUTHBEARER,OAUTHBEARER",
		"listener.name.sso.ssl.cipher.suites":            ",",
		"listener.name.sso.oauthbearer.sasl.jaas.config": oauth + "OAuthBearerLoginModule required;",
		validator:                            oauth + "secured.OAuthBearerValidatorCallbackHandler",
		"sasl.oauthbearer.jwks.endpoint.url": "file://" + keys,
	}, more)

	path := filepath.Join(env.Dir, "step.properties")
	require.NoError(t, before.Write(path))
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	b := brokerOf(t, string(text), plain, "")
	b.Controller.Voters[0].Address = controller.Addr
	b.To, err = release.ParseTarget(version)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, after(t, b, KRaft).File.Bytes(), 0o600))
	broker.Properties, err = testenv.ReadProperties(path)
	require.NoError(t, err)
	broker.JVMFlags = append(broker.JVMFlags, "-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls=file://"+keys)

	id := realtest.NewClusterID()
	require.NoError(t, controller.Format(ctx, id, "--release-version", "3.9"))
	require.NoError(t, controller.Start())
	require.NoError(t, broker.Format(ctx, id))
	return awkward{env, controller, broker, before}
}

// stampAhead writes a record with tomorrow's time.
func (a awkward) stampAhead(ctx context.Context, t *testing.T) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(a.broker.Addr), kgo.AllowAutoTopicCreation(), kgo.MetadataMinAge(100*time.Millisecond), kgo.UnknownTopicRetries(-1))
	require.NoError(t, err)
	defer client.Close()
	return client.ProduceSync(ctx, &kgo.Record{Topic: "ahead", Timestamp: time.Now().Add(24 * time.Hour)}).FirstErr()
}

func TestTheTargetStartsOnAnAwkwardFileAndTakesRecordsStampedAhead(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	a := newAwkward(ctx, t, "4.2.2", nil)
	require.NoError(t, testenv.StartServers(ctx, a.broker))
	require.NoError(t, a.stampAhead(ctx, t))
}
