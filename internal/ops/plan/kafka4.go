package plan

var (
	java17 = info("kafka4-java", "Kafka 4's servers need Java 17.", "Install Java 17 or later on every broker and controller host.")
	log4j2 = info("kafka4-logging", "Kafka 4's servers log through Log4j 2.",
		"Convert log4j.properties to log4j2.yaml, and point -Dlog4j2.configurationFile in KAFKA_LOG4J_OPTS at it.")
	oldClients = warning("kafka4-old-clients", "Kafka 4 does not serve clients older than 2.1.",
		"On Kafka 3.7 to 3.9, watch each broker's JMX metric kafka.network:type=RequestMetrics,name=DeprecatedRequestsPerSec. "+
			"Its tags name the client software. Upgrade those clients until it stays at zero.")
)

// checkKafka4 judges the change of release, and lists what Kafka 4 asks for and no metadata can show.
func (a *assessment) checkKafka4() {
	a.checkTarget()
	a.checkChangedDefaults()
	if !a.toKafka4() {
		return
	}
	a.add(java17, "--to", "Kafka %s needs Java 17.", a.To)
	a.add(log4j2, "--to", "Kafka %s logs through Log4j 2.", a.To)
	a.add(oldClients, "--to", "Kafka %s no longer serves the request versions of clients older than Kafka 2.1. ZooKeeper does not show whether you have any.", a.To)
}
