package trial

import (
	"archive/zip"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/release"
)

// moved is the file with scratch directories. Empty and repeated items stay so, for Kafka to judge.
func moved(original *props.Document, p *props.Props, scratch string) *props.Document {
	file := original.Clone()
	dirs := strings.Split(p.String("log.dirs", p.String("log.dir", "default")), ",")
	var items []string
	for _, dir := range dirs {
		if strings.TrimSpace(dir) != "" {
			dir = filepath.Join(scratch, fmt.Sprint("data", slices.Index(dirs, dir)))
		}
		items = append(items, dir)
	}
	file.Remove("kafka.metrics.reporters") // Kafka 2 and 3 start them before all else
	file.Remove("log.dir")
	file.Remove("metadata.log.dir")
	file.Set("log.dirs", strings.Join(items, ","))
	return file
}

var (
	listenerAddress = regexp.MustCompile(`://[^,]*`)
	voterAddress    = regexp.MustCompile(`@[^,]*`)
	// clusterKey matches Kafka's keys, and the plugins' keys that follow them, which say where the cluster is.
	clusterKey = regexp.MustCompile(`bootstrap[._-]?(servers?|controllers?)$|broker\.list$|(zookeeper|zk)\.(connect|url)$`)
	hostPort   = regexp.MustCompile(`(?:[\w.-]+|\[[\w:.%]+\]):\d+`)
)

// isolated is the moved file with no address of the cluster left in it: each is now nowhere.
func isolated(original *props.Document, p *props.Props, scratch, nowhere string) *props.Document {
	file := moved(original, p, scratch)
	var known []string
	for _, key := range p.Keys() {
		if clusterKey.MatchString(key) || strings.HasSuffix(key, "listeners") || key == config.QuorumVoters {
			known = append(known, hostPort.FindAllString(p.String(key, ""), -1)...)
		}
	}
	for _, key := range p.Keys() {
		value := p.String(key, "")
		switch {
		case value == "":
		case key == config.QuorumVoters:
			file.Set(key, voterAddress.ReplaceAllString(p.List(key)[0], "@"+nowhere))
		case key == "advertised.listeners":
			file.Set(key, listenerAddress.ReplaceAllString(value, "://"+nowhere))
		case clusterKey.MatchString(key), !props.IsSecret(key) && slices.ContainsFunc(hostPort.FindAllString(value, -1),
			func(address string) bool { return slices.Contains(known, address) }):
			file.Set(key, nowhere)
		}
	}
	file.Set("listeners", listenerAddress.ReplaceAllString(p.String("listeners", "PLAINTEXT://"), "://127.0.0.1:0"))
	return file
}

// classKey is a key that takes a class, which a broker loads and never uses. Under a listener's prefix and one more
// word, it can be set any number of times.
const classKey = "create.topic.policy.class.name"

// loadOnly has Kafka load, and not run, the plugins whose job is to act on the outside. A second reporter would open
// the real one's port or report in its name, and remote storage would share its bucket, topic and cache.
func loadOnly(file *props.Document, p *props.Props) error {
	listeners, err := config.Listeners(p)
	if err != nil {
		return err
	}
	classes := slices.Concat(p.List("metric.reporters"), p.List("kafka.metrics.reporters"))
	if strings.EqualFold(p.String("remote.log.storage.system.enable", ""), "true") {
		for _, manager := range []string{"remote.log.storage.manager.class.", "remote.log.metadata.manager.class."} {
			if class := p.String(manager+"name", ""); class != "" && !onClassPath(class, p.String(manager+"path", "")) {
				classes = append(classes, class)
			}
		}
	}
	for i, class := range classes {
		file.Set(fmt.Sprintf("%strial%d.%s", config.ListenerPrefix(listeners[0].Name), i, classKey), class)
	}
	file.Remove("metric.reporters")
	file.Remove("kafka.metrics.reporters")
	file.Remove("remote.log.storage.system.enable")
	return nil
}

