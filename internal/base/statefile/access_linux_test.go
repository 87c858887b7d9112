package statefile

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestARewrittenFileKeepsItsACL(t *testing.T) {
	// What "setfacl -m u:4242:r" makes of mode 0600: the entries of the owner, that user, the group, the mask and others.
	acl := binary.LittleEndian.AppendUint32(nil, 2)
	for _, e := range []struct {
		Tag, Rights uint16
		ID          int32
	}{{1, 6, -1}, {2, 4, 4242}, {4, 0, -1}, {0x10, 4, -1}, {0x20, 0, -1}} {
		acl, _ = binary.Append(acl, binary.LittleEndian, e)
	}
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, nil, 0o600))
	require.NoError(t, unix.Setxattr(path, aclAttribute, acl, 0))
	before, err := AccessOf(path)
	require.NoError(t, err)
	require.Equal(t, acl, before.acl)

	require.NoError(t, before.Write(path, []byte("new")))
	after, err := AccessOf(path)
	require.NoError(t, err)
	require.Equal(t, before, after)
}
