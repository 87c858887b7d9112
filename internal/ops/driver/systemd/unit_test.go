package systemd

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestHowUnitsStartKafka(t *testing.T) {
	for want, start := range map[launch][]string{
		{"/opt/kafka/bin/kafka-server-start.sh", "/opt/kafka/config/server.properties"}: {"/opt/kafka/bin/kafka-server-start.sh", "/opt/kafka/config/server.properties"},
		{"/usr/bin/kafka-server-start", "/etc/kafka/server.properties"}:                 {"/usr/bin/kafka-server-start", "-daemon", "/etc/kafka/server.properties"},
		{"${HOME}/bin/kafka-server-start.sh", "$CONFIG"}:                                {"/bin/sh", "-c", `cd /; exec "${HOME}/bin/kafka-server-start.sh" "$CONFIG">kafka.log 2>&1`},
	} {
		got, err := parseLaunch(start)
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
	for why, start := range map[string][]string{
		"use a hook": {"/usr/local/bin/start-kafka"},
		"--override": {"/opt/kafka/bin/kafka-server-start.sh", "server.properties", "--override", "broker.id=1"},
		"and a file": {"/bin/sh", "-c", "bin/kafka-server-start.sh a || bin/kafka-server-start.sh b"},
	} {
		_, err := parseLaunch(start)
		require.ErrorContains(t, err, why)
	}
}

func TestBusctlsStringsAreReadBack(t *testing.T) {
	require.Equal(t, []string{`A=it's "so"`, `B=c:\'`, "C=é\n"}, quotedStrings(`as 3 "A=it\'s \"so\"" "B=c:\\\'" "C=\303\251\n"`))
}

func TestTheDropInChangesOnlyTheScript(t *testing.T) {
	start := []string{"/bin/sh", "-c", `/opt/kafka/bin/kafka-server-start.sh /opt/kafka/config/server.properties > "/var/log/$(date +%F)"`}
	l, err := parseLaunch(start)
	require.NoError(t, err)
	b := &broker{unit: &unit{start: start, shown: map[string]string{"ExecStop": "{ path=/opt/kafka/bin/kafka-server-stop.sh }"}}, launch: l}
	require.Equal(t, `[Service]
ExecStart=
ExecStart="/bin/sh" "-c" "/opt/new/bin/kafka-server-start.sh /opt/kafka/config/server.properties > \"/var/log/$(date +%%F)\""
ExecStop=
Environment="JAVA_HOME=/opt/java"
Environment="LOG_DIR=/opt/kafka/logs"
`, b.dropIn("/opt/new/bin/kafka-server-start.sh", "/opt/java"))
}

func TestWhatAnotherReleaseWouldLoseIsRefused(t *testing.T) {
	file := t.TempDir()
	b := &broker{unit: &unit{name: "kafka.service"}, path: file, env: map[string]string{"KAFKA_OPTS": "-Dx"}, running: server{file: file}}
	b.runningEnv = map[string]string{"KAFKA_OPTS": "-Dx", "KAFKA_HEAP_OPTS": "-Xmx1G -Xms1G"}
	require.NoError(t, b.checkRunning())
	b.runningEnv["KAFKA_HEAP_OPTS"] = "-Xmx8G"
	require.ErrorContains(t, b.checkRunning(), "gets KAFKA_HEAP_OPTS from a script")
	b.runningEnv["KAFKA_OPTS"] = "-Dx -javaagent:a.jar"
	require.ErrorContains(t, b.checkRunning(), "gets KAFKA_OPTS from a script")
	b.running.file = "/"
	require.ErrorContains(t, b.checkRunning(), "its broker runs on /")
}

func TestAStockControllersUnitHasNothingOfOurs(t *testing.T) {
	text := string(nodeUnitText(Node{User: "cp-kafka", Dir: "/data/kraft"}, "/opt/new/bin/kafka-server-start.sh "+stockFile))
	require.NotRegexp(t, `kraftbridge|migrator|StateDirectory`, text)
	require.Contains(t, text, "\nUser=cp-kafka\nExecStart=/opt/new/bin/kafka-server-start.sh /etc/kafka-controller/controller.properties\nReadWritePaths=/data/kraft\n")
	require.Contains(t, text, "WantedBy=multi-user.target")
}

func TestAUnitThatWouldStopABrokerUnaskedIsRefused(t *testing.T) {
	later := filepath.Join(t.TempDir(), "zz.conf")
	require.NoError(t, os.WriteFile(later, []byte("[Service]\nExecStart=\n"), 0o600))
	check := func(property, value string) error {
		return (&broker{unit: &unit{shown: map[string]string{property: value}}, neighbour: "kafka-2.service"}).checkUnit()
	}
	require.NoError(t, check("Requires", "system.slice var-lib-zookeeper.mount"))
	require.ErrorContains(t, check("Requires", "system.slice confluent-zookeeper.service"), "Wants=")
	require.ErrorContains(t, check("ExecStop", "{ path=/usr/bin/kafka-server-stop }"), "would stop kafka-2.service too")
	require.ErrorContains(t, check("DropInPaths", later), "would win")
}

func TestTheLogsStayWhereTheBrokerMayWrite(t *testing.T) {
	b := &broker{launch: launch{script: "/usr/bin/kafka-server-start"}}
	require.Equal(t, "/var/log/kafka", b.logDir())
	b.running.logs = string(logsOption.FindSubmatch([]byte("java\x00-Dkafka.logs.dir=/opt/kafka/bin/../logs\x00kafka.Kafka"))[1])
	require.Equal(t, "/opt/kafka/logs", b.logDir())
}
