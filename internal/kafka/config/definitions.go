package config

import (
	_ "embed"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"kraftbridge/internal/kafka/release"
)

//go:generate go test -tags kafka,long -run TestTheDefinitionsAreEveryReleases -update

// definitionsTable has a row for each release in which a key's definition differs from the release before.
//
//go:embed definitions.tsv
var definitionsTable string

// Surveyed lists the releases whose definitions are in the table. Any other counts as the one before it.
var Surveyed = []release.Release{205, release.Kafka28, release.Kafka34, release.Kafka36, release.Kafka37, release.Kafka39, release.Kafka40, release.Kafka41, release.Kafka42, release.Kafka43, release.Kafka44}

// Scope is whose key it is.
type Scope string

// The scopes.
const (
	Broker Scope = "broker"
	Topic  Scope = "topic"
)

// Definition is what a release says of one key. The zero value is a key that it does not have.
type Definition struct {
	Type    string
	Default string // empty if there is none
	Valid   string // [LEAST,...], [LEAST,...,MOST], [WORD, WORD], "other" or empty
	Update  string // read-only, per-broker or cluster-wide; empty for a topic's key
}

type revision struct {
	since release.Release
	Definition
}

var definitions = sync.OnceValue(func() map[Scope]map[string][]revision {
	all := map[Scope]map[string][]revision{Broker: {}, Topic: {}}
	for line := range strings.Lines(definitionsTable) {
		f := append(strings.Split(strings.TrimSuffix(line, "\n"), "\t"), "", "", "", "")
		if since, err := release.Parse(f[2]); err == nil {
			all[Scope(f[0])][f[1]] = append(all[Scope(f[0])][f[1]], revision{since, Definition{f[3], f[4], f[5], f[6]}})
		}
	}
	return all
})

// Define returns a key's definition in a release.
func (s Scope) Define(key string, in release.Release) (d Definition, ok bool) {
	for _, r := range definitions()[s][key] {
		if r.since <= max(in, Surveyed[0]) {
			d = r.Definition
		}
	}
	return d, d.Type != ""
}

var listenerKey = regexp.MustCompile(`^listener\.name\.[^.]*\.(.*)$`)

// BaseKey strips the listener, and the SASL mechanism, from a key that applies to one of them only.
func BaseKey(key string) string {
	parts := listenerKey.FindStringSubmatch(key)
	if parts == nil {
		return key
	}
	known := definitions()[Broker]
	if _, rest, _ := strings.Cut(parts[1], "."); known[parts[1]] == nil && known[rest] != nil {
		return rest
	}
	return parts[1]
}

// Check says why a value is outside the definition's range or words. It leaves types and lists to others.
func (d Definition) Check(value string) error {
	inside, bracketed := strings.CutPrefix(strings.TrimSuffix(d.Valid, "]"), "[")
	least, most, ranged := strings.Cut(inside, ",...")
	value = strings.TrimSpace(value)
	switch {
	case !bracketed || d.Type == "list":
	case ranged:
		low, _ := strconv.ParseFloat(least, 64)
		high, want := math.Inf(1), "at least "+least
		if most = strings.TrimPrefix(most, ","); most != "" {
			high, _ = strconv.ParseFloat(most, 64)
			want = "from " + least + " to " + most
		}
		if n, err := strconv.ParseFloat(value, 64); err == nil && (n < low || n > high) {
			return fmt.Errorf("wants %s", want)
		}
	case !slices.ContainsFunc(strings.Split(inside, ", "), func(word string) bool { return strings.EqualFold(word, value) }):
		return fmt.Errorf("wants one of %s", inside)
	}
	return nil
}

// Dynamic reports whether a ZooKeeper-mode broker applies a key from its dynamic settings: its own if perBroker, or
// else the cluster's default. It hands a key that Kafka does not define to its plugins.
func Dynamic(key string, perBroker bool) bool {
	if parts := listenerKey.FindStringSubmatch(key); parts != nil {
		return perBroker || slices.Contains([]string{"max.connections", "max.connection.creation.rate", "num.network.threads"}, parts[1])
	}
	d, defined := Broker.Define(key, release.Kafka39)
	switch {
	case Throttle(key):
		return true
	case !defined:
		return definitions()[Broker][key] == nil && !ZooKeeperOnly(key) && !slices.Contains(startOnly, key) && !strings.HasPrefix(key, "config.providers")
	case strings.HasPrefix(key, "ssl.keystore."), strings.HasPrefix(key, "ssl.truststore."), key == "ssl.key.password":
		return false // only with a listener's prefix
	}
	return d.Update == "cluster-wide" || d.Update == "per-broker" && perBroker
}

// Throttle reports whether a key is a replication throttle. These come and go with reassignments, and belong in no file.
func Throttle(key string) bool {
	return strings.HasSuffix(key, ".replication.throttled.rate") || key == "replica.alter.log.dirs.io.max.bytes.per.second"
}

// startOnly holds the keys that no release publishes a definition of, and that Kafka reads from the file alone.
var startOnly = []string{
	"super.users", "allow.everyone.if.no.acl.found",
	"group.coordinator.new.enable", "group.share.enable", "log.initial.task.delay.ms", "metadata.log.segment.min.bytes",
	"producer.id.expiration.check.interval.ms", "remote.log.manager.task.retry.backoff.max.ms", "remote.log.manager.task.retry.backoff.ms",
	"remote.log.manager.task.retry.jitter", "server.max.startup.time.ms", "unclean.leader.election.interval.ms",
	"unstable.api.versions.enable", "unstable.feature.versions.enable",
}
