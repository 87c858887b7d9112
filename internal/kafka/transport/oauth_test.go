package transport_test

import (
	"context"
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/kafka/transport"
	"kraftbridge/internal/kafka/wire"
	"kraftbridge/internal/test/wiretest"
	"kraftbridge/testenv/secure"
)

const (
	oauthPackage = "org.apache.kafka.common.security.oauthbearer."
	endpointKey  = "sasl.oauthbearer.token.endpoint.url"
	handlerKey   = "sasl.login.callback.handler.class"
	// clientSecret differs from its URL encoding.
	clientSecret = "s3cret +/é"
	asAlice      = `clientId="alice" clientSecret="` + clientSecret + `"`
	// jwtStart begins every token of these tests.
	jwtStart = "eyJ"
)

var signingKey = sync.OnceValue(func() *rsa.PrivateKey {
	key, _ := rsa.GenerateKey(rand.Reader, 2048)
	return key
})

func jwt(subject, audience string, life time.Duration) string {
	encode, expires := base64.RawURLEncoding.EncodeToString, time.Now().Add(life)
	text := encode([]byte(`{"alg":"RS256","kid":"k"}`)) + "." + encode(fmt.Appendf(nil, `{"sub":%q,"aud":%q,"iat":%d,"exp":%d,"jti":%q}`,
		subject, audience, min(time.Now().Unix(), expires.Unix()-60), expires.Unix(), rand.Text()))
	digest := sha256.Sum256([]byte(text))
	signature, _ := rsa.SignPKCS1v15(nil, signingKey(), crypto.SHA256, digest[:])
	return text + "." + encode(signature)
}

// provider issues a token to any client that has clientSecret, for the audience that the scope names.
type provider struct {
	life   time.Duration
	issued atomic.Int32
}

func (p *provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	id, secret, _ := r.BasicAuth()
	if r.URL.Path == "/decoding" {
		secret, _ = url.QueryUnescape(secret)
	}
	if secret != clientSecret || r.PostFormValue("grant_type") != "client_credentials" {
		http.Error(w, fmt.Sprintf(`{"error":"invalid_client","error_description":%q}`, secret), http.StatusUnauthorized)
		return
	}
	p.issued.Add(1)
	fmt.Fprintf(w, `{"access_token":%q,"expires_in":"86400"}`, jwt(id, r.PostFormValue("scope"), p.life))
}

func endpoint(t *testing.T, handler http.Handler) string {
	s := httptest.NewServer(handler)
	t.Cleanup(s.Close)
	return s.URL
}

func oauthEntry(options string) string {
	return oauthPackage + "OAuthBearerLoginModule required " + options + ";"
}

func oauthClient(url, options string) settings {
	return saslClient("SASL_PLAINTEXT", "OAUTHBEARER", oauthEntry(options)).With(settings{
		handlerKey: oauthPackage + "OAuthBearerLoginCallbackHandler", endpointKey: url,
	})
}

func oauthBroker(url, options string) settings {
	return listening("SASL_PLAINTEXT").With(settings{
		"sasl.mechanism.controller.protocol": "OAUTHBEARER", own + "oauthbearer." + endpointKey: url,
		own + "oauthbearer.sasl.jaas.config": oauthEntry(options),
		own + "oauthbearer." + handlerKey:    oauthPackage + "secured.OAuthBearerLoginCallbackHandler",
	})
}

func tokenFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "token")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// tokenServer is the SASL side of a broker, since a Listener takes no tokens.
type tokenServer struct {
	addr     string
	refusing atomic.Bool
	shown    atomic.Value // the last login's first message
}

func serveTokens(t *testing.T) *tokenServer {
	s := &tokenServer{}
	s.addr = wiretest.Listen(t, s.answer).Addr().String()
	return s
}

