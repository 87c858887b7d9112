package preflight

import (
	"slices"
)

var (
	java17 = info("kafka4-java", "Install Java 17 or later on every broker and controller host.")
	log4j2 = info("kafka4-logging",
		"Convert log4j.properties to log4j2.yaml, and point -Dlog4j2.configurationFile in KAFKA_LOG4J_OPTS at it.")
	oldClients = warning("kafka4-old-clients",
		"On Kafka 3.7 to 3.9, watch each broker's JMX metric kafka.network:type=RequestMetrics,name=DeprecatedRequestsPerSec. "+
			"Its tags name the client software. Upgrade those clients until it stays at zero.")
	futureTimestamps = info("kafka4-timestamps",
		"If producers stamp records with future times, set log.message.timestamp.after.max.ms in the brokers' files.")
)

// checkKafka4 lists what Kafka 4 asks for and no metadata can show.
func (a *assessment) checkKafka4() {
	if !a.toKafka4() {
		return
	}
	a.add(java17, "--to", "Kafka %s needs Java 17.", a.To)
	a.add(log4j2, "--to", "Kafka %s logs through Log4j 2.", a.To)
	a.add(oldClients, "--to", "Kafka %s no longer serves the request versions of clients older than Kafka 2.1. ZooKeeper does not show whether you have any.", a.To)
	bounded := func(b BrokerSettings) bool {
		return b.Has("log.message.timestamp.after.max.ms") || b.Has("log.message.timestamp.difference.max.ms")
	}
	if !slices.ContainsFunc(a.Brokers, bounded) {
		a.add(futureTimestamps, "--to", "By default Kafka %s refuses a record whose timestamp is over an hour ahead.", a.To)
	}
}
