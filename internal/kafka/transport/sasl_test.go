package transport_test

import (
	"crypto/hmac"
	"crypto/sha512"
	"encoding/base64"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/kafka/transport"
	"kraftbridge/metadata"
	"kraftbridge/testenv/secure"
)

var passwordListener = listening("SASL_PLAINTEXT").With(settings{
	"sasl.enabled.mechanisms":                   "PLAIN, SCRAM-SHA-256,SCRAM-SHA-512",
	"connection.failed.authentication.delay.ms": "0",
	own + "plain.sasl.jaas.config":              secure.Plain("node", password, map[string]string{"node": password, "alice": password}),
	own + "scram-sha-256.sasl.jaas.config":      secure.Scram("node", password),
	own + "scram-sha-512.sasl.jaas.config":      secure.Scram("node", password),
})

func loginOf(mechanism, name, password string) string {
	if mechanism == "PLAIN" {
		return secure.Plain(name, password, nil)
	}
	return secure.Scram(name, password)
}

func passwordDialer(t *testing.T, mechanism, name, password string) *transport.Dialer {
	return dialer(t, saslClient("SASL_PLAINTEXT", mechanism, loginOf(mechanism, name, password)))
}

func aliceImage(t *testing.T) *metadata.Image {
	return imageOf(t, credential(t, "alice", password, metadata.ScramSHA256), credential(t, "alice", password, metadata.ScramSHA512))
}

func TestPasswords(t *testing.T) {
	srv := serve(t, aliceImage(t), passwordListener)
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		t.Run(mechanism, func(t *testing.T) {
			requireUser(t, "alice", passwordDialer(t, mechanism, "alice", password), srv.addr)
			for name, guess := range map[string]string{"alice": "s3cret guess", "nobody": password} {
				_, err := whoAmI(t, passwordDialer(t, mechanism, name, guess), srv.addr)
				require.ErrorIs(t, err, kerr.SaslAuthenticationFailed)
				requireSays(t, err, srv.addr, "invalid credentials", "password", "sasl.jaas.config")
				requireSays(t, srv.refusal(t), "127.0.0.1", name, "sasl.jaas.config")
			}
		})
	}
}

func TestNodesUseTheirOwnScramLoginOnlyUntilTheLogHasCredentials(t *testing.T) {
	node := passwordListener.With(settings{"sasl.mechanism.controller.protocol": "SCRAM-SHA-512"})
	peer, err := transport.PeerDialer(load(node), "CONTROLLER")
	require.NoError(t, err)

	empty := serve(t, nil, node)
	requireUser(t, "node", peer, empty.addr)
	for name, guess := range map[string]string{"node": "s3cret guess", "alice": password} {
		_, err = whoAmI(t, passwordDialer(t, "SCRAM-SHA-512", name, guess), empty.addr)
		require.ErrorIs(t, err, kerr.SaslAuthenticationFailed)
	}
	_, err = whoAmI(t, peer, serve(t, aliceImage(t), node).addr)
	require.ErrorIs(t, err, kerr.SaslAuthenticationFailed)
}

func tokenLogin(id, secret string) string {
	mac := hmac.New(sha512.New, []byte(secret))
	mac.Write([]byte(id))
	return strings.TrimSuffix(secure.Scram(id, base64.StdEncoding.EncodeToString(mac.Sum(nil))), ";") + ` tokenauth="true";`
}

func TestDelegationTokens(t *testing.T) {
	token := func(id string, lifetime time.Duration) metadata.Record {
		return &metadata.DelegationTokenRecord{TokenID: id, Owner: "User:alice", Requester: "User:bob", ExpirationTimestamp: time.Now().Add(lifetime).UnixMilli()}
	}
	image := imageOf(t, token("live", time.Hour), token("expired", -time.Hour))
	srv := serve(t, image, passwordListener, settings{"delegation.token.secret.key": "s3cret"})
	logIn := func(srv *server, id, secret string) (transport.Principal, error) {
		return whoAmI(t, dialer(t, saslClient("SASL_PLAINTEXT", "SCRAM-SHA-256", tokenLogin(id, secret))), srv.addr)
	}
	who, err := logIn(srv, "live", "s3cret")
	require.NoError(t, err)
	require.Equal(t, transport.Principal{Type: "User", Name: "alice", Token: true}, who)

	for id, secret := range map[string]string{"live": "other", "expired": "s3cret", "unknown": "s3cret"} {
		_, err = logIn(srv, id, secret)
		require.ErrorIs(t, err, kerr.SaslAuthenticationFailed, id)
	}
	_, err = logIn(serve(t, image, passwordListener), "live", "")
	require.ErrorIs(t, err, kerr.SaslAuthenticationFailed, "without a secret there are no tokens")
}

