package image

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"kraftbridge/internal/kafka/props"
)

// socketKey is the one key of Kafka's that has capitals.
const socketKey = "zookeeper.clientCnxnSocket"

var socketVariables = map[Convention]string{
	Confluent: "KAFKA_ZOOKEEPER_CLIENT_CNXN_SOCKET",
	Bitnami:   "KAFKA_CFG_ZOOKEEPER_CLIENTCNXNSOCKET",
}

// notSettings are for Apache's and Confluent's scripts and for Java.
var notSettings = strings.Fields(`KAFKA_VERSION KAFKA_OPTS KAFKA_HEAP_OPTS KAFKA_JMX_OPTS KAFKA_JMX_HOSTNAME KAFKA_GC_LOG_OPTS
	KAFKA_JVM_PERFORMANCE_OPTS KAFKA_LOG4J_OPTS KAFKA_LOG4J_ROOT_LOGLEVEL KAFKA_LOG4J_LOGGERS KAFKA_TOOLS_LOG4J_LOGLEVEL`)

// Bitnami still reads some variables without CFG_, and some by older names. Each wins over the usual spelling.
var (
	bitnamiShort = strings.Fields(`ADVERTISED_LISTENERS AUTO_CREATE_TOPICS_ENABLE BROKER_ID CONTROLLER_QUORUM_VOTERS
		DEFAULT_REPLICATION_FACTOR DELETE_TOPIC_ENABLE INTER_BROKER_LISTENER_NAME LISTENERS LISTENER_SECURITY_PROTOCOL_MAP LOG_DIRS
		LOG_FLUSH_INTERVAL_MESSAGES LOG_FLUSH_INTERVAL_MS LOG_MESSAGE_FORMAT_VERSION LOG_RETENTION_BYTES
		LOG_RETENTION_CHECK_INTERVALS_MS LOG_RETENTION_HOURS LOG_SEGMENT_BYTES MESSAGE_MAX_BYTES NODE_ID NUM_IO_THREADS
		NUM_NETWORK_THREADS NUM_PARTITIONS NUM_RECOVERY_THREADS_PER_DATA_DIR OFFSETS_TOPIC_REPLICATION_FACTOR PROCESS_ROLES
		SOCKET_RECEIVE_BUFFER_BYTES SOCKET_REQUEST_MAX_BYTES SOCKET_SEND_BUFFER_BYTES SSL_ENDPOINT_IDENTIFICATION_ALGORITHM
		TRANSACTION_STATE_LOG_MIN_ISR TRANSACTION_STATE_LOG_REPLICATION_FACTOR ZOOKEEPER_CONNECT ZOOKEEPER_CONNECTION_TIMEOUT_MS`)
	bitnamiOld = map[string]string{
		"KAFKA_LOGS_DIRS":                    "log.dirs",
		"KAFKA_SEGMENT_BYTES":                "log.segment.bytes",
		"KAFKA_MAX_MESSAGE_BYTES":            "message.max.bytes",
		"KAFKA_ZOOKEEPER_CONNECT_TIMEOUT_MS": "zookeeper.connection.timeout.ms",
	}
)

const mechanismsFile = "KAFKA_CFG_SASL_ENABLED_MECHANISMS_FILE"

var (
	identifier = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	// From 8.1 Confluent's image does not see the second of two dots that are one letter apart.
	oneLetter = regexp.MustCompile(`\.[^.]\.`)

	mangle   = strings.NewReplacer(".", "_", "_", "__", "-", "___")
	unmangle = strings.NewReplacer("___", "-", "__", "_", "_", ".")
	protocol = strings.NewReplacer("sasl.ssl", "sasl_ssl", "sasl.plaintext", "sasl_plaintext")
	afterSed = strings.NewReplacer(`\\`, `\`, `\&`, "&")
)

func (c Convention) prefix() string {
	if c == Bitnami {
		return "KAFKA_CFG_"
	}
	return "KAFKA_"
}

// Variable returns the variable that sets a key in every release of the image, or an error if there is none.
func (c Convention) Variable(key string) (string, error) {
	if variable, ok := socketVariables[c]; ok && key == socketKey {
		return variable, nil
	}
	name := strings.ToUpper(mangle.Replace(key))
	if c == Bitnami {
		name = strings.ToUpper(strings.ReplaceAll(key, ".", "_"))
	}
	variable := c.prefix() + name
	back, ok := c.Key(variable)
	// Apache's 3.x images drop KAFKA_ wherever it stands in a name.
	if !ok || back != key || !identifier.MatchString(variable) ||
		c == Apache && strings.Contains(name, "KAFKA_") || c == Confluent && oneLetter.MatchString(key) {
		return "", fmt.Errorf("%s: no variable of the %s image sets this key (%s does not): rename the listener, if that is the cause, "+
			"or start the broker on a properties file", key, c, variable)
	}
	return variable, nil
}

// Key returns the key that a variable sets, under any of its spellings.
func (c Convention) Key(variable string) (key string, ok bool) {
	if variable != "" && variable == socketVariables[c] {
		return socketKey, true
	}
	name, ok := strings.CutPrefix(variable, c.prefix())
	if c != Bitnami {
		if !ok || name == "" || slices.Contains(notSettings, variable) {
			return "", false
		}
		return unmangle.Replace(strings.ToLower(name)), true
	}
	if key, old := bitnamiOld[variable]; old {
		return key, true
	}
	if short, cut := strings.CutPrefix(variable, "KAFKA_"); cut && slices.Contains(bitnamiShort, short) {
		name, ok = short, true
	}
	if !ok || name == "" || !identifier.MatchString(variable) || variable == mechanismsFile {
		return "", false
	}
	return protocol.Replace(strings.ToLower(strings.ReplaceAll(name, "_", "."))), true
}

// Spellings returns the variables of env that set a key. The last one wins.
func (c Convention) Spellings(env Env, key string) []string {
	return slices.DeleteFunc(c.ordered(env), func(variable string) bool {
		own, ok := c.Key(variable)
		return !ok || own != key
	})
}

func (c Convention) ordered(env Env) []string {
	rank := func(variable string) int {
		switch {
		case strings.HasPrefix(variable, c.prefix()):
			return 0
		case bitnamiOld[variable] != "":
			return 1
		}
		return 2
	}
	variables := slices.Sorted(maps.Keys(env))
	slices.SortStableFunc(variables, func(a, b string) int { return rank(a) - rank(b) })
	return variables
}

// Settings returns what the variables alone set. See also [Convention.Implied].
func (c Convention) Settings(env Env) map[string]string {
	settings := map[string]string{}
	for _, variable := range c.ordered(env) {
		if key, ok := c.Key(variable); ok {
			settings[key] = c.decode(env[variable])
		}
	}
	return settings
}

// decode reads a value as Kafka will: the images paste it into a properties file as it is.
func (c Convention) decode(value string) string {
	if c == Bitnami {
		value = afterSed.Replace(value)
	}
	file, err := props.Parse("", []byte("k="+value))
	if err != nil {
		return value
	}
	return file.Unresolved().String("k", "")
}

func (c Convention) encode(variable, value string) (string, error) {
	written := strings.TrimPrefix(props.Format("k", value), "k=")
	if c == Bitnami && strings.ContainsAny(written, `&\`) {
		return "", fmt.Errorf("%s: the bitnami image passes values through sed, which garbles this one: "+
			"use a value in printable ASCII without & or \\, or put it behind a config provider", variable)
	}
	return written, nil
}