func (s *tokenServer) answer(conn net.Conn) {
	wiretest.Converse(conn, func(header wire.Header, body []byte) kmsg.Response {
		var response kmsg.Response = &kmsg.SASLHandshakeResponse{Version: header.Version}
		if request := (kmsg.SASLAuthenticateRequest{Version: header.Version}); kmsg.Key(header.Key) == kmsg.SASLAuthenticate && request.ReadFrom(body) == nil {
			reply := &kmsg.SASLAuthenticateResponse{Version: header.Version}
			if message := string(request.SASLAuthBytes); message == "\x01" {
				reply.ErrorCode, reply.ErrorMessage = kerr.SaslAuthenticationFailed.Code, kmsg.StringPtr(fmt.Sprint("invalid_token ", s.shown.Load()))
			} else if s.shown.Store(message); s.refusing.Load() {
				reply.SASLAuthBytes = []byte(`{"status":"invalid_token"}`)
			}
			response = reply
		}
		return response
	})
}

// claims returns the payload of the token that was last shown.
func (s *tokenServer) claims() string {
	payload, _ := base64.RawURLEncoding.DecodeString(strings.Split(s.shown.Load().(string), ".")[1])
	return string(payload)
}

func logIn(t *testing.T, d *transport.Dialer, address string) error {
	client, err := d.Dial(t.Context(), address)
	if err != nil {
		assert.NotContains(t, err.Error(), jwtStart)
		return err
	}
	return client.Close()
}

func TestOAuthSettings(t *testing.T) {
	srv, url := serveTokens(t), endpoint(t, &provider{life: time.Hour})
	const credentials = "sasl.oauthbearer.client.credentials.client."

	require.NoError(t, logIn(t, dialer(t, oauthClient(url, asAlice+` scope=" a&b c " extension_pool="p 1" extension_cluster="c"`)), srv.addr))
	require.Contains(t, srv.claims(), `"sub":"alice","aud":"a&b c"`)
	require.Regexp(t, "^n,,\x01auth=Bearer [\\w.-]+\x01cluster=c\x01pool=p 1\x01\x01$", srv.shown.Load())

	require.NoError(t, logIn(t, dialer(t, oauthClient(url, `clientId="alice" clientSecret="old" scope="old"`), settings{
		credentials + "id": "bob", credentials + "secret": clientSecret, "sasl.oauthbearer.scope": "new",
		"sasl.oauthbearer.jwt.retriever.class": oauthPackage + "ClientCredentialsJwtRetriever",
	}), srv.addr))
	require.Contains(t, srv.claims(), `"sub":"bob","aud":"new"`)

	decoding := oauthClient(url+"/decoding", asAlice)
	requireSays(t, logIn(t, dialer(t, decoding), srv.addr), "HTTP 401 invalid_client", "clientSecret", "header.urlencode")
	require.NoError(t, logIn(t, dialer(t, decoding, settings{"sasl.oauthbearer.header.urlencode": "true"}), srv.addr))

	asBroker, err := transport.PeerDialer(load(oauthBroker(url, `clientId="broker"`), settings{
		own + endpointKey: "overridden", own + credentials + "secret": clientSecret, "sasl.oauthbearer.scope": "kafka",
	}), "CONTROLLER")
	require.NoError(t, err)
	require.NoError(t, logIn(t, asBroker, srv.addr))
	require.Contains(t, srv.claims(), `"sub":"broker","aud":"kafka"`)
}

