package clusterfile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/kafka/props"
)

const goodFile = "zookeeper.connect=zk:2181/kafka\nbootstrap.servers=PLAINTEXT://b1:9092, b2:9092\nbootstrap.controllers=3001@c1:9093\n" +
	"to=4.2.2\nhook=sh\nhook.arg.10=last; $(word)\nhook.arg.2=first\nstate.dir=state\ncommand.config=admin.properties\n"

func load(t *testing.T, text string) (*File, string, error) {
	path := filepath.Join(t.TempDir(), "run.properties")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	f, err := Load(path)
	if err == nil && !f.Driven() {
		err = f.FindHook()
	}
	return f, filepath.Dir(path), err
}

func TestAFileFromWindowsReadsAsACleanOne(t *testing.T) {
	f, dir, err := load(t, "\ufeff"+strings.NewReplacer("\n", " \r\n", "=", " = ").Replace(goodFile))
	require.NoError(t, err)
	require.Equal(t, []string{"b1:9092", "b2:9092"}, f.Servers)
	require.Equal(t, []string{"c1:9093"}, f.Controllers)
	require.Equal(t, []string{"sh", "first", "last; $(word)"}, f.Hook)
	require.Equal(t, filepath.Join(dir, "state"), f.StateDir)
	require.Equal(t, filepath.Join(dir, "admin.properties"), f.CommandConfig)
}

func TestAMistakeNamesItsLineAndKey(t *testing.T) {
	for _, line := range []string{
		"to=5.0", "to=", "state.dir=", "bootstrap.servers=b1", "bootstrap.controllers=,", "hook=./missing", "hook=sh -c x", "hook.arg.x=1",
		"roll.settle.ms=1s", "roll.timeout.ms=0", "roll.exempt.topics=[", "decommission.ignore.clients=yes", "sasl.jaas.config=secret",
	} {
		key, _, _ := strings.Cut(line, "=")
		_, _, err := load(t, goodFile+line)
		require.ErrorContains(t, err, "run.properties:10: "+key+": ", line)
		require.NotContains(t, err.Error(), "secret")
	}
}

const sshFile = "cluster.id=abc\nzookeeper.connect=zk:2181\nbootstrap.servers=b1:9092\nto=4.2\nstate.dir=state\ndriver=SSH\n" +
	"controller.quorum.voters=3001@c1:9093\nssh.broker.1=ops@b1  kafka@1.service\nssh.kafka.home=/opt/kafka_2.13-4.2.2/\n"

func TestADriversKeys(t *testing.T) {
	f, _, err := load(t, sshFile)
	require.NoError(t, err)
	require.Equal(t, []string{"c1:9093"}, f.Controllers)
	require.Equal(t, map[int32]Unit{1: {"ops@b1", "kafka@1.service"}}, f.SSH.Brokers)
	require.Equal(t, "/opt/kafka_2.13-4.2.2", f.SSH.Home)
	for _, line := range []string{
		"cluster.id=", "driver=ansible", "hook=sh", "compose.image=x", "roll.by=zone", "controller.heap=1G -Dx", "controller.quorum.voters=1@a:1,2@b:1",
		"ssh.broker.2=-oProxyCommand=x kafka", "ssh.broker.2=b2", "ssh.broker.x=b2 kafka", "ssh.node.3001=-F", "ssh.kafka.home=/opt/$(x)",
		"ssh.controller.dir=/", "ssh.controller.dir=/var/*", "ssh.controller.dir=/var/lib/../..", "ssh.controller.user=a b",
	} {
		key, _, _ := strings.Cut(line, "=")
		_, _, err := load(t, sshFile+line)
		require.ErrorContains(t, err, "run.properties:10: "+key+": ", line)
	}
}

func TestASCRAMLoginIsNeverShownToTheControllers(t *testing.T) {
	keys := filepath.Join(t.TempDir(), "admin.properties")
	require.NoError(t, os.WriteFile(keys, []byte("security.protocol=SASL_PLAINTEXT\nsasl.mechanism=SCRAM-SHA-256\n"+
		`sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required username="admin" password="own-secret";`), 0o600))
	f, _, err := load(t, sshFile+"controller.sasl.mechanism=PLAIN\ncommand.config="+keys)
	require.NoError(t, err)
	logins, err := f.Logins()
	require.NoError(t, err)
	require.Contains(t, logins.Brokers.String("sasl.jaas.config", ""), "own-secret")
	require.Equal(t, "admin", logins.Derived.User)
	require.Equal(t, "PLAIN", logins.Controllers.String("sasl.mechanism", ""))
	require.Contains(t, logins.Controllers.String("sasl.jaas.config", ""), logins.Derived.Password)
	require.NotContains(t, logins.Controllers.String("sasl.jaas.config", ""), "own-secret")
}

func FuzzFile(f *testing.F) {
	f.Add([]byte(goodFile))
	f.Add([]byte(sshFile))
	f.Fuzz(func(t *testing.T, data []byte) {
		document, err := props.Parse("fuzz", data)
		if err != nil {
			return
		}
		if file, err := Parse(document.Unresolved(), "/etc/cluster.properties"); err == nil {
			require.True(t, filepath.IsAbs(file.StateDir) && (file.Driven() || len(file.Hook) > 0) && len(file.Servers) > 0 && file.To != 0)
		}
	})
}
