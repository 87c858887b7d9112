package controller

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"

	"kraftbridge/internal/kafka/config"
	"kraftbridge/metadata"
)

// checkThreadCounts keeps the thread counts of a broker as they are between the writing of its KRaft file and its first
// service in that mode. after is what a broker resource would hold.
func (c *call) checkThreadCounts(resource metadata.ConfigResource, after map[string]string) *fault {
	cluster, before := metadata.ConfigResource{Type: metadata.ConfigBroker}, c.image().Config(resource)
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(after)), slices.Sorted(maps.Keys(before))) {
		if !config.ThreadCount(name) || before[name] == after[name] {
			continue
		}
		for broker := range c.image().Brokers() {
			own := metadata.ConfigResource{Type: metadata.ConfigBroker, Name: strconv.Itoa(int(broker.BrokerID))}
			inherited := c.image().Config(cluster)[name]
			reaches := resource == cluster && c.image().Config(own)[name] == "" ||
				resource == own && cmp.Or(before[name], inherited) != cmp.Or(after[name], inherited)
			if reaches && c.mayBeEnteringKRaft(broker) {
				return fail(kerr.InvalidConfig, "%.100s cannot change for broker %d while it is down or starting. It has not served in KRaft mode yet, "+
					"and if it starts in that mode with a thread count far from its file's, it ignores every dynamic setting, retention included. "+
					"Try again once it serves, or unregister it if it is gone for good. A running broker's own setting can still be changed.", name, broker.BrokerID)
			}
		}
	}
	return nil
}

func (c *call) mayBeEnteringKRaft(broker *metadata.RegisterBrokerRecord) bool {
	l := c.lease(broker.BrokerID)
	return !l.servedKRaft && (broker.Fenced || broker.InControlledShutdown || c.tx.now.Sub(l.renewed) > Freshness)
}
