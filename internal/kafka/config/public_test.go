package config

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyKafkasOwnPlainSettingsArePublic(t *testing.T) {
	for setting, want := range map[string]bool{
		"retention.ms=1":                                       true,
		"log.cleaner.threads=2":                                true,
		"listener.name.tls.ssl.client.auth=required":           true,
		"listener.name.tls.plain.connections.max.reauth.ms=1":  true,
		"advertised.listeners=TLS://b1:9093":                   true,
		"controller.quorum.voters=1@c1:9093":                   true,
		"leader.replication.throttled.rate=1":                  true,
		"consumer.session.timeout.ms=1":                        true,
		"confluent.license=abc":                                false,
		"plugin.pin=1234":                                      false,
		"metrics.endpoint=https://u:p@host/":                   false,
		"sasl.oauthbearer.token.endpoint.url=https://host/abc": false,
		"sasl.oauthbearer.expected.issuer=https://u:p@host":    false,
		"listener.name.tls.ssl.keystore.key=x":                 false,
		"listener.name.tls.plain.sasl.jaas.config=x":           false,
		"delegation.token.master.key=x":                        false,
	} {
		key, value, _ := strings.Cut(setting, "=")
		assert.Equal(t, want, Public(key, value), setting)
	}
}
