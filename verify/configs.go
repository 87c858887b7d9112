package verify

import (
	"maps"
	"strconv"
	"strings"

	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/internal/zk/znode"
	"kraftbridge/metadata"
)

// Withheld is the value of a config that is set, in a view that lacks [SecretValues].
const Withheld = "<redacted>"

// retired matches [RetiredConfigs], as topics and as brokers name them.
func retired(name string) bool {
	_, removed := release.Latest.RemovedFromTopics(strings.TrimPrefix(name, "log."))
	return removed
}

func (c *comparison) config(resource metadata.ConfigResource) {
	aspect := OtherConfigs
	switch resource.Type {
	case metadata.ConfigBroker:
		aspect = BrokerConfigs
	case metadata.ConfigTopic:
		aspect = TopicConfigs
		oneSided := (c.left.Image.Topic(resource.Name) == nil) != (c.right.Image.Topic(resource.Name) == nil)
		if oneSided && c.keys.Covers(metadata.TopicKey(resource.Name)) {
			return
		}
	}
	left, right := c.left.Image.Config(resource), c.right.Image.Config(resource)
	if c.shared.has(aspect) && !maps.Equal(left, right) {
		c.fields(resource, c.configFields(left, right), c.configFields(right, left))
	}
}

func (c *comparison) configFields(own, other map[string]string) fields {
	described := make(fields, len(own))
	for name, text := range own {
		v := value{text: text, secret: !config.Public(name, text)}
		switch {
		case !c.shared.has(Passwords) && znode.IsPassword(name), !c.shared.has(RetiredConfigs) && retired(name):
			continue
		case !c.shared.has(SecretValues) && (text == Withheld || other[name] == Withheld):
			v = value{secret: true}
		case c.left.Store == Broker || c.right.Store == Broker:
			v.text = respell(text)
		}
		described[name] = v
	}
	return described
}

// respell gives one spelling to values that Kafka parses alike, because a
// broker shows the value that it parsed and not the text that was stored.
func respell(text string) string {
	items := strings.Split(text, ",")
	for i, item := range items {
		item = strings.TrimSpace(item)
		if whole, err := strconv.ParseInt(item, 10, 64); err == nil {
			item = strconv.FormatInt(whole, 10)
		} else if number, err := strconv.ParseFloat(item, 64); err == nil {
			item = formatFloat(number)
		} else if lower := strings.ToLower(item); lower == "true" || lower == "false" {
			item = lower
		}
		items[i] = item
	}
	return strings.Join(items, ",")
}

func formatFloat(number float64) string { return strconv.FormatFloat(number, 'f', -1, 64) }
