package run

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
	return f, filepath.Dir(path), err
}

func TestAFileFromWindowsReadsAsACleanOne(t *testing.T) {
	f, dir, err := load(t, "\ufeff"+strings.NewReplacer("\n", " \r\n", "=", " = ").Replace(goodFile))
	require.NoError(t, err)
	require.Equal(t, []string{"b1:9092", "b2:9092"}, f.Servers)
	require.Equal(t, []string{"c1:9093"}, f.Controllers)
	require.Equal(t, []string{"sh", "first", "last; $(word)"}, f.Hook)
	require.Equal(t, filepath.Join(dir, "state"), f.StateDir)
	require.Equal(t, filepath.Join(dir, "admin.properties"), f.ControllerCommandConfig)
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

func FuzzFile(f *testing.F) {
	f.Add([]byte(goodFile))
	f.Fuzz(func(t *testing.T, data []byte) {
		document, err := props.Parse("fuzz", data)
		if err != nil {
			return
		}
		if file, err := parse(document.Unresolved(), "/etc"); err == nil {
			require.True(t, filepath.IsAbs(file.StateDir) && file.Hook[0] != "" && len(file.Servers) > 0 && file.To != 0)
		}
	})
}
