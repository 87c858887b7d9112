package effective

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/topicconfig"
)

// SpreadTime is how long to wait before a second look. A dynamic change reaches the brokers one by one, and each lists
// it a moment before it applies it.
const SpreadTime = time.Second

// Dynamic is the dynamic settings that the cluster holds for a broker, by another's word than its own.
// A nil map is not known, and then a setting that has left it counts as lost and not as deleted.
type Dynamic struct{ ClusterWide, PerBroker map[string]string }

// Difference is a setting whose value is not the one that it should have.
type Difference struct {
	Key       string
	Want, Got string
	// Topics says that Key is a topic's, which no change of a broker's key explains.
	Topics bool
	// Unapplied says that Want is the cluster's dynamic setting. Otherwise it is the value before the restart.
	Unapplied bool
}

func (d Difference) String() string {
	switch {
	case d.Unapplied:
		return fmt.Sprintf("%s is %.200s, and the cluster's dynamic setting is %.200s", d.Key, d.Got, d.Want)
	case d.Topics:
		return fmt.Sprintf("the %s that topics inherit is %.200s, and was %.200s", d.Key, d.Got, d.Want)
	}
	return fmt.Sprintf("%s is %.200s, and was %.200s", d.Key, d.Got, d.Want)
}

// Deletes reports whether the key has a say in which records Kafka deletes.
func (d Difference) Deletes() bool {
	return strings.Contains(d.Key, "retention") || strings.Contains(d.Key, "cleanup.policy") || strings.Contains(d.Key, "compaction.lag")
}

// Compare lists the unplanned differences, those that delete records first. after must come from [Read].
// Without before, it finds only the dynamic settings that the broker does not apply.
func Compare(before, after *Settings, cluster Dynamic) (differences []Difference) {
	if before == nil {
		before = &Settings{Release: after.Release, Broker: after.Broker}
	}
	r := restart{before, after, cluster}
	keys := maps.Clone(after.Broker)
	maps.Copy(keys, before.Broker)
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		if want, unapplied := r.unapplied(key); unapplied {
			differences = append(differences, Difference{Key: key, Want: want, Got: after.Broker[key].String(), Unapplied: true})
		} else if r.changed(key) && !r.byOperator(key) && !r.planned(key) {
			differences = append(differences, Difference{Key: key, Want: before.Broker[key].String(), Got: after.Broker[key].String()})
		}
	}
	for _, key := range slices.Sorted(maps.Keys(before.Topics)) {
		was := before.Topics[key]
		if is, has := after.Topics[key]; has && !same(was.Value, is.Value) && !r.explains(topicconfig.InheritedFrom(key)) {
			differences = append(differences, Difference{Key: key, Want: was.String(), Got: is.String(), Topics: true})
		}
	}
	others := slices.DeleteFunc(slices.Clone(differences), Difference.Deletes)
	return append(slices.DeleteFunc(differences, func(d Difference) bool { return !d.Deletes() }), others...)
}

// restart is one broker on both sides of it.
type restart struct {
	before, after *Settings
	cluster       Dynamic
}

// unapplied returns the dynamic value that the broker should run on, if it runs on another.
func (r restart) unapplied(key string) (want string, differs bool) {
	is, has := r.after.Broker[key]
	if was := r.before.Broker[key]; is.Source == File && !is.Hidden && !was.InFile && !r.changed(key) && r.deleted(key) {
		return Setting{}.String(), true // the file was made before the setting was deleted, and keeps it alive
	}
	want, held := is.given, true
	if !is.Source.dynamic() {
		want, held = r.cluster.ClusterWide[key]
	}
	return want, has && held && !is.Hidden && !props.HasReference(want) && !same(want, is.Value)
}

// changed is false of a key that only one of the two releases defines.
func (r restart) changed(key string) bool {
	was, had := r.before.Broker[key]
	is, has := r.after.Broker[key]
	switch {
	case had != has: // Kafka lists a listener's keys, and those that it does not define, only while they are set
		return (was.Source != Default || is.Source != Default) && (was.Hidden || is.Hidden || strings.HasPrefix(key, "listener.name."))
	case was.Hidden != is.Hidden:
		return false
	case is.Hidden:
		return (was.Source == Default) != (is.Source == Default)
	}
	return !same(was.Value, is.Value)
}

// byOperator reports whether a dynamic setting was made, changed or deleted between the two readings.
// Throttles come and go with every reassignment.
func (r restart) byOperator(key string) bool {
	was, is := r.before.Broker[key].Source, r.after.Broker[key].Source
	return is == PerBroker || is == ClusterWide && was != PerBroker || r.deleted(key) || config.Throttle(key)
}

// deleted reports whether the cluster is known to hold no more the dynamic setting that the broker ran on.
func (r restart) deleted(key string) bool {
	from := map[Source]map[string]string{ClusterWide: r.cluster.ClusterWide, PerBroker: r.cluster.PerBroker}[r.before.Broker[key].Source]
	_, held := from[key]
	_, folded := from[config.TimestampDifference]
	return from != nil && !held && (!folded || !slices.Contains(timestampBounds, key))
}

// explains reports whether what topics inherit has changed with the broker's key, which is judged itself. The
// message format changes with the protocol version too: from 3.0 on a broker ignores its own.
func (r restart) explains(key string) bool {
	return key != "" && r.changed(key) || key == config.MessageFormat
}
