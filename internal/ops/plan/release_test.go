package plan_test

import (
	"errors"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/internal/ops/plan"
)

// always holds what the clean sample raises on its way to Kafka 4.
var always = []string{"kafka4-old-clients", "setting-removed", "authorizer-replaced", "default-changed", "kafka4-java", "kafka4-logging", "kafka4-timestamps"}

// releaseTriggers raise the findings that depend on the target release.
var releaseTriggers = []trigger{
	{"transaction-defect", "--to", scene{to: release.Kafka43}},
	{"tiered-retention-defect", "/brokers/topics/orders", tiered(`,"retention.bytes":"1"`)},

	{"default-changed", "ssl.protocol", scene{sample: "2.5.1"}},
	{"default-kept", "producer.id.expiration.ms", scene{sample: "2.8.2"}},
	{"default-kept", "sasl.oauthbearer.allow.unverified.issuer", scene{broker: tokenValidator, to: release.Kafka44}},
	{"kraft-differs", "leader.imbalance.per.broker.percentage", scene{broker: "leader.imbalance.per.broker.percentage=5", to: release.Kafka39}},
	{"file-value-fitted", "listeners", scene{broker: "listeners=PLAINTEXT://:9092,"}},
	{"file-value-refused", "log.cleaner.min.cleanable.ratio", scene{broker: "log.cleaner.min.cleanable.ratio=50"}},
	{"java-option-needed", allowedURLs, scene{broker: "sasl.oauthbearer.jwks.endpoint.url=https://a:lab-pw@idp/keys?lab-token"}},
	{"java-option-needed", allowedURLs, setting(broker2, "listener.name.a.sasl.oauthbearer.token.endpoint.url", "https://idp/token")},
	{"java-option-needed", "org.apache.kafka.sasl.oauthbearer.allowed.files", scene{broker: "sasl.oauthbearer.assertion.file=/a"}},
	{"java-option-needed", "org.apache.kafka.disallowed.login.modules",
		scene{broker: `listener.name.a.plain.sasl.jaas.config=com.sun.security.auth.module.LdapLoginModule required a="lab-pw";`}},
	{"token-audience", validatorKey, scene{broker: tokenValidator, to: release.Kafka44}},
	{"acl-host-range", "/kafka-acl/Topic/ranged", scene{to: release.Kafka44, znodes: rangedACL}},

	{"setting-refused", defaults, setting(defaults, "metric.reporters", "a.B,")},
	{"setting-refused", broker2, setting(broker2, validatorKey, securedValidator)},
	{"dynamic-reporters", defaults, setting(defaults, "metric.reporters", "a.B")},
	{"timestamp-bound-dropped", orders, setting(orders, "message.timestamp.difference.max.ms", "1000")},
	{"per-broker-min-isr", "min.insync.replicas", scene{second: "min.insync.replicas=2", znodes: map[string]string{defaults: gone}}},

	{"low-protocol-version", protocol, scene{broker: protocol + "=3.6-IV1"}},
	{"mixed-protocol-versions", protocol, scene{broker: protocol + "=3.7-IV2", second: protocol + "=3.7"}},
	{"log-dirs-too-old", "log.dirs", scene{broker: protocol + "=3.7-IV0\nlog.dirs=/a,/b"}},
	{"version-unfit", "bridge.metadata.version", scene{controller: "bridge.metadata.version=3.6-IV1"}},
}

const (
	allowedURLs      = "org.apache.kafka.sasl.oauthbearer.allowed.urls"
	validatorKey     = "listener.name.a.oauthbearer.sasl.server.callback.handler.class"
	securedValidator = "org.apache.kafka.common.security.oauthbearer.secured.OAuthBearerValidatorCallbackHandler"
	tokenValidator   = validatorKey + "=" + securedValidator + "\nsasl.oauthbearer.jwks.endpoint.url=file:///keys.json\n"
)

var rangedACL = map[string]string{
	"/kafka-acl/Topic/ranged": `{"version":1,"acls":[{"principal":"User:a","permissionType":"Deny","operation":"Read","host":"10.0.0.0/8"}]}`,
}

func tiered(more string) scene {
	return at(orders, `{"version":1,"config":{"remote.storage.enable":"true"`+more+"}}")
}

