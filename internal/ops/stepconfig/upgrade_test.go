package stepconfig

import (
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/kafka/release"
)

const (
	oauth     = "org.apache.kafka.common.security.oauthbearer."
	validator = "listener.name.sso.oauthbearer.sasl.server.callback.handler.class"
	unbounded = "9223372036854775807"
	ahead     = "log.message.timestamp.after.max.ms"
	behind    = "log.message.timestamp.before.max.ms"
)

func TestBothRoutesKeepTheMeaningOfAFileAndGiveItBack(t *testing.T) {
	t.Setenv("SUITES", "A,B,")
	for lines, want := range map[string]map[string]string{
		"":           {ahead: unbounded, behind: "absent"},
		ahead + "=5": {ahead: "5"},
		"log.message.timestamp.difference.max.ms=7\n" + ahead + "=" + unbounded + "\n" + behind + "=5": {ahead: "7", behind: "5"},
		"listeners=PLAINTEXT://:9092,\nlog.dirs=,/a\nlog.dir=":                                         {"listeners": "PLAINTEXT://:9092", "log.dirs": "/a", "log.dir": "absent"},
		"listener.name.a.ssl.enabled.protocols=TLSv1.2,,TLSv1.2":                                       {"listener.name.a.ssl.enabled.protocols": "TLSv1.2"},
		"config.providers=env,\nconfig.providers.env.class=org.apache.kafka.common.config.provider.EnvVarConfigProvider\nssl.cipher.suites=${env:SUITES}": {
			"config.providers": "env", "ssl.cipher.suites": "A,B"},
		validator + "=" + oauth + "secured.OAuthBearerValidatorCallbackHandler":                  {validator: oauth + "OAuthBearerValidatorCallbackHandler"},
		"sasl.login.callback.handler.class=" + oauth + "secured.OAuthBearerLoginCallbackHandler": {"sasl.login.callback.handler.class": oauth + "OAuthBearerLoginCallbackHandler"},
		"remote.log.manager.thread.pool.size=30\nremote.log.manager.copier.thread.pool.size=4": {
			"remote.log.manager.copier.thread.pool.size": "4", "remote.log.manager.expiration.thread.pool.size": "30"},
	} {
		original := plain + lines + "\n"
		mirror := after(t, brokerOf(t, original, plain, ""), Mirror)
		live := after(t, mirror, KRaft)
		requireSettings(t, live.File, want)
		require.Equal(t, string(mirror.File.Bytes()), string(after(t, live, Rollback).File.Bytes()))

		cutover := cutoverBroker(t, plain)
		cutover.File = parsed(t, original)
		cutover = after(t, cutover, Cutover)
		requireSettings(t, cutover.File, want)
		require.Equal(t, original, string(after(t, cutover, ZooKeeper).File.Bytes()))
	}
}

func TestKafka44KeepsTakingTokensOfAnyIssuer(t *testing.T) {
	const allow = "listener.name.sso.sasl.oauthbearer.allow.unverified.issuer"
	for lines, want := range map[string]string{"": "true", "sasl.oauthbearer.expected.issuer=me\n": "absent"} {
		b := brokerOf(t, plain+validator+"="+oauth+"OAuthBearerValidatorCallbackHandler\n"+lines, plain, "")
		requireSettings(t, after(t, b, KRaft).File, map[string]string{allow: "absent"})
		b.To = release.Kafka44
		requireSettings(t, after(t, b, KRaft).File, map[string]string{allow: want})
	}
}