func TestJAASFileFromKafkaOpts(t *testing.T) {
	flag, err := secure.WriteJAAS(filepath.Join(t.TempDir(), "my jaas.conf"), map[string]string{
		"KafkaServer":            secure.Plain("x", "x", map[string]string{"x": "x"}),
		"controller.KafkaServer": secure.Scram("x", "x") + secure.Plain("node", "x", map[string]string{"alice": "${secret}"}),
		"KafkaClient":            secure.Plain("alice", "s3cret", nil),
	})
	require.NoError(t, err)
	t.Setenv("KAFKA_OPTS", `-Xmx1g "`+flag+`" -Dsecret=s3cret`)
	srv := serve(t, nil, listening("SASL_PLAINTEXT"), settings{"sasl.enabled.mechanisms": "PLAIN"})
	requireUser(t, "alice", dialer(t, settings{"security.protocol": "sasl_plaintext", "sasl.mechanism": "PLAIN"}), srv.addr)
}

func TestSASLOverTLSHeedsOnlyTheListenersClientAuth(t *testing.T) {
	stores := issue(t, authority(t, "ca"), secure.Request{Name: "node"}, secure.PEM)
	node := passwordListener.With(listening("SASL_SSL"), stores.Properties("ssl."))
	alice := saslClient("SASL_SSL", "PLAIN", secure.Plain("alice", password, nil)).With(settings{"ssl.truststore.location": stores.TrustStore})
	requireUser(t, "alice", dialer(t, alice), serve(t, nil, node, settings{"ssl.client.auth": "required"}).addr)

	strict := serve(t, nil, node, settings{own + "ssl.client.auth": "required"})
	_, err := whoAmI(t, dialer(t, alice), strict.addr)
	requireSays(t, err, "ssl.keystore.location")
	requireUser(t, "alice", dialer(t, alice, stores.Properties("ssl.")), strict.addr)
}

func TestUnofferedMechanism(t *testing.T) {
	srv := serve(t, nil, passwordListener, settings{own + "sasl.enabled.mechanisms": "SCRAM-SHA-256"})
	_, err := whoAmI(t, passwordDialer(t, "PLAIN", "alice", password), srv.addr)
	requireSays(t, err, srv.addr, "SCRAM-SHA-256", "sasl.mechanism")
	requireSays(t, srv.refusal(t), "PLAIN", own+"sasl.enabled.mechanisms")
}

func TestNothingIsServedBeforeALogin(t *testing.T) {
	srv := serve(t, aliceImage(t), passwordListener)
	handshake := func(mechanism string) kmsg.Request {
		return &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: mechanism}
	}
	token := func(text string) kmsg.Request { return &kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte(text)} }
	versions := kmsg.NewPtrApiVersionsRequest()
	for says, requests := range map[string][]kmsg.Request{
		"BridgeOperator version 0 before":   {versions},
		"SASLAuthenticate version 0 before": {token("\x00alice\x00" + password)},
		"SASLHandshake version 1 before":    {handshake("PLAIN"), handshake("PLAIN")},
		"before authenticating":             {handshake("SCRAM-SHA-256"), token("n,,n=alice,r=nonce")},
		"may not act as another":            {handshake("PLAIN"), token("node\x00alice\x00" + password)},
		"wrong password":                    {handshake("PLAIN"), token("\x00\x00"), token("\x00alice\x00" + password)},
		"malformed":                         {handshake("SCRAM-SHA-256"), token("\x00alice\x00" + password)},
		"sasl.server.max.receive.size":      {handshake("PLAIN"), token(strings.Repeat("x", 129<<10))},
		"8 requests":                        {versions, versions, versions, versions, versions, versions, versions, versions},
	} {
		t.Run(says, func(t *testing.T) {
			client, err := dialer(t).Dial(t.Context(), srv.addr)
			require.NoError(t, err)
			defer client.Close()
			for _, request := range requests {
				_, _ = client.Do(t.Context(), request) // the server hangs up at some point
			}
			_, err = ask(t.Context(), client)
			require.Error(t, err)
			requireSays(t, srv.refusal(t), says)
		})
	}
}
