package transport_test

import (
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/kafka/wire"
)

const loginLifetime = 2 * time.Second

var shortLogins = passwordListener.With(settings{"connections.max.reauth.ms": "2000"})

func TestAConnectionOutlivesItsLogin(t *testing.T) {
	t.Parallel()
	srv := serve(t, aliceImage(t), shortLogins)
	client, err := passwordDialer(t, "SCRAM-SHA-256", "alice", password).Dial(t.Context(), srv.addr)
	require.NoError(t, err)
	defer client.Close()
	for _, idle := range []time.Duration{0, loginLifetime, 0, loginLifetime} {
		time.Sleep(idle)
		who, err := ask(t.Context(), client)
		require.NoError(t, err)
		require.Equal(t, "alice", who.Name)
	}
}

func TestPipelinedRequestsOutliveTheirLogin(t *testing.T) {
	t.Parallel()
	srv := serve(t, nil, shortLogins)
	client, err := kgo.NewClient(append(passwordDialer(t, "PLAIN", "alice", password).KgoOptions(), kgo.SeedBrokers(srv.addr))...)
	require.NoError(t, err)
	defer client.Close()
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			for start := time.Now(); time.Since(start) < 2*loginLifetime; {
				if _, err := client.SeedBrokers()[0].Request(t.Context(), kmsg.NewPtrMetadataRequest()); !assert.NoError(t, err) { // not retried
					return
				}
			}
		})
	}
	callers.Wait()
}

// logInByHand leaves the connection without a client that would renew the login.
func logInByHand(t *testing.T, client *wire.Client, name, password string) *kmsg.SASLAuthenticateResponse {
	_, err := client.Do(t.Context(), &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"})
	require.NoError(t, err)
	response, err := client.Do(t.Context(), &kmsg.SASLAuthenticateRequest{Version: 1, SASLAuthBytes: []byte("\x00" + name + "\x00" + password)})
	require.NoError(t, err)
	return response.(*kmsg.SASLAuthenticateResponse)
}

func TestAConnectionEndsWithALoginThatIsNotRenewed(t *testing.T) {
	srv := serve(t, nil, passwordListener, settings{own + "plain.connections.max.reauth.ms": "50"})
	client, err := dialer(t).Dial(t.Context(), srv.addr)
	require.NoError(t, err)
	defer client.Close()
	require.InDelta(t, 25, logInByHand(t, client, "alice", password).SessionLifetimeMillis, 25)
	require.Eventually(t, func() bool {
		_, err := ask(t.Context(), client)
		return err != nil
	}, 30*time.Second, 10*time.Millisecond)
}

func TestASecondLoginProvesTheSameUser(t *testing.T) {
	srv := serve(t, nil, shortLogins)
	for name, guess := range map[string]string{"node": password, "alice": "s3cret guess"} {
		client, err := dialer(t).Dial(t.Context(), srv.addr)
		require.NoError(t, err)
		defer client.Close()
		require.Positive(t, logInByHand(t, client, "alice", password).SessionLifetimeMillis)
		require.Equal(t, kerr.SaslAuthenticationFailed.Code, logInByHand(t, client, name, guess).ErrorCode)
		_, err = ask(t.Context(), client)
		require.Error(t, err)
	}
}