func TestATieredTopicIsBlockedByAnyLimitOnItsSize(t *testing.T) {
	for name, c := range map[string]struct {
		topic, file, cluster, own string
		from, to                  release.Release
		want                      bool
	}{
		"no limit":                   {},
		"in the file":                {file: "5", want: true},
		"the cluster's":              {cluster: "5", want: true},
		"one broker's":               {cluster: "-1", own: "5", want: true},
		"lifted by the cluster":      {file: "5", cluster: "-1"},
		"lifted by the topic":        {file: "5", cluster: "5", topic: "-1"},
		"only the target":            {topic: "5", from: release.Kafka37, want: true},
		"only the origin":            {topic: "5", from: release.Kafka39, to: release.Kafka44, want: true},
		"an origin that is not told": {topic: "5", to: release.Kafka44, want: true},
		"neither":                    {topic: "5", from: release.Kafka37, to: release.Kafka44},
	} {
		s := tiered("")
		if c.topic != "" {
			s = tiered(`,"retention.bytes":"` + c.topic + `"`)
		}
		for path, value := range map[string]string{defaults: c.cluster, broker2: c.own} {
			if value != "" {
				maps.Copy(s.znodes, setting(path, "log.retention.bytes", value).znodes)
			}
		}
		if s.to = c.to; c.file != "" {
			s.broker = "log.retention.bytes=" + c.file
		}
		if c.from != 0 {
			s.facts = running(c.from.String(), c.from)
		}
		require.Equal(t, c.want, slices.Contains(codes(s.plan(t)), "tiered-retention-defect"), name)
	}
}

func TestWhatChangesNothingDoesNotBlock(t *testing.T) {
	bounds := `{"version":1,"config":{"message.timestamp.difference.max.ms":"1","message.timestamp.before.max.ms":"1","message.timestamp.after.max.ms":"1"}}`
	for code, s := range map[string]scene{
		"acl-host-range":          {znodes: rangedACL},
		"java-option-needed":      {broker: tokenValidator, to: release.Kafka39},
		"token-audience":          {broker: tokenValidator + "listener.name.a.sasl.oauthbearer.expected.audience=kafka", to: release.Kafka44},
		"file-value-refused":      {broker: tokenValidator + "listeners=PLAINTEXT://:9092,\nlog.segment.bytes=100\nlog.dir="},
		"timestamp-bound-dropped": at(orders, bounds),
		"per-broker-min-isr":      {znodes: setting(broker2, "min.insync.replicas", "2").znodes, to: release.Kafka39},
	} {
		require.NotContains(t, codes(s.plan(t)), code)
	}
}

func TestConfigRefusesWhatPlanBlocks(t *testing.T) {
	for _, s := range []scene{
		{broker: tokenValidator, to: release.Kafka44, znodes: rangedACL},
		{broker: "compression.type=none\nlog.retention.bytes=5", znodes: tiered("").znodes},
		setting(orders, "segment.bytes", "100000"),
		setting(broker2, "min.insync.replicas", "3"),
	} {
		var refusals []problem.Problem
		s.facts = func(f *plan.Facts) {
			refusals = plan.Refusals(f.To, false, f.View.Image, f.Brokers[0].Props, 1)
		}
		blocked, ok := errors.AsType[plan.Blockers](plan.Enforce(s.plan(t).Findings, nil))
		require.True(t, ok)
		require.ElementsMatch(t, blocked, plan.Enforce(refusals, nil))
	}
	file := props.FromMap("f", map[string]string{"sasl.oauthbearer.jwks.endpoint.url": "file:///keys.json"})
	require.ErrorContains(t, plan.Enforce(plan.Refusals(release.Kafka42, false, nil, file, 1), nil), "-D"+allowedURLs+"=file:///keys.json")
}

func TestTheTransactionDefectBeginsAt43OnBothRoutesWithOrWithoutTransactions(t *testing.T) {
	for to, want := range map[release.Release]bool{release.Kafka42: false, release.Kafka43: true, release.Kafka44: true} {
		for _, s := range []scene{{}, {cutover: true}, at("/brokers/topics/__transaction_state", gone)} {
			s.to = to
			require.Equal(t, want, slices.Contains(codes(s.plan(t)), "transaction-defect"), "to %s, cutover %t", to, s.cutover)
		}
	}
}

func TestABrokersThreadCountMustBeInReachOfTheDefault(t *testing.T) {
	const key = "num.replica.fetchers"
	for own, blocked := range map[string]bool{"1": false, "4": false, "5": true, "6": false} {
		s := setting(broker2, key, own)
		s.znodes[defaults] = setting(defaults, key, "2").znodes[defaults]
		require.Equal(t, blocked, slices.Contains(codes(s.plan(t)), "setting-refused"), own)
	}
}
