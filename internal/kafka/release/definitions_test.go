package release

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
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
		"ssl.allow.dn.changes", "ssl.allow.san.changes", "log.message.timestamp.before.max.ms", "message.timestamp.before.max.ms",
		"leader.replication.throttled.rate", "follower.replication.throttled.rate", "replica.alter.log.dirs.io.max.bytes.per.second",
	},
	// A broker's own pacing.
	[]string{"add.partitions.to.txn.retry.", "group.coordinator.background.threads", "group.coordinator.cached.buffer.max.bytes", "socket.connection.setup."},
)

// unclassified says what no table accounts for in one step of a key's history.
func unclassified(scope Scope, key string, old Definition, now revision) string {
	if regexp.MustCompile(`^(group\.share|group\.streams|share)\.`).MatchString(key) && now.Type != "" {
		return "" // no ZooKeeper-mode cluster has such groups
	}
	brokerKey := key
	if scope == Topic {
		brokerKey = "log." + key // true of each topic key that has a verdict
	}
	class := classes[brokerKey]
	switch {
	case now.Type == "":
		return "" // see TestEveryKeyThatIsGoneIsAccountedFor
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
	case old.Valid != now.Valid && now.Valid == "other" && key != "authorizer.class.name":
		return "has a validator that the table cannot show"
	}
	// config.Refuses reads a range from the table. What a target narrows after 3.9 must be mended in files as well.
	least, _, ranged := strings.Cut(strings.TrimPrefix(now.Valid, "["), ",...")
	if n, _ := strconv.ParseInt(least, 10, 64); ranged && now.since > Kafka39 && n > 0 && old.Valid != now.Valid {
		if have, _ := now.since.Minimum(brokerKey); have != n {
			return "has a higher minimum: add it to the row's minimums"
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
				if now.since > Oldest {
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
	old := Definition{Type: "int", Default: "168", Update: "cluster-wide"}
	for _, now := range []Definition{
		{Type: "int", Default: "1", Update: "cluster-wide"}, {Type: "long", Default: "168", Update: "cluster-wide"}, {Type: "int", Default: "168", Valid: "[2,...]", Update: "cluster-wide"},
		{Type: "int", Default: "168", Valid: "other", Update: "cluster-wide"}, {Type: "int", Default: "168", Update: "read-only"},
	} {
		require.NotEmpty(t, unclassified(Broker, "log.retention.hours", old, revision{Kafka44, now}), now)
	}
	require.NotEmpty(t, unclassified(Broker, "log.shred.enable", Definition{}, revision{Kafka44, old}))
}

func TestDefaultChangesAreThoseOfThePair(t *testing.T) {
	keys := func(from, to Release) (keys []string) {
		for _, c := range DefaultChanges(from, to) {
			keys = append(keys, c.Key)
		}
		return keys
	}
	require.Empty(t, keys(Kafka39, Kafka39))
	require.Equal(t, []string{"producer.id.expiration.ms", "ssl.enabled.protocols", "ssl.protocol", "transaction.partition.verification.enable"}, keys(205, Kafka39))
	require.Equal(t, []string{"log.message.timestamp.after.max.ms", "num.recovery.threads.per.data.dir", "remote.log.manager.thread.pool.size"}, keys(Kafka36, Kafka42))
	require.Contains(t, keys(Kafka28, Kafka40), "log.message.timestamp.after.max.ms")
}

func TestAMigrationNeedsAllOfProtocol36(t *testing.T) {
	for text, old := range map[string]bool{"3.6-IV0": true, "3.6-IV1": true, "3.6-IV2": false, "3.6": false, "3.6.2": false, "3.7-IV0": false} {
		r, err := Parse(text)
		require.NoError(t, err)
		require.Equal(t, old, r < Kafka36, text)
	}
}

func TestWhichReleasesHaveEachDefect(t *testing.T) {
	having := func(defect Trait) (names []string) {
		for _, r := range []Release{0, 208, 305, 306, 307, 308, 309, 400, 401, 402, 403, 404} {
			if r.Has(defect) {
				names = append(names, r.String())
			}
		}
		return names
	}
	require.Equal(t, []string{"3.6"}, having(ThrottleDefect))
	require.Equal(t, []string{"3.6", "3.9", "4.0", "4.1", "4.2", "4.3"}, having(RetentionDefect))
	require.Equal(t, []string{"4.3", "4.4"}, having(MarkerDefect))
}
