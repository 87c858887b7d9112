//go:build kafka && long

package scenarios

import (
	"context"
	"encoding/base64"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"kraftbridge/internal/rehearsal"
)

// These steps change something through the bridge and then use it on running brokers. Broker 1 is in ZooKeeper mode.

func (c *cluster) setPassword(ctx context.Context, t *testing.T, user, password string) scram.Auth {
	t.Helper()
	results, err := c.admin.AlterUserSCRAMs(ctx, nil, []kadm.UpsertSCRAM{{User: user, Mechanism: kadm.ScramSha256, Iterations: 4096, Password: password}})
	require.NoError(t, errors.Join(err, results.Error()))
	auth := scram.Auth{User: user, Pass: password}
	c.awaitAnswer(ctx, t, auth, "absent", kerr.TopicAuthorizationFailed)
	return auth
}

func loginTo(b *rehearsal.Broker, auth scram.Auth, opts ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append(opts, kgo.SeedBrokers(b.SASLAddr), kgo.SASL(auth.AsSha256Mechanism()), kgo.DisableClientMetrics())...)
}

// awaitAnswer waits until logging in and asking about a topic ends in want, which may be nil, on every broker.
func (c *cluster) awaitAnswer(ctx context.Context, t *testing.T, auth scram.Auth, topic string, want error) {
	t.Helper()
	c.onEveryBroker(ctx, t, "the answer to "+auth.User, func(b *rehearsal.Broker) error {
		client, err := loginTo(b, auth)
		if err != nil {
			return err
		}
		defer client.Close()
		response, err := (&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}}).RequestWith(ctx, client.SeedBrokers()[0])
		if err == nil {
			err = kerr.ErrorForCode(response.Topics[0].ErrorCode)
		}
		return unless(errors.Is(err, want), "it is %v, not %v", err, want)
	})
}

func (c *cluster) livePassword(ctx context.Context, t *testing.T) {
	first := c.setPassword(ctx, t, "ops/ann@example", "first")
	c.setPassword(ctx, t, first.User, "second")
	c.awaitAnswer(ctx, t, first, "absent", kerr.SaslAuthenticationFailed)
}

func allowing(user, topic string) *kadm.ACLBuilder {
	return kadm.NewACLs().Allow("User:" + user).AllowHosts("*").Operations(kadm.OpAll).Topics(topic).ResourcePatternType(kadm.ACLPatternLiteral)
}

func (c *cluster) allow(ctx context.Context, t *testing.T, auth scram.Auth, topic string) {
	t.Helper()
	results, err := c.admin.CreateACLs(ctx, allowing(auth.User, topic))
	require.NoError(t, err)
	require.NoError(t, results[0].Err)
	c.awaitAnswer(ctx, t, auth, topic, nil)
}

func (c *cluster) liveACLs(ctx context.Context, t *testing.T) {
	const topic = "guarded"
	c.createAssigned(ctx, t, topic, nil, []int32{1, 2, 3})
	var users []scram.Auth
	for _, name := range []string{"one", "two", "three"} {
		user := c.setPassword(ctx, t, name, "secret")
		c.awaitAnswer(ctx, t, user, topic, kerr.TopicAuthorizationFailed)
		c.allow(ctx, t, user, topic)
		users = append(users, user)
	}
	results, err := c.admin.DeleteACLs(ctx, allowing(users[1].User, topic))
	require.NoError(t, err)
	require.Len(t, results[0].Deleted, 1)
	c.awaitAnswer(ctx, t, users[1], topic, kerr.TopicAuthorizationFailed)
	c.awaitAnswer(ctx, t, users[0], topic, nil)
	c.awaitAnswer(ctx, t, users[2], topic, nil)
}

type throttleSeen struct{ atomic.Bool }

func (h *throttleSeen) OnBrokerThrottle(kgo.BrokerMetadata, time.Duration, bool) { h.Store(true) }

