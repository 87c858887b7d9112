package roll

import (
	"slices"

	"kraftbridge/internal/kafka/release"
)

// oldProtocol reports whether the mirror step raises the broker's protocol version.
func (b Broker) oldProtocol() bool { return b.protocol != 0 && b.protocol < release.Kafka36 }

// needsUpgrade reports whether a broker's binaries would not start on the mirror step's file.
func (g goal) needsUpgrade(b Broker) bool {
	least := release.Kafka36
	if b.oldProtocol() {
		least = min(g.to, release.Kafka39)
	}
	return b.release != 0 && b.release < least
}

// endsDowngrade reports whether the next restart is the first to raise the protocol version.
func (g goal) endsDowngrade(s *sight) bool {
	return g.step == Mirror && slices.ContainsFunc(s.brokers, Broker.oldProtocol) && !slices.ContainsFunc(s.brokers, g.reached)
}