// onClassPath looks for a class on a plugin's own path: directories, jars, and DIR/* for the jars in DIR.
func onClassPath(class, classPath string) bool {
	name := strings.ReplaceAll(class, ".", "/") + ".class"
	has := func(files fs.FS) bool {
		_, err := fs.Stat(files, name)
		return err == nil
	}
	for _, pattern := range filepath.SplitList(classPath) {
		entries, _ := filepath.Glob(pattern)
		for _, entry := range entries {
			found := has(os.DirFS(entry))
			if jar, err := zip.OpenReader(entry); err == nil {
				found = has(jar)
				jar.Close()
			}
			if found {
				return true
			}
		}
	}
	return false
}

// disturbs matches the options of Java, and of Kafka's scripts, that would take the real broker's ports, files or memory.
var disturbs = regexp.MustCompile(`^["']?-(javaagent|agentlib|agentpath|Xrunjdwp|Xlog|Xm[snx]|verbose|daemon$|` +
	`D(com\.sun\.management\.|log4j2?\.configuration|kafka\.logs\.dir|kafka_mx4jenable)|` +
	`XX:[+-]?\w*(RAM|HeapSize|NewSize|HeapDump|OnError|OnOutOfMemoryError|ErrorFile|LogFile=|FlightRecord|PreTouch|LargePages))`)

var javaOptions = []string{
	"KAFKA_OPTS", "KAFKA_HEAP_OPTS", "KAFKA_JMX_OPTS", "KAFKA_JVM_PERFORMANCE_OPTS", "KAFKA_GC_LOG_OPTS", "KAFKA_LOG4J_OPTS",
	"EXTRA_ARGS", "JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS",
}

// environment is the broker's, less what disturbs. Release is zero while it is not known.
func environment(inherited []string, scratch string, binaries release.Release) (kept []string) {
	// Java reads these last, so they also hold against a start script that sets its own.
	last := fmt.Sprintf("-Xms32m -Xmx512m -XX:TieredStopAtLevel=1 -Dkafka.logs.dir=%[1]s -Djava.io.tmpdir=%[1]s "+
		"-Dlog4j2.configurationFile=%[1]s/log4j2.properties", scratch)
	if binaries < release.Kafka40 { // log4j 2 would read it too
		last += " -Dlog4j.configuration=file:" + scratch + "/log4j.properties"
	}
	for _, variable := range inherited {
		name, value, _ := strings.Cut(variable, "=")
		if slices.Contains(javaOptions, name) {
			value = strings.Join(slices.DeleteFunc(strings.Fields(value), disturbs.MatchString), " ")
		}
		switch name {
		case "JMX_PORT", "KAFKA_DEBUG", "DAEMON_MODE", "LOG_DIR":
		case "_JAVA_OPTIONS":
			last = value + " " + last
		default:
			kept = append(kept, name+"="+value)
		}
	}
	return append(kept, "LOG_DIR="+scratch, "_JAVA_OPTIONS="+last)
}

// logging sends errors, and the lines that end a trial, to the console.
var logging = map[string]string{
	"log4j.properties": `log4j.rootLogger=ERROR, out
log4j.logger.kafka.server.BrokerServer=INFO
log4j.logger.kafka.zookeeper.ZooKeeperClient=INFO
log4j.appender.out=org.apache.log4j.ConsoleAppender
log4j.appender.out.layout=org.apache.log4j.PatternLayout
log4j.appender.out.layout.ConversionPattern=%p %m%n
`,
	"log4j2.properties": `rootLogger.level=ERROR
rootLogger.appenderRef.out.ref=out
logger.broker.name=kafka.server.BrokerServer
logger.broker.level=INFO
appender.out.type=Console
appender.out.name=out
appender.out.layout.type=PatternLayout
appender.out.layout.pattern=%p %m%n
`,
}
