package transport

import (
	"bytes"
	"crypto/rand"
	"io"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/kafka/props"
	"kraftbridge/testenv/secure"
)

// FuzzLogin checks that no stream logs in without the password.
func FuzzLogin(f *testing.F) {
	secret := rand.Text()
	server, err := newSASLServer(props.FromMap("test", map[string]string{
		"sasl.enabled.mechanisms":                        "PLAIN,SCRAM-SHA-256",
		"connection.failed.authentication.delay.ms":      "0",
		"listener.name.c.plain.sasl.jaas.config":         secure.Plain("a", secret, map[string]string{"a": secret}),
		"listener.name.c.scram-sha-256.sasl.jaas.config": secure.Scram("a", secret),
	}), "C", nil)
	require.NoError(f, err)
	for mechanism, token := range map[string]string{plain: "\x00a\x00guess", scramSHA256: "n,,n=a,r=nonce"} {
		var stream []byte
		for _, request := range []kmsg.Request{
			&kmsg.ApiVersionsRequest{Version: 3}, &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: mechanism},
			&kmsg.SASLAuthenticateRequest{Version: 2, SASLAuthBytes: []byte(token)},
		} {
			stream = append(stream, kmsg.NewRequestFormatter().AppendRequest(nil, request, 1)...)
		}
		f.Add(stream)
	}
	f.Fuzz(func(t *testing.T, stream []byte) {
		exchange := loginExchange{
			server: server,
			conn: struct {
				io.Reader
				io.Writer
			}{bytes.NewReader(stream), io.Discard},
			apiVersions: func(*kmsg.ApiVersionsRequest) kmsg.Response { return kmsg.NewPtrApiVersionsResponse() },
		}
		_, err := exchange.run(t.Context())
		require.Error(t, err)
	})
}
