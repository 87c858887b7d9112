package topicconfig

import (
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Layers holds what decides a topic's configs.
type Layers struct {
	Topic   map[string]string // by topic key
	Cluster map[string]string // the brokers' dynamic defaults, by broker key
	File    map[string]string // the controller's properties, by broker key
}

// Setting is a config as it is in force.
type Setting struct {
	Name, Value string
	Source      kmsg.ConfigSource
}

// Effective lists every config by name.
func (l Layers) Effective() []Setting {
	settings := make([]Setting, len(table))
	for i, d := range table {
		settings[i] = l.resolve(d)
	}
	return settings
}

// Enabled reports whether a boolean config is on.
func (l Layers) Enabled(name string) bool { return isTrue(l.value(name)) }

func (l Layers) value(name string) string { return l.resolve(byName[name]).Value }

func (l Layers) number(name string) int64 {
	n, _ := strconv.ParseInt(trim(l.value(name)), 10, 64)
	return n
}

func (l Layers) resolve(d definition) Setting {
	if value, ok := l.Topic[d.name]; ok {
		return Setting{d.name, value, kmsg.ConfigSourceDynamicTopicConfig}
	}
	if value, ok := d.fromBroker(l.Cluster); ok {
		return Setting{d.name, value, kmsg.ConfigSourceDynamicDefaultBrokerConfig}
	}
	if value, ok := d.fromBroker(l.File); ok {
		return Setting{d.name, value, kmsg.ConfigSourceStaticBrokerConfig}
	}
	return Setting{d.name, d.fallback, kmsg.ConfigSourceDefaultConfig}
}

func (d definition) fromBroker(values map[string]string) (string, bool) {
	for _, s := range d.synonyms {
		value, ok := values[s.name]
		if !ok {
			continue
		}
		if s.scale == 0 {
			return value, true
		}
		n, _ := strconv.ParseInt(trim(value), 10, 32)
		return strconv.FormatInt(max(n*s.scale, -1), 10), true // any negative time means no limit
	}
	return "", false
}
