package topicconfig

import (
	"errors"
	"fmt"
	"maps"
	"slices"
)

// Check says why Kafka 3.9 refuses one topic config, whatever the others are.
func Check(name, value string) error {
	d, ok := byName[name]
	if !ok {
		return fmt.Errorf("unknown topic config name: %.100s", name)
	}
	if !d.kind.accepts(trim(value)) {
		return fmt.Errorf("invalid value %.100q for configuration %s: want %s", value, name, d.kind.want)
	}
	return nil
}

// Server is what a controller's own properties add to the checks.
type Server struct {
	File          map[string]string // by broker key
	TieredStorage bool              // remote.log.storage.system.enable
}

// Validate says why Kafka 3.9 refuses to change a topic's configs from before to after.
func (s Server) Validate(before, after map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(after)) {
		if err := Check(name, after[name]); err != nil {
			return err
		}
	}
	l := Layers{Topic: after, File: s.File}
	if low, high := l.number("min.compaction.lag.ms"), l.number("max.compaction.lag.ms"); low > high {
		return fmt.Errorf("min.compaction.lag.ms (%d) is above max.compaction.lag.ms (%d)", low, high)
	}
	if l.Enabled(remoteStorage) {
		return s.validateTiered(l)
	}
	if isTrue(before[remoteStorage]) && !l.Enabled(RemoteDeleteOnDisable) {
		return fmt.Errorf("%s cannot be switched off without %s=true, which deletes the remote data", remoteStorage, RemoteDeleteOnDisable)
	}
	return nil
}

func (s Server) validateTiered(l Layers) error {
	if !s.TieredStorage {
		return errors.New("tiered storage is disabled: set remote.log.storage.system.enable=true on the brokers and the controllers")
	}
	if slices.Contains(items(l.value(cleanupPolicy)), "compact") {
		return errors.New("a compacted topic cannot use tiered storage")
	}
	const inherit = -2
	for _, name := range []string{"retention.bytes", "retention.ms"} {
		total, local := l.number(name), l.number("local."+name)
		switch {
		case local == inherit:
		case total >= 0 && (local < 0 || local > total):
			return fmt.Errorf("local.%s (%d) keeps more than %s (%d)", name, local, name, total)
		case l.Enabled(RemoteCopyDisable) && local != total:
			return fmt.Errorf("local.%s must equal %s while %s is true", name, name, RemoteCopyDisable)
		}
	}
	return nil
}
