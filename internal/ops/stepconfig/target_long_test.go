//go:build kafka && long

package stepconfig

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"kraftbridge/testenv"
)

// refuses starts the broker with some settings changed, and wants it to exit saying why.
func (a awkward) refuses(ctx context.Context, t *testing.T, changed testenv.Properties, why string) {
	good := a.broker.Properties
	a.broker.Properties = good.With(changed)
	require.Error(t, testenv.StartServers(ctx, a.broker))
	log, err := a.broker.Log()
	require.NoError(t, err)
	require.Contains(t, log, why)
	a.broker.Properties = good
}

func TestTheTargetNeedsEachEditAndTheJavaOptions(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	a := newAwkward(ctx, t, "4.2.2", nil)
	for key, why := range map[string]string{"listeners": "must not be empty", "log.dir": "must not be empty", validator: "could not be found"} {
		a.refuses(ctx, t, testenv.Properties{key: a.before[key]}, why)
	}
	a.refuses(ctx, t, testenv.Properties{"sasl.oauthbearer.jwks.endpoint.url": "file:///other.json"}, "org.apache.kafka.sasl.oauthbearer.allowed.urls")
	a.refuses(ctx, t, testenv.Properties{"listener.name.sso.oauthbearer.sasl.jaas.config": "com.sun.security.auth.module.LdapLoginModule required;"},
		"org.apache.kafka.disallowed.login.modules")

	delete(a.broker.Properties, ahead)
	a.broker.Properties["min.insync.replicas"] = "2"
	a.broker.Properties["log.cleanup.policy"] = "delete,delete" // a repeated item is not refused, so plan need not block a dynamic one
	require.NoError(t, testenv.StartServers(ctx, a.broker))
	require.ErrorIs(t, a.stampAhead(ctx, t), kerr.InvalidTimestamp)

	// What docs/reference/settings.md says of the feature upgrade.
	tool := func(name string, args ...string) string {
		out, err := a.env.Tool(ctx, a.broker.Release, name, append([]string{"--bootstrap-server", a.broker.Addr}, args...)...)
		require.NoError(t, err)
		return out
	}
	tool("features", "upgrade", "--release-version", "4.2")
	require.Contains(t, tool("configs", "--describe", "--all", "--broker", "1"), " min.insync.replicas=1 ", "the controller's, over the broker's own 2")
	require.Regexp(t, `kraft\.version.*FinalizedVersionLevel: 1`, tool("features", "describe"))
}

func TestKafka44NeedsAnAudienceAndTheEditForTheIssuer(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	a := newAwkward(ctx, t, "4.4.0", testenv.Properties{"sasl.oauthbearer.expected.audience": "kafka"})
	a.refuses(ctx, t, testenv.Properties{"sasl.oauthbearer.expected.audience": ""}, "sasl.oauthbearer.allow.unverified.audience")
	a.refuses(ctx, t, testenv.Properties{"listener.name.sso.sasl.oauthbearer.allow.unverified.issuer": "false"}, "sasl.oauthbearer.allow.unverified.issuer")
	require.NoError(t, testenv.StartServers(ctx, a.broker))
	require.NoError(t, a.stampAhead(ctx, t))
}
