package plan

import (
	"slices"
	"strings"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/kafka/config"
)

var commercialBroker = blocker("confluent-server",
	"The brokers are Confluent Server, the commercial edition. It has metadata of its own, such as cluster links, replica placement and tiered storage, which would be lost.",
	"Use --controller apache with Confluent's own build as that controller, and waive this once a rehearsal on that build has shown that `verify` reads its log. With the bridge, waive it only if every broker runs Apache Kafka or the community edition, and this is a leftover.")

// commercialZnodes are made by that broker alone.
var commercialZnodes = []string{"leadership_priority", "cluster_links"}

// commercialKeys turn on what only that broker has. Other confluent.* keys prove nothing: the community edition's
// sample file has some for support, the license and the balancer.
var commercialKeys = []string{"confluent.tier.", "confluent.cluster.link.", "confluent.metadata.server.", "confluent.authorizer.", "confluent.log.placement."}

// commercial finds the first broker whose settings show Confluent Server.
func commercial(brokers []BrokerSettings) []problem.Problem {
	for _, b := range brokers {
		if b.ConfluentKey != "" {
			return []problem.Problem{commercialBroker.At(b.Source(), "The broker knows "+b.ConfluentKey+", which only Confluent Server does.")}
		}
		for _, key := range b.Keys() {
			value := b.String(key, "")
			feature := slices.ContainsFunc(commercialKeys, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
			if feature && value != "" && !strings.EqualFold(value, "false") || key == config.Authorizer && strings.HasPrefix(value, "io.confluent.") {
				return []problem.Problem{commercialBroker.At(key, b.Where(key)+" sets this for Confluent Server.")}
			}
		}
	}
	return nil
}

func (a *assessment) checkEdition() {
	a.findings = append(a.findings, commercial(a.Brokers)...)
	if i := slices.IndexFunc(commercialZnodes, func(name string) bool { return slices.Contains(a.Znodes.Top, name) }); i >= 0 {
		a.add(commercialBroker, "/"+commercialZnodes[i], "Only Confluent Server makes this znode.")
	}
}
