package plan_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/internal/ops/plan"
	"kraftbridge/internal/zk/znode"
	"kraftbridge/zktree"
)

const customGuard = "authorizer.class.name=com.example.Guard\n"

var apacheTriggers = []trigger{
	{"apache-in-charge", "/controller", scene{apache: true, sample: "3.9.2-dual-write"}},
	{"apache-needs-topic-ids", znode.TopicsPath, scene{apache: true, sample: "2.5.1"}},
	{"apache-flag-too-early", config.MigrationFlag, scene{apache: true, facts: func(f *plan.Facts) {
		f.Brokers = append(f.Brokers, plan.BrokerSettings{Props: props.FromMap("broker 1", map[string]string{config.MigrationFlag: "true"}), ID: 1, Running: true})
	}}},
	{"apache-version-differs", protocol, scene{apache: true, controller: protocol + "=3.8", facts: running("3.9", release.Kafka39)}},
	{"apache-old-brokers", protocol, scene{apache: true, facts: running("3.6", release.Kafka36)}},
	{"apache-plugin", config.Authorizer, scene{apache: true, broker: customGuard, controller: customGuard}},
	{"apache-quota-defect", "/config", scene{apache: true}},
	{"apache-open-credentials", "/config/users", scene{apache: true, tree: func(m *zktree.Memory) {
		m.Put(zktree.Node{Path: znode.TopicsPath}, zktree.ACL{Scheme: "sasl", ID: "kafka", Perms: 31})
	}}},
}

// siteTriggers stand in for a driver, whose own tests raise these.
var siteTriggers = func() (all []trigger) {
	for _, rule := range []problem.Rule{plan.LayoutUnknown, plan.TargetUnfit, plan.HostUnfit, plan.Unreachable, plan.Reconciled, plan.RedeployUndoes} {
		all = append(all, trigger{rule.Code, "broker 1", scene{facts: func(f *plan.Facts) {
			f.Sited = &plan.Sited{Findings: []problem.Problem{rule.At("broker 1", "It is so.")}}
		}}})
	}
	return all
}()

func TestWhatOnlyJavaCanRunLeadsToApache(t *testing.T) {
	for _, lines := range []string{
		customGuard,
		"create.topic.policy.class.name=com.example.Policy",
		"principal.builder.class=com.example.Builder",
		"config.providers=vault\nconfig.providers.vault.class=com.example.Vault\nsuper.users=${vault:kafka:users}",
		"inter.broker.listener.name=PLAINTEXT\nlistener.security.protocol.map=PLAINTEXT:SASL_PLAINTEXT\nsasl.enabled.mechanisms=OAUTHBEARER\nsasl.mechanism.inter.broker.protocol=OAUTHBEARER\n" +
			`listener.name.plaintext.oauthbearer.sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="admin";`,
	} {
		bridged := scene{noController: true, broker: lines}.plan(t)
		require.Equal(t, plan.Blocked, bridged.Verdict, lines)
		require.Contains(t, bridged.Route.Alternative, "--controller apache", lines)

		own := scene{apache: true, noController: true, broker: lines}.plan(t)
		require.Equal(t, plan.Ready, own.Verdict, "%s: %+v", lines, own.Findings)
		require.Equal(t, 6, own.Route.GapSeconds)
		require.NotContains(t, own.Route.Steps[3].Commands[0], "--controller ", "check-dirs has no such flag")
		require.True(t, slices.ContainsFunc(own.Route.Steps[0].Commands, func(c string) bool { return strings.Contains(c, "kafka-storage.sh format") }))
	}
	require.NotContains(t, scene{noController: true}.plan(t).Route.Alternative, "apache")
}