func TestOAuthSettingsAreRefusedAtStartByName(t *testing.T) {
	for _, c := range []struct{ key, value, says string }{
		{handlerKey, "", "unsigned"},
		{handlerKey, "io.strimzi.Handler", "OAuthBearerLoginCallbackHandler"},
		{"sasl.login.class", "com.example.Login", "com.example.Login"},
		{"sasl.client.callback.handler.class", "com.example.Handler", "com.example.Handler"},
		{"sasl.oauthbearer.jwt.retriever.class", oauthPackage + "JwtBearerJwtRetriever", "file: URL"},
		{"sasl.oauthbearer.assertion.file", "/assertion", "signed assertion"},
		{"sasl.oauthbearer.assertion.claim.iss", "me", "signed assertion"},
		{"sasl.oauthbearer.header.urlencode", "yes", "true or false"},
		{"sasl.oauthbearer.client.credentials.client.secret", "", "not set"},
		{endpointKey, "", "https:"},
		{endpointKey, "ftp://127.0.0.1/s3cret", "https:"},
		{endpointKey, "https://a:s3cret%@127.0.0.1", "https:"},
		{endpointKey, "file:token", "file:/PATH"},
		{endpointKey, "file:" + filepath.Join(t.TempDir(), "absent"), "no such file"},
		{endpointKey, "file:" + tokenFile(t, `{"access_token":"s3cret"}`), "only a token"},
		{"sasl.jaas.config", secure.Plain("alice", password, nil), "OAuthBearerLoginModule"},
		{"sasl.jaas.config", oauthEntry(`clientSecret="s3cret"`), "clientId: not set"},
		{"sasl.jaas.config", oauthEntry(asAlice + ` extension_auth="s3cret"`), "extension_auth"},
		{"sasl.jaas.config", oauthEntry(asAlice + ` extension_a_b="s3cret"`), "extension_a_b"},
		{"sasl.jaas.config", oauthEntry(asAlice + ` extension_a="s3cret\1"`), "extension_a"},
		{"sasl.jaas.config", oauthEntry(asAlice + ` ssl.truststore.type="PKCS11"`), "ssl.truststore.type"},
	} {
		_, err := transport.CommandDialer(load(oauthClient("https://127.0.0.1:1", asAlice), settings{c.key: c.value}))
		requireSays(t, err, "test.properties: "+c.key+": ", c.says)
	}
}

func TestANodeRefusesOAuth(t *testing.T) {
	const says = `: SASL mechanism "OAUTHBEARER" is not supported: use PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or GSSAPI`
	node := oauthBroker("http://127.0.0.1:1", asAlice).With(settings{"process.roles": "controller", "zookeeper.connect": "127.0.0.1:1"})
	_, err := transport.PeerDialer(load(node), "CONTROLLER")
	requireSays(t, err, "sasl.mechanism.controller.protocol"+says)
	requireSays(t, transport.CheckListener(load(node, settings{"sasl.enabled.mechanisms": "OAUTHBEARER"}), "CONTROLLER"), "sasl.enabled.mechanisms"+says)
	_, err = transport.BrokerDialer(load(node, settings{"sasl.mechanism.inter.broker.protocol": "OAUTHBEARER"}), "CONTROLLER")
	requireSays(t, err, "sasl.mechanism.inter.broker.protocol"+says)
}

func TestATokenIsKeptUntilItIsRefused(t *testing.T) {
	srv, p := serveTokens(t), &provider{life: time.Hour}
	d := dialer(t, oauthClient(endpoint(t, p), asAlice))
	var dials sync.WaitGroup
	for range 8 {
		dials.Go(func() { assert.NoError(t, logIn(t, d, srv.addr)) })
	}
	dials.Wait()
	require.EqualValues(t, 1, p.issued.Load())

	srv.refusing.Store(true)
	err := logIn(t, d, srv.addr)
	require.ErrorIs(t, err, kerr.SaslAuthenticationFailed)
	requireSays(t, err, srv.addr, "invalid_token", "audience", endpointKey)
	srv.refusing.Store(false)
	require.NoError(t, logIn(t, d, srv.addr))
	require.EqualValues(t, 2, p.issued.Load())
}

func TestATokenIsReplacedBeforeItExpires(t *testing.T) {
	t.Parallel()
	srv, p := serveTokens(t), &provider{life: 2 * time.Second}
	d := dialer(t, oauthClient(endpoint(t, p), asAlice))
	require.NoError(t, logIn(t, d, srv.addr))
	time.Sleep(p.life * 85 / 100)
	require.NoError(t, logIn(t, d, srv.addr))
	require.EqualValues(t, 2, p.issued.Load())
}

