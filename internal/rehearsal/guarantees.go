package rehearsal

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"kraftbridge/internal/kafka/admin"
	"kraftbridge/testenv/each"
)

// burstBytes is well over what the quota allows in Kafka's window of eleven seconds.
const burstBytes = 32 * quotaRate

var errNoQuota = fmt.Errorf("user %s does not have %s=%d", seedUser, quotaKey, quotaRate)

// Guarantee is something that was made under ZooKeeper and must keep working.
type Guarantee struct {
	Name  string
	Claim string                      // what Holds observes
	Holds func(context.Context) error // tries it once, by using it
}

// Guarantees lists what the seeds promise.
func (s *Seeds) Guarantees() []Guarantee {
	return []Guarantee{
		{"SCRAM login", "every broker takes the password and refuses a wrong one", s.lab.onEachBroker(s.loginHolds)},
		{"ACLs", "every broker allows one topic and denies another", s.lab.onEachBroker(s.aclsHold)},
		{"quota", "it has its value, and a producer over it is throttled", s.quotaHolds},
		{"delegation token", "every broker takes it as a login", s.lab.onEachBroker(s.tokenHolds)},
		{"dynamic broker password", "every broker serves TLS from the keystore that it unlocks", s.lab.onEachBroker(s.keystoreHolds)},
		{"old records", "every replica has those that only a dynamic default keeps", s.agedHolds},
		{"future timestamps", "a record stamped a day ahead is taken", s.futureHolds},
		{"effective settings", "every broker's, and what its topics inherit, differ only as planned", s.lab.onEachBroker(s.settingsHold)},
	}
}

func (l *Lab) onEachBroker(holds func(context.Context, *Broker) error) action {
	return func(ctx context.Context) error {
		return each.Do(l.RunningBrokers(), func(b *Broker) error { return doing(fmt.Sprint("broker ", b.ID), holds(ctx, b)) })
	}
}

func saslClient(b *Broker, auth scram.Auth, opts ...kgo.Opt) (*kgo.Client, error) {
	return newClient([]string{b.SASLAddr}, append(opts, kgo.SASL(auth.AsSha256Mechanism()))...)
}

// describeAs logs in to one broker and returns what it says about a topic.
func describeAs(ctx context.Context, b *Broker, auth scram.Auth, topic string) (answer, err error) {
	cl, err := saslClient(b, auth)
	if err != nil {
		return nil, err
	}
	defer cl.Close()
	m, err := admin.Client(cl.SeedBrokers()[0].Request).Within(probeTimeout).Metadata(ctx, []string{topic})
	if err != nil {
		return nil, err
	}
	if len(m.Topics) != 1 {
		return nil, fmt.Errorf("asked about one topic and heard of %d", len(m.Topics))
	}
	return m.Topics[0].Err, nil
}

func (s *Seeds) loginHolds(ctx context.Context, b *Broker) error {
	if _, err := describeAs(ctx, b, s.login(), openTopic); err != nil {
		return err
	}
	_, err := describeAs(ctx, b, scram.Auth{User: seedUser, Pass: "wrong"}, openTopic)
	if !errors.Is(err, kerr.SaslAuthenticationFailed) {
		return errors.Join(errors.New("a wrong password was not refused"), err)
	}
	return nil
}

func (s *Seeds) aclsHold(ctx context.Context, b *Broker) error {
	open, err1 := describeAs(ctx, b, s.login(), openTopic)
	secret, err2 := describeAs(ctx, b, s.login(), secretTopic)
	return cmp.Or(errors.Join(err1, err2), doing(openTopic+" was not allowed", open),
		unless(errors.Is(secret, kerr.TopicAuthorizationFailed), "%s was not denied", secretTopic))
}

func (s *Seeds) tokenHolds(ctx context.Context, b *Broker) error {
	auth := scram.Auth{User: s.token.TokenID, Pass: base64.StdEncoding.EncodeToString(s.token.HMAC), IsToken: true}
	_, err := describeAs(ctx, b, auth, openTopic)
	return err
}

func (s *Seeds) keystoreHolds(ctx context.Context, b *Broker) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	trusted := x509.NewCertPool()
	trusted.AddCert(s.keystore.Issuer)
	conn, err := (&tls.Dialer{Config: &tls.Config{RootCAs: trusted}}).DialContext(ctx, "tcp", b.TLSAddr)
	if err != nil {
		return fmt.Errorf("the dynamic keystore is not served: %w", err)
	}
	return conn.Close()
}

func (s *Seeds) quotaHolds(ctx context.Context) error {
	isSet := s.lab.asAdmin(func(admin *kadm.Client) error { return quotaIsSet(ctx, admin) })
	if s.lab.usersNeedZooKeeper() {
		isSet = s.quotaIsInZooKeeper
	}
	return inOrder(ctx, isSet, s.burstIsThrottled)
}

func quotaIsSet(ctx context.Context, admin *kadm.Client) error {
	quotas, err := admin.DescribeClientQuotas(ctx, true, []kadm.DescribeClientQuotaComponent{
		{Type: "user", MatchName: new(seedUser), MatchType: kmsg.QuotasMatchTypeExact},
	})
	for _, q := range quotas {
		if slices.Contains(q.Values, kadm.ClientQuotaValue{Key: quotaKey, Value: quotaRate}) {
			return err
		}
	}
	return cmp.Or(err, errNoQuota)
}

func (s *Seeds) burstIsThrottled(ctx context.Context) error {
	var throttled throttleHook
	cl, err := saslClient(s.lab.Brokers[0], s.login(), kgo.WithHooks(&throttled),
		kgo.DisableIdempotentWrite(), kgo.ProducerBatchCompression(kgo.NoCompression()))
	if err != nil {
		return err
	}
	defer cl.Close()
	if err := produce(ctx, cl, &kgo.Record{Topic: openTopic, Value: make([]byte, burstBytes)}); err != nil {
		return err
	}
	return unless(throttled.Load(), "a burst of %d bytes was not throttled", burstBytes)
}

type throttleHook struct{ atomic.Bool }

func (h *throttleHook) OnBrokerThrottle(kgo.BrokerMetadata, time.Duration, bool) { h.Store(true) }
