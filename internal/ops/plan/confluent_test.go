package plan_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/kafka/release"
	"kraftbridge/internal/ops/plan"
)

var confluentTriggers = []trigger{
	{"confluent-server", "/leadership_priority", at("/leadership_priority", "")},
	{"confluent-server", "confluent.tier.feature", scene{broker: "confluent.tier.feature=true", cutover: true}},
	{"confluent-server", "authorizer.class.name", scene{broker: "authorizer.class.name=io.confluent.kafka.security.authorizer.ConfluentServerAuthorizer"}},
	{"confluent-server", "broker 1", scene{facts: func(f *plan.Facts) {
		running("3.9", release.Kafka39)(f)
		f.Brokers[len(f.Brokers)-1].ConfluentKey = "confluent.balancer.enable"
	}}},
}

func TestTheCommunityEditionsSampleFileIsNotBlocked(t *testing.T) {
	assessed := scene{broker: "confluent.support.metrics.enable=true\nconfluent.balancer.enable=true\nconfluent.license.topic.replication.factor=1\n" +
		"confluent.metadata.topic.replication.factor=1\nconfluent.cluster.link.enable=false\n"}.plan(t)
	require.Equal(t, plan.Ready, assessed.Verdict, "%+v", assessed.Findings)
}
