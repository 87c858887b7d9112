package config

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"kraftbridge/internal/kafka/release"
)

// The bounds on a record's timestamp. A topic's keys lack the "log.".
const (
	TimestampAfter      = "log.message.timestamp.after.max.ms"
	TimestampBefore     = "log.message.timestamp.before.max.ms"
	TimestampDifference = "log.message.timestamp.difference.max.ms"
	// Unbounded is the default of each in Kafka 3.
	Unbounded = "9223372036854775807"
)

// Other keys whose defaults change.
const (
	MessageFormat      = "log.message.format.version"
	ProducerExpiration = "producer.id.expiration.ms"
	RemoteThreads      = "remote.log.manager.thread.pool.size"
	CopierThreads      = "remote.log.manager.copier.thread.pool.size"
	ExpirationThreads  = "remote.log.manager.expiration.thread.pool.size"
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
	TimestampAfter:     {Kept, "records stamped over an hour ahead are refused", Unbounded},
	ProducerExpiration: {Kept, "the retry of a producer that was idle for a day is written twice", "604800000"},

	AllowUnverified + "audience": {Blocked, "a broker that checks tokens but not their audience does not start", "true"},
	AllowUnverified + "issuer":   {Kept, "a broker that checks tokens but not their issuer does not start", "true"},

	"group.coordinator.append.linger.ms":        {Listed, "offset commits wait less for a batch to fill", ""},
	"group.coordinator.rebalance.protocols":     {Listed, "clients may choose the newer group protocols after the feature upgrade", ""},
	"group.coordinator.threads":                 {Listed, "groups are served by more threads", ""},
	"num.recovery.threads.per.data.dir":         {Listed, "logs are recovered and flushed by more threads", ""},
	CopierThreads:                               {Listed, "the pool no longer follows remote.log.manager.thread.pool.size", ""},
	ExpirationThreads:                           {Listed, "the pool no longer follows remote.log.manager.thread.pool.size", ""},
	RemoteThreads:                               {Listed, "the pool serves only followers", ""},
	"ssl.enabled.protocols":                     {Listed, "TLS 1.3 is offered as well", ""},
	"ssl.protocol":                              {Listed, "TLS 1.3 is preferred", ""},
	"transaction.partition.verification.enable": {Listed, "a transactional write is checked with its coordinator first", "false"},

	"group.consumer.assignors": {Treatment: Same}, // the same two, by their short names
	"listeners":                {Treatment: Same},
	"metric.reporters":         {Treatment: Same},
	"node.id":                  {Treatment: Same},
	"principal.builder.class":  {Treatment: Same},
	ProtocolMap:                {Treatment: Same},
	ProtocolVersion:            {Treatment: Same},
	MessageFormat:              {Treatment: Same},
}

// DefaultChange is a default that is not the same after a migration, unless it is kept.
type DefaultChange struct {
	Key, Old, New string
	Class
}

// DefaultChanges lists by key the defaults that release to has changed since release from.
func DefaultChanges(from, to release.Release) []DefaultChange {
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

// Planned reports whether a broker's effective value may change so across a restart, because plan lists the change.
// It holds in both directions, since brokers also roll back. A key without a value counts as empty. Pass each side's
// settings through [FoldTimestamps] first.
func Planned(key, before, after string) bool {
	return planned(key, before, after) || planned(key, after, before)
}

func planned(key, old, now string) bool {
	if fitted, keep := Fit(key, old, Surveyed[len(Surveyed)-1]); keep && fitted == now || !keep && isDefault(key, now) {
		return true
	}
	subset := func(a, b []string) bool {
		return !slices.ContainsFunc(a, func(item string) bool { return item != "" && !slices.Contains(b, item) })
	}
	switch key {
	case Authorizer:
		return ZooKeeperAuthorizer(old) && (ZooKeeperAuthorizer(now) || now == StandardAuthorizer)
	case "metric.reporters":
		return subset(items(old), items(now)) && subset(items(now), append(items(old), JMXReporter))
	case ProtocolMap: // gains the controller listener
		return subset(items(strings.ToUpper(old)), items(strings.ToUpper(now)))
	case CopierThreads, ExpirationThreads: // config writes out the size that -1 stood for
		return old == "-1" || old == ""
	case ProducerExpiration: // config writes out the value of transactional.id.expiration.ms
		was, _ := strconv.Atoi(old)
		is, _ := strconv.Atoi(now)
		// Without --from it does so on later releases too, and a longer memory harms no client.
		return old == "" && !isDefault(key, now) || isDefault(key, old) && old != "" && is > was
	case TimestampBefore, TimestampAfter: // new in 3.6
		return old == "" && now == Unbounded
	}
	if strings.HasPrefix(BaseKey(key), AllowUnverified) { // read from 4.4 on, whichever value the file has
		return old == ""
	}
	return isDefault(key, old) && isDefault(key, now)
}

// isDefault reports whether some release has that default for a key. One that lacks the key has the empty one.
func isDefault(key, value string) bool {
	return slices.ContainsFunc(Surveyed, func(r release.Release) bool {
		d, _ := Broker.Define(key, r)
		return d.Default == value
	})
}

// FoldTimestamps returns a broker's or a topic's settings as Kafka 4 spells them: the bound on the difference is gone,
// and stands in for each of its two successors that has no bound of its own, as it does in Kafka 3.
func FoldTimestamps(values map[string]string) map[string]string {
	folded := maps.Clone(values)
	for _, cut := range []int{0, len("log.")} {
		difference, ok := values[TimestampDifference[cut:]]
		if !ok {
			continue
		}
		delete(folded, TimestampDifference[cut:])
		for _, key := range []string{TimestampBefore[cut:], TimestampAfter[cut:]} {
			if own := strings.TrimSpace(values[key]); own == "" || own == Unbounded {
				folded[key] = difference
			}
		}
	}
	return folded
}
