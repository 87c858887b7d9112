package config

import (
	"strings"

	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/release"
)

const oauthPackage = "org.apache.kafka.common.security.oauthbearer."

// AllowUnverified, with "audience" or "issuer" after it, lets Kafka 4.4 start without an expected value for that claim.
const AllowUnverified = "sasl.oauthbearer.allow.unverified."

// Unverified returns the prefix of each listener on which release to refuses to start Kafka's own token validator,
// because nothing says which "audience" or "issuer" to expect.
func Unverified(p *props.Props, claim string, to release.Release) (prefixes []string) {
	for _, key := range p.Keys() {
		prefix, ok := strings.CutSuffix(key, "oauthbearer.sasl.server.callback.handler.class")
		if !ok || !to.Has(release.ExpectedClaims) || to.Successor(p.String(key, "")) != oauthPackage+"OAuthBearerValidatorCallbackHandler" {
			continue
		}
		value := func(key string) string {
			return strings.Trim(p.String(prefix+"oauthbearer."+key, p.String(prefix+key, p.String(key, ""))), ", ")
		}
		if value("sasl.oauthbearer.expected."+claim) == "" && !strings.EqualFold(value(AllowUnverified+claim), "true") {
			prefixes = append(prefixes, prefix)
		}
	}
	return prefixes
}
