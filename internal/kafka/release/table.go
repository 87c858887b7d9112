package release

// row is what one release changed. It holds for every later one too, until a row says otherwise.
type row struct {
	release Release
	// build is the one whose definitions are in definitions.tsv. A release without one counts as the one before it.
	build        string
	gains, loses Trait
	// drops maps each broker key that it ignores in silence to the keys that take the same value.
	drops map[string][]string
	// dropsFromTopics says, for each topic config that it no longer has, what to do instead.
	dropsFromTopics map[string]string
	// minimums holds the lower bounds that it raised.
	minimums map[string]int64
	// lostClasses maps each class of Kafka's own that a key can name, and that it lacks, to the successor, if one is needed.
	lostClasses map[string]string
	allowLists  []AllowList
}

// Trait is something that only some releases do.
type Trait uint

// What releases support or demand.
const (
	// SASLCertificates: a SASL_SSL listener enforces its own ssl.client.auth.
	SASLCertificates Trait = 1 << iota
	// ProducerExpiration: idle producers are no longer remembered for as long as transactional ids.
	ProducerExpiration
	// EligibleLeaders: the feature upgrade switches eligible leader replicas on, and the whole cluster then has one
	// default min.insync.replicas.
	EligibleLeaders
	// StrictLists: a list with an empty item is refused.
	StrictLists
	// ExpectedClaims: Kafka's token validator starts only if told which audience and issuer to expect.
	ExpectedClaims
	// HostRanges: an ACL's host can be a range of addresses.
	HostRanges

	// ThrottleDefect: with the migration flag on, a throttle cannot be set on several brokers at once.
	ThrottleDefect
	// RetentionDefect: a new leader may apply retention.bytes before it has learnt what is in remote storage
	// (KAFKA-20732). 3.7 and 3.8 learn that first, in the same task. 4.3 is mended from 4.3.2 on, which a Release cannot tell.
	RetentionDefect
	// MarkerDefect: the coordinator takes a partition without a leader for deleted, and never sends it the
	// transaction's marker (KAFKA-20734).
	MarkerDefect
)

const oauth = "org.apache.kafka.common.security.oauthbearer."

// table is in order. Every release from 3.9 on has a row, and is a target.
var table = []row{
	{release: 205, build: "2.5.1"},
	{release: Kafka28, build: "2.8.2", gains: SASLCertificates},
	{
		release: Kafka30,
		drops: map[string][]string{
			"port": nil, "host.name": nil, "advertised.port": nil, "advertised.host.name": nil,
			"quota.producer.default": nil, "quota.consumer.default": nil,
		},
		lostClasses: map[string]string{
			"kafka.security.auth.SimpleAclAuthorizer":                       "kafka.security.authorizer.AclAuthorizer",
			"org.apache.kafka.common.security.auth.DefaultPrincipalBuilder": "org.apache.kafka.common.security.authenticator.DefaultKafkaPrincipalBuilder",
			"kafka.metrics.KafkaYammerMetrics":                              "", // never a reporter
		},
	},
	{release: 304, build: "3.4.1", gains: ProducerExpiration},
	{release: Kafka36, build: "3.6.2", gains: ThrottleDefect | RetentionDefect},
	{release: Kafka37, build: "3.7.2", loses: ThrottleDefect | RetentionDefect},
	{release: Kafka39, build: "3.9.2", gains: RetentionDefect},
	{
		release: Kafka40, build: "4.0.2",
		drops: map[string][]string{
			"alter.config.policy.kraft.compatibility.enable": nil,
			"auto.include.jmx.reporter":                      nil,
			"controlled.shutdown.max.retries":                nil,
			"controlled.shutdown.retry.backoff.ms":           nil,
			"delegation.token.master.key":                    {"delegation.token.secret.key"},
			"eligible.leader.replicas.enable":                nil,
			"leader.imbalance.per.broker.percentage":         nil,
			"log.message.downconversion.enable":              nil,
			"log.message.format.version":                     nil,
			"log.message.timestamp.difference.max.ms":        {"log.message.timestamp.before.max.ms", "log.message.timestamp.after.max.ms"},
			"metrics.jmx.blacklist":                          {"metrics.jmx.exclude"},
			"metrics.jmx.whitelist":                          {"metrics.jmx.include"},
			"offsets.commit.required.acks":                   nil,
		},
		dropsFromTopics: map[string]string{
			"message.downconversion.enable":       "Kafka 4 never converts to old message formats",
			"message.format.version":              "Kafka 4 always writes format 2",
			"message.timestamp.difference.max.ms": "use message.timestamp.before.max.ms and message.timestamp.after.max.ms",
		},
		minimums: map[string]int64{
			"log.segment.bytes":                              1 << 20,
			"offsets.topic.segment.bytes":                    1 << 20, // these two become topic settings, which have the same bound
			"transaction.state.log.segment.bytes":            1 << 20,
			"metadata.log.segment.bytes":                     8 << 20,
			"num.replica.fetchers":                           1,
			"remote.log.manager.copier.thread.pool.size":     1,
			"remote.log.manager.expiration.thread.pool.size": 1,
		},
		lostClasses: map[string]string{
			"kafka.security.authorizer.AclAuthorizer":             "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
			oauth + "secured.OAuthBearerLoginCallbackHandler":     oauth + "OAuthBearerLoginCallbackHandler",
			oauth + "secured.OAuthBearerValidatorCallbackHandler": oauth + "OAuthBearerValidatorCallbackHandler",
		},
		allowLists: []AllowList{{"org.apache.kafka.sasl.oauthbearer.allowed.urls",
			[]string{"sasl.oauthbearer.jwks.endpoint.url", "sasl.oauthbearer.token.endpoint.url"}}},
	},
	{
		release: Kafka41, build: "4.1.2", gains: EligibleLeaders,
		drops: map[string][]string{"group.share.max.groups": nil},
		allowLists: []AllowList{{"org.apache.kafka.sasl.oauthbearer.allowed.files",
			[]string{"sasl.oauthbearer.assertion.file", "sasl.oauthbearer.assertion.private.key.file", "sasl.oauthbearer.assertion.template.file"}}},
	},
	{release: Kafka42, build: "4.2.2", gains: StrictLists},
	{release: Kafka43, build: "4.3.2", gains: MarkerDefect},
	{release: Kafka44, build: "4.4.0", gains: ExpectedClaims | HostRanges, loses: RetentionDefect},
}
