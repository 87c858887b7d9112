package release

import (
	"maps"
	"slices"
)

// Treatment is what a migration does about a default that changes.
type Treatment int

// The treatments.
const (
	Same    Treatment = iota + 1 // brokers behave as before, or a step sets the key anyway
	Listed                       // the new default applies, and plan says so
	Kept                         // the new one could lose data or refuse a client, so config writes the old one
	Blocked                      // likewise, but no value gives the old behaviour
)

// Class is the verdict on one key's default.
type Class struct {
	Treatment Treatment
	Effect    string // of the new default
	// Before is what held in the releases without the key, if its first default does otherwise.
	Before string
}

// classes has a verdict on every key whose default differs between two surveyed releases.
var classes = map[string]Class{
	"log.message.timestamp.after.max.ms": {Kept, "records stamped over an hour ahead are refused", "9223372036854775807"},
	"producer.id.expiration.ms":          {Kept, "the retry of a producer that was idle for a day is written twice", "604800000"},

	"sasl.oauthbearer.allow.unverified.audience": {Blocked, "a broker that checks tokens but not their audience does not start", "true"},
	"sasl.oauthbearer.allow.unverified.issuer":   {Kept, "a broker that checks tokens but not their issuer does not start", "true"},

	"group.coordinator.append.linger.ms":             {Listed, "offset commits wait less for a batch to fill", ""},
	"group.coordinator.rebalance.protocols":          {Listed, "clients may choose the newer group protocols after the feature upgrade", ""},
	"group.coordinator.threads":                      {Listed, "groups are served by more threads", ""},
	"num.recovery.threads.per.data.dir":              {Listed, "logs are recovered and flushed by more threads", ""},
	"remote.log.manager.copier.thread.pool.size":     {Listed, "the pool no longer follows remote.log.manager.thread.pool.size", ""},
	"remote.log.manager.expiration.thread.pool.size": {Listed, "the pool no longer follows remote.log.manager.thread.pool.size", ""},
	"remote.log.manager.thread.pool.size":            {Listed, "the pool serves only followers", ""},
	"ssl.enabled.protocols":                          {Listed, "TLS 1.3 is offered as well", ""},
	"ssl.protocol":                                   {Listed, "TLS 1.3 is preferred", ""},
	"transaction.partition.verification.enable":      {Listed, "a transactional write is checked with its coordinator first", "false"},

	"group.consumer.assignors":       {Treatment: Same}, // the same two, by their short names
	"listeners":                      {Treatment: Same},
	"metric.reporters":               {Treatment: Same},
	"node.id":                        {Treatment: Same},
	"principal.builder.class":        {Treatment: Same},
	"listener.security.protocol.map": {Treatment: Same},
	"inter.broker.protocol.version":  {Treatment: Same},
	"log.message.format.version":     {Treatment: Same},
}

// KeepsDefault reports whether config writes the key, so that its old default holds on a later release.
func KeepsDefault(key string) bool { return classes[key].Treatment == Kept }

// DefaultChange is a default that is not the same after a migration, unless it is kept.
type DefaultChange struct {
	Key, Old, New string
	Class
}

// DefaultChanges lists by key the defaults that release to has changed since release from.
func DefaultChanges(from, to Release) []DefaultChange {
	var changes []DefaultChange
	for _, key := range slices.Sorted(maps.Keys(classes)) {
		class := classes[key]
		old, had := Broker.Define(key, from)
		if !had {
			old.Default = class.Before
		}
		if now, has := Broker.Define(key, to); has && class.Treatment != Same && old.Default != "" && old.Default != now.Default {
			changes = append(changes, DefaultChange{key, old.Default, now.Default, class})
		}
	}
	return changes
}

// EverDefault reports whether some release has that default for a broker's key. One that lacks the key has the empty one.
func EverDefault(key, value string) bool {
	return slices.ContainsFunc(table, func(row row) bool {
		d, _ := Broker.Define(key, row.release)
		return d.Default == value
	})
}
