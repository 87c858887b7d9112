package transport_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/kafka/transport"
)

func TestForwardedPrincipal(t *testing.T) {
	const encoded = "\x00\x00\x05User\x06alice\x01\x00"
	alice := transport.Principal{Type: "User", Name: "alice", Token: true}
	require.Equal(t, encoded, string(transport.EncodePrincipal(alice)))
	decoded, err := transport.DecodePrincipal([]byte(encoded))
	require.NoError(t, err)
	require.Equal(t, alice, decoded)
	for _, bad := range []string{"", encoded[:len(encoded)-1], encoded + "x", "\x00\x01" + encoded[2:]} {
		_, err := transport.DecodePrincipal([]byte(bad))
		requireSays(t, err, "principal.builder.class")
	}
}

func FuzzDecodePrincipal(f *testing.F) {
	f.Add(transport.EncodePrincipal(transport.Anonymous))
	f.Fuzz(func(t *testing.T, data []byte) {
		if first, err := transport.DecodePrincipal(data); err == nil {
			second, err := transport.DecodePrincipal(transport.EncodePrincipal(first))
			require.NoError(t, err)
			require.Equal(t, first, second)
		}
	})
}
