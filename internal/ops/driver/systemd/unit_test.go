package systemd

import (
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
	b.running.file = "/"
	require.ErrorContains(t, b.checkRunning(), "its broker runs on /")
}

func TestAStockControllersUnitHasNothingOfOurs(t *testing.T) {
	text := string(nodeUnitText(Node{User: "cp-kafka", Dir: "/data/kraft"}, "/opt/new/bin/kafka-server-start.sh "+stockFile))
	require.NotRegexp(t, `kraftbridge|migrator|StateDirectory`, text)
	require.Contains(t, text, "\nUser=cp-kafka\nExecStart=/opt/new/bin/kafka-server-start.sh /etc/kafka-controller/controller.properties\nReadWritePaths=/data/kraft\n")
	require.Contains(t, text, "WantedBy=multi-user.target")
}
