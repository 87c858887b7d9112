package config

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"kraftbridge/internal/kafka/release"
)

// harmless holds the keys, or with a final dot the families, that a release added without changing what a cluster did.
var harmless = slices.Concat(
	// Features that are off, or unused, until someone turns to them.
	[]string{
		"group.consumer.", "group.share.", "group.streams.", "share.", "errors.deadletterqueue.", "remote.", "log.remote.", "log.local.retention.",
		"local.retention.", "follower.fetch.last.tiered.offset.enable", "transaction.two.phase.commit.enable", "cordoned.log.dirs", "telemetry.max.bytes",
		"sasl.oauthbearer.assertion.", "sasl.oauthbearer.client.credentials.", "sasl.oauthbearer.jwks.", "sasl.oauthbearer.expected.", "sasl.oauthbearer.scope",
		"sasl.oauthbearer.scope.claim.name", "sasl.oauthbearer.sub.claim.name", "sasl.oauthbearer.token.endpoint.url", "sasl.oauthbearer.clock.skew.seconds",
		"sasl.login.connect.timeout.ms", "sasl.login.read.timeout.ms", "sasl.login.retry.", "ssl.engine.factory.class", "ssl.keystore.certificate.chain",
		"ssl.keystore.key", "ssl.truststore.certificates", "controller.quota.window.", "eligible.leader.replicas.enable", "max.request.partition.size.limit",
		"alter.config.policy.kraft.compatibility.enable", "zookeeper.metadata.migration.enable",
	},
	// KRaft's own machinery.
	[]string{
		"controller.quorum.", "controller.listener.names", "metadata.", "node.id", "process.roles", "early.start.listeners", "sasl.mechanism.controller.protocol",
		"broker.heartbeat.interval.ms", "broker.session.timeout.ms", "initial.broker.registration.timeout.ms", "log.dir.failure.timeout.ms",
	},
	// What was fixed before, or unlimited, and has that as its default.
	[]string{
		"compression.gzip.level", "compression.lz4.level", "compression.zstd.level", "auto.include.jmx.reporter", "config.providers", "delegation.token.secret.key",
		"max.connection.creation.rate", "max.decompressed.message.bytes", "sasl.server.max.receive.size", "socket.listen.backlog.size", "sasl.oauthbearer.jwt.",
		"ssl.allow.dn.changes", "ssl.allow.san.changes", TimestampBefore, "message.timestamp.before.max.ms",
		"leader.replication.throttled.rate", "follower.replication.throttled.rate", "replica.alter.log.dirs.io.max.bytes.per.second",
	},
	// A broker's own pacing.
	[]string{"add.partitions.to.txn.retry.", "group.coordinator.background.threads", "group.coordinator.cached.buffer.max.bytes", "socket.connection.setup."},
)

// unclassified says what no table accounts for in one step of a key's history.
func unclassified(scope Scope, key string, old Definition, now revision) string {
	if hasPrefix(key, "group.share.", "group.streams.", "share.") && now.Type != "" {
		return "" // no ZooKeeper-mode cluster has such groups
	}
	brokerKey := key
	if scope == Topic {
		brokerKey = "log." + key // true of each topic key that has a verdict
	}
	class := classes[brokerKey]
	_, removed := Removed(brokerKey, now.since)
	switch {
	case now.Type == "":
		if !removed && !ZooKeeperOnly(key) {
			return "is gone: add it to removals"
		}
		return ""
	case old.Type == "":
		if class.Treatment == 0 && !slices.ContainsFunc(harmless, func(s string) bool { return s == key || strings.HasSuffix(s, ".") && strings.HasPrefix(key, s) }) {
			return "is new: add it to classes, or to harmless"
		}
		return ""
	case old.Default != now.Default && class.Treatment == 0:
		return "has another default: add it to classes"
	case old.Type != now.Type && (old.Type != "string" || now.Type != "list"):
		return "has another type"
	case old.Update != now.Update && now.Update == "read-only" && key != "advertised.listeners":
		return "is no longer dynamic: have plan block it"
	case old.Valid != now.Valid && now.Valid == "other" && key != Authorizer:
		return "has a validator that the table cannot show"
	}
	// Refuses reads a range from the table. What a target narrows after 3.9 must be mended in files as well.
	least, _, ranged := strings.Cut(strings.TrimPrefix(now.Valid, "["), ",...")
	if n, _ := strconv.ParseInt(least, 10, 64); ranged && now.since > release.Kafka39 && n > 0 && old.Valid != now.Valid {
		if have, _ := Minimum(brokerKey, now.since); have != n {
			return "has a higher minimum: add it to minimums"
		}
	}
	return ""
}

func TestEveryDifferenceBetweenReleasesIsClassified(t *testing.T) {
	steps := 0
	for scope, keys := range definitions() {
		for key, history := range keys {
			var old Definition
			for _, now := range history {
				if now.since > Surveyed[0] {
					steps++
					assert.Empty(t, unclassified(scope, key, old, now), "%s key %s in %s", scope, key, now.since)
				}
				old = now.Definition
			}
		}
	}
	require.Greater(t, steps, 300)
	for key := range classes {
		require.Contains(t, definitions()[Broker], key)
	}
}

func TestADifferenceThatNobodyHasClassifiedIsFound(t *testing.T) {
	old := Definition{"int", "168", "", "cluster-wide"}
	for _, now := range []Definition{
		{}, {"int", "1", "", "cluster-wide"}, {"long", "168", "", "cluster-wide"}, {"int", "168", "[2,...]", "cluster-wide"},
		{"int", "168", "other", "cluster-wide"}, {"int", "168", "", "read-only"},
	} {
		require.NotEmpty(t, unclassified(Broker, "log.retention.hours", old, revision{release.Kafka44, now}), now)
	}
	require.NotEmpty(t, unclassified(Broker, "log.shred.enable", Definition{}, revision{release.Kafka44, old}))
}

func TestDefaultChangesAreThoseOfThePair(t *testing.T) {
	keys := func(from, to release.Release) (keys []string) {
		for _, c := range DefaultChanges(from, to) {
			keys = append(keys, c.Key)
		}
		return keys
	}
	require.Empty(t, keys(release.Kafka39, release.Kafka39))
	require.Equal(t, []string{ProducerExpiration, "ssl.enabled.protocols", "ssl.protocol", "transaction.partition.verification.enable"}, keys(205, release.Kafka39))
	require.Equal(t, []string{TimestampAfter, "num.recovery.threads.per.data.dir", RemoteThreads}, keys(release.Kafka36, release.Kafka42))
	require.Contains(t, keys(release.Kafka28, release.Kafka40), TimestampAfter)
}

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

func TestEveryReleaseAcceptsItsOwnDefaults(t *testing.T) {
	for key := range definitions()[Broker] {
		for _, to := range Surveyed {
			if d, _ := Broker.Define(key, to); d.Default != "" && to >= release.Kafka39 {
				assert.NoError(t, Refuses(key, d.Default, to))
			}
		}
	}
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

func TestAMigrationNeedsAllOfProtocol36(t *testing.T) {
	for text, old := range map[string]bool{"3.6-IV0": true, "3.6-IV1": true, "3.6-IV2": false, "3.6": false, "3.6.2": false, "3.7-IV0": false} {
		r, err := release.Parse(text)
		require.NoError(t, err)
		require.Equal(t, old, r < release.Kafka36, text)
	}
}
