//go:build kafka

package transport_test

import (
	"encoding/base64"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/kafka/transport"
	"kraftbridge/internal/test/realtest"
	"kraftbridge/testenv"
)

// TestOAuthAgainstRealKafka has one server that is broker and controller. It logs in to itself with Kafka's own
// client, which shows that the provider of these tests takes what Java sends.
func TestOAuthAgainstRealKafka(t *testing.T) {
	t.Setenv("KAFKA_OPTS", "")
	ctx, env := testContext(t), realtest.Env(t)
	url := endpoint(t, &provider{life: time.Hour})
	keys := "file:" + tokenFile(t, fmt.Sprintf(`{"keys":[{"kty":"RSA","kid":"k","alg":"RS256","use":"sig","e":"AQAB","n":%q}]}`,
		base64.RawURLEncoding.EncodeToString(signingKey().N.Bytes())))
	server, err := env.NewBroker(realtest.Release(t, "3.9.2"), 1, nil)
	require.NoError(t, err)
	controller := freeAddr(t, env)
	server.Properties = server.Properties.With(realtest.KRaftBroker(1, "1@"+controller), settings{
		"process.roles": "broker,controller", "inter.broker.listener.name": "INTERNAL",
		"listeners":                            "INTERNAL://" + server.Addr + ",CONTROLLER://" + controller,
		"advertised.listeners":                 "INTERNAL://" + server.Addr,
		"listener.security.protocol.map":       "INTERNAL:SASL_PLAINTEXT,CONTROLLER:SASL_PLAINTEXT",
		"sasl.enabled.mechanisms":              "OAUTHBEARER",
		"sasl.mechanism.inter.broker.protocol": "OAUTHBEARER", "sasl.mechanism.controller.protocol": "OAUTHBEARER",
		"sasl.oauthbearer.jwks.endpoint.url": keys, "sasl.oauthbearer.expected.audience": "kafka",
		"connections.max.reauth.ms": "3600000", "delegation.token.secret.key": "s3cret",
	})
	for _, prefix := range []string{own + "oauthbearer.", "listener.name.internal.oauthbearer."} {
		server.Properties = server.Properties.With(settings{
			prefix + endpointKey: url, prefix + handlerKey: oauthPackage + "OAuthBearerLoginCallbackHandler",
			prefix + "sasl.jaas.config":                   oauthEntry(`clientId="broker" clientSecret="` + clientSecret + `" scope="kafka"`),
			prefix + "sasl.server.callback.handler.class": oauthPackage + "OAuthBearerValidatorCallbackHandler",
		})
	}
	server.JVMFlags = []string{"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls=" + url + "," + keys}
	require.NoError(t, server.Format(ctx, realtest.NewClusterID()))
	require.NoError(t, testenv.StartServers(ctx, server))
	const right = asAlice + ` scope="kafka" extension_pool="p 1"`

	t.Run("the right secret", func(t *testing.T) {
		require.Equal(t, "alice", tokenFor(t, dialer(t, oauthClient(url, right)), server.Addr).PrincipalName)
		require.NoError(t, logIn(t, dialer(t, oauthClient(url, right)), controller))
		file := "file:" + tokenFile(t, jwt("bob", "kafka", time.Hour)+"\n")
		require.Equal(t, "bob", tokenFor(t, dialer(t, oauthClient(file, "")), server.Addr).PrincipalName)
	})

	t.Run("as the broker", func(t *testing.T) {
		d, err := transport.PeerDialer(load(server.Properties), "CONTROLLER")
		require.NoError(t, err)
		require.NoError(t, logIn(t, d, controller))
		require.Equal(t, "broker", tokenFor(t, d, server.Addr).PrincipalName)
	})

	t.Run("refusals", func(t *testing.T) {
		wrong := oauthClient(url, `clientId="alice" clientSecret="s3cret guess"`)
		requireSays(t, logIn(t, dialer(t, wrong), server.Addr), "HTTP 401 invalid_client", "clientSecret")
		for says, client := range map[string]settings{
			"expired at": oauthClient(endpoint(t, &provider{life: -time.Hour}), right),
			"audience":   oauthClient(url, asAlice+` scope="other"`),
		} {
			err := logIn(t, dialer(t, client), server.Addr)
			requireSays(t, err, server.Addr, "invalid_token", endpointKey, says)
			require.ErrorIs(t, err, kerr.SaslAuthenticationFailed)
		}
	})

	t.Run("a connection outlives its token", func(t *testing.T) {
		p := &provider{life: 5 * time.Second}
		client, err := dialer(t, oauthClient(endpoint(t, p), right)).Dial(ctx, server.Addr)
		require.NoError(t, err)
		defer client.Close()
		time.Sleep(p.life + time.Second)
		_, err = client.Do(ctx, &kmsg.MetadataRequest{Version: 4})
		require.NoError(t, err)
		require.EqualValues(t, 2, p.issued.Load())
	})
}
