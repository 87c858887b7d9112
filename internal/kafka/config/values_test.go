package config

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"kraftbridge/internal/kafka/release"
)

func TestDynamic(t *testing.T) {
	for key, want := range map[string][2]bool{ // as the cluster's default, and as a broker's own
		"log.retention.ms": {true, true}, "num.replica.fetchers": {true, true}, "acme.reporter.url": {true, true},
		"listener.name.a.max.connections": {true, true}, "leader.replication.throttled.rate": {true, true},
		"listener.name.a.ssl.keystore.location": {false, true}, "listener.name.a.plain.sasl.jaas.config": {false, true},
		"listeners": {false, true}, "ssl.cipher.suites": {false, true},
		"ssl.keystore.location": {}, "log.retention.hours": {}, "num.partitions": {}, "super.users": {}, "zookeeper.connect": {}, "port": {},
	} {
		assert.Equal(t, want, [2]bool{Dynamic(key, false), Dynamic(key, true)}, key)
	}
}

const securedValidator = oauthPackage + "secured.OAuthBearerValidatorCallbackHandler"

func TestWhatIsRefusedIsFittedAndPlanned(t *testing.T) {
	for _, c := range []struct {
		key, value, fitted string
		since              release.Release
	}{
		{"listeners", "A://:1,", "A://:1", release.Kafka42},
		{"log.dirs", ",/a, ,/b", "/a,/b", release.Kafka42},
		{"listener.name.a.sasl.enabled.mechanisms", "PLAIN,,PLAIN", "PLAIN", release.Kafka42},
		{"ssl.cipher.suites", ",", "", release.Kafka42},
		{"log.segment.bytes", "100000", "1048576", release.Kafka40},
		{"num.replica.fetchers", "0", "1", release.Kafka40},
		{"listener.name.a.oauthbearer.sasl.server.callback.handler.class", securedValidator, oauthPackage + "OAuthBearerValidatorCallbackHandler", release.Kafka40},
	} {
		require.NoError(t, Refuses(c.key, c.value, release.Kafka39), c.key)
		require.ErrorContains(t, Refuses(c.key, c.value, c.since), c.key)
		fitted, keep := Fit(c.key, c.value, c.since)
		require.Equal(t, fmt.Sprint(c.fitted, true), fmt.Sprint(fitted, keep))
		require.NoError(t, Refuses(c.key, fitted, release.Kafka44))
		require.True(t, Planned(c.key, c.value, fitted) && Planned(c.key, fitted, c.value), c.key)
	}
	require.Error(t, Refuses("log.dir", "", release.Kafka42))
	_, keep := Fit("log.dir", "", release.Kafka42)
	require.False(t, keep)
	require.ErrorContains(t, Refuses("log.cleaner.min.cleanable.ratio", "1.5", release.Kafka39), "from 0 to 1")
	require.ErrorContains(t, Refuses("compression.type", "none", release.Kafka39), "one of uncompressed")
}

func TestPlanned(t *testing.T) {
	for change, want := range map[[3]string]bool{
		{"num.recovery.threads.per.data.dir", "1", "2"}:      true,
		{"metric.reporters", "a.B", "a.B," + JMXReporter}:    true,
		{Authorizer, AclAuthorizer, StandardAuthorizer}:      true,
		{"max.decompressed.message.bytes", "", "2147483639"}: true,
		{ProducerExpiration, "", "604800000"}:                true,
		{ProducerExpiration, "86400000", "604800000"}:        true,

		{"num.recovery.threads.per.data.dir", "8", "2"}:         false,
		{"log.retention.ms", "-1", ""}:                          false,
		{"num.replica.fetchers", "4", "1"}:                      false,
		{"log.segment.bytes", "100000", "1073741824"}:           false,
		{TimestampAfter, Unbounded, "3600000"}:                  false,
		{TimestampAfter, "", "3600000"}:                         false,
		{ProducerExpiration, "86400000", "3600000"}:             false,
		{ProducerExpiration, "", "86400000"}:                    false,
		{"metric.reporters", "a.B", JMXReporter}:                false,
		{Authorizer, AclAuthorizer, ""}:                         false,
		{"ssl.enabled.protocols", "TLSv1.3", "TLSv1.2,TLSv1.3"}: false,
	} {
		assert.Equal(t, want, Planned(change[0], change[1], change[2]), change)
		assert.Equal(t, want, Planned(change[0], change[2], change[1]), change)
	}
}
