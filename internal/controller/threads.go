package controller

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"kraftbridge/metadata"
)

// threadCounts may change by no more than a factor of two at a time. A starting KRaft broker takes its file for the
// last value, and ignores every dynamic setting if one of these is further from it.
var threadCounts = []string{
	"background.threads",
	"log.cleaner.threads",
	"num.io.threads",
	"num.network.threads",
	"num.recovery.threads.per.data.dir",
	"num.replica.fetchers",
	"remote.log.manager.copier.thread.pool.size",
	"remote.log.manager.expiration.thread.pool.size",
	"remote.log.manager.follower.thread.pool.size",
	"remote.log.reader.threads",
}

func isThreadCount(name string) bool {
	if rest, ok := strings.CutPrefix(name, "listener.name."); ok {
		_, name, _ = strings.Cut(rest, ".")
	}
	return slices.Contains(threadCounts, name)
}

// checkThreadCounts keeps the thread counts of a broker as they are between the writing of its KRaft file and its first
// service in that mode. after is what a broker resource would hold.
func (c *call) checkThreadCounts(resource metadata.ConfigResource, after map[string]string) *fault {
	cluster, before := metadata.ConfigResource{Type: metadata.ConfigBroker}, c.image().Config(resource)
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(after)), slices.Sorted(maps.Keys(before))) {
		if !isThreadCount(name) || before[name] == after[name] {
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
