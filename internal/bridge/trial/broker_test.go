package trial

import (
	"archive/zip"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/release"
)

func parse(t *testing.T, text string) *props.Document {
	file, err := props.Parse("server.properties", []byte(text))
	require.NoError(t, err)
	return file
}

func TestNoAddressOrDirectoryOfTheClusterIsLeft(t *testing.T) {
	original := parse(t, `process.roles=broker
log.dir=/real/one
log.dirs=/real/a,/real/b
metadata.log.dir=/real/meta
listeners=IN://real:9092,OUT://[::]:9094
advertised.listeners=IN://real:9092,OUT://real.example:443
controller.quorum.voters=3001@real1:9093,3002@real2:9093
controller.quorum.bootstrap.servers=real1:9093
authorizer.zookeeper.url=real:2181/acls
client.quota.callback.static.kafka.admin.bootstrap.servers=real9:9092
audit.sink=SSL://real.example:443
ldap.server=directory:389
`)
	file := isolated(original, original.Unresolved(), "/scratch", "127.0.0.1:1")
	require.NotContains(t, string(file.Bytes()), "real")
	for key, want := range map[string]string{
		"log.dirs": "/scratch/data0,/scratch/data1", "listeners": "IN://127.0.0.1:0,OUT://127.0.0.1:0",
		"controller.quorum.voters": "3001@127.0.0.1:1", "ldap.server": "directory:389",
	} {
		assert.Equal(t, want, file.Unresolved().String(key, ""))
	}

	original = parse(t, "log.dirs=a,,a\n")
	require.Equal(t, "log.dirs=/s/data0,,/s/data0\n", string(moved(original, original.Unresolved(), "/s").Bytes()))
}

func TestReportersAndRemoteStorageAreOnlyLoaded(t *testing.T) {
	dir := t.TempDir()
	out, err := os.Create(filepath.Join(dir, "store.jar"))
	require.NoError(t, err)
	jar := zip.NewWriter(out)
	_, err = jar.Create("x/Store.class")
	require.NoError(t, errors.Join(err, jar.Close(), out.Close()))
	file := parse(t, `metric.reporters=x.Reporter
remote.log.storage.system.enable=true
remote.log.storage.manager.class.name=x.Store
remote.log.metadata.manager.class.name=x.Metadata
remote.log.storage.manager.class.path=`+dir+"/*\nremote.log.metadata.manager.class.path="+dir+"/*\n")
	require.NoError(t, loadOnly(file, file.Unresolved()))
	p := file.Unresolved()
	assert.False(t, p.Has("metric.reporters") || p.Has("remote.log.storage.system.enable"))
	assert.Equal(t, "x.Reporter", p.String("listener.name.plaintext.trial0."+classKey, ""))
	assert.Equal(t, "x.Metadata", p.String("listener.name.plaintext.trial1."+classKey, ""))
}

func TestTheEnvironmentKeepsAllButWhatDisturbs(t *testing.T) {
	kept := environment([]string{
		"JMX_PORT=9999", "LOG_DIR=/real", "KAFKA_DEBUG=y", "CLASSPATH=/plugins/*", "KAFKA_HEAP_OPTS=-Xms6g -Xmx6g",
		"KAFKA_OPTS=-javaagent:exporter.jar=7071:c.yml -Djava.security.auth.login.config=jaas -Dcom.sun.management.jmxremote.port=1",
		"KAFKA_JVM_PERFORMANCE_OPTS=-XX:+UseConcMarkSweepGC -XX:+AlwaysPreTouch -Xlog:gc:/real/gc.log",
		"EXTRA_ARGS=-name kafka -daemon", "_JAVA_OPTIONS=-Da=b -agentlib:jdwp",
	}, "/scratch", release.Kafka42)
	require.Equal(t, []string{
		"CLASSPATH=/plugins/*", "KAFKA_HEAP_OPTS=", "KAFKA_OPTS=-Djava.security.auth.login.config=jaas",
		"KAFKA_JVM_PERFORMANCE_OPTS=-XX:+UseConcMarkSweepGC", "EXTRA_ARGS=-name kafka", "LOG_DIR=/scratch",
	}, kept[:len(kept)-1])
	require.Contains(t, kept[len(kept)-1], "_JAVA_OPTIONS=-Da=b -Xms32m -Xmx512m")
}

func TestTheReasonHoldsNoSecret(t *testing.T) {
	p := parse(t, `ssl.key.password=hunter22
listener.name.in.plain.sasl.jaas.config=x.Module required username="keystore" pin=b password="two words";
`).Unresolved()
	const printed = `Picked up _JAVA_OPTIONS: -Dx.password=in-option
ERROR [BrokerServer id=1] Fatal error during broker startup. Prepare to shutdown
a.KafkaException: a.IOException: keystore password hunter22, two words, in-option or b was bad
	at a.B.c(B.java:1)
Caused by: a.IOException: keystore password hunter22, two words, in-option or b was bad
	... 3 more
Caused by: a.IOException: https://me:pw@idp/keys?key=k failed:
	Line 2: expected [option key], found [from-jaas-file]
Caused by: a.IllegalArgumentException: Value not specified for key 'half' in JAAS config
INFO shutting down
ERROR something later
`
	require.Equal(t, []string{
		"a.KafkaException: a.IOException: keystore password [hidden], [hidden], [hidden] or [hidden] was bad",
		"Caused by: a.IOException: https://[hidden]@idp/keys?[hidden] failed:",
		"Line 2: expected [option key], found [[hidden]",
		"Caused by: a.IllegalArgumentException: Value not specified for key '[hidden]",
	}, mask(reason(printed, ""), secrets(p, []string{"KAFKA_OPTS=-Dx.password=in-option"})))
}

func TestACommandThatIsNotTheRelease(t *testing.T) {
	for script, want := range map[string]string{
		"echo 3.9.2":                     "starts Kafka 3.9.2, and --to is 4.2",
		"echo 8.1.0-ccs":                 "starts Kafka 8.1.0-ccs",
		"echo java: not found; exit 127": "java: not found",
		"true":                           "is it Kafka's start script?",
	} {
		verdict, err := Broker{parse(t, "process.roles=broker"), []string{"sh", "-c", script}, release.Kafka42}.Check(t.Context())
		require.NoError(t, err)
		assert.Contains(t, strings.Join(verdict.Refusal, "\n"), want)
	}
}

func TestAnInterruptedTrialHasNoVerdictAndLeavesNothing(t *testing.T) {
	pidFile, scratch := filepath.Join(t.TempDir(), "pid"), t.TempDir()
	t.Setenv("TMPDIR", scratch)
	ctx, cancel := context.WithCancel(t.Context())
	var pid int
	go func() {
		defer cancel()
		assert.Eventually(t, func() bool {
			text, _ := os.ReadFile(pidFile)
			pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
			return pid > 0
		}, time.Minute, 10*time.Millisecond)
	}()
	command := []string{"sh", "-c", `[ $1 = --version ] && exec echo 4.2.2; echo $$ >$0; exec sleep 600`, pidFile}
	_, err := Broker{parse(t, "process.roles=broker"), command, release.Kafka42}.Check(ctx)
	require.ErrorIs(t, err, context.Canceled)
	require.ErrorIs(t, syscall.Kill(pid, 0), syscall.ESRCH)
	left, err := os.ReadDir(scratch)
	require.NoError(t, err)
	require.Empty(t, left)
}
