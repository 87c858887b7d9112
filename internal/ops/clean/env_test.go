package clean

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAnEnvFileLosesItsWayBackOnlyWhenThatIsClosed(t *testing.T) {
	const (
		stays = "# mine\r\nKAFKA_CFG_PROCESS_ROLES=broker\r\nKAFKA_CFG_NODE_ID=1\r\nKAFKA_CLIENT_PASSWORDS=needed\r\n"
		spent = "KRAFTBRIDGE_UNDO=1:e30\r\nKAFKA_ZOOKEEPER_PASSWORD=old\r\nKAFKA_CFG_PASSWORD_ENCODER_SECRET=old\r\n"
	)
	path := write(t, t.TempDir(), "env", stays+spent)
	require.ErrorContains(t, clean(t, path, errOpen), errOpen.Error())
	require.Equal(t, stays+spent, read(t, path))
	require.NoError(t, clean(t, path, nil))
	require.Equal(t, stays, read(t, path))
	require.ErrorContains(t, clean(t, write(t, t.TempDir(), "env", "KAFKA_ZOOKEEPER_CONNECT=z\nKAFKA_PASSWORD_ENCODER_SECRET=s\n"), nil), "KRaft mode")
}