func TestATokenFileIsReadAtEachLogin(t *testing.T) {
	srv, path := serveTokens(t), tokenFile(t, jwt("alice", "", time.Hour)+"\n")
	d := dialer(t, oauthClient("file://"+path, ""))
	require.NoError(t, logIn(t, d, srv.addr))
	require.NoError(t, os.WriteFile(path, []byte("opaque"), 0o600))
	require.NoError(t, logIn(t, d, srv.addr))
	require.Contains(t, srv.shown.Load(), "Bearer opaque\x01")

	require.NoError(t, os.WriteFile(path, []byte(jwt("alice", "", -time.Hour)), 0o600))
	srv.refusing.Store(true)
	requireSays(t, logIn(t, d, srv.addr), "expired at", endpointKey)
}

func TestATokenEndpointThatFails(t *testing.T) {
	srv, good := serveTokens(t), endpoint(t, &provider{life: time.Hour})
	for says, handler := range map[string]http.HandlerFunc{
		"HTTP 503": func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, `{"error":"s3cret"}`, http.StatusServiceUnavailable)
		},
		"HTTP 307":     func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, good, http.StatusTemporaryRedirect) },
		"access_token": func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>s3cret") },
		"larger than":  func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, strings.Repeat("s3cret", 1<<18)) },
		"no reply":     func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		requireSays(t, logIn(t, dialer(t, oauthClient(endpoint(t, handler)+"?key=s3cret", asAlice)), srv.addr), endpointKey, says)
	}

	silent := oauthClient(endpoint(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_ = r.ParseForm() // a hang-up shows only once the body is read
		<-r.Context().Done()
	})), asAlice)
	require.ErrorIs(t, logIn(t, dialer(t, silent, settings{"bridge.handshake.timeout.ms": "300"}), srv.addr), context.DeadlineExceeded)
	ctx, cancel := context.WithCancel(t.Context())
	time.AfterFunc(300*time.Millisecond, cancel)
	_, err := dialer(t, silent).Dial(ctx, srv.addr)
	require.ErrorIs(t, err, context.Canceled)
}

func TestATokenEndpointOverTLS(t *testing.T) {
	t.Setenv("KAFKA_OPTS", "")
	srv, ca := serveTokens(t), authority(t, "ca")
	stores := issue(t, ca, secure.Request{Name: "alice"}, secure.JKS)
	options := asAlice
	for key, value := range stores.Properties("ssl.") {
		options += fmt.Sprintf(" %s=%q", key, value)
	}
	serveAs := func(request secure.Request) string {
		file := issue(t, ca, request, secure.PEM).KeyStore
		identity, err := tls.LoadX509KeyPair(file, file)
		require.NoError(t, err)
		s := httptest.NewUnstartedServer(&provider{life: time.Hour})
		s.TLS = &tls.Config{Certificates: []tls.Certificate{identity}, ClientAuth: tls.RequireAnyClientCert}
		s.Config.ErrorLog = log.New(io.Discard, "", 0)
		s.StartTLS()
		t.Cleanup(s.Close)
		return s.URL
	}
	url := serveAs(secure.Request{Name: "provider"})
	require.NoError(t, logIn(t, dialer(t, oauthClient(url, options)), srv.addr))
	requireSays(t, logIn(t, dialer(t, oauthClient(url, asAlice), stores.Properties("ssl.")), srv.addr), "not trusted", "options of the JAAS entry")

	url = serveAs(secure.Request{Name: "other", Hosts: []string{"other.test"}})
	err := logIn(t, dialer(t, oauthClient(url, options+` ssl.endpoint.identification.algorithm=""`)), srv.addr)
	requireSays(t, err, "not for host 127.0.0.1", "or reissue")
}
