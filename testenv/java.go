package testenv

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"sync"
)

const (
	minJava  = 17
	javaHint = "install it (Debian, Ubuntu: apt install openjdk-17-jre-headless; Fedora: dnf install java-17-openjdk-headless; " +
		"macOS: brew install openjdk@17) and put it on the PATH, or set JAVA_HOME"
)

var javaVersion = regexp.MustCompile(`version "(\d+)[^"]*"`)

// javaProgram is the JVM, and what it prints for -version.
type javaProgram struct{ path, version string }

var findJava = sync.OnceValues(lookForJava)

// lookForJava follows Kafka's own scripts: JAVA_HOME, or else the PATH.
func lookForJava() (javaProgram, error) {
	name := "java"
	if home := os.Getenv("JAVA_HOME"); home != "" {
		name = filepath.Join(home, "bin", "java")
	}
	java, err := exec.LookPath(name)
	if err != nil {
		return javaProgram{}, fmt.Errorf("%s was not found, and Kafka needs Java %d or later: %s", name, minJava, javaHint)
	}
	out, _ := exec.Command(java, "-version").CombinedOutput() // judged by what it prints
	m := javaVersion.FindSubmatch(out)
	if m == nil {
		return javaProgram{}, fmt.Errorf("%s does not run, and Kafka needs Java %d or later: %s", java, minJava, javaHint)
	}
	if major, _ := strconv.Atoi(string(m[1])); major < minJava {
		return javaProgram{}, fmt.Errorf("%s is %s, and Kafka needs Java %d or later: %s", java, m[0], minJava, javaHint)
	}
	return javaProgram{java, string(out)}, nil
}

// Several JVMs share a few cores and live for minutes, so start-up time matters and peak speed does not.
var fastStart = []string{
	"-Xms128m", "-Xmx768m", "-XX:MetaspaceSize=128m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData",
	"-Djava.net.preferIPv4Stack=true", "-Dlog4j2.disable.jmx=true", "-Dzookeeper.jmx.log4j.disable=true",
}

// logProfile is how much a JVM logs, and where.
type logProfile struct{ name, level, log4j1Target, log4j2Target string }

var (
	serverLogging = logProfile{"server", "INFO", "System.out", "SYSTEM_OUT"}
	toolLogging   = logProfile{"tool", "WARN", "System.err", "SYSTEM_ERR"}
)

// file is the profile's configuration for a library: "log4j2" from Kafka 4.0, "log4j" before.
func (l logProfile) file(dir, library string) string {
	return filepath.Join(dir, library+"-"+l.name+".properties")
}

func (l logProfile) write(dir string) error {
	const pattern = "[%d] %p %m (%c)%n"
	log4j := Properties{
		"log4j.rootLogger":                            l.level + ", out",
		"log4j.appender.out":                          "org.apache.log4j.ConsoleAppender",
		"log4j.appender.out.Target":                   l.log4j1Target,
		"log4j.appender.out.layout":                   "org.apache.log4j.PatternLayout",
		"log4j.appender.out.layout.ConversionPattern": pattern,
	}
	log4j2 := Properties{
		"rootLogger.level":               l.level,
		"rootLogger.appenderRef.out.ref": "out",
		"appender.out.type":              "Console",
		"appender.out.name":              "out",
		"appender.out.target":            l.log4j2Target,
		"appender.out.layout.type":       "PatternLayout",
		"appender.out.layout.pattern":    pattern,
	}
	return errors.Join(log4j.Write(l.file(dir, "log4j")), log4j2.Write(l.file(dir, "log4j2")))
}

// java is the command line that runs a class of the release. Later flags override earlier ones.
func (e *Env) java(r *Release, logging logProfile, flags []string, class string, args ...string) []string {
	logFlag := "-Dlog4j.configuration=file:" + logging.file(e.Dir, "log4j")
	if r.AtLeast(4, 0) {
		logFlag = "-Dlog4j2.configurationFile=" + logging.file(e.Dir, "log4j2")
	}
	tmpFlag := "-Djava.io.tmpdir=" + e.Dir // native codecs unpack themselves here, and a killed JVM leaves them behind
	return slices.Concat([]string{e.javaPath}, fastStart, []string{logFlag, tmpFlag}, e.classFlags(r), flags,
		[]string{"-cp", filepath.Join(r.libs, "*"), class}, args)
}

// KafkaCommand is the equal of kafka-server-start.sh: it lacks only the properties file, as its last argument.
func (e *Env) KafkaCommand(r *Release, jvmFlags ...string) []string {
	return e.java(r, serverLogging, jvmFlags, "kafka.Kafka")
}
