package cli

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/base/statefile"
)

func TestConfigKeepsWhoMayReadTheFile(t *testing.T) {
	const (
		addsNothing = "config mirror --file server --controller-config node --write "
		addsSecret  = "config kraft --file server --controller-config node --dump dump --write "
	)
	// Only root can make a file of another user or group.
	user, group, isRoot := os.Geteuid(), os.Getegid(), os.Geteuid() == 0
	kafkaUser, kafkaGroup := user, group
	if isRoot {
		kafkaUser, kafkaGroup = 4242, 4343
	}
	inConfigDir(t)
	lay := func(uid, gid int, mode os.FileMode) {
		putFile(t, "server", serverFile+"log.dirs=logs\n")
		require.NoError(t, os.Chown("server", uid, gid))
		require.NoError(t, os.Chmod("server", mode))
	}
	requireAccess := func(path string, uid, gid int, mode os.FileMode) {
		t.Helper()
		access, err := statefile.AccessOf(path)
		require.NoError(t, err)
		require.Equal(t, statefile.Access{UID: uid, GID: gid, Mode: mode}, access)
	}
	lay(user, kafkaGroup, 0o640)
	invoke(t, makeController+" --write node").ok(t)
	invoke(t, addsSecret+"beside").ok(t)
	invoke(t, addsSecret+"server").ok(t)
	requireAccess("server", user, kafkaGroup, 0o640)
	if isRoot {
		requireAccess("node", user, kafkaGroup, 0o640)
		requireAccess("beside", user, kafkaGroup, 0o640)
	}

	lay(user, group, 0o644)
	invoke(t, addsNothing+"server").ok(t)
	requireAccess("server", user, group, 0o644)
	invoke(t, addsSecret+"new").ok(t)
	requireAccess("new", user, group, 0o600)
	for _, flag := range []string{"", " --dry-run"} {
		got := invoke(t, addsSecret+"server"+flag)
		require.Equal(t, exitFailed, got.code)
		require.Contains(t, got.stderr, "chmod o-rwx")
		require.NotContains(t, got.stderr+fileText(t, "server"), "lab-key-password")
	}

	lay(kafkaUser, kafkaGroup, 0o644)
	require.NoError(t, os.Mkdir("logs", 0o700))
	putFile(t, "logs/meta.properties", "version=0\nbroker.id=1\n")
	require.NoError(t, os.Chown("logs/meta.properties", kafkaUser, kafkaGroup))
	require.Contains(t, invoke(t, addsSecret+"server").stderr, "its mode is now 0640")
	requireAccess("server", kafkaUser, kafkaGroup, 0o640)
	lay(user, group, 0o644)
	invoke(t, addsSecret+"kafkas").ok(t)
	requireAccess("kafkas", kafkaUser, kafkaGroup, 0o600)

	putFile(t, "server", "broker.id=2\nzookeeper.connect=z:2181\npassword.encoder.secret=only-in-a-mark\n")
	putFile(t, "sample", "")
	require.Contains(t, invoke(t, addsSecret+"sample").stderr, "password.encoder.secret")
	require.Empty(t, fileText(t, "sample"))
}