func (c *cluster) liveQuota(ctx context.Context, t *testing.T) {
	const topic = "metered"
	c.createAssigned(ctx, t, topic, nil, []int32{1})
	user := c.setPassword(ctx, t, "metered", "secret")
	c.allow(ctx, t, user, topic)
	burstIsThrottled := func() bool {
		var seen throttleSeen
		client, err := loginTo(c.broker(1), user, kgo.WithHooks(&seen), kgo.DisableIdempotentWrite(), kgo.ProducerBatchCompression(kgo.NoCompression()))
		require.NoError(t, err)
		defer client.Close()
		require.NoError(t, client.ProduceSync(ctx, &kgo.Record{Topic: topic, Value: make([]byte, 32<<10)}).FirstErr())
		return seen.Load()
	}
	require.False(t, burstIsThrottled())
	results, err := c.admin.AlterClientQuotas(ctx, []kadm.AlterClientQuotaEntry{{
		Entity: kadm.ClientQuotaEntity{{Type: "user", Name: &user.User}}, Ops: []kadm.AlterClientQuotaOp{{Key: "producer_byte_rate", Value: 1024}},
	}})
	require.NoError(t, err)
	require.NoError(t, results[0].Err)
	c.soon(ctx, t, "the quota", func() error { return unless(burstIsThrottled(), "a burst was not throttled") })
	c.awaitAnswer(ctx, t, user, topic, nil) // the credential shares the quota's znode
}

// awaitLargeRecord waits until the leader of a topic answers a record of 2,000 bytes with want.
func (c *cluster) awaitLargeRecord(ctx context.Context, t *testing.T, topic string, want error) {
	t.Helper()
	c.soon(ctx, t, "the answer to a large record", func() error {
		client, err := c.Client(kgo.DisableIdempotentWrite(), kgo.ProducerBatchCompression(kgo.NoCompression()))
		require.NoError(t, err)
		defer client.Close()
		err = client.ProduceSync(ctx, &kgo.Record{Topic: topic, Value: make([]byte, 2000)}).FirstErr()
		return unless(errors.Is(err, want), "it is %v, not %v", err, want)
	})
}

func (c *cluster) liveTopicConfig(ctx context.Context, t *testing.T) {
	const topic = "small"
	c.createAssigned(ctx, t, topic, nil, []int32{1})
	c.awaitLargeRecord(ctx, t, topic, nil)
	c.setTopicConfigs(ctx, t, topic, map[string]string{"max.message.bytes": "1000"})
	c.awaitLargeRecord(ctx, t, topic, kerr.MessageTooLarge)
	c.setTopicConfigs(ctx, t, topic, map[string]string{"max.message.bytes": ""})
	c.awaitLargeRecord(ctx, t, topic, nil)
}

func tokenLogin(token kadm.DelegationToken) scram.Auth {
	return scram.Auth{User: token.TokenID, Pass: base64.StdEncoding.EncodeToString(token.HMAC), IsToken: true}
}

// liveToken makes a token on a broker of each mode, and ends it on the other.
func (c *cluster) liveToken(ctx context.Context, t *testing.T) {
	const topic = "delegated"
	c.createAssigned(ctx, t, topic, nil, []int32{1})
	owner := c.setPassword(ctx, t, "owner", "secret")
	c.allow(ctx, t, owner, topic)
	client, err := loginTo(c.broker(1), owner)
	require.NoError(t, err)
	defer client.Close()
	for _, through := range [][2]int{{1, 3}, {3, 1}} {
		created, err := kmsg.NewPtrCreateDelegationTokenRequest().RequestWith(ctx, client.Broker(through[0]))
		require.NoError(t, err)
		require.NoError(t, kerr.ErrorForCode(created.ErrorCode))
		login := tokenLogin(kadm.DelegationToken{TokenID: created.TokenID, HMAC: created.HMAC})
		c.awaitAnswer(ctx, t, login, topic, nil)

		expired, err := (&kmsg.ExpireDelegationTokenRequest{HMAC: created.HMAC, ExpiryPeriodMillis: -1}).RequestWith(ctx, client.Broker(through[1]))
		require.NoError(t, err)
		require.NoError(t, kerr.ErrorForCode(expired.ErrorCode))
		c.awaitAnswer(ctx, t, login, topic, kerr.SaslAuthenticationFailed)
	}
}
